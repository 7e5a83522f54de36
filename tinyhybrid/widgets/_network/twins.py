"""Short-lived doubles of the user's blocks, on which a view runs the user's code.

A twin has its own attributes, caches, running statistics and gradient buffers, so whatever its
code does, the block stays as it is, even if another thread is using it. Large weights are shared.
While `Twins.active`, a block that this thread calls hands the call to its twin, however it was
reached.
"""

from __future__ import annotations

import copy
import inspect
import math
import mmap
import threading
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from ..._core.spec import Spec
from ..._core.tensor import Tensor, from_numpy
from ..._mxnet.frontend.custom import Function
from ..._mxnet.frontend.legacy import NDArray
from ..._mxnet.frontend.modes import modes
from ...gluon import Block, Parameter, ParameterDict
from ...gluon._naming import Naming
from . import engine
from .chance import GENERATORS, diverted
from .functions import content_of
from .outside import Outside
from .versions import Versions, is_users

_SMALL = 1 << 22  # bytes: a larger array is data or a frozen weight, rather than a statistic
_MOST_ITEMS = 1000  # a longer list is a data set: it is copied, but its items are not


def copied(tensor: Tensor, device: Any = None) -> Tensor:
    """The same numbers in storage of their own, with no history."""
    return from_numpy(tensor.numpy().copy(), device or tensor.device)


def made_up_numbers(spec: Spec) -> Any:
    """Valid as data, as probabilities and as indices."""
    return np.random.default_rng(0).random(spec.shape, np.float32).astype(spec.dtype, copy=False)


class Twins:
    """The twins of one look. `weights` are numbers to use in place of some parameters' own."""

    _unguarded = None  # `jit` need not keep watch on the books that a look keeps

    def __init__(self, weights: Mapping[Tensor, Tensor] | None = None) -> None:
        self.versions = Versions()
        self.modules: set[str] = set()  # where the user's code is from
        self.tensors: weakref.WeakSet[Tensor] = weakref.WeakSet()  # those that only twins hold
        self.recorder: Any = None  # while one is writing down a call
        self.entering: Any = None  # meanwhile, it is told of each block and its inputs
        self._outside: Outside | None = None  # while it is active
        self._weights = dict(weights or {})
        self._by_id: dict[int, tuple[weakref.ref[Any], Any]] = {}
        self._own: dict[int, weakref.ref[Any]] = {}  # the original, by the id of its twin
        self._probed: dict[Any, tuple[tuple[Spec, ...], bool]] = {}
        # Another thread may be training, and surely could be if this one answers a click. So small
        # networks get weights of their own, and off the main thread all do.
        is_main = threading.current_thread() is threading.main_thread()
        self._room = _SMALL if is_main else math.inf

    @contextmanager
    def active(self) -> Iterator[None]:
        """Use it inside `aside`. When the outermost ends, the code's other writes are undone."""
        outermost = self._outside is None
        outside = self._outside = self._outside or Outside()
        try:
            if outermost:
                outside.cover(self.versions.code)
            with modes.using(look=self, stand_in=self._tensor_of):
                yield
        finally:
            if outermost:
                self._outside = None
                outside.restore()

    def twin_of(self, value: Any) -> Any:
        """Of a block or a parameter, or of a method or a `partial` of a block."""
        if id(value) in self._own:
            return value
        known = len(self.versions.code)
        twin = self._copy(value, {})
        if len(self.versions.code) != known:
            self.cover_new_code()
        return twin

    def cover_new_code(self) -> None:
        """While it is active, so that what that code writes is undone too."""
        if self._outside is not None:
            self._outside.cover(self.versions.code)

    def original_of(self, twin: Any) -> Any:
        return self._own[id(twin)]() if id(twin) in self._own else None

    def enter(self, block: Block, args: Any) -> Block:
        """`Block.__call__` asks which block is to run."""
        twin = self.twin_of(block)
        if self.entering is not None:
            self.entering(twin, args)
        return twin

    def probe(self, call: Any, inputs: Sequence[Tensor]) -> tuple[Spec, ...]:
        """The Specs of an `autograd.Function`'s results, from real numbers if there are any."""
        call.function = copy.copy(call.function)
        key = type(call.function), *[tensor.spec for tensor in inputs]
        real = all(tensor.data is not None for tensor in inputs)
        if real or self.recorder is not None or key not in self._probed:
            given = [
                from_numpy(made_up_numbers(t.spec), t.device) if t.data is None else copied(t)
                for t in inputs
            ]
            outputs = tuple(call(*given)[0])
            self._probed[key] = tuple(tensor.spec for tensor in outputs), call.single
            if real and self.recorder is not None:
                self.recorder.results[call] = outputs  # so that it need not run twice
        specs, call.single = self._probed[key]
        return specs

    def _tensor_of(self, parameter: Parameter) -> Tensor | None:
        """Code may reach a parameter without going through its block."""
        twin = self.twin_of(parameter)
        return None if twin is parameter or len(twin._copies) > 1 else twin._tensor_on(None)

    def _copy(self, value: Any, done: dict[int, Any]) -> Any:
        if value is None or type(value) in (int, float, str, bool) or id(value) in self._own:
            return value
        if isinstance(value, (Block, Parameter)):
            known, twin = self._by_id.get(id(value), (lambda: None, None))
            return twin if known() is value else self._new_twin(value, done)
        if id(value) not in done:
            done[id(value)] = value  # in case it holds itself
            done[id(value)] = self._copy_part(value, done)
        return done[id(value)]

    def _new_twin(self, original: Any, done: dict[int, Any]) -> Any:
        twin = object.__new__(type(original))
        self._by_id[id(original)] = weakref.ref(original), twin
        self._own[id(twin)] = weakref.ref(original)
        self.versions.note(original)
        own = vars(twin)
        own.update(vars(original))
        engine.start_afresh(own)
        if isinstance(original, Parameter):
            self._give_values(twin)
            return twin
        self.modules.update(c.__module__ for c in type(original).__mro__ if is_users(c))
        own.update(_forward_hooks=[], _listener=None)
        own.update({k: self._copy(v, done) for k, v in own.items() if k not in engine.CACHES})
        return twin

    def _give_values(self, twin: Any) -> None:
        tensors, twin._copies = twin._copies, {}
        for device, tensor in list(tensors.items()):
            statistic = tensor.node is None and tensor.spec.nbytes <= _SMALL
            if tensor in self._weights:
                own = self._weights[tensor].detached()
            elif tensor.spec.stype == "default" and (statistic or tensor.spec.nbytes <= self._room):
                own = copied(tensor)
                self._room -= tensor.spec.nbytes
            else:
                own = tensor.detached()
            twin._copies[device] = own
            twin._attach(own, _spare_gradient(twin, own))
            self.tensors.add(own)
        twin._on_first_values = None  # it would talk to the other ranks
        twin.set_data = partial(_set_data, weakref.ref(twin))

    def _copy_part(self, value: Any, done: dict[int, Any]) -> Any:
        """Whatever a block holds that its code could change, or that leads back to a block."""
        again = partial(self._copy, done=done)
        kind: Any = type(value)
        if isinstance(value, NDArray):
            tensor = value._tensor
            plain = tensor.data is not None and tensor.spec.stype == "default"
            small = plain and not tensor.on_tape and tensor.spec.nbytes <= _SMALL
            if small:
                self.tensors.add(tensor := copied(tensor))
            return value._wrap(tensor)
        if kind is np.ndarray:
            return value.copy() if value.nbytes <= _SMALL else value
        if kind in GENERATORS:
            return copy.deepcopy(value)
        if (function := diverted(value)) is not None:  # such as `numpy.random.rand`
            return function
        if kind in (list, set, deque, dict, OrderedDict, defaultdict):
            new = done[id(value)] = copy.copy(value)
            if (kind is not set and len(value) <= _MOST_ITEMS) or _holds_blocks(value):
                for key in list(new) if isinstance(new, dict) else range(len(new)):
                    new[key] = again(new[key])
            return new
        if kind is tuple:
            return tuple(map(again, value)) if len(value) <= _MOST_ITEMS else value
        if kind is MethodType:
            return MethodType(value.__func__, again(value.__self__))
        if kind is partial:
            return partial(again(value.func), *again(value.args), **again(value.keywords))
        if kind is FunctionType:
            return self._copy_function(value, done)
        if not (isinstance(value, (Naming, ParameterDict, SimpleNamespace)) or _is_plain(value)):
            return value
        new = done[id(value)] = kind.__new__(kind)
        vars(new).update({name: again(each) for name, each in vars(value).items()})
        if isinstance(value, ParameterDict):
            dict.update(new, {name: again(each) for name, each in value.items()})
        return new

    def _copy_function(self, function: FunctionType, done: dict[int, Any]) -> FunctionType:
        """Such as `lambda x: self.inner(x)`, which must close over the twin."""
        if engine.is_hybridized(function):  # what `func.jit` has compiled must stay as it is
            return self._copy(function._transforms, done)  # type: ignore[attr-defined]
        self.versions.note_code(function)
        self.modules.add(function.__module__)
        cells = function.__closure__ or ()
        if not any(map(_holds_a_block, cells)):
            return function
        cells = tuple(
            CellType(self._copy(cell.cell_contents, done)) if _holds_a_block(cell) else cell
            for cell in cells
        )
        code, defaults = function.__code__, function.__defaults__
        new = FunctionType(code, function.__globals__, function.__name__, defaults, cells)
        new.__kwdefaults__ = function.__kwdefaults__
        vars(new).update(vars(function))
        return new


def _spare_gradient(twin: Parameter, value: Tensor) -> Tensor | None:
    """A large one is seldom written. NumPy's zeros would reuse memory, and so have to clear it."""
    is_plain = twin._grad_req != "null" and twin._grad_stype == value.spec.stype == "default"
    if not is_plain or value.device.kind != "cpu" or value.spec.nbytes < 1 << 18:
        return None
    pages = mmap.mmap(-1, value.spec.nbytes, access=mmap.ACCESS_COPY)
    return from_numpy(np.ndarray(value.shape, value.dtype, pages), value.device)


def _set_data(parameter: weakref.ref[Any], data: Any) -> None:
    """As a write that a recorder can follow, and never into the storage that is shared."""
    twin: Any = parameter()
    if modes.look is not None and modes.look.recorder is not None:
        twin.data()[...] = data
        return
    if twin._copies:
        twin._place(copied(twin._tensors()[0]), list(twin._copies))
    type(twin).set_data(twin, data)


def _holds_blocks(container: Any) -> bool:
    return isinstance(container, dict) and isinstance(next(iter(container.values())), Block)


def _holds_a_block(cell: CellType) -> bool:
    return isinstance(content_of(cell), (Block, Parameter))


def _is_plain(value: Any) -> bool:
    """An object of the user's that is no more than its attributes. One with none is a marker."""
    kind = type(value)
    ordinary = kind.__new__ is object.__new__ and not hasattr(kind, "__del__")
    if not ordinary or not is_users(kind) or hasattr(kind, "__slots__") or inspect.ismodule(value):
        return False
    return bool(vars(value)) or isinstance(value, Function)
