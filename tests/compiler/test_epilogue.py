"""What follows a product or a convolution gives the very bits that eager code does."""

import numpy as np
import pytest
from native_kernels import SPECIAL

import tinyhybrid as mx
from tinyhybrid._cpu import backend, conv, conv_algorithms, machine
from tinyhybrid._cpu.winograd import winograd

relu = mx.npx.relu


@pytest.mark.native
@pytest.mark.parametrize(
    "function, suits",
    [
        (lambda x, r, a, b, c: relu(r + ((x - a) * b + c)), True),
        (lambda x, r, a, b, c: (x - a) * b + c, True),
        (lambda x, r, a, b, c: relu(x + c), True),
        (lambda x, r, a, b, c: relu(x + r), True),
        (lambda x, r, a, b, c: x * b + x, True),
        (lambda x, r, a, b, c: relu(x + x), False),
        (lambda x, r, a, b, c: relu(a - x), False),
        (lambda x, r, a, b, c: (x + c) * b, False),
        (lambda x, r, a, b, c: relu(x * r), False),
        (lambda x, r, a, b, c: relu(x + 1), False),
    ],
)
def test_at_every_instruction_set(function, suits, monkeypatch):
    rng, kernels, launch = np.random.default_rng(0), [], backend.native_launch
    arrays = [rng.standard_normal(s, "float32") for s in [(2, 3, 5, 7)] * 2 + [(3, 1, 1)] * 3]
    arrays[0].flat[: len(SPECIAL)] = SPECIAL
    inputs = list(map(mx.np.array, arrays))
    expected = function(*inputs).asnumpy()
    spy = lambda call, *specs: kernels.append(call.kernel) or launch(call, *specs)  # noqa: E731
    monkeypatch.setattr(backend, "native_launch", spy)
    for each in range(machine.native.BEST_LEVEL + 1):
        monkeypatch.setattr(machine, "level", each)
        net = mx.gluon.nn.HybridLambda(lambda F, *x: function(*x))
        net.hybridize()
        np.testing.assert_array_equal(net(*inputs).asnumpy(), expected)
    assert ("epilogue" in kernels) == suits


ENDINGS = [
    lambda y, r, a, b, c: relu(r + ((y - a) * b + c)),
    lambda y, r, a, b, c: y + c,
    lambda y, r, a, b, c: relu(y),
    lambda y, r, a, b, c: y * b + r,
]


@pytest.fixture
def bound(monkeypatch):
    """The names of the kernels that get bound."""
    names, launch = [], backend.native_launch
    spy = lambda call, *specs: names.append(call.kernel) or launch(call, *specs)  # noqa: E731
    monkeypatch.setattr(backend, "native_launch", spy)
    return names


def assert_same_bits(head, x, w, channel_axis):
    rng = np.random.default_rng(1)
    x, w = mx.np.array(x), mx.np.array(w)
    shape = head(x, w).shape
    per_channel = (shape[channel_axis], *[1] * len(shape[channel_axis:][1:]))
    others = [mx.np.array(rng.standard_normal(s, "float32")) for s in [shape] + [per_channel] * 3]
    for ending in ENDINGS:
        net = mx.gluon.nn.HybridLambda(lambda F, x, w, *rest, f=ending: f(head(x, w), *rest))
        net.hybridize()
        expected = ending(head(x, w), *others).asnumpy()
        np.testing.assert_array_equal(net(x, w, *others).asnumpy(), expected)


@pytest.mark.parametrize("odd_one", [1, 1e6, np.nan])  # Winograd repairs one, and declines one
@pytest.mark.parametrize(
    "algorithm, kernel, shape, filters, groups",
    [
        (None, "conv", (3, 4, 9, 21), 10, 2),
        (None, "conv", (9, 3, 3, 4), 7, 1),
        (winograd, "winograd_conv", (2, 9, 40, 70), 19, 1),
        (winograd, "winograd_conv", (1, 40, 7, 7), 35, 1),
        (conv_algorithms.batch_in_lanes, "lanes_conv", (37, 2, 18, 17), 5, 1),
        (conv_algorithms.filters_in_lanes, "filters_conv", (2, 40, 23, 9), 37, 1),
        (conv_algorithms.depthwise, "depthwise_conv", (3, 19, 30, 41), 19, 19),
        (conv_algorithms.flipped, "flipped_conv", (2, 9, 8, 8), 2, 1),
    ],
)
@pytest.mark.native
def test_after_every_convolution(
    algorithm, kernel, shape, filters, groups, odd_one, bound, monkeypatch
):
    monkeypatch.setattr(conv, "_best_algorithm", lambda name, c: algorithm)
    rng = np.random.default_rng(0)
    x = rng.standard_normal(shape, "float32")
    x[0, 0, 2, 2] = odd_one
    w = rng.standard_normal((filters, shape[1] // groups, 3, 3), "float32")
    settings = {"kernel": (3, 3), "pad": (1, 1), "num_filter": filters, "num_group": groups}
    for each in range(machine.native.BEST_LEVEL + 1):
        monkeypatch.setattr(machine, "level", each)
        with mx.extend.kernels_off():  # forgets the other level's plans
            assert_same_bits(
                lambda x, w: mx.npx.convolution(x, w, no_bias=True, **settings), x, w, 1
            )
    assert f"{kernel}_with_epilogue" in bound


@pytest.mark.native
@pytest.mark.parametrize(
    "rows, depth, columns",
    [((1,), 300, 9), ((70,), 40, 530), ((3, 41), 300, 33), ((12,), 2100, 10), ((4,), 30, 300)],
)
def test_after_every_kind_of_product(rows, depth, columns, bound):
    rng = np.random.default_rng(0)
    x, w = (rng.standard_normal(s, "float32") for s in [(*rows, depth), (columns, depth)])

    def dense(x, w):
        return mx.npx.fully_connected(x, w, no_bias=True, num_hidden=columns, flatten=False)

    assert_same_bits(dense, x, w, -1)
    assert_same_bits(lambda x, w: x @ w, x, w.T.copy(), -1)
    assert "matmul_with_epilogue" in bound


def test_a_value_that_is_needed_twice_ends_the_epilogue():
    x = mx.np.array(np.random.default_rng(0).standard_normal((8, 8), "float32"))

    def function(x):
        y = x @ x + x[0]
        return y, relu(y), x @ x.T + x.T @ x

    net = mx.gluon.nn.HybridLambda(lambda F, x: function(x))
    net.hybridize()
    for got, expected in zip(net(x), function(x), strict=True):
        np.testing.assert_array_equal(got.asnumpy(), expected.asnumpy())


def test_a_users_kernel_for_the_product_still_runs():
    net = mx.gluon.nn.Dense(8, activation="relu", in_units=3, bias_initializer="ones")
    net.initialize()
    net.hybridize()
    with mx.extend.temporarily():
        mx.extend.cpu_kernel("matmul")(lambda a, b, **_: np.full((len(a), 8), 4, "float32"))
        assert (net(mx.np.ones((2, 3))).asnumpy() == 5).all()


@pytest.mark.native
def test_the_views_show_each_kernel_and_it_can_be_switched_off():
    net = mx.gluon.nn.Conv2D(32, 3, activation="relu", in_channels=32)
    net.initialize()
    x = mx.np.ones((1, 32, 30, 30))

    def kernels():
        rows = mx.widgets.profile(net, x, repeats=1).rows
        return {name for row in rows if row.mode == "hybrid" for name in row.kernels}

    assert "winograd_conv_with_epilogue" in kernels()
    with mx.extend.kernels_off("winograd_conv"):
        assert not any("winograd_conv_with" in name for name in kernels())
    with mx.extend.passes_off("epilogue"):
        assert {"winograd_conv", "epilogue"} <= kernels()
    (step,) = [each for each in mx.widgets.graph(net, x).passes if each.name == "epilogue"]
    assert [len(members) >= 3 for members in step.fused.values()] == [True]
    with (
        pytest.raises(ValueError, match="no CPU kernel 'winograd'"),
        mx.extend.kernels_off("winograd"),
    ):
        pass
