"""Checks on huge, tiny and half-precision numbers. Each takes the device to run on."""

from functools import partial

import numpy
import pytest

from tinyhybrid import MXNetError, autograd, nd, np
from tinyhybrid._core import ops

CHECKS = {}
close = numpy.testing.assert_allclose


def normal(*shape, seed=0):
    return numpy.random.default_rng(seed).normal(size=shape)


def both_passes(function, x, dy, ctx):
    """The result and the gradient of `x`, as NumPy arrays. `dy` may be a function of a shape."""
    x = nd.array(x, ctx, x.dtype)
    x.attach_grad()
    with autograd.record():
        y = function(x)
    y.backward(nd.array(dy(y.shape) if callable(dy) else dy, ctx, y.dtype))
    return y.asnumpy(), x.grad.asnumpy()


def as_np(function):
    return lambda x: function(x.as_np_ndarray()).as_nd_ndarray()


# An output depends only on its window.


def filters(x, *shape):
    return nd.array(normal(*shape, seed=5), x.context)


def convolution(x, kernel, outputs, groups=1, **more):
    w = filters(x, outputs, x.shape[1] // groups, *kernel)
    return nd.Convolution(
        x, w, kernel=kernel, num_filter=outputs, num_group=groups, no_bias=True, **more
    )


def pooling(kind, **more):
    return partial(nd.Pooling, kernel=(3, 3), stride=(2, 2), pad=(1, 1), pool_type=kind, **more)


def resized(x, size, method):
    return nd.image.resize(x.transpose((0, 2, 3, 1)), size=size, interp=method)


WINDOWED = {
    "3x3 convolution": lambda x: convolution(x, (3, 3), 16, pad=(1, 1)),
    "5x5 convolution": lambda x: convolution(x, (5, 5), 2, pad=(2, 2)),
    "depthwise convolution": lambda x: convolution(x, (3, 3), 16, 16, stride=(2, 2)),
    "deconvolution": lambda x: nd.Deconvolution(
        x, filters(x, 16, 16, 3, 3), kernel=(3, 3), num_filter=16
    ),
    "average pooling": pooling("avg"),
    "sum pooling": pooling("sum"),
    "adaptive pooling": lambda x: nd.contrib.AdaptiveAvgPooling2D(x, output_size=(4, 7)),
    "bilinear resize": lambda x: nd.contrib.BilinearResize2D(x, height=43, width=22),
    "upsampling": lambda x: nd.UpSampling(x, scale=2, sample_type="nearest"),
    **{f"shrinking {n}": partial(resized, size=5, method=n) for n in range(5)},
    **{f"enlarging {n}": partial(resized, size=45, method=n) for n in (1, 2, 4)},
    "cumsum": lambda x: nd.cumsum(x, axis=3),
    "sampling": lambda x: nd.BilinearSampler(x, filters(x, 1, 2, 9, 9)),
}


def check_window(function, ctx):
    """What a moderate change leaves alone, in either pass, a huge one leaves alone too."""
    x = normal(1, 16, 15, 15).astype("float32")
    dy = normal(*function(nd.array(x, ctx)).shape, seed=1)
    clean = both_passes(function, x, dy, ctx)

    def with_one(value):
        changed = x.copy(), dy.copy()
        changed[0][0, 3, 6, 9] = changed[1].flat[dy.size // 7] = value
        return both_passes(function, *changed, ctx)

    untouched = [abs(a - b) < 2e-3 for a, b in zip(with_one(1e3), clean, strict=True)]
    for value in 1e7, -1e30, numpy.inf:
        for got, wanted, outside in zip(with_one(value), clean, untouched, strict=True):
            assert outside.mean() > 0.5
            close(got[outside], wanted[outside], atol=2e-4)


CHECKS.update({f"window of {name}": partial(check_window, f) for name, f in WINDOWED.items()})


def check(function):
    CHECKS[function.__name__] = function


@check
def an_infinity_stays_out_of_the_samples_and_regions_that_miss_it(ctx):
    x = nd.ones((2, 1, 8, 8), ctx)
    x[0, 0, 0, 0] = numpy.inf
    assert not nd.BilinearSampler(x, nd.full((2, 2, 3, 3), 5, ctx)).asnumpy().any()
    regions = nd.array([[0, 0, 0, 2, 2], [0, 4, 4, 7, 7], [1, 0, 0, 2, 2]], ctx)
    first, *others = nd.contrib.ROIAlign(x, regions, (1, 1), 1).asnumpy().ravel()
    assert not numpy.isfinite(first)
    close(others, 1, rtol=1e-6)


# Normalisation


def with_unit_weights(operator, channels, count=2, **settings):
    def function(x, eps):
        ones, zeros = (make(channels, x.context, x.dtype) for make in (nd.ones, nd.zeros))
        return operator(x, *[ones, zeros, zeros.copy(), ones.copy()][:count], eps=eps, **settings)

    return function


NORMS = {  # of (3, 4, 21): the function, and the shape and axes that give its statistics
    "LayerNorm": (with_unit_weights(nd.LayerNorm, 21), (3, 4, 21), (2,)),
    "LayerNorm of columns": (with_unit_weights(nd.LayerNorm, 4, axis=1), (3, 4, 21), (1,)),
    "BatchNorm": (with_unit_weights(nd.BatchNorm, 4, count=4), (3, 4, 21), (0, 2)),
    "InstanceNorm": (with_unit_weights(nd.InstanceNorm, 4), (3, 4, 21), (2,)),
    "GroupNorm": (with_unit_weights(nd.GroupNorm, 4, num_groups=2), (3, 2, 42), (2,)),
}
EXTREMES = {  # a scale, an offset in its units, and eps
    "float32": [(1e19, 0, 1e-5), (2.0**126, 0, 1e-5), (1e-30, 0, 0), (1, 1e6, 0), (1e25, 1e5, 1)],
    "float64": [(1e200, 0, 1e-5), (1e-200, 0, 0)],
    "float16": [(1e4, 0, 1e-5)],
}


def check_norm(function, shape, axes, dtype, ctx):
    dy, tolerance = normal(3, 4, 21, seed=1), 4e-3 if dtype == "float16" else 2e-5
    for scale, offset, eps in EXTREMES[dtype]:
        x = ((normal(3, 4, 21).clip(-3, 3) + offset) * scale).astype(dtype)
        small, g = x.reshape(shape) / numpy.float64(scale), dy.reshape(shape)
        std = small.std(axes, keepdims=True)
        unit = (small - small.mean(axes, keepdims=True)) / std
        slope = g - g.mean(axes, keepdims=True) - unit * (g * unit).mean(axes, keepdims=True)
        y, dx = both_passes(partial(function, eps=eps), x, dy, ctx)
        close(y.reshape(shape), unit, atol=tolerance)
        close(dx.reshape(shape) * numpy.float64(scale), slope / std, tolerance, tolerance)
    constant = nd.full((3, 4, 21), float(numpy.finfo(dtype).max) / 3, ctx, dtype)
    with autograd.train_mode():
        assert not function(constant, 1e-5).asnumpy().any()


for name, case in NORMS.items():
    CHECKS.update({f"{name} in {dtype}": partial(check_norm, *case, dtype) for dtype in EXTREMES})


@check
def one_huge_row_leaves_the_others_and_the_weights_gradients_right(ctx):
    x, dy = normal(5, 40), normal(5, 40, seed=1)
    unit = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
    x[2] *= 1e30
    for axis, flip in (1, lambda a: a), (0, numpy.transpose):
        layer = partial(nd.LayerNorm, nd.array(flip(x), ctx), beta=nd.zeros(40, ctx), eps=0)
        y, dgamma = both_passes(partial(layer, axis=axis), numpy.ones(40, "f"), flip(dy), ctx)
        close(flip(y), unit, atol=1e-5)
        close(dgamma, (dy * unit).sum(0), atol=2e-5)


@check
def the_deviation_is_reported_though_the_variance_overflows(ctx):
    x, ones = nd.array([[1e30, -1e30], [3e25, 1e25]], ctx), nd.ones(2, ctx)
    close(nd.LayerNorm(x, ones, ones, output_mean_var=True)[2].asnumpy(), [[1e30], [1e25]], 1e-6)
    close(nd.GroupNorm(x, ones, ones, output_mean_var=True)[2].asnumpy(), [[1e30], [1e25]], 1e-6)


@check
def second_derivatives_of_a_huge_input_scale_with_it(ctx):
    def second(scale):
        x, ones = nd.array(normal(2, 6) * scale, ctx), nd.ones(6, ctx)
        x.attach_grad()
        with autograd.record():
            y = nd.LayerNorm(x, ones, ones, eps=0) * nd.array(normal(2, 6, seed=1) * scale, ctx)
            total = (autograd.grad(y, [x], create_graph=True)[0] ** 2).sum()
        total.backward()
        return x.grad.asnumpy().astype("d") * scale

    close(second(2.0**70), second(1), rtol=1e-4, atol=1e-5)


@check
def batch_norm_predicts_far_from_zero(ctx):
    x, mean = nd.array([[8e6 + 1], [8e6 - 2]], ctx), nd.array([8e6], ctx)
    y = nd.BatchNorm(x, nd.ones(1, ctx), nd.zeros(1, ctx), mean, nd.array([9], ctx), eps=0)
    close(y.asnumpy(), [[1 / 3], [-2 / 3]], rtol=1e-6)


def local_response(x):
    squares = numpy.pad(x * x, [(0, 0), (1, 1), (0, 0), (0, 0)])
    return x * (2 + 1e-4 / 3 * (squares[:, :-2] + squares[:, 1:-1] + squares[:, 2:])) ** -0.75


def length(x, axis):
    return numpy.sqrt((x * x).sum(axis, keepdims=True))


SPREADS = {  # ours, NumPy's, and the scales of float32 and of float16 to try
    "var": (as_np(np.var), numpy.var, [1e19, 1e-18], [200]),
    "moments": (lambda x: nd.moments(x)[1], numpy.var, [1e19, 1e-18], [200]),
    "std": (as_np(np.std), numpy.std, [5e37, 1e-35], [1e4]),
    "cov": (as_np(lambda x: np.cov(x.ravel())), lambda x: x.var(ddof=1), [1e19], [200]),
    "nanstd": (as_np(np.nanstd), numpy.std, [5e37, 1e-35], [1e4]),
    "norm": (nd.norm, partial(length, axis=None), [1e36, 1e-35], [1e3]),
    "linalg.norm": (as_np(np.linalg.norm), partial(length, axis=None), [1e36, 1e-35], [1e3]),
    "norm of order -2": (
        as_np(lambda x: np.linalg.norm(x.ravel(), -2)),
        lambda x: 1 / length(1 / x, None),
        [1e30, 1e-25],
        [1e3],
    ),
    "L2Normalization": (
        partial(nd.L2Normalization, eps=0, mode="channel"),
        lambda x: x / length(x, 1),
        [5e37, 1e-35],
        [1e4],
    ),
    "LRN": (partial(nd.LRN, nsize=3), local_response, [1e19, 1e25, 5e37], [1e4]),
    "Lp pooling": (
        partial(nd.Pooling, pool_type="lp", p_value=2, global_pool=True),
        partial(length, axis=(2, 3)),
        [1e30, 1e-30],
        [1e3],
    ),
}


def check_spread(ours, numpys, scales, half_scales, ctx):
    for dtype, some, tolerance in ("float32", scales, 1e-5), ("float16", half_scales, 1e-3):
        for scale in some:
            x = (normal(2, 5, 6, 7) * scale).astype(dtype)
            y, dx = both_passes(ours, x, numpy.ones, ctx)
            assert y.dtype == dtype and numpy.isfinite(dx).all()
            close(y.ravel(), numpys(x.astype("float64")).ravel(), tolerance, 1e-7 * (scale == 1e4))


CHECKS.update({f"{name} at extremes": partial(check_spread, *c) for name, c in SPREADS.items()})


@check
def the_variance_of_equal_or_close_values(ctx):
    assert np.var(np.full(1001, 3e37, ctx=ctx)).item() == 0
    x = (normal(1000) + 3e6).astype("float32")
    close(np.var(np.array(x, ctx=ctx)).item(), x.astype("float64").var(), rtol=1e-5)


@check
def the_correlation_of_huge_values(ctx):
    x = normal(3, 50)
    close(np.corrcoef(np.array(x * 1e30, "float32", ctx)).asnumpy(), numpy.corrcoef(x), atol=1e-6)


@check
def a_fraction_is_no_class(ctx):
    for dtype in "float16", "float32", "float64":
        labels = nd.array([2, 0.75], ctx, dtype)._tensor
        assert ops.checked_indices(labels, 3, "label").numpy().tolist() == [2, 0]
        with pytest.raises(MXNetError, match=r"label 0\.75"):
            ops.checked_indices(labels, 3, "label", whole=True).numpy()


# Sums of float16


def row(x):
    return x.reshape(1, 1, 1, -1)


def first(x):
    return nd.zeros(5000, x.context)


def wide_window(kind):
    return lambda x: nd.Pooling(row(x), kernel=(1, 5000), pad=(0, 4999), pool_type=kind)


def gathered_along(x):
    return np.take_along_axis(x, np.zeros(5000, "int64", ctx=x.ctx), 0)


HALVES = {  # each is given 5,000 values near 20, and must round like the same work in float64
    "take": lambda x: nd.take(x, first(x)),
    "indexing": lambda x: x[first(x) + 2],
    "take_along_axis": as_np(gathered_along),
    "gather_nd": lambda x: nd.gather_nd(x, first(x).reshape(1, -1)),
    "Embedding": lambda x: nd.Embedding(first(x), x.reshape(-1, 1), 5000, 1),
    "sparse Embedding": lambda x: nd.Embedding(
        first(x), x.reshape(-1, 1), 5000, 1, sparse_grad=True
    ),
    "repeat": lambda x: nd.repeat(x[:1], 5000),
    "edge padding": lambda x: nd.pad(row(x), "edge", (0, 0, 0, 0, 0, 0, 5000, 0)),
    "cumsum": lambda x: nd.cumsum(x / 16),
    "np.cumsum": as_np(lambda x: np.cumsum(x.reshape(-1, 2) / 16, axis=0)),
    "sum": lambda x: (x.reshape(-1, 2) / 16).sum(0),
    "mean": lambda x: x.reshape(-1, 1).mean(0),
    "average": as_np(lambda x: np.average(x, weights=x)),
    "add_n": lambda x: nd.add_n(*nd.split(x[:400], 400, axis=0)),
    "dot": lambda x: nd.dot(x / 1024, x),
    "average pooling": wide_window("avg"),
    "sum pooling": lambda x: wide_window("sum")(x / 16),
    "max pooling": wide_window("max"),
    "adaptive pooling": lambda x: nd.contrib.AdaptiveAvgPooling2D(row(x), output_size=1),
    "bilinear resize": lambda x: nd.contrib.BilinearResize2D(row(x[:1]), height=2, width=5000),
    "log_softmax": lambda x: nd.log_softmax(x.reshape(-1, 2), axis=0),
}


def check_half(function, ctx):
    x = (20 + normal(5000) / 4).astype("float16")
    exact = both_passes(function, x.astype("float64"), numpy.ones, ctx)
    for got, wanted in zip(both_passes(function, x, numpy.ones, ctx), exact, strict=True):
        assert got.dtype == "float16"
        close(got, wanted, rtol=0, atol=1e-2 * abs(wanted).max())


CHECKS.update({f"float16 {name}": partial(check_half, f) for name, f in HALVES.items()})


@check
def a_float16_product_may_pass_its_range_on_the_way(ctx):
    x = numpy.array([[1024, 1], [1024, 1], [2**-10, 1], [2**-9, 1]], "float16")
    y, dx = both_passes(lambda x: x.prod(0), x, numpy.ones, ctx)
    assert y.tolist() == [2, 1] and dx[:, 0].tolist() == [2**-9, 2**-9, 2048, 1024]
    assert np.cumprod(np.array(x[:, 0], ctx=ctx))[-1].item() == 2
