"""A trace that lets the user's code run on real numbers, and writes down what it does."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Container
from typing import Any, NamedTuple

import numpy as np

from ..._core import ops
from ..._core.apply import apply_all
from ..._core.assign import assign
from ..._core.device import Device
from ..._core.errors import ShapeError
from ..._core.graph import Tensors
from ..._core.op import Attrs, Composite, Op
from ..._core.origin import Origin, current_origin
from ..._core.spec import UNKNOWN
from ..._core.state import state, using
from ..._core.tensor import Tensor, from_numpy
from ..._core.trace import Trace
from ..._mxnet.operators import OPERATORS
from .twins import copied

UNRECORDED: Any = 0  # false, yet not the False that `pause()` sets
_MOST_FOR_SHAPES = 1 << 22  # elements in a constant that is computed when only shapes are wanted


class _View(NamedTuple):
    """How a tensor that shares the memory of its first input was made."""

    op: Op
    inputs: Tensors
    attrs: Attrs
    output: int


def _write_through(whole: Tensor, part: Tensor, *, start: int) -> Tensor:
    """`whole`, after a view of it that begins at element `start` was overwritten with `part`."""
    flat, key = ops.reshaped(whole, (whole.size,)), ((start, start + part.size, None),)
    new = OPERATORS["_setitem"](flat, ops.reshaped(part, (part.size,)), key=key)
    return ops.reshaped(new, whole.shape)


_WRITE_THROUGH = Composite("write_through_view", _write_through)


class Recorder(Trace):
    """Computes each operator whose inputs have numbers, and hands the code an ordinary array.

    So the code may branch on it, or cache it anywhere. Nothing is ever overwritten: after `y += x`
    the same tensor has other storage, and stands for another node. With `shapes_only`, the inputs
    are symbolic, and so is all that depends on them. Of the tensors from outside, only the `spare`
    ones are given other storage, and only until the trace ends.
    """

    advance: Callable[[], None]  # the progress bar

    def __init__(self, device: Device, shapes_only: bool, spare: Container[Tensor]) -> None:
        super().__init__(device=device)
        self.shapes_only, self._spare = shapes_only, spare
        self._lent: dict[Tensor, Any] = {}  # the storage that a spare tensor had at first
        self.dynamic: set[Any] = set()  # nodes whose size depends on the data
        self.saw_nan = False
        self.recorded_write: Origin | None = None  # the first one that `record()` would refuse
        self.results: dict[Any, Tensors] = {}  # of an `autograd.Function` that has just run
        self._symbols: weakref.WeakKeyDictionary[Tensor, Tensor] = weakref.WeakKeyDictionary()
        self._handed_out: weakref.WeakSet[Tensor] = weakref.WeakSet()
        self._views: weakref.WeakKeyDictionary[Tensor, _View] = weakref.WeakKeyDictionary()
        self._outer_values: dict[Tensor, Tensor] = {}  # for those that might be written
        self._learned: set[Tensor] = set()  # the symbols that depend on something that learns

    def run(self, function: Callable[..., Any], specs: Any = ()) -> Any:
        try:
            return super().run(function, specs)
        finally:
            for tensor, data in self._lent.items():
                tensor.data = data

    def given(self, tensor: Tensor) -> Tensor:
        """Add an input to the graph. Returns what the code gets for it."""
        symbol = self.input(tensor.spec)
        return symbol if self.shapes_only else self._handed(symbol, copied(tensor))

    def knows(self, tensor: Tensor) -> bool:
        return tensor in self._symbols or tensor.node in self._own

    def lift(self, tensor: Tensor) -> Tensor:
        symbol = self._symbols.get(tensor)
        if symbol is None:
            symbol = super().lift(tensor)
            if tensor.data is not None and tensor.on_tape:
                self._learned.add(symbol)
        return symbol

    def add(self, op: Op, inputs: Tensors, attrs: Attrs) -> Tensors:
        self.recording = state.recording is not UNRECORDED  # so `pause()` shows in any mode
        self.advance()
        known = all(tensor.data is not None for tensor in inputs)
        if op is assign and known:
            self._assign(*inputs)
            return ()
        if op is assign and inputs[0].data is not None:
            raise inputs[1].missing_data()
        count, symbols = len(self.nodes), super().add(op, inputs, attrs)
        if not known or (self.shapes_only and not all(map(_is_small, symbols))):
            return symbols
        try:
            values = self.results.pop(attrs.get("forward"), None) or self._compute(
                op, inputs, attrs
            )
        except Exception:
            del self.nodes[count:]
            raise
        for node in self.nodes[count:]:
            self._settle(node, values)
        outputs = tuple(map(self._handed, symbols, values))
        for number, output in enumerate(outputs):
            if op.is_view and output.written is self._value(inputs[0]).written:
                self._views[output] = _View(op, inputs, attrs, number)
        return outputs

    def _settle(self, node: Any, values: Tensors) -> None:
        if node.op is not ops.stop_gradient and not self._learned.isdisjoint(node.inputs):
            self._learned.update(node.outputs)
        if UNKNOWN in node.specs or (node.inputs and node.inputs[0].spec is UNKNOWN):
            outputs = node.outputs
            if node.op is ops.stop_gradient:
                values = node.inputs
            else:
                self.dynamic.add(node)
            node.specs = [value.spec for value in values]
            for symbol, spec in zip(outputs, node.specs, strict=True):
                symbol.spec = spec

    def _compute(self, op: Op, inputs: Tensors, attrs: Attrs) -> Tensors:
        with using(trace=None, observers=(), recording=False):
            given = tuple(self._value(each).detached() for each in inputs)
            values = apply_all(op, given, attrs)
            # Or the front end would copy them, and that would be drawn as the user's operator.
            return values if op.is_view else ops.unshared(values, given)

    def _value(self, tensor: Tensor) -> Tensor:
        """An operator may update an array that does not learn, so it gets a copy of that."""
        if tensor in self._handed_out:
            return tensor
        if tensor not in self._outer_values and not tensor.node and tensor.spec.stype == "default":
            self._outer_values[tensor] = copied(tensor.detached())
        return self._outer_values.get(tensor, tensor)

    def _handed(self, symbol: Tensor, value: Tensor) -> Tensor:
        tensor = value.detached()
        self._handed_out.add(tensor)
        self._symbols[tensor] = symbol
        if value.dtype.kind == "f" and value.size and value.spec.stype == "default":
            self.saw_nan = self.saw_nan or math.isnan(value.numpy().max())
        return tensor

    # Writing

    def _assign(self, target: Tensor, value: Tensor) -> None:
        if target.spec != value.spec:
            raise ShapeError(f"cannot store {value.spec} in an array of {target.spec}")
        if state.recording and not self._learned.isdisjoint(map(self.lift, (target, value))):
            self.recorded_write = self.recorded_write or current_origin()
        while (view := self._views.get(target)) is not None:
            whole = view.inputs[0]
            value = self.add(_WRITE_THROUGH, (whole, value), {"start": self._start_of(view)})[0]
            target = whole
        self._rebind(target, value)

    def _start_of(self, view: _View) -> int:
        whole = view.inputs[0]
        places = from_numpy(np.arange(whole.size).reshape(whole.shape), whole.device)
        part = self._compute(view.op, (places, *view.inputs[1:]), view.attrs)[view.output]
        return int(part.numpy().flat[0]) if part.size else 0

    def _rebind(self, target: Tensor, value: Tensor) -> None:
        """From now on `target` is `value`, and its views are views of that."""
        views = [(t, v) for t, v in self._views.items() if v.inputs[0] is target]
        new, symbol = self._value(value), self.lift(value)
        if target in self._handed_out:
            target.data, target.written = new.data, new.written
        else:
            self._outer_values[target] = new.detached()
            if target in self._spare:
                self._lent.setdefault(target, target.data)
                target.data = new.data
        self._symbols[target] = symbol
        for tensor, view in views:
            self._rebind(tensor, self.add(view.op, view.inputs, view.attrs)[view.output])


def _is_small(symbol: Tensor) -> bool:
    return not symbol.spec.known or math.prod(symbol.spec.shape) <= _MOST_FOR_SHAPES
