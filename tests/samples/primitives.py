"""Samples for the primitives. Modules whose names begin with `primitives` describe those."""

import numpy as np

from tinyhybrid._core.device import Device
from tinyhybrid._core.ops import Window, max_pool
from tinyhybrid._core.spec import FLOAT32, FLOAT64, INT64, Spec

from . import Fixed, Sample, indices, positive, values

X, Y, MASK = values(3, 37), values(3, 37, salt=1), values(3, 37, salt=2) > 0
SAMPLES = {}

for name in [
    "absolute",
    "arcsinh",
    "arctan",
    "ceil",
    "copy",
    "cos",
    "cosh",
    "erf",
    "exp",
    "expm1",
    "floor",
    "negative",
    "relu",
    "rint",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "softplus",
    "tanh",
    "trunc",
]:
    SAMPLES[name] = [Sample(X), Sample(values())]
for name in ["log", "log1p", "sqrt"]:
    SAMPLES[name] = [Sample(positive(3, 37))]
for name in ["arccos", "arcsin", "arctanh", "tan"]:
    SAMPLES[name] = [Sample(X / 3)]
for name in [
    "add",
    "arctan2",
    "equal",
    "less",
    "less_equal",
    "maximum",
    "minimum",
    "multiply",
    "not_equal",
    "relu_grad",
    "subtract",
]:
    SAMPLES[name] = [Sample(X, Y), Sample(X, values(37)), Sample(values(2, 1, 5), values(4, 1))]
for name in ["divide", "floor_divide", "remainder"]:
    SAMPLES[name] = [Sample(X, positive(3, 37)), Sample(X, positive(3, 1))]
for name in ["sum", "mean", "max", "min", "prod"]:
    SAMPLES[name] = [
        Sample(values(3, 4, 5), axes=axes, keepdims=keepdims)
        for axes, keepdims in [((0,), False), ((2,), True), ((0, 2), False), ((1,), False)]
    ] + [Sample(values(2, 3), axes=(0, 1))]
for name in ["softmax", "log_softmax", "cumsum", "argmax", "argmin", "argsort"]:
    SAMPLES[name] = [Sample(X, axis=1), Sample(values(2, 5, 3), axis=1)]
for name in ["softmax_grad", "log_softmax_grad"]:
    SAMPLES[name] = [Sample(X, Y, axis=1), Sample(X, Y, axis=0)]

WINDOW = {"starts": (2, 1), "steps": (-1, 3)}
ALONG = indices([0, 36], [-1, 5], [7, 7])
SAMPLES |= {
    "arccosh": [Sample(positive(5) + 1)],
    "power": [Sample(positive(3, 37), Y), Sample(X, Fixed(2))],
    "cast": [Sample(X, dtype=FLOAT64), Sample(X, dtype=INT64), Sample(MASK, dtype=FLOAT32)],
    "where": [Sample(MASK, X, Y), Sample(MASK[0], X, values())],
    "logical_and": [Sample(MASK, X > 0)],
    "logical_or": [Sample(MASK, X > 0)],
    "logical_not": [Sample(MASK)],
    "full": [Sample(shape=(2, 3), value=1.5), Sample(shape=(), value=7, dtype=INT64)],
    "constant": [Sample(data=X.tobytes(), spec=Spec(X.shape))],
    "iota": [Sample(size=5), Sample(size=3, dtype=FLOAT32)],
    "uniform_from": [Sample(indices(-7), shape=(3, 37), dtype=d) for d in (FLOAT32, FLOAT64)],
    "stop_gradient": [Sample(X, orders=0)],
    "filter_grad": [Sample(X, part="finite")],
    "inject_grad": [Sample(X, Y, X, orders=0)],
    "transfer": [Sample(X, device=Device("cpu"))],
    "reshape": [Sample(X, shape=(37, 1, 3))],
    "transpose": [Sample(values(2, 3, 4), axes=(2, 0, 1)), Sample(values(1, 3), axes=(1, 0))],
    "broadcast_to": [Sample(values(3, 1), shape=(2, 3, 4))],
    "slice": [
        Sample(X, shape=(3, 4), **WINDOW),
        Sample(X, starts=(1, 0), steps=(1, 1), shape=(2, 37)),
    ],
    "unslice": [Sample(values(3, 4), shape=(3, 37), **WINDOW)],
    "update_slice": [Sample(X, values(3, 4), **WINDOW)],
    "concat": [Sample(X, values(3, 2), values(3, 0), axis=1), Sample(X, Y, axis=0)],
    "check_index": [
        Sample(Fixed([[0, 36.5], [2, 5]], dtype), size=37, noun="label")
        for dtype in ("float32", "int64", "uint8")
    ]
    + [Sample(Fixed([0, 36]), size=37, noun="label", whole=True)],
    "wrap_index": [Sample(ALONG, size=37)],
    "take": [Sample(X, indices(2, -3, 2)), Sample(X, ALONG, axis=1)],
    "scatter_add": [
        Sample(X, indices(1, -1, 1), size=4),
        Sample(values(2, 3, 2), ALONG, axis=1, size=37),
    ],
    "take_along": [Sample(X, ALONG, axis=1)],
    "scatter_along": [Sample(values(3, 2), ALONG, axis=1, size=37)],
    "put": [
        Sample(values(5, 37), indices(1, -1, 1), X),
        Sample(values(2, 4, 3), indices(3, 0), values(2, 2, 3), axis=1),
    ],
    "nonzero": [Sample(MASK)],
    "matmul": [
        Sample(X, values(37, 19)),
        Sample(X, values(19, 37), transpose_b=True),
        Sample(values(2, 5, 3), values(2, 5, 4), transpose_a=True),
        Sample(values(5, 3), values(4, 5), transpose_a=True, transpose_b=True),
        Sample(values(3, 0), values(0, 4)),
    ],
}


def add(name, *inputs, **attrs):
    SAMPLES.setdefault(name, []).append(Sample(*inputs, **attrs))


for size, window, groups in [
    ((7,), Window((3,), (2,), (1,), (0,), (1,)), 1),
    ((6, 5), Window((3, 2), (1, 1), (1, 0), (1, 0), (1, 2)), 2),
    ((6, 6), Window((2, 2), (2, 2), (0, 0), (0, 0), (1, 1)), 1),
    ((3, 4, 5), Window((2, 3, 2), (1, 2, 3), (0, 1, 1), (0, 1, 1), (1, 1, 1)), 4),
]:
    x, w = values(2, 4, *size), values(8, 4 // groups, *window.kernel)
    dy = values(2, 8, *window.output_size(size))
    add("conv", x, w, window=window, groups=groups)
    add("conv_data_grad", dy, w, size=size, window=window, groups=groups)
    add("conv_weight_grad", x, dy, window=window, groups=groups)
    switches = Fixed(x), Fixed(max_pool.function(x, window=window))
    add("max_pool", x, window=window)
    add("unpool", dy[:, :4], *switches, window=window)
    add("repool", -x, *switches, window=window)
    add("sum_pool", x, window=window)
    add("sum_unpool", dy, size=size, window=window)

for shape, axis, across in [((4, 3, 5), 1, True), ((6, 3), 1, True), ((2, 3, 9), 2, False)]:
    x, gamma, attrs = (
        values(*shape),
        values(shape[axis]),
        {"axis": axis, "across": across, "eps": 0.1},
    )
    axes = tuple(np.delete(np.arange(x.ndim), axis)) if across else axis
    add("normalize", x, gamma, -gamma, **attrs)
    add("normalize_grad", values(*shape, salt=1), x, gamma, x.mean(axes), x.var(axes), **attrs)
SAMPLES["matmul_panels"] = [Sample(values(3, 5), values(2, 5, 16, salt=1))]
