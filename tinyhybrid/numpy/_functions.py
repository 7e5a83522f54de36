"""Functions that choose among operators, or whose arguments need more than renaming."""

from __future__ import annotations

from typing import Any

from .._core.errors import ArgumentError
from .._frontend.handle import NUMBERS
from .._frontend.numpy_binder import as_handle, call

__all__ = ["nonzero", "tensordot", "where"]


def nonzero(a: Any) -> tuple[Any, ...]:
    """The positions of the elements that are not zero: an int64 vector for each axis."""
    a = as_handle(a)
    positions = call("_npx_nonzero", a)
    return tuple(positions[:, axis] for axis in range(max(a.ndim, 1)))


def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    """`x` where the condition holds, and `y` elsewhere. With neither, it is `nonzero`."""
    if x is None and y is None:
        return nonzero(condition)
    if x is None or y is None:
        raise ArgumentError("where needs both x and y, or neither")
    if isinstance(x, NUMBERS) and isinstance(y, NUMBERS):
        return call("_npi_where_scalar2", condition, x=x, y=y)
    if isinstance(x, NUMBERS):
        return call("_npi_where_lscalar", condition, y, scalar=x)
    if isinstance(y, NUMBERS):
        return call("_npi_where_rscalar", condition, x, scalar=y)
    return call("_npi_where", condition, x, y)


def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    """Multiply, and sum over `axes`: a pair of lists, or how many of the last and first axes."""
    if not isinstance(axes, (list, tuple)):
        return call("_npi_tensordot_int_axes", a, b, axes=axes)
    if len(axes) != 2:
        raise ArgumentError(f"axes must be a number, or a pair with the axes of each, not {axes}")
    return call("_npi_tensordot", a, b, a_axes_summed=axes[0], b_axes_summed=axes[1])
