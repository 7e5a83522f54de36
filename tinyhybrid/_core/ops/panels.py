"""A product whose right side is laid out for the CPU. No pass makes one for another device."""

from __future__ import annotations

import numpy as np

from ..errors import ShapeError
from ..op import Grads, primitive
from ..spec import Spec
from ..tensor import Tensor
from . import checks
from .linalg import matmul
from .rearrange import transpose
from .shape import reshape
from .source import Array

#: The widths of a panel that `gemm_panels.c` takes. The wide one fills a tile of AVX-512.
NARROW_PANEL, WIDE_PANEL = 16, 32


@primitive
def matmul_panels(a: Array, panels: Array) -> Array:
    """`a @ b`, where `b` is cut into upright strips: (strips, k, width). The compiler makes it."""
    return a @ np.concatenate(panels, axis=1)


@matmul_panels.infer
def _(a: Spec, panels: Spec) -> Spec:
    checks.same_dtype(a, panels)
    if a.ndim != 2 or panels.ndim != 3 or a.shape[1] != panels.shape[1]:
        raise ShapeError(f"cannot multiply {a.shape} by panels of shape {panels.shape}")
    return a.with_shape(a.shape[0], panels.shape[0] * panels.shape[2])


@matmul_panels.grad
def _(dy: Tensor, y: Tensor, a: Tensor, panels: Tensor) -> Grads:
    strips, depth, width = panels.shape
    b = reshape(transpose(panels, axes=(1, 0, 2)), shape=(depth, strips * width))

    def of_panels() -> Tensor:
        db = matmul(a, dy, transpose_a=True)
        return transpose(reshape(db, shape=(depth, strips, width)), axes=(1, 0, 2))

    return lambda: matmul(dy, b, transpose_b=True), of_panels
