"""A handle is a thin cell around a Tensor. Its class is its dialect: it decides what `+` means."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from .._core.apply import apply_all
from .._core.errors import DTypeError
from .._core.op import Attrs, Tensors
from .._core.spec import Shape
from .._core.state import state
from .._core.tensor import Tensor
from .._kernels.machine import native
from .._kernels.shortcut import make_shortcut
from .._mxops import OPERATORS, Operator
from .._ops import unshared
from .context import Context, context_of

Kind = TypeVar("Kind", bound="Handle")
NUMBERS = (int, float, np.number, np.bool_)


def _apply(op: Operator, inputs: Tensors, attrs: Attrs) -> Tensors:
    """Only an operator that is a view may hand out the memory of its inputs."""
    outputs = apply_all(op, inputs, attrs)
    return outputs if op.is_view or state.trace is not None else unshared(outputs, inputs)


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


class Handle:
    """What arrays and symbols have in common."""

    __slots__ = ("__weakref__", "_tensor")
    _tensor: Tensor
    __array_priority__ = 1000  # a NumPy number on the left leaves the arithmetic to us

    @classmethod
    def _wrap(cls: type[Kind], tensor: Tensor) -> Kind:
        handle = object.__new__(cls if tensor.spec.stype == "default" else cls._kind_for(tensor))
        handle._tensor = tensor
        return handle

    @classmethod
    def _kind_for(cls: type[Kind], tensor: Tensor) -> type[Kind]:
        """Sparse arrays have classes of their own."""
        return cls

    @classmethod
    def _call(
        cls, op: Operator, inputs: Sequence[Handle | None], attrs: Attrs, name: str | None = None
    ) -> Any:
        """Apply `op`, and return a handle of this class, or a list of several."""
        tensors = tuple([each._tensor for each in inputs if each is not None])
        if len(tensors) < len(op.input_names):
            _refuse_missing(op, inputs, attrs)
        outputs = _apply(op, tensors, attrs)
        if state.trace is not None:
            if name and not state.trace.lowering and outputs[0].data is None:
                outputs[0].node.name = name  # type: ignore[union-attr]
            if op.is_view:
                state.trace.viewed.add(state.trace.lift(tensors[0]))
        return cls._wrap(outputs[0]) if len(outputs) == 1 else list(map(cls._wrap, outputs))

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        return self._tensor.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._tensor.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._tensor.size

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


def _apply_checked(op: Operator, inputs: Tensors, attrs: Attrs) -> Tensors:
    """The native shortcut passes `_call` by, and learns each kind of call from this."""
    if len(inputs) < len(op.input_names):
        _refuse_missing(op, inputs, attrs)
    return _apply(op, inputs, attrs)


_shortcut = make_shortcut(_apply_checked) if native else None
if _shortcut:
    _fast_call = _shortcut.on_handles(vars(Handle)["_call"].__func__, Handle)
    Handle._call = classmethod(_fast_call)  # type: ignore[assignment, method-assign]


def arithmetic(with_array: str, with_number: str, reflected: bool = False) -> Callable[..., Any]:
    """A method such as `__add__`, from the names of its two operators."""

    def method(self: Handle, other: Any) -> Any:
        if isinstance(other, Handle):
            return self._call(
                OPERATORS[with_array], (other, self) if reflected else (self, other), {}
            )
        if isinstance(other, NUMBERS):
            number = other if type(other) in (int, float) else np.asarray(other).item()
            return self._call(OPERATORS[with_number], (self,), {"scalar": number})
        if isinstance(other, (np.ndarray, list, tuple)):
            raise DTypeError(
                f"cannot combine an array with a {type(other).__module__}.{type(other).__name__}",
                hint="Convert it first, with mx.np.array(...) or mx.nd.array(...).",
            )
        return NotImplemented

    if _shortcut and not reflected:
        return _shortcut.on_pairs(method, OPERATORS[with_array], Handle)
    return method
