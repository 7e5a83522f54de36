"""Kernels for attention: see `attention.c`."""

from __future__ import annotations

import math
from functools import partial

from .._core import ops
from .._core.spec import Spec
from .launch import Call, all_float32
from .linalg import GEMM_SCRATCH, TILE_ROWS, even_block, round_up, scratch_bytes
from .registry import kernel

_STRIP = 66  # queries. Each strip packs the keys again, but a short one skips more when causal


def _attention(
    name: str, q: Spec, k: Spec, v: Spec, *mask: Spec, causal: bool, scale: float
) -> Call | None:
    if not all_float32(q):
        return None
    (batch, heads, queries, size), (_, groups, keys, value_size) = q.shape, v.shape
    rows, shape = heads // groups * queries, mask[0].shape if mask else (1, 1, 1, 1)
    strip = queries if 16 <= queries <= _STRIP else min(rows, even_block(rows, _STRIP, TILE_ROWS))
    strides = [math.prod(shape[axis + 1 :]) * (shape[axis] > 1) for axis in range(4)]
    worker = GEMM_SCRATCH + 2 * strip * round_up(keys, 16)
    params = [batch, groups, rows, queries, keys, size, value_size, causal, float(scale), len(mask)]
    return Call(name, [*params, *strides, strip, worker], scratch_bytes(0, worker))


kernel(ops.attention)(partial(_attention, "attention"))
kernel(ops.attention_grad)(lambda dy, *rest, **attrs: _attention("attention_grad", *rest, **attrs))
