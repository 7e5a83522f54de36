"""Calls that reach every CUDA kernel, at sizes that need several blocks, tiles and passes."""

import numpy as np
from samples import values

from tinyhybrid._core import ops
from tinyhybrid._core.ops.boxes import suppress
from tinyhybrid._core.ops.integer import bitwise_xor
from tinyhybrid._core.spec import Spec

CASES = []


def case(op, *arrays, **attrs):
    CASES.append((op, arrays, attrs))


def integers(*shape, low=-9, high=9, dtype="int64"):
    return np.floor(values(*shape, low=low, high=high)).astype(dtype)


ODD = np.array([0, -0.0, 1, -1, 2.5, -2.5, 0.1, 7, np.inf, -np.inf, np.nan], "float32")
for op in (ops.floor_divide, ops.remainder, ops.maximum, ops.power, ops.less_equal, ops.divide):
    case(op, ODD[:, None], ODD)
for op in (ops.floor_divide, ops.remainder, ops.power):
    for whole in (np.array([-(2**31), -7, -1, 0, 1, 3], "int32"), np.array([0, 2, 255], "uint8")):
        case(op, whole[:, None], whole[1:])
for op in (ops.sigmoid, ops.softplus, ops.relu, ops.sign, ops.tanh):
    case(op, ODD * 40)
case(ops.cast, np.arange(2**16, dtype="uint16").view("float16"), dtype=np.dtype("float32"))
case(ops.cast, values(999) * np.logspace(-9, 6, 999, dtype="float32"), dtype=np.dtype("float16"))
case(bitwise_xor, integers(5, 1), integers(7))
case(ops.cast, ODD, dtype=np.dtype("bool"))
case(ops.add, values(5, 1, 7, 1).astype("float16"), values(6, 1, 9).astype("float16"))

for shape, axes in [((70001,), (0,)), ((9000, 3), (0,)), ((300, 70), (0,)), ((70, 300), (1,))]:
    for op in (ops.sum_, ops.mean_, ops.max_, ops.min_):
        case(op, values(*shape), axes=axes)
    for op in (ops.argmax, ops.argmin, ops.cumsum):
        case(op, integers(*shape, dtype="int32"), axis=axes[0])
case(ops.sum_, values(40, 3, 500), axes=(0, 2))
case(ops.sum_, values(4000).astype("float16"), axes=(0,))
case(ops.prod, values(3, 900, low=0.99, high=1.01).astype("float64"), axes=(1,))
case(ops.max_, np.tile(ODD, (2, 9)), axes=(1,))
case(ops.max_, values(5, 40) > 1.9, axes=(1,))
case(ops.argmin, np.tile(ODD, (2, 9)), axis=1)
for axis in (0, 1):
    for op in (ops.softmax, ops.log_softmax):
        case(op, values(70, 300) * 40, axis=axis)
    for op in (ops.softmax_grad, ops.log_softmax_grad):
        case(op, values(70, 300), values(70, 300, salt=1), axis=axis)
    for descending in (False, True):
        case(ops.argsort, np.resize(ODD, (37, 130)), axis=axis, descending=descending)
case(ops.argsort, integers(3, 1), axis=1)

for shape, axis, across in [((40, 3, 500), 1, True), ((900, 40), 1, False), ((2, 17000), 1, False)]:
    x, gamma = values(*shape) + 9, values(shape[axis])
    settings = {"axis": axis, "across": across, "eps": 1e-5}
    case(ops.normalize, x, gamma, -gamma, **settings)
    statistics = [s.astype("float32") for s in ops.normalize.function(x, gamma, gamma, **settings)]
    case(ops.normalize_grad, values(*shape, salt=1), x, gamma, *statistics[1:], **settings)

case(ops.widen, integers(700, low=-128, high=128, dtype="int8"))
case(ops.widen, (values(700).view("uint32") >> 16).astype("uint16"))

for first in (False, True):
    for second in (False, True):
        a, b = values(2, *(70, 33)[:: 1 - 2 * first]), values(2, *(33, 130)[:: 1 - 2 * second])
        case(ops.matmul, a, b, transpose_a=first, transpose_b=second)
case(ops.matmul, values(9, 1000), values(1000, 10))
case(ops.matmul, values(1, 1000).astype("float16"), values(1000, 3).astype("float16"))
case(ops.matmul, integers(9, 300), integers(300, 11))
case(ops.matmul, values(9, 20).astype("float64"), values(20, 11).astype("float64"))
case(ops.matmul, values(7, 2100), values(2100, 9))  # the depth is split
for tile in (16, 32, 64):  # each batch is just enough for tiles of this size
    case(ops.matmul, values(32, tile + 1, 19), values(32, 19, tile + 2))
case(ops.matmul, values(128, 9, 140).astype("float64"), values(128, 140, 10).astype("float64"))

for size, window, groups in [
    ((11, 9), ops.Window((3, 3), (2, 1), (1, 2), (1, 0), (1, 2)), 2),
    ((9, 9), ops.Window((3, 3), (1, 1), (1, 1), (1, 1), (1, 1)), 18),
]:
    x, w = values(4, 18, *size), values(36, 18 // groups, *window.kernel)
    dy = values(4, 36, *window.output_size(size))
    case(ops.conv, x, w, window=window, groups=groups)
    case(ops.conv_data_grad, dy, w, size=size, window=window, groups=groups)
    case(ops.conv_weight_grad, x, dy, window=window, groups=groups)
    tied = np.round(x)
    pooled = ops.max_pool.function(tied, window=window)
    case(ops.max_pool, tied, window=window)
    case(ops.unpool, values(*pooled.shape), tied, pooled, window=window)
    case(ops.repool, x, tied, pooled, window=window)
    case(ops.sum_pool, x, window=window)
    case(ops.sum_unpool, dy, size=size, window=window)

case(ops.take, values(3, 9, 40).astype("float16"), integers(5, 7), axis=1)
case(ops.take_along, values(3, 9, 40) > 0, integers(3, 5, 40), axis=1)
case(ops.scatter_add, values(3, 60, 20), integers(60), axis=1, size=9)
case(ops.scatter_along, values(3, 60, 20), integers(3, 60, 20), axis=1, size=9)
case(ops.put, values(12, 20), integers(60), values(60, 20))
case(ops.wrap_index, integers(300), size=9)
case(ops.check_index, values(300, low=0, high=9), size=9, noun="label")
case(ops.nonzero, integers(30, 100, low=0, high=2, dtype="float32"))
case(ops.nonzero, np.zeros(5, bool))
case(ops.transpose, integers(2, 3, 4, 5, 3, 2, dtype="int8"), axes=(5, 3, 1, 0, 2, 4))
case(ops.slice_, values(30, 40), starts=(29, 3), steps=(-2, 3), shape=(15, 12))
case(ops.concat, *[values(9, 40, salt=salt) for salt in range(3)], axis=1)
case(ops.full, shape=(300,), value=-2, dtype=np.dtype("int16"))
corners = values(2, 600, 2)
boxes = np.concatenate([corners, corners + values(2, 600, 2, low=-0.1)], axis=2)
case(suppress, boxes, integers(2, 600, low=0, high=3), values(2, 600) > -1, threshold=0.3)
case(ops.iota, size=300)
case(ops.constant, data=ODD.tobytes(), spec=Spec(ODD.shape))
for name in ("float16", "float32", "float64"):
    case(ops.random.uniform_from, np.array([-7]), shape=(999,), dtype=np.dtype(name))
