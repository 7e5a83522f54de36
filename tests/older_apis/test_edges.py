"""Corners in which MXNet fails or is wrong, or that it cannot record."""

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import autograd, nd


def leaf(values, dtype="float32", request="write"):
    x = nd.array(values, dtype=dtype)
    x.attach_grad(request)
    return x


def test_importing_all_of_autograd_brings_the_two_classes():
    names = {}
    exec("from tinyhybrid.autograd import *", names)
    assert (names["NDArray"], names["Symbol"]) == (nd.NDArray, mx.sym.Symbol)


@pytest.mark.parametrize("hybridize", [False, True])
def test_the_tape_as_a_symbol_computes_the_same(hybridize):
    net, x, other = mx.gluon.nn.Dense(2, "tanh", in_units=2), leaf([[1, 2]]), nd.array([[3, 4]])
    net.initialize()
    net.hybridize(hybridize)
    with autograd.record():
        y = net(x * x + 2 * x - other)
    symbol = autograd.get_symbol(y)
    arrays = {"var0": x, "null0": other, "var1": net.weight.data(), "var2": net.bias.data()}
    assert symbol.list_arguments() == list(arrays)
    np.testing.assert_allclose(symbol.eval(**arrays)[0].asnumpy(), y.asnumpy(), rtol=1e-6)
    assert "tanh" in mx.viz.plot_network(symbol).source


@pytest.mark.parametrize(
    "function, expected",
    [
        (lambda x: -x, lambda x: 0 * x),
        (lambda x: x.reshape(-1, 1).sum(), lambda x: 0 * x),
        (nd.arcsinh, lambda x: -x / (x * x + 1) ** 1.5),  # MXNet has these two with the other sign
        (nd.arccosh, lambda x: -x / (x * x - 1) ** 1.5),
    ],
)
def test_second_derivatives_are_the_true_ones(function, expected):
    x = leaf([1.5, 3])
    with autograd.record():
        (slope,) = autograd.grad(function(x), x, create_graph=True)
        (curvature,) = autograd.grad(slope, x)
    np.testing.assert_allclose(curvature.asnumpy(), expected(x.asnumpy()), rtol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize(
    "index",
    [np.s_[1:2, [[1, 2]], 3:0:-2, -1], np.s_[1, [1], 2, [[4], [3]], None], np.s_[[True, False]]],
)
def test_advanced_indexing_is_numpys_where_mxnets_is_not(index, dtype):
    values = np.arange(120).reshape(2, 3, 4, 5)
    x, used = leaf(values, dtype), np.zeros_like(values)
    with autograd.record():
        y = x[index]
    y.backward()
    used[index] = 1
    assert (y.tolist(), x.grad.tolist()) == (values[index].tolist(), used.tolist())
    x[index], values[index] = -1, -1
    assert x.tolist() == values.tolist()


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_the_gradients_of_a_mask_add_up(dtype):
    x = leaf([[1, 2], [3, 4], [5, 6]], dtype, "add")
    for mask in [0, 1, 1], [0, 0, 0], [0, 0, 1]:
        with autograd.record():
            total = nd.contrib.boolean_mask(x, nd.array(mask)).sum()
        total.backward()
    assert x.grad.tolist() == [[0, 0], [1, 1], [2, 2]]


def test_a_gradient_that_integers_cannot_hold_is_announced():
    x, w = leaf([1, 2], "int32"), leaf([2.5, 3])
    with autograd.record():
        y = x.astype("float32") * w
    with pytest.warns(UserWarning, match="cut to whole numbers"):
        assert [each.tolist() for each in autograd.grad(y, [x, w])] == [[2, 3], [1, 2]]


def test_indices_that_ask_for_a_gradient_get_zeros():
    net, words = mx.gluon.nn.Embedding(3, 1), leaf([0, 2, 2], "int32")
    net.initialize()
    for hybridize in False, True:
        net.hybridize(hybridize)
        with autograd.record():
            y = net(words)
        y.backward()
        assert (words.grad.tolist(), net.weight.grad().tolist()) == ([0] * 3, [[1], [0], [2]])


def test_an_executor_may_loop_over_integers():
    table = mx.sym.var("table")

    def step(words, total):
        return total + mx.sym.take(table, words), total

    net = mx.sym.contrib.foreach(step, mx.sym.var("words"), mx.sym.zeros((1, 1)))[0]
    executor = net.simple_bind(mx.cpu(), words=(3, 1), table=(2, 1), type_dict={"words": "int32"})
    executor.forward(True, words=np.array([[0], [1], [1]]))
    with pytest.warns(UserWarning, match="Integers get no gradient through a compiled loop"):
        executor.backward()
    assert executor.grad_dict["table"].tolist() == [[1], [2]]


def test_an_output_that_is_no_loss_needs_its_gradient():
    x = mx.sym.var("x")
    executor = mx.sym.Group([x * 2, mx.sym.square(x, name="s")]).simple_bind(mx.cpu(), x=(2,))
    executor.forward(True)
    with pytest.raises(ValueError, match="no array for 's_output'"):
        executor.backward([nd.ones(2)])


def test_a_reshaped_executor_overwrites_no_earlier_result():
    old = (mx.sym.var("x") * 2).simple_bind(mx.cpu(), x=(2,))
    results = old.forward(x=nd.ones(2))
    new = old.reshape(x=(1,))
    results = results + new.forward(x=nd.array([2])) + old.forward(x=nd.array([3, 3]))
    assert [each.tolist() for each in results] == [[2, 2], [4], [6, 6]]


def test_a_range_of_integers_never_stands_still():
    assert nd.arange(0, 2, 0.5, dtype="int32").tolist() == [0, 0, 1, 1]


def test_memory_that_was_read_only_before_is_never_written():
    source = np.frombuffer(bytes(8), "float32")
    for _ in range(2):
        copy = nd.from_numpy(source)
        copy[0] = 1
    assert source.tolist() == [0, 0]


def test_a_list_of_numbers_and_one_element_arrays_can_be_plotted():
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    mixed = [0.5, nd.array([1, 3]).mean(), 4, mx.np.array([3.0]), mx.np.array(1.0)]
    heights = [0.5, 2, 4, 3, 1]
    for line in *axes.plot(mixed), *axes.plot(mixed[::-1], mixed), *axes.semilogy(mixed):
        assert line.get_xydata()[:, 1].tolist() == heights
    assert axes.scatter(range(5), mixed).get_offsets()[:, 1].tolist() == heights
    assert [bar.get_height() for bar in axes.bar(range(5), mixed)] == heights
    assert np.asarray(mixed[1]).shape == np.atleast_2d(1, mixed[1])[1].shape[1:] == (1,)
