"""The dialect of `mx.np`: NumPy's rules, with float32 as the default dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core.spec import FLOAT32
from .array import DIALECTS, Array, _in_place
from .handle import Handle, arithmetic
from .indexing import get_item
from .legacy import LegacyDialect, NDArray
from .modes import modes
from .numpy_binder import call, function_named
from .numpy_fallback import array_function, array_ufunc
from .signatures import forwards


def _pair(name: str) -> tuple[Any, Any]:
    forward = arithmetic(f"_npi_{name}", f"_npi_{name}_scalar")
    return forward, arithmetic(f"_npi_{name}", f"_npi_r{name}_scalar", reflected=True)


class _Method:
    """A method that is the function of `mx.np` with the same name, or with the one given."""

    def __init__(self, function_name: str = "") -> None:
        self.function_name = function_name

    def __set_name__(self, owner: type, name: str) -> None:
        self.function_name = self.function_name or name

    def __get__(self, instance: Any, owner: type) -> Any:
        return function_named(self.function_name).__get__(instance, owner)


def _one_tuple(values: tuple[Any, ...]) -> Any:
    """Sizes and axes come either as a tuple, or one after another."""
    return values[0] if len(values) == 1 else values


class NumpyDialect(Handle):
    """NumPy's operators and methods, for arrays and for symbols."""

    __slots__ = ()
    __hash__ = Handle.__hash__
    _lacks_scalars = False

    __add__, __radd__ = _pair("add")
    __sub__, __rsub__ = _pair("subtract")
    __mul__, __rmul__ = _pair("multiply")
    __truediv__, __rtruediv__ = _pair("true_divide")
    __floordiv__, __rfloordiv__ = _pair("floor_divide")
    __mod__, __rmod__ = _pair("mod")
    __pow__, __rpow__ = _pair("power")
    __eq__, __ne__ = _pair("equal")[0], _pair("not_equal")[0]
    __lt__, __le__ = _pair("less")[0], _pair("less_equal")[0]
    __gt__, __ge__ = _pair("greater")[0], _pair("greater_equal")[0]

    __and__, __rand__ = _pair("bitwise_and")
    __or__, __ror__ = _pair("bitwise_or")
    __xor__, __rxor__ = _pair("bitwise_xor")
    __lshift__, __rlshift__ = _pair("bitwise_left_shift")
    __rshift__, __rrshift__ = _pair("bitwise_right_shift")
    __invert__ = _Method("invert")
    __neg__, __pos__, __abs__ = _Method("negative"), _Method("positive"), _Method("absolute")

    sum, prod, mean, std, var = _Method(), _Method(), _Method(), _Method(), _Method()
    max, min, argmax, argmin, ptp = _Method(), _Method(), _Method(), _Method(), _Method()
    any, all, cumsum, cumprod = _Method(), _Method(), _Method(), _Method()
    squeeze, swapaxes, ravel, flatten = _Method(), _Method(), _Method(), _Method("ravel")
    dot, take, round, repeat, tile = _Method(), _Method(), _Method(), _Method(), _Method()
    argsort, argpartition, searchsorted = _Method(), _Method(), _Method()
    diagonal, trace, conj, broadcast_to = _Method(), _Method(), _Method(), _Method()

    def __matmul__(self, other: Any) -> Any:
        return call("_npi_matmul", self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return call("_npi_matmul", other, self)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __getitem__(self, index: Any) -> Any:
        return get_item(self, index, legacy=False)

    @property
    def dtype(self) -> Any:
        """The type of the elements."""
        return self._tensor.dtype

    @property
    def T(self) -> Any:
        """A copy with the axes reversed."""
        return call("_np_transpose", self)

    @property
    def mT(self) -> Any:
        """A copy with the last two axes exchanged."""
        return call("_npi_matrix_transpose", self)

    @forwards(order="C", out=None)
    def reshape(self, *shape: Any, **options: Any) -> Any:
        """A copy with another shape, given as a tuple or as integers. One size may be -1."""
        return function_named("reshape")(self, *[_one_tuple(shape)] if shape else [], **options)

    @forwards(out=None)
    def transpose(self, *axes: Any, **options: Any) -> Any:
        """A copy with the axes in the given order; by default, reversed."""
        return function_named("transpose")(self, *[_one_tuple(axes)] if axes else [], **options)

    def nonzero(self) -> tuple[Any, ...]:
        """The positions of the elements that are not zero: an int64 vector for each axis."""
        positions = call("_npx_nonzero", self)
        return tuple(positions[:, axis] for axis in range(self.ndim or 1))

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        """Raise what is below `min` to it, and lower what is above `max`."""
        return function_named("clip")(self, min, max, out)


class ndarray(NumpyDialect, NDArray):
    """The array of `mx.np`. Make one with `mx.np.array`, `mx.np.zeros` and the like."""

    __slots__ = ()
    __hash__ = Handle.__hash__
    __ifloordiv__, __ixor__ = _in_place("__floordiv__"), _in_place("__xor__")
    __iand__, __ior__ = _in_place("__and__"), _in_place("__or__")
    __ilshift__, __irshift__ = _in_place("__lshift__"), _in_place("__rshift__")
    __array_function__, __array_ufunc__ = array_function, array_ufunc

    @property
    def itemsize(self) -> int:
        """The bytes that one element takes."""
        return self._tensor.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes that all the elements take."""
        return self.size * self.itemsize

    def fill(self, value: Any) -> None:
        """Set every element to `value`."""
        self[...] = value

    def sort(self, axis: int = -1, kind: str | None = None, order: None = None) -> None:
        """Sort in place, as in NumPy. `mx.np.sort` gives a sorted copy."""
        self[...] = function_named("sort")(self, axis, kind, order)

    def tobytes(self) -> bytes:
        """The elements as they lie in memory."""
        return self._tensor.numpy().tobytes()

    def __contains__(self, value: Any) -> bool:
        return bool(function_named("equal")(self, value).any())

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self.item()) if ndigits is None else self.round(ndigits)

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name not in _LEGACY_ONLY]

    def __str__(self) -> str:
        return repr(self) if self._tensor.data is None else str(self._tensor.numpy())

    def __repr__(self) -> str:
        if self._tensor.data is None:
            return super().__repr__()
        parts = [np.array2string(self._tensor.numpy(), separator=", ", prefix="array(")]
        parts += [f"shape={self.shape}"] if self.size == 0 and self.ndim > 1 else []
        parts += [f"dtype={self.dtype}"] if self.dtype not in (FLOAT32, bool) else []
        parts += [f"ctx={self.context}"] if self._tensor.device.kind != "cpu" else []
        return f"array({', '.join(parts)})"


DIALECTS["np"] = ndarray


class _Hidden:
    """`ndarray` is a subclass of `NDArray`, but must not offer what follows other rules."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, instance: Any, owner: type) -> Any:
        advice = "Use .item()" if self.name == "asscalar" else "Look in mx.np and mx.npx"
        raise AttributeError(
            f"an mx.np array has no attribute {self.name!r}, which belongs to mx.nd arrays. "
            f"{advice}, or convert it with .as_nd_ndarray()."
        )


_SHARED = {*dir(Array), *vars(NumpyDialect), *vars(ndarray), "as_nd_ndarray", "as_np_ndarray"}
_LEGACY_ONLY = {n for n in (*vars(LegacyDialect), *vars(NDArray)) if n[0] != "_"} - _SHARED
for _name in _LEGACY_ONLY:
    setattr(ndarray, _name, _Hidden(_name))


def default_kind() -> type[NDArray]:
    """The kind of array to make where no input decides."""
    return ndarray if modes.np_array else NDArray
