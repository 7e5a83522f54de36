"""Matrix products, and the primitives that slide a window: convolution and pooling."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

from ..._core import ops
from ..._core.errors import DeviceError
from ..._core.program import Operand
from ..._core.spec import Shape, Spec
from .._launch import BYTE, Call
from .._libraries import cudnn
from .layout import axis
from .lines import reduce
from .plan import BLOCK, NoKernel, Plan, ints, kernel, kernel_file

_TILES = (64, 32, 16, 8)  # that `product.cuh` can have
_BLOCKS = 128  # enough to give a large card about one for each of its processors
_SHORTEST_STRETCH = 1024
#: Below these many multiplications, our own kernels are as fast as the libraries.
LEAST_FOR_CUBLAS = 2**24
LEAST_FOR_CUDNN = 2**22
_MOST_WORKSPACE = 2**26  # bytes


class _Sizes(NamedTuple):
    batch: int
    rows: int
    columns: int
    depth: int

    def tiles(self, tile: int) -> int:
        return self.batch * -(-self.rows // tile) * -(-self.columns // tile)


class _Split(NamedTuple):
    tile: int  # 0 for one thread for each result
    parts: int  # of the depth


def _split(sizes: _Sizes) -> _Split:
    """The largest tiles that are mostly full and still keep the card busy."""
    narrow, most_parts = min(sizes.rows, sizes.columns), max(1, sizes.depth // _SHORTEST_STRETCH)
    if narrow < _TILES[-1] and sizes.depth < 128:
        return _Split(0, 1)
    for tile in _TILES:
        if tile < 2 * narrow and sizes.tiles(tile) * most_parts >= _BLOCKS:
            break
    return _Split(tile, min(most_parts, max(1, 2 * _BLOCKS // sizes.tiles(tile))))


def _loads(file: str, tile: int, spec: Spec) -> int:
    """More loads at once hide more waiting, but those of a convolution are slow to compile."""
    return 4 if file == "conv.cu" or tile in (0, 64) else 64 // max(spec.dtype.itemsize, 4)


def _product(
    plan: Plan, file: str, name: str, operands: Any, sizes: _Sizes, along_k: Shape, *more: bytes
) -> None:
    (a, b, result), (tile, parts) = operands, _split(sizes)
    threads = sizes.tiles(tile) * BLOCK if tile else result.spec.size
    stretch = -(-sizes.depth // (parts * 32)) * 32
    parts = -(-sizes.depth // stretch)
    target = plan.temporary(a.spec.with_shape(parts, result.spec.size)) if parts > 1 else result
    source = kernel_file(file, a.spec.dtype, TILE=tile or 64, LOADS=_loads(file, tile, a.spec))
    product = ints(*sizes, stretch, bool(tile), *along_k)
    plan.launch(source, name, threads, a, b, target, product, *more, parts=parts)
    if parts > 1:
        reduce("reduce_sum", plan, target, result, axes=(0,))


@kernel(ops.matmul)
def _(plan: Plan, *operands: Operand, transpose_a: bool, transpose_b: bool) -> None:
    a, (*batch, rows, columns) = operands[0].spec, operands[2].spec.shape
    sizes = _Sizes(math.prod(batch), rows, columns, a.shape[-2 if transpose_a else -1])
    worth_it = a.dtype.kind == "f" and math.prod(sizes) >= LEAST_FOR_CUBLAS
    if worth_it and (cublas := plan.card.libraries.cublas):
        launch = cublas.product(a.dtype, sizes, (transpose_a, transpose_b))
        plan.steps.append(Call(cublas.name, launch, operands))
    else:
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
    arrays = dict(zip(roles, operands, strict=True))
    x, w, y = (arrays[role].spec.shape for role in "xwy")
    filters, channels, taps = w[0] // groups, w[1], math.prod(w[2:])
    inputs, outputs = x[0] * math.prod(x[2:]), y[0] * math.prod(y[2:])
    sizes, along_k = {
        "conv": ((filters, outputs, channels * taps), (True, False)),
        "conv_data_grad": ((channels, inputs, filters * taps), (True, False)),
        "conv_weight_grad": ((filters, channels * taps, outputs), (True, True)),
    }[name]
    geometry = _window(window, x[2:]) + ints(groups, channels, filters)
    worth_it = groups * math.prod(sizes) >= LEAST_FOR_CUDNN
    if not (worth_it and _by_cudnn(plan, name, arrays, window, groups)):
        _product(plan, "conv.cu", name, operands, _Sizes(groups, *sizes), along_k, geometry)


def _by_cudnn(plan: Plan, name: str, arrays: dict[str, Operand], window: Any, groups: int) -> bool:
    """Hand the convolution to cuDNN, if that is there and can do it."""
    library = plan.card.libraries.cudnn
    if library is None or window.before != window.after:
        return False
    specs = {role: operand.spec for role, operand in arrays.items()}
    try:
        with plan.card:
            convolution = cudnn.Convolution(library, name, specs, window, groups)
            algorithm = _choose(convolution.algorithms())
    except DeviceError:  # it has limits of its own on sizes
        return False
    if algorithm is not None:
        workspace = plan.temporary(Spec((algorithm.workspace + cudnn.ALIGNMENT,), BYTE))
        operands = [arrays[role] for role in cudnn.PASSES[name].described if role in arrays]
        launch = partial(convolution.launch, algorithm)
        plan.steps.append(Call(library.name, launch, (*operands, workspace)))
    return algorithm is not None


def _choose(algorithms: Any) -> Any:
    return next((each for each in algorithms if each.workspace <= _MOST_WORKSPACE), None)


def _pool(name: str, plan: Plan, *operands: Operand, window: ops.Window, **_: Any) -> None:
    result = operands[-1].spec
    unpooled = result if name.endswith("unpool") else operands[0].spec
    packed, count = _window(window, unpooled.shape[2:]), result.size
    plan.launch(kernel_file("pool.cu", result.dtype), name, count, *operands, packed, count)


for _op in (ops.conv, ops.conv_data_grad, ops.conv_weight_grad):
    kernel(_op)(partial(_conv, _op.name))
for _op in (ops.max_pool, ops.sum_pool, ops.unpool, ops.sum_unpool, ops.repool):
    kernel(_op)(partial(_pool, _op.name))
