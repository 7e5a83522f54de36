"""Matrix products, and the primitives that slide a window: convolution and pooling."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

from ... import _ops as ops
from ..._core.program import Operand
from ..._core.spec import Shape
from .layout import axis
from .lines import BUSY, reduce
from .plan import BLOCK, NoKernel, Plan, ints, kernel, kernel_file

_TILE, _DEPTH = 64, 16  # as in `product.cuh`
_THIN = 8  # with fewer rows or columns than this, tiles are not worth it
_SHORTEST_STRETCH = 128


class _Sizes(NamedTuple):
    batch: int
    rows: int
    columns: int
    depth: int


def _product(
    plan: Plan, file: str, name: str, operands: Any, sizes: _Sizes, along_k: Shape, *more: bytes
) -> None:
    (a, b, result), (batch, rows, columns, depth) = operands, sizes
    tiled = min(rows, columns) >= _THIN
    tiles = batch * -(-rows // _TILE) * -(-columns // _TILE)
    threads = tiles * BLOCK if tiled else result.spec.size
    wanted = max(1, min(BUSY // 2 // threads, depth // _SHORTEST_STRETCH, 1024))
    stretch = -(-depth // (wanted * _DEPTH)) * _DEPTH
    parts = -(-depth // stretch)
    target = plan.temporary(a.spec.with_shape(parts, result.spec.size)) if parts > 1 else result
    product, source = ints(*sizes, stretch, tiled, *along_k), kernel_file(file, a.spec.dtype)
    plan.launch(source, name, threads, a, b, target, product, *more, parts=parts)
    if parts > 1:
        reduce("reduce_sum", plan, target, result, axes=(0,))


@kernel(ops.matmul)
def _(plan: Plan, *operands: Operand, transpose_a: bool, transpose_b: bool) -> None:
    *batch, rows, columns = operands[2].spec.shape
    sizes = _Sizes(
        math.prod(batch), rows, columns, operands[0].spec.shape[-2 if transpose_a else -1]
    )
    _product(plan, "matmul.cu", "matmul", operands, sizes, (not transpose_a, transpose_b))


def _window(window: ops.Window, size: Shape) -> bytes:
    """The struct of `kernels/window.cuh`."""
    if len(size) > 3:
        raise NoKernel(" for more than three spatial axes")
    lengths = size, window.output_size(size), window.kernel
    rows = [*zip(*lengths, window.stride, window.before, window.dilation, strict=True)][::-1]
    rows += [(1, 1, 1, 1, 0, 1)] * (3 - len(size))
    axes = b"".join(b"".join(map(axis, row[:4])) + ints(*row[4:]) for row in rows)
    return b"".join(axis(math.prod(each)) for each in lengths) + ints(len(size)) + axes


def _conv(name: str, plan: Plan, *operands: Operand, window: Any, groups: int, **_: Any) -> None:
    roles = {"conv": "xwy", "conv_data_grad": "ywx", "conv_weight_grad": "xyw"}[name]
    x, w, y = (operands[roles.index(role)].spec.shape for role in "xwy")
    filters, channels, taps = w[0] // groups, w[1], math.prod(w[2:])
    inputs, outputs = x[0] * math.prod(x[2:]), y[0] * math.prod(y[2:])
    sizes, along_k = {
        "conv": ((filters, outputs, channels * taps), (True, False)),
        "conv_data_grad": ((channels, inputs, filters * taps), (True, False)),
        "conv_weight_grad": ((filters, channels * taps, outputs), (True, True)),
    }[name]
    geometry = _window(window, x[2:]) + ints(groups, channels, filters)
    _product(plan, "conv.cu", name, operands, _Sizes(groups, *sizes), along_k, geometry)


def _pool(name: str, plan: Plan, *operands: Operand, window: ops.Window, **_: Any) -> None:
    result = operands[-1].spec
    unpooled = result if name.endswith("unpool") else operands[0].spec
    packed, count = _window(window, unpooled.shape[2:]), result.size
    plan.launch(kernel_file("pool.cu", result.dtype), name, count, *operands, packed, count)


for _op in (ops.conv, ops.conv_data_grad, ops.conv_weight_grad):
    kernel(_op)(partial(_conv, _op.name))
for _op in (ops.max_pool, ops.sum_pool, ops.unpool, ops.sum_unpool, ops.repool):
    kernel(_op)(partial(_pool, _op.name))
