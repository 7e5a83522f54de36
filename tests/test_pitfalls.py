"""Mistakes that frameworks are known to make, a few of each kind."""

import copy
import gc
import pickle
import threading
import weakref

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tinyhybrid as mx
from tinyhybrid import autograd, nd, np, npx
from tinyhybrid.gluon import nn

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot be compiled")
both_ways = pytest.mark.parametrize("hybrid", [False, True], ids=["eager", "hybridized"])


class Block(mx.gluon.HybridBlock):
    def __init__(self, function, hybrid=True):
        super().__init__()
        self.function = function
        self.hybridize(hybrid)

    def forward(self, *args):
        return self.function(*args)


def mlp(hybrid=True):
    net = nn.HybridSequential()
    net.add(nn.Dense(4, activation="tanh"), nn.BatchNorm(), nn.Dense(2))
    net.initialize()
    net.hybridize(hybrid)
    return net


def value_and_gradient(function, values):
    x = np.array(values)
    x.attach_grad()
    with autograd.record():
        y = function(x)
    y.backward()
    return y.asnumpy(), x.grad.asnumpy()


# Frozen into a trace


def test_plain_arguments_and_attributes_are_not_frozen():
    x, net = np.ones(1), Block(lambda x, k: net.scale / (x * k))
    net.scale = 1
    assert [net(x, k).item() for k in (2, 4, 0.0, -0.0)] == [0.5, 0.25, numpy.inf, -numpy.inf]
    net.scale = 3
    assert net(x, 2).item() == 1.5


@both_ways
def test_the_two_zeros_are_not_merged(hybrid):
    net = Block(lambda x: (1 / (x * 0.0), 1 / (x * -0.0)), hybrid)
    assert [y.item() for y in net(np.ones(1))] == [numpy.inf, -numpy.inf]


def test_an_array_that_a_block_carries_from_call_to_call_is_not_frozen():
    def accumulate(x):
        net.total = net.total + x
        return net.total

    net = Block(accumulate)
    net.total = np.zeros(1)
    assert [net(np.array([k])).item() for k in (1, 2, 3)] == [1, 3, 6]


@both_ways
def test_a_copy_of_running_statistics_keeps_its_values(hybrid):
    norm = nn.BatchNorm(in_channels=1, momentum=0.5)
    norm.initialize()
    net = Block(lambda x: (norm.running_mean.data().astype("float32"), norm(x)), hybrid)
    with autograd.train_mode():
        assert [net(np.array([[2], [6]]))[0].item() for _ in range(3)] == [0, 2, 3]


STATISTICS = {
    "itself": lambda mean: mean,
    "slice": lambda mean: mean[:1],
    "reshape": lambda mean: mean.reshape(1, -1),
    "view of a view": lambda mean: mean.reshape(1, -1)[0].detach(),
    "cond": lambda mean: nd.contrib.cond(mean.sum() < 99, lambda: mean, lambda: -mean),
}


@both_ways
@pytest.mark.parametrize("api", [nd, np], ids=["nd", "np"])
@pytest.mark.parametrize("taken", ["inside", "outside", "as an argument", "before a branch"])
@pytest.mark.parametrize("view", STATISTICS)
def test_a_view_of_running_statistics_shows_their_update(view, taken, api, hybrid):
    norm = nn.BatchNorm(in_channels=1, momentum=0.5)
    norm.initialize()

    def look():
        mean = STATISTICS[view](norm.running_mean.data().as_nd_ndarray())
        return mean.as_np_ndarray() if api is np else mean

    def forward(x, given=None):
        mean = outside if taken == "outside" else look() if given is None else given
        if taken == "before a branch":
            return nd.contrib.cond(x.sum() > 0, lambda: norm(x), lambda: x), mean * 1
        return norm(x), mean * 1

    net, outside = Block(forward, hybrid), look()
    arguments = [api.array([[2], [6]]), *[outside] * (taken == "as an argument")]
    with autograd.train_mode():
        for _ in range(3):  # first with an argument that is no view, and a mean that stays 0
            net(arguments[0] * 0, *[each.copy() for each in arguments[1:]])
        assert [net(*arguments)[1].asnumpy().item() for _ in range(3)] == [2, 3, 3.5]


@pytest.mark.filterwarnings("error")
def test_a_view_that_is_not_used_across_an_update_is_compiled():
    norm = nn.BatchNorm(in_channels=1, momentum=0.5)
    norm.initialize()
    mean = norm.running_mean.data
    net = Block(lambda x: (mean()[:1] * 1, norm(x), mean()[:1] * 1))
    with autograd.train_mode():
        before, _, after = net(nd.array([[2], [6]]))
    assert (before.asscalar(), after.asscalar()) == (0, 2)


def test_values_read_in_forward_are_not_frozen():
    net = Block(lambda x: x * 2 if x.sum() > 0 else x * float(x.max()))
    assert [net(np.array([k])).item() for k in (1, -3, -4)] == [2, 9, 16]


def test_an_outer_array_and_random_numbers_are_not_frozen():
    outer = np.zeros(8)
    net = Block(lambda x: (x + outer, x + np.random.uniform(size=8)))
    first = net(np.zeros(8))
    outer[:] = 5
    second = net(np.zeros(8))
    assert second[0].tolist() == [5] * 8 and first[1].tolist() != second[1].tolist()


# Writes


def masked(x):
    mask = np.ones(3)
    mask[0] = 0
    mask[1:] *= 2
    return x * mask


def masked_like(x):
    mask = np.ones_like(x) * 2
    mask[0] = 0
    return x * mask


@both_ways
@pytest.mark.parametrize("function", [masked, masked_like])
def test_an_array_that_needs_no_gradient_may_be_filled_while_recording(function, hybrid):
    found = value_and_gradient(Block(function, hybrid), [1, 2, 3])
    assert_array_equal(found, [[0, 4, 6], [0, 2, 2]])


@both_ways
def test_a_recorded_array_may_not_be_overwritten(hybrid):
    def overwrites(x):
        y = x * 2
        y[0] = 1
        return y

    with pytest.raises(mx.MXNetError, match="in-place"):
        value_and_gradient(Block(overwrites, hybrid), [1, 2])


@both_ways
def test_a_write_shows_in_an_argument_that_shares_memory(hybrid):
    def writes(a, b):
        a[:] = 7
        return b + 1

    net, x = Block(writes, hybrid), np.zeros((2, 2))
    assert net(np.zeros((2, 2)), x[0]).tolist() == [1, 1]
    assert net(x, x[0]).tolist() == [8, 8]


VIEWS = {
    "reshape": lambda y: y.reshape(-1),
    "expand_dims": lambda y: y.expand_dims(0) if type(y) is nd.NDArray else np.expand_dims(y, 0),
    "flatten": lambda y: y.flatten(),
    "row": lambda y: y[0],
    "detach": lambda y: y.detach(),
    "other dialect": lambda y: y.as_np_ndarray().as_nd_ndarray(),
    "cond": lambda y: nd.contrib.cond(y.sum() > 0, lambda: y, lambda: -y),
    "foreach": lambda y: nd.contrib.foreach(lambda x, s: (x, y), y * 1, y * 1)[1],
}


@pytest.mark.parametrize("api", [nd, np], ids=["nd", "np"])
@pytest.mark.parametrize("written", [0, 1])
@pytest.mark.parametrize("view", VIEWS)
def test_hybridizing_does_not_change_which_arrays_a_write_reaches(view, written, api):
    def writes(x):
        y = x + 1
        pair = y, VIEWS[view](y)
        pair[written][0] = 9
        return pair

    eager, hybrid = (Block(writes, each)(api.ones((2, 2))) for each in (False, True))
    assert [y.tolist() for y in hybrid] == [y.tolist() for y in eager]


OVERWRITES = {
    "input": lambda x, y: x.__setitem__(0, 5),
    "view of the input": lambda x, y: x[:1].__imul__(2),
    "detached input": lambda x, y: x.detach().__iadd__(1),
    "out=": lambda x, y: np.add(x, 1, out=x),
    "result": lambda x, y: y.__setitem__(..., 0),
}


@both_ways
@pytest.mark.parametrize("write", OVERWRITES)
def test_backward_refuses_values_that_were_overwritten(write, hybrid):
    x = np.array([1.0, 2.0])
    x.attach_grad()
    with autograd.record():
        y = Block(lambda x: np.exp(x * x), hybrid)(x)
    OVERWRITES[write](x, y)
    with pytest.raises(mx.MXNetError, match="overwritten"):
        y.backward()


def test_an_output_that_is_passed_through_has_its_gradient_and_survives_the_next_call():
    net = Block(lambda x: (x, x, x * 3))
    assert value_and_gradient(lambda x: sum(net(x)), [1, 2])[1].tolist() == [5, 5]
    first = net(np.ones(2))
    net(np.zeros(2))
    assert [y.tolist() for y in first] == [[1, 1], [1, 1], [3, 3]]


# Finite functions

LOG2 = numpy.log(2)
FINITE = {
    "sigmoid": (npx.sigmoid, [-1e4, 1e4], [0, 1], [0, 0]),
    "tanh": (np.tanh, [-1e30, 1e30], [-1, 1], [0, 0]),
    "softrelu": (lambda x: npx.activation(x, "softrelu"), [-1e4, 1e4], [0, 1e4], [0, 1]),
    "softsign": (lambda x: npx.activation(x, "softsign"), [-1e30, 1e30], [-1, 1], [0, 0]),
    "log_sigmoid": (lambda x: npx.activation(x, "log_sigmoid"), [-1e4, 1e4], [-1e4, 0], [1, 0]),
    "mish": (lambda x: npx.activation(x, "mish"), [-1e30, 1e30], [0, 1e30], [0, 1]),
    "elu": (nn.ELU(), [-1e4, 1e4], [-1, 1e4], [0, 1]),
    "gelu": (nn.GELU(), [-1e30, 1e30], [0, 1e30], [0, 1]),
    "swish": (nn.Swish(), [-1e30, 1e30], [0, 1e30], [0, 1]),
    "log_softmax": (npx.log_softmax, [3e38, 3e38], [-LOG2, -LOG2], [0, 0]),
    "masked softmax": (npx.softmax, [-numpy.inf, 0], [0, 1], [0, 0]),
    "logaddexp": (lambda x: np.logaddexp(x, x), [1e4], [1e4 + LOG2], [1]),
    "hypot": (lambda x: np.hypot(x, x), [1e30], [2**0.5 * 1e30], [2**0.5]),
    "arcsinh": (np.arcsinh, [-1e30], [-numpy.log(2e30)], [1e-30]),
    "arccosh": (np.arccosh, [1e30], [numpy.log(2e30)], [1e-30]),
    "arctan2": (lambda x: np.arctan2(x[0], x[1]), [1e-30] * 2, numpy.pi / 4, [5e29, -5e29]),
    "quotient": (lambda x: 1e-30 / x, [1e-25], [1e-5], [-1e20]),
    "power 0": (lambda x: x**0, [0], [1], [0]),
    "power of 0": (lambda x: np.zeros(1) ** x, [2], [0], [0]),
    "prod": (np.prod, [0, 2, 3], 0, [6, 0, 0]),
    "cumprod": (np.cumprod, [2, 0, 3], [2, 0, 0], [1, 8, 0]),
    "norm": (np.linalg.norm, [0, 0], 0, [0, 0]),
    "large norm": (np.linalg.norm, [3e30, 4e30], 5e30, [0.6, 0.8]),
    "large legacy norm": (lambda x: x.as_nd_ndarray().norm(), [3e30, 4e30], [5e30], [0.6, 0.8]),
    "large 3-norm": (lambda x: np.linalg.norm(x, 3), [0, 1e30], 1e30, [0, 1]),
    "large std": (np.std, [-1e30, 1e30], 1e30, [-0.5, 0.5]),
    "small std": (np.std, [-1e-30, 1e-30], 1e-30, [-0.5, 0.5]),
    "large direction": (
        lambda x: nd.L2Normalization(x[None])[0],
        [3e20, 4e20],
        [0.6, 0.8],
        [3.2e-22, -2.4e-22],
    ),
    "half cosine": (
        lambda x: mx.gluon.loss.CosineEmbeddingLoss()(
            *[x[None].astype("float16")] * 2, -np.ones(1)
        ),
        [1000, 0],
        [1],
        [0, 0],
    ),
    "half gelu": (lambda x: nn.GELU()(x.astype("float16")), [6e4], [6e4], [1]),
    "cold softmax": (lambda x: npx.softmax(x, temperature=0.01), [3e38, 0], [1, 0], [0, 0]),
    "std": (np.std, [2, 2], 0, [0, 0]),
    "var far from 0": (np.var, [1e6, 1e6 + 2], 1, [-1, 1]),
    "half mean": (lambda x: x.astype("float16").mean(), [6e4, 6e4], 6e4, [0.5, 0.5]),
    "sinc": (np.sinc, [0], [1], [0]),
    "untaken branch": (
        lambda x: nd.contrib.cond(x > 0, lambda: np.sqrt(x), lambda: -x),
        [-1],
        1,
        -1,
    ),
}


@both_ways
@pytest.mark.parametrize("case", FINITE)
def test_finite_functions_and_gradients_come_out_finite(case, hybrid):
    function, x, *expected = FINITE[case]
    for got, right in zip(value_and_gradient(Block(function, hybrid), x), expected, strict=True):
        assert_allclose(got, right, rtol=1e-5, atol=1e-35)


# Empty arrays, and indices out of range

LAYERS = {
    "Dense": lambda: nn.Dense(2),
    "Conv": lambda: nn.Conv2D(2, 3),
    "ConvTranspose": lambda: nn.Conv2DTranspose(2, 3),
    "MaxPool": nn.MaxPool2D,
    "GlobalAvgPool": nn.GlobalAvgPool2D,
    "BatchNorm": nn.BatchNorm,
    "LayerNorm": nn.LayerNorm,
    "InstanceNorm": nn.InstanceNorm,
    "GroupNorm": nn.GroupNorm,
    "Flatten": nn.Flatten,
    "Dropout": lambda: nn.Dropout(0.5),
    "Embedding": lambda: nn.Embedding(3, 2),
}


@both_ways
@pytest.mark.parametrize("name", LAYERS)
def test_an_empty_batch_gives_no_rows_no_gradient_and_no_nan(name, hybrid):
    layer = LAYERS[name]()
    layer.initialize()
    layer.hybridize(hybrid)
    shape = layer(np.ones((1, 2, 4, 4))).shape
    assert value_and_gradient(layer, numpy.ones((0, 2, 4, 4), "f"))[0].shape == (0, *shape[1:])
    for parameter in layer.collect_params().values():
        assert numpy.isfinite(parameter.data().asnumpy()).all()
        assert parameter.grad_req == "null" or not parameter.grad().asnumpy().any()


LOOKUPS = {
    "index": lambda x, i: x[i],
    "two indices": lambda x, i: x[i, i],
    "take_along_axis": lambda x, i: np.take_along_axis(x, i.reshape(1, 1), 0),
    "embedding": lambda x, i: npx.embedding(i, x, input_dim=3, output_dim=3),
    "gather_nd": lambda x, i: npx.gather_nd(x, i.reshape(1, 1)),
    "label": lambda x, i: mx.gluon.loss.SoftmaxCrossEntropyLoss()(x[:1], i),
}


@both_ways
@pytest.mark.parametrize("bad", [3, -4, 2**32, -(2**63)])
@pytest.mark.parametrize("name", LOOKUPS)
def test_an_index_out_of_range_is_named(name, bad, hybrid):
    net, x = Block(LOOKUPS[name], hybrid), np.ones((3, 3))
    net(x, np.array([2], "int64"))
    with pytest.raises(IndexError, match=str(bad)):
        net(x, np.array([bad], "int64"))


# Copies, memory and threads


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_of_a_hybridized_block_trains_by_itself(clone):
    net, x = mlp(), np.random.normal(size=(4, 3))
    before = net(x).asnumpy()
    twin = clone(net)
    assert_array_equal(twin(x).asnumpy(), before)
    with autograd.record():
        loss = (twin(x) - 1) ** 2
    loss.backward()
    mx.gluon.Trainer(twin.collect_params(), "sgd").step(1)
    assert_array_equal(net(x).asnumpy(), before)
    assert (twin(x).asnumpy() != before).all()


@both_ways
@pytest.mark.parametrize("backward", [False, True])
def test_a_dropped_tape_network_and_trainer_are_freed_at_once(backward, hybrid):
    gc.disable()
    try:
        net, x = mlp(hybrid), np.ones((2, 3))
        trainer = mx.gluon.Trainer(net.collect_params(), "adam")
        with autograd.record():
            loss = net(x).sum()
        if backward:
            loss.backward()
            trainer.step(1)
        held = [weakref.ref(each._tensor.data) for each in (x, net[0].weight.data())]
        del x, loss
        assert held[0]() is None
        del net, trainer
        assert held[1]() is None
    finally:
        gc.enable()


@both_ways
def test_threads_that_make_the_first_call_together_share_one_set_of_weights(hybrid):
    for _ in range(5):
        net, x, barrier, results = mlp(hybrid), np.ones((2, 3)), threading.Barrier(4), []

        def call(net=net, x=x, barrier=barrier, results=results):
            barrier.wait()
            results.append(net(x).tolist())

        threads = [threading.Thread(target=call) for _ in range(4)]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
        assert results == [net(x).tolist()] * 4


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_the_mean_of_nothing_is_nan(dtype):
    assert mx.np.isnan(mx.np.ones((0, 2), dtype=dtype).mean(axis=0)).tolist() == [True, True]
