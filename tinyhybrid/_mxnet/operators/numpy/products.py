"""Products of vectors, matrices and tensors. All come down to the primitive `matmul`."""

from __future__ import annotations

import math

from ...._core import ops
from ...._core.errors import ShapeError
from ...._core.ops.checks import broadcast_shapes, normalize_axes, normalize_axis
from ...._core.tensor import Tensor
from ..attrs import Shape
from ..registry import operator
from ..rules import flat
from .arithmetic import promote
from .define import numpy_op
from .shape import with_axes


def grouped(x: Tensor, *groups: list[int]) -> Tensor:
    """With one axis for each group of axes."""
    order = [axis for group in groups for axis in group]
    sizes = [math.prod(x.shape[axis] for axis in group) for group in groups]
    return ops.reshaped(x if order == sorted(order) else ops.transpose(x, axes=tuple(order)), sizes)


@operator("_npi_tensordot")
def tensordot(a: Tensor, b: Tensor, *, a_axes_summed: Shape, b_axes_summed: Shape) -> Tensor:
    """Multiply, and sum over the given pairs of axes."""
    a, b = promote(a, b)
    a_axes, b_axes = normalize_axes(a_axes_summed, a.ndim), normalize_axes(b_axes_summed, b.ndim)
    if [a.shape[i] for i in a_axes_summed] != [b.shape[i] for i in b_axes_summed]:
        raise ShapeError(
            f"cannot multiply {a.shape} by {b.shape}: axes {a_axes_summed} of the first "
            f"and {b_axes_summed} of the second must have the same sizes"
        )
    a_free = [axis for axis in range(a.ndim) if axis not in a_axes]
    b_free = [axis for axis in range(b.ndim) if axis not in b_axes]
    product = ops.matmul(
        grouped(a, a_free, [axis % a.ndim for axis in a_axes_summed]),
        grouped(b, [axis % b.ndim for axis in b_axes_summed], b_free),
    )
    return ops.reshaped(product, [a.shape[i] for i in a_free] + [b.shape[i] for i in b_free])


@operator("_npi_tensordot_int_axes")
def tensordot_last(a: Tensor, b: Tensor, *, axes: int) -> Tensor:
    """Multiply, and sum over the last `axes` axes of `a` and the first of `b`."""
    if not 0 <= axes <= min(a.ndim, b.ndim):
        raise ShapeError(f"cannot sum over {axes} axes of {a.shape} and {b.shape}")
    return tensordot.function(a, b, a_axes_summed=range(-axes, 0), b_axes_summed=range(axes))


@numpy_op("_np_dot", "_npi_dot")
def dot(a: Tensor, b: Tensor) -> Tensor:
    """The product of vectors or matrices: the last axis of `a` meets the last but one of `b`."""
    if a.dtype != b.dtype:
        a, b = promote(a, b)
    if a.ndim == b.ndim == 2:
        return ops.matmul(a, b)
    if not (a.ndim and b.ndim):
        return a * b
    return tensordot.function(
        a, b, a_axes_summed=(a.ndim - 1,), b_axes_summed=(max(b.ndim - 2, 0),)
    )


@numpy_op(public="matmul linalg.matmul")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`: multiply the matrices in the last two axes, and broadcast the other axes."""
    if not (a.ndim and b.ndim):
        raise ShapeError("an array with no axes is not a matrix", hint="Use * to scale.")
    if b.ndim <= 2 or a.ndim == 1:
        return dot.function(a, b)
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return ops.matmul(*[ops.broadcasted(x, batch + x.shape[-2:]) for x in promote(a, b)])


@numpy_op()
def inner(a: Tensor, b: Tensor) -> Tensor:
    """Multiply, and sum over the last axis of each."""
    last = (-1,) if a.ndim and b.ndim else ()
    return tensordot.function(a, b, a_axes_summed=last, b_axes_summed=last)


@numpy_op(public="outer linalg.outer")
def outer(a: Tensor, b: Tensor) -> Tensor:
    """The matrix of every element of `a` times every element of `b`."""
    a, b = promote(a, b)
    return ops.reshaped(a, (a.size, 1)) * flat(b)


@numpy_op()
def vdot(a: Tensor, b: Tensor) -> Tensor:
    """The dot product of the flattened arrays."""
    return dot.function(flat(a), flat(b))


@numpy_op(public="vecdot linalg.vecdot")
def vecdot(x1: Tensor, x2: Tensor, *, axis: int = -1) -> Tensor:
    """Dot products of the vectors along `axis`. The other axes are broadcast."""
    a, b = (ops.move_axis(x, normalize_axis(axis, x.ndim), -1) for x in promote(x1, x2))
    if a.shape[-1] != b.shape[-1]:
        raise ShapeError(f"the vectors have different lengths, {a.shape[-1]} and {b.shape[-1]}")
    return ops.sum_(a * b, axes=(max(a.ndim, b.ndim) - 1,))


@numpy_op()
def kron(a: Tensor, b: Tensor) -> Tensor:
    """The Kronecker product: in place of each element of `a`, that element times `b`."""
    a, b = (with_axes(x, max(a.ndim, b.ndim)) for x in promote(a, b))
    coarse = ops.reshaped(a, [n for size in a.shape for n in (size, 1)])
    fine = ops.reshaped(b, [n for size in b.shape for n in (1, size)])
    return ops.reshaped(coarse * fine, [m * n for m, n in zip(a.shape, b.shape, strict=True)])


@numpy_op(public="cross linalg.cross")
def cross(
    a: Tensor,
    b: Tensor,
    *,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Tensor:
    """The cross product of vectors in space. For two in the plane, its one component."""
    axisa, axisb, axisc = (axisa, axisb, axisc) if axis is None else (axis, axis, axis)
    a, b = promote(a, b)
    u, v = _components(a, axisa), _components(b, axisb)
    if len(u) == len(v) == 2:
        return u[0] * v[1] - u[1] * v[0]
    u, v = ([*w, ops.zeros_like(w[0])][:3] for w in (u, v))
    return ops.stack([u[i] * v[j] - u[j] * v[i] for i, j in [(1, 2), (2, 0), (0, 1)]], axisc)


def _components(x: Tensor, axis: int) -> list[Tensor]:
    axis = normalize_axis(axis, x.ndim)
    if x.shape[axis] not in (2, 3):
        raise ShapeError(f"the vectors must have 2 or 3 components, not {x.shape[axis]}")
    shape = ops.reduced_shape(x.shape, (axis,), keepdims=False)
    return [ops.reshaped(ops.narrow(x, axis, i, 1), shape) for i in range(x.shape[axis])]
