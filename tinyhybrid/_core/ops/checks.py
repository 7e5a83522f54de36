"""Checks that several shape rules share."""

from __future__ import annotations

from collections.abc import Iterable

from ..errors import ArgumentError, BoundsError, DTypeError, ShapeError
from ..spec import INT64, Shape, Spec


def same_dtype(*specs: Spec) -> None:
    if any(spec.dtype != specs[0].dtype for spec in specs):
        kinds = " and ".join(dict.fromkeys(str(spec.dtype) for spec in specs))
        raise DTypeError(
            f"the operands must have the same dtype, but they are {kinds}",
            hint="Convert one with .astype(...). NumPy makes float64 where layers use float32.",
        )


def floating(*specs: Spec) -> None:
    """All of one floating-point dtype."""
    same_dtype(*specs)
    if specs[0].dtype.kind != "f":
        raise DTypeError(
            f"needs floating-point numbers, not {specs[0].dtype}",
            hint="Convert with .astype('float32').",
        )


def index_dtype(indices: Spec) -> None:
    if indices.dtype != INT64:
        raise DTypeError(f"indices must be int64, not {indices.dtype}")


def has_shape(name: str, spec: Spec, expected: Shape) -> None:
    if spec.shape != expected:
        raise ShapeError(f"{name} has shape {spec.shape}, but should have {expected}")


def valid_shape(shape: Shape) -> None:
    if any(size < 0 for size in shape):
        raise ShapeError(f"a shape cannot have a negative size, but this one is {shape}")


def valid_axis(axis: int, ndim: int) -> None:
    """Primitives take axes counted from the front."""
    if not 0 <= axis < ndim:
        raise BoundsError(f"there is no axis {axis} in an array with {ndim} axes")


def normalize_axis(axis: int, ndim: int) -> int:
    """Count an axis from the front."""
    if not -ndim <= axis < ndim:
        raise BoundsError(f"there is no axis {axis} in an array with {ndim} axes")
    return axis % ndim


def normalize_axes(axes: int | Iterable[int] | None, ndim: int) -> tuple[int, ...]:
    """Sorted axes counted from the front. None means all of them."""
    if axes is None:
        return tuple(range(ndim))
    given = [axes] if isinstance(axes, int) else list(axes)
    found = sorted({normalize_axis(axis, ndim) for axis in given})
    if len(found) != len(given):
        raise ArgumentError(f"the axes {tuple(given)} name one axis twice")
    return tuple(found)


def broadcast_shapes(*shapes: Shape) -> Shape:
    """NumPy's rule: line the shapes up from the right, and stretch sizes of 1."""
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis in range(-len(shape), 0):
            if result[axis] == 1:
                result[axis] = shape[axis]
            elif shape[axis] not in (1, result[axis]):
                raise ShapeError(
                    f"cannot broadcast shapes {' and '.join(map(str, shapes))} together: "
                    f"axis {axis} has sizes {result[axis]} and {shape[axis]}"
                )
    return tuple(result)
