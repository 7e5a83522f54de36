"""A handle is a thin cell around a Tensor. Its class is its dialect: it decides what `+` means."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..._core.apply import apply_all
from ..._core.errors import DTypeError
from ..._core.op import Attrs, Tensors
from ..._core.ops import unshared
from ..._core.spec import Shape
from ..._core.state import state
from ..._core.tensor import SHARED, Tensor, Wrapper, wrap
from ..operators import OPERATORS, Operator
from .context import Context, context_of

NUMBERS = (int, float, np.number, np.bool_)


def _is_fresh(outputs: Tensors, inputs: Tensors) -> bool:
    """Is it one result, in memory of its own?"""
    if len(outputs) != 1:
        return False
    result = outputs[0]
    for tensor in inputs:
        if tensor.written is result.written:
            return False
    return result.written is not SHARED


def _refuse_missing(op: Operator, inputs: Sequence[Any], attrs: Attrs) -> None:
    """An input that the attributes do not call for may be None, or be skipped as in MXNet."""
    given = [name for name, each in zip(op.input_names, inputs, strict=False) if each is not None]
    needed, leading = op.needed_inputs(attrs), op.input_names[: len(given)]
    if tuple(given) == leading:
        missing = needed[len(given) :]
    else:
        wanted = needed + [name for name in leading if name not in op.needs]
        missing = [name for name in wanted if name not in given]
    if missing:
        raise op.error(f"missing the input {missing[0]}")


def _apply(kind: Any, op: Operator, tensors: Tensors, attrs: Attrs) -> Any:
    """Apply `op`. Returns an array of the class `kind`, or a list of several."""
    outputs = apply_all(op, tensors, attrs)
    if not (_is_fresh(outputs, tensors) or op.is_view):  # only a view may share its memory
        outputs = unshared(outputs, tensors)
    return wrap(kind, outputs[0]) if len(outputs) == 1 else [wrap(kind, out) for out in outputs]


class Handle(Wrapper):
    """What arrays and symbols have in common."""

    __slots__ = ()
    __array_priority__ = 1000  # a NumPy number on the left leaves the arithmetic to us

    @classmethod
    def _call(
        cls, op: Operator, inputs: Sequence[Handle | None], attrs: Attrs, name: str | None = None
    ) -> Any:
        """Apply `op`, and return a handle of this class, or a list of several."""
        tensors = tuple([each._tensor for each in inputs if each is not None])
        if len(tensors) < len(op.input_names):
            _refuse_missing(op, inputs, attrs)
        result = _apply(cls, op, tensors, attrs)
        if name and state.trace is not None and not state.trace.lowering:
            first = (result[0] if type(result) is list else result)._tensor
            if first.data is None:
                first.node.name = name
        return result

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        watch = state.watch
        return (
            watch.on_shape(self._tensor.shape) if watch and watch.on_shape else self._tensor.shape
        )

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._tensor.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def dtype(self) -> Any:
        """The type of the elements."""
        return self._tensor.dtype.type

    @property
    def context(self) -> Context:
        """The device that holds it."""
        return context_of(self._tensor.device)

    ctx = device = context

    def __hash__(self) -> int:
        return id(self) // 16


def _binary(owner: Any, op: Operator, left: Wrapper, right: Wrapper) -> Any:
    if owner._is_symbol or right._is_symbol:
        return owner._call(op, (left, right), {})
    return _apply(type(owner), op, (left._tensor, right._tensor), {})


def arithmetic(with_array: str, with_number: str, reflected: bool = False) -> Callable[..., Any]:
    """A method such as `__add__`, from the names of its two operators."""

    op = OPERATORS[with_array]

    def method(self: Any, other: Any) -> Any:
        if isinstance(other, Wrapper):
            return _binary(self, op, other, self) if reflected else _binary(self, op, self, other)
        if isinstance(other, NUMBERS):
            number = other if type(other) in (int, float) else np.asarray(other).item()
            return self._call(OPERATORS[with_number], (self,), {"scalar": number})
        if isinstance(other, (np.ndarray, list, tuple)):
            raise DTypeError(
                f"cannot combine an array with a {type(other).__module__}.{type(other).__name__}",
                hint="Convert it first, with mx.np.array(...) or mx.nd.array(...).",
            )
        return NotImplemented

    return method


#: Comparisons in `mx.nd` give the numbers 0 and 1, and are remembered to serve as masks.
#: Each is here with its version: one that was overwritten is a mask no more.
compared: WeakKeyDictionary[Tensor, int] = WeakKeyDictionary()


def comparison(with_array: str, with_number: str) -> Callable[..., Any]:
    """A method such as `__lt__`."""
    compare = arithmetic(with_array, with_number)

    def method(self: Handle, other: Any) -> Any:
        result = compare(self, other)
        if result is not NotImplemented:
            compared[result._tensor] = result._tensor.written[0]
        return result

    return method


def mask_maker(array: Handle) -> Callable[[Tensor], Handle] | None:
    """A comparison that a compiled call returns is a mask too."""
    if compared.get(array._tensor) != array._tensor.written[0]:
        return None
    kind = array._kind_with_values()

    def make(tensor: Tensor) -> Any:
        compared[tensor] = tensor.written[0]
        return kind._wrap(tensor)

    return make
