"""Kernels for weights that are stored as bfloat16 or int8: see `gemm_narrow.c`."""

from __future__ import annotations

from .._core import ops
from .._core.spec import Spec
from .launch import Call
from .linalg import BLOCK_COLUMNS, BLOCK_DEPTH, GEMM_SCRATCH, TILE_ROWS, even_block, scratch_bytes
from .registry import kernel

_COLUMNS = 96  # of one task: few, so that even a small layer is shared out evenly


@kernel(ops.widen)
def _(codes: Spec) -> Call:
    return Call("widen", [codes.dtype.itemsize, codes.size])


@kernel(ops.matmul_narrow)
def _(a: Spec, codes: Spec, *, transpose_b: bool) -> Call:
    (m, depth), n = a.shape, codes.shape[0 if transpose_b else 1]
    blocks = min(m, even_block(m, 288, TILE_ROWS)), even_block(n, _COLUMNS, 32)
    scratch = scratch_bytes(0, BLOCK_DEPTH * BLOCK_COLUMNS + GEMM_SCRATCH)
    return Call("matmul_narrow", [codes.dtype.itemsize, m, n, depth, transpose_b, *blocks], scratch)
