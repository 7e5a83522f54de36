"""The array type of the core. Users hold a handle, which wraps one of these."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .device import CPU, Device, Storage
from .errors import DTypeError, TraceError, UnknownShapeError
from .spec import UNKNOWN, DType, Shape, Spec

if TYPE_CHECKING:
    from .node import Node

#: Every primitive by name. Tensor's arithmetic looks its operators up here.
PRIMITIVES: dict[str, Any] = {}


def _binary(name: str, reflected: bool = False) -> Callable[[Tensor, Tensor | float], Tensor]:
    def method(self: Tensor, other: Tensor | float) -> Tensor:
        if not isinstance(other, Tensor):
            other = PRIMITIVES["full"].scalar(other, self.dtype, self.device)
        op = PRIMITIVES[name]
        return op(other, self) if reflected else op(self, other)

    return method


class Tensor:
    """A Spec, a device, the node that made it, and storage unless it is symbolic.

    Storage is always contiguous. Tensors are compared and hashed by identity, so `==` is not
    elementwise. A Python number beside a tensor takes that tensor's dtype.
    """

    __slots__ = ("__weakref__", "data", "device", "index", "node", "spec", "written")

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
        if self.data is None:
            raise self.missing_data()
        if self.spec.stype != "default":
            return self.data.dense()
        return self.device.backend.download(self.data)

    def detached(self) -> Tensor:
        """The same storage with no history."""
        if self.data is None:
            raise self.missing_data()
        return Tensor(self.spec, self.device, self.data, self.written)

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

    __add__, __radd__ = _binary("add"), _binary("add", reflected=True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", reflected=True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", reflected=True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", reflected=True)
    __pow__, __rpow__ = _binary("power"), _binary("power", reflected=True)
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("less", reflected=True), _binary("less_equal", reflected=True)
    __and__, __or__ = _binary("logical_and"), _binary("logical_or")
    __array_ufunc__ = None  # makes `numpy.float32(2) * tensor` come to `__rmul__`


def from_numpy(array: NDArray[Any], device: Device = CPU) -> Tensor:
    """Make a tensor that takes over `array`. Copy first if anyone else may write to it."""
    if array.dtype.kind not in "fiub" or array.dtype.itemsize > 8:
        raise DTypeError(f"arrays hold floats, integers or booleans, not {array.dtype}")
    flags = array.flags
    if not (flags.c_contiguous and flags.aligned and flags.writeable and array.dtype.isnative):
        array = np.array(array, array.dtype.newbyteorder("="), order="C")
    return Tensor(Spec(array.shape, array.dtype), device, device.backend.upload(array))
