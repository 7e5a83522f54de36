"""What arrays of both dialects can do: give up their numbers, move and change."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..._core import ops
from ..._core.assign import assign, refuse_recorded_write
from ..._core.errors import ArgumentError, DTypeError, ShapeError
from ..._core.state import state
from ..._core.tensor import Tensor, from_numpy
from ..operators import OPERATORS
from ..operators.attrs import to_dtype
from .autograd import Differentiable
from .context import PICKLING, Context, context_of, device_of
from .dlpack import dlpack_device, to_capsule
from .handle import Handle
from .indexing import set_item
from .plotting import is_plotted_among_numbers
from .temporaries import refuse_lost_write

Self = TypeVar("Self", bound="Array")
#: The class of "nd" and that of "np". Each adds itself.
DIALECTS: dict[str, Any] = {}


def _in_place(name: str) -> Callable[[Self, Any], Self]:
    def method(self: Self, other: Any) -> Self:
        refuse_recorded_write(*[each._tensor for each in (self, other) if isinstance(each, Handle)])
        result = getattr(self, name)(other)
        if result is NotImplemented:
            return result
        if result._tensor.dtype.kind == "f" and self._tensor.dtype.kind != "f":
            raise DTypeError(
                f"cannot store floats in place in an array of {self._tensor.dtype}",
                hint="Convert it first, with .astype('float32').",
            )
        self._store(result._tensor)
        return self

    return method


class Array(Differentiable):
    __slots__ = ()

    # Reading

    def asnumpy(self) -> NDArray[Any]:
        """A copy of the numbers, as a NumPy array."""
        return self._tensor.numpy().copy()

    def item(self, *position: Any) -> Any:
        """The only element, or the one at `position`, as a Python number."""
        return self._tensor.numpy().item(*position) if position else self._only_element().item()

    def tolist(self) -> Any:
        """The numbers as nested Python lists."""
        return self._tensor.numpy().tolist()

    def wait_to_read(self) -> None:
        """Return once the numbers are ready. On the CPU they always are."""
        if self._tensor.data is not None:
            self._tensor.device.backend.synchronize()

    @property
    def stype(self) -> str:
        """How it is stored: "default" (dense), "row_sparse" or "csr"."""
        return self._tensor.spec.stype if self._tensor.spec.known else "default"

    def _only_element(self) -> Any:
        values = self._tensor.numpy()
        if values.size != 1:
            raise ShapeError(
                f"an array of shape {values.shape} is not one number, so its value is ambiguous",
                hint="Reduce it first, for example with .sum(), .mean() or .max().",
            )
        return values.reshape(())[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("converting to NumPy always copies; use DLPack to share memory")
        values = np.array(self._tensor.numpy(), dtype)
        is_number = values.shape == (1,) and is_plotted_among_numbers(sys._getframe(0).f_back)
        return values.reshape(()) if is_number else values

    def __dlpack__(self, **options: Any) -> Any:
        return to_capsule(self._tensor, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack_device(self._tensor)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """Lets CuPy, Numba and PyTorch use an array on a GPU without copying it."""
        tensor: Any = self._tensor
        if tensor.device.kind != "gpu" or tensor.data is None or self.stype != "default":
            raise AttributeError("only a dense array on a GPU has __cuda_array_interface__")
        return tensor.device.backend.array_interface(tensor.storage())

    def __bool__(self) -> bool:
        return self._tensor.numpy().size != 0 and bool(self._only_element())

    def __float__(self) -> float:
        return float(self._only_element())

    def __int__(self) -> int:
        return int(self._only_element())

    def __index__(self) -> int:
        if self._tensor.dtype.kind not in "iu" or self.size != 1:
            raise DTypeError(f"only one integer can serve as an index, not {self._tensor.spec}")
        return int(self)

    def __format__(self, spec: str) -> str:
        return format(self._only_element(), spec) if spec else str(self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return +self.shape[0]  # an export sees that this size was used

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        raise NotImplementedError  # each dialect has its rule

    # Copying and moving

    def copy(self: Self) -> Self:
        """The same numbers in memory of their own."""
        return self._call(OPERATORS["_copy"], (self,), {})

    def astype(self: Self, dtype: Any, copy: bool = True) -> Self:
        """Convert to another dtype. Without `copy`, an array that has it already is returned."""
        attrs = OPERATORS["Cast"].convert({"dtype": dtype})
        if not copy and to_dtype(dtype) == self._tensor.dtype:
            return self
        return self._call(OPERATORS["Cast"], (self,), attrs)

    def copyto(self, other: Array | Context) -> Any:
        """Copy into an array of the same shape, or to a new array on a device."""
        if isinstance(other, Context):
            return self._wrap(ops.transfer(self._tensor, device=device_of(other)))
        if not isinstance(other, Array):
            raise ArgumentError(f"copyto needs an array or a device, not {type(other).__name__}")
        other._receive(self._tensor)
        return other

    def as_in_context(self: Self, context: Context) -> Self:
        """This array if it is on that device, else a copy there."""
        return self if device_of(context) is self._tensor.device else self.copyto(context)

    def as_in_ctx(self: Self, ctx: Context) -> Self:
        """This array if it is on that device, else a copy there."""
        return self.as_in_context(ctx)

    def to_device(self: Self, device: Context) -> Self:
        """This array if it is on that device, else a copy there."""
        return self.as_in_context(device)

    def __copy__(self: Self) -> Self:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        tensor, dialect = self._tensor, "nd" if self._lacks_scalars else "np"
        return array_from, (tensor.numpy(), dialect, context_of(tensor.device))

    # Writing

    def __setitem__(self, index: Any, value: Any) -> None:
        refuse_lost_write(self, value)
        set_item(self._tensor, index, value)

    def _store(self, value: Tensor) -> None:
        """Overwrite all the numbers, for every view too."""
        if value.device is not self._tensor.device:
            value = ops.transfer(value, device=self._tensor.device)
        assign(self._tensor, ops.astype(value, self._tensor.dtype))

    def _receive(self, value: Tensor) -> None:
        """Be the `out=` of an operator. While recording, this array takes over its history."""
        if state.trace is None and state.recording and value.on_tape and not self._tensor.on_tape:
            value = ops.astype(ops.transfer(value, device=self._tensor.device), self._tensor.dtype)
            self._store(value.detached())
            self._tensor = self._tensor.detached()
            self._tensor.node, self._tensor.index = ops.copy(value).node, 0
        else:
            self._store(value)

    __iadd__, __isub__ = _in_place("__add__"), _in_place("__sub__")
    __imul__, __itruediv__ = _in_place("__mul__"), _in_place("__truediv__")
    __imod__, __ipow__ = _in_place("__mod__"), _in_place("__pow__")


def array_from(values: NDArray[Any], dialect: str, ctx: Context) -> Any:
    """Unpickle an array."""
    return DIALECTS[dialect]._wrap(from_numpy(np.array(values), device_of(ctx)))


array_from.__module__ = PICKLING
