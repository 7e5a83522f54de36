"""The array type of the core. Users hold a handle, which wraps one of these."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .device import CPU, Device, Storage
from .errors import DeviceError, DTypeError, TraceError, UnknownShapeError
from .spec import UNKNOWN, DType, Shape, Spec
from .state import state

if TYPE_CHECKING:
    from typing_extensions import Self

    from .node import Node

#: Every primitive by name. Tensor's arithmetic looks its operators up here.
PRIMITIVES: dict[str, Any] = {}
#: The `written` of tensors that are cached, and so must be copied before a user gets one.
SHARED = [0]


class Tensor:
    """A Spec, a device, the node that made it, and storage unless it is symbolic.

    Storage is always contiguous. Tensors are compared and hashed by identity, so `==` is not
    elementwise. A Python number beside a tensor takes that tensor's dtype.
    """

    def __init__(
        self,
        spec: Spec,
        device: Device,
        data: Storage = None,
        written: list[int] | None = None,
        node: Node | None = None,
        index: int = 0,
    ) -> None:
        self.spec = spec
        self.device = device
        self.data = data
        # When the storage was last overwritten, in a one-item list that all its views share.
        self.written = written or [0]
        self.node = node
        self.index = index  # which output of `node` this is

    @property
    def shape(self) -> Shape:
        return (self.spec if self.spec is not UNKNOWN else self._unknown("shape")).shape

    @property
    def dtype(self) -> DType:
        return (self.spec if self.spec is not UNKNOWN else self._unknown("dtype")).dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def on_tape(self) -> bool:
        """Can a gradient flow back from here?"""
        return self.node is not None and not self.node.freed_at

    def numpy(self) -> NDArray[Any]:
        """The numbers, for reading only: on the CPU they are not copied."""
        if self.spec.stype in ("row_sparse", "csr"):
            return self.storage().dense()
        storage = self.storage()
        return self.device.backend.download(storage)

    def detached(self) -> Tensor:
        """The same storage with no history."""
        return Tensor(self.spec, self.device, self.storage(), self.written)

    def storage(self) -> Storage:
        """`data`, for any reader but an operator. A graph could not repeat such a read."""
        if self.data is None:
            raise self.missing_data()
        if (watch := state.watch) is not None and watch.strict and self not in watch.constants:
            raise TraceError("it reads the values of an array, which may differ at the next call")
        return self.data

    def missing_data(self) -> Exception:
        return TraceError("this array is symbolic: it has no values until its graph is run")

    def _unknown(self, what: str) -> Spec:
        raise UnknownShapeError(f"the {what} of this array is not known until its graph is run")

    def __bool__(self) -> bool:
        raise TypeError("an operator may branch on shapes and attributes, but not on a Tensor")

    def __repr__(self) -> str:
        return f"Tensor({self.spec}, {self.device if self.data is not None else 'symbolic'})"

    def __neg__(self) -> Tensor:
        return PRIMITIVES["negative"](self)

    def __hash__(self) -> int:
        return id(self) >> 4

    def _operand(self, other: Tensor | float) -> Tensor:
        if isinstance(other, Tensor):
            return other
        return PRIMITIVES["full"].scalar(other, self.dtype, self.device)

    def __add__(self, other: Tensor | float) -> Tensor:
        return PRIMITIVES["add"](self, self._operand(other))

    def __radd__(self, other: Tensor | float) -> Tensor:
        return PRIMITIVES["add"](self._operand(other), self)

    def __sub__(self, other: Tensor | float) -> Tensor:
        return PRIMITIVES["subtract"](self, self._operand(other))

    def __rsub__(self, other: Tensor | float) -> Tensor:
        return PRIMITIVES["subtract"](self._operand(other), self)

    def __mul__(self, other: Tensor | float) -> Tensor:
        return PRIMITIVES["multiply"](self, self._operand(other))

    def __rmul__(self, other: Tensor | float) -> Tensor:
        return PRIMITIVES["multiply"](self._operand(other), self)

    def __truediv__(self, other: Tensor | float) -> Tensor:
        return PRIMITIVES["divide"](self, self._operand(other))

    def __rtruediv__(self, other: Tensor | float) -> Tensor:
        return PRIMITIVES["divide"](self._operand(other), self)

    def __pow__(self, other: Tensor | float) -> Tensor:
        return PRIMITIVES["power"](self, self._operand(other))

    def __rpow__(self, other: Tensor | float) -> Tensor:
        return PRIMITIVES["power"](self._operand(other), self)

    def __lt__(self, other: Tensor | float) -> Tensor:
        return PRIMITIVES["less"](self, self._operand(other))

    def __le__(self, other: Tensor | float) -> Tensor:
        return PRIMITIVES["less_equal"](self, self._operand(other))

    def __gt__(self, other: Tensor | float) -> Tensor:
        return PRIMITIVES["less"](self._operand(other), self)

    def __ge__(self, other: Tensor | float) -> Tensor:
        return PRIMITIVES["less_equal"](self._operand(other), self)

    def __and__(self, other: Tensor | float) -> Tensor:
        return PRIMITIVES["logical_and"](self, self._operand(other))

    def __or__(self, other: Tensor | float) -> Tensor:
        return PRIMITIVES["logical_or"](self, self._operand(other))

    __array_ufunc__ = None  # makes `numpy.float32(2) * tensor` come to `__rmul__`


class Wrapper:
    """What a user holds: a thin cell around a Tensor. Subclasses give it operators and methods."""

    _tensor: Tensor
    _lacks_scalars = False  # its single numbers have the shape (1,)
    _is_symbol = False  # a graph that was built by hand, and not an array

    @classmethod
    def _wrap(cls, tensor: Tensor) -> Self:
        return wrap(cls, tensor)

    @classmethod
    def _kind_for(cls, tensor: Tensor) -> type[Self]:
        """Sparse arrays have classes of their own."""
        return cls

    def _maker(self) -> Any:
        """If its like needs more than `_wrap`: a function that makes that from a tensor."""
        return None

    @classmethod
    def _kind_with_values(cls) -> type[Wrapper]:
        """The class that this one stands for in a trace."""
        return cls


def wrap(kind: Any, tensor: Tensor) -> Any:
    if tensor.spec.stype != "default":
        kind = kind._kind_for(tensor)
    wrapper = kind.__new__(kind)
    wrapper._tensor = tensor
    return wrapper


def fresh_tensor(spec: Spec, device: Device, data: Storage) -> Tensor:
    """`Tensor(spec, device, data)`, without the cost of calling a class."""
    tensor = Tensor.__new__(Tensor)
    tensor.spec, tensor.device, tensor.data, tensor.written = spec, device, data, [0]
    tensor.node, tensor.index = None, 0
    return tensor


def check_same_device(first: Device, second: Device) -> None:
    """`cpu(0)` and `cpu(1)` are the same memory, so they may mix."""
    if first is not second and not first.kind == second.kind == "cpu":
        raise DeviceError(
            f"the operands are on different devices, {first} and {second}",
            hint="Move one of them with .as_in_context(device).",
        )


def from_numpy(array: NDArray[Any], device: Device = CPU) -> Tensor:
    """Make a tensor that takes over `array`. Copy first if anyone else may write to it."""
    if array.dtype.kind not in "fiub" or array.dtype.itemsize > 8:
        raise DTypeError(f"arrays hold floats, integers or booleans, not {array.dtype}")
    flags = array.flags
    if not (flags.c_contiguous and flags.aligned and flags.writeable and array.dtype.isnative):
        array = np.array(array, array.dtype.newbyteorder("="), order="C")
    tensor = Tensor(Spec(array.shape, array.dtype), device, device.backend.upload(array))
    if state.watch is not None:
        state.watch.constants.add(tensor)
    return tensor
