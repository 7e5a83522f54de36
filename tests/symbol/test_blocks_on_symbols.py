import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid.gluon import HybridBlock, Parameter, nn

both_ways = pytest.mark.parametrize("hybrid", [False, True], ids=["eager", "hybridized"])


class Layer(HybridBlock):
    """A user's layer, whose weight waits for the first input."""

    def __init__(self, body, shape=(4, 0)):
        super().__init__()
        self.body = body
        self.weight = self.params.get("weight", shape=shape, allow_deferred_init=True)

    def hybrid_forward(self, F, x, *others, weight):
        return self.body(F, x, weight)


class NewStyle(HybridBlock):
    def __init__(self):
        super().__init__()
        self.inner = nn.Dense(6)
        self.weight = Parameter("weight", shape=(4, -1), allow_deferred_init=True)

    def forward(self, x):
        x = self.inner(x)[:, 1:] + mx.np.ones((1,))
        return mx.npx.fully_connected(x, self.weight.data(), num_hidden=4, no_bias=True)


def dense(F, x, weight):
    return F.FullyConnected(x, weight, num_hidden=4, no_bias=True)


BODIES = {
    "plain": (dense, 6),
    "scaled weight": (lambda F, x, w: dense(F, x, F.relu(w * 2)), 12),
    "reads shapes": (lambda F, x, w: dense(F, x.reshape((x.shape[0], -1)), w), 6),
    "indexes rows": (lambda F, x, w: dense(F, x[0], w), 3),
    "uses the result's shape": (lambda F, x, w: (y := dense(F, x, w)) / y.shape[0], 3),
    "reads values first": (lambda F, x, w: dense(F, x * float(x.max().asscalar()), w), 6),
}


@both_ways
@pytest.mark.filterwarnings("ignore:.*cannot be compiled")
@pytest.mark.parametrize("case", BODIES)
def test_a_deferred_shape_follows_from_the_code(case, hybrid):
    body, expected = BODIES[case]
    net = Layer(body)
    net.initialize(mx.init.One())
    net.hybridize(hybrid)
    y = net(mx.nd.ones((2, 2, 3)), mx.nd.ones((7,)))  # the second input is not used
    np.testing.assert_allclose(y.asnumpy(), np.full((2, 4), expected))
    assert net.weight.shape == (4, 3 if case == "indexes rows" else 6)


@both_ways
def test_a_parameter_added_to_the_input_gets_its_shape(hybrid):
    net = Layer(lambda F, x, w: x + w, shape=None)
    net.initialize(mx.init.One())
    net.hybridize(hybrid)
    assert net(mx.nd.ones((2, 3))).asnumpy().tolist() == [[2] * 3] * 2


@both_ways
def test_deferred_shapes_in_gluon2_style(hybrid):
    net = NewStyle()
    net.initialize(mx.init.One())
    net.hybridize(hybrid)
    assert net(mx.np.ones((2, 3))).tolist() == [[20] * 4] * 2
    assert net.weight.shape == (4, 5)


@both_ways
def test_a_parameter_used_only_inside_a_loop_gets_its_shape(hybrid):
    net = Layer(lambda F, x, w: F.contrib.foreach(lambda row, s: (dense(F, row, w), s), x, [])[0])
    net.initialize(mx.init.One())
    net.hybridize(hybrid)
    assert net(mx.nd.ones((2, 1, 3))).tolist() == [[[3] * 4]] * 2


@both_ways
def test_a_parameter_used_after_a_dynamic_shape_gets_its_shape(hybrid):
    net = Layer(lambda F, x, w: dense(F, F.contrib.boolean_mask(x, x[:, 0]), w))
    net.initialize(mx.init.One())
    net.hybridize(hybrid)
    for _ in range(2):
        assert net(mx.nd.array([[0, 5], [1, 2]])).tolist() == [[3] * 4]


@both_ways
def test_a_vector_that_scales_the_last_axis_gets_its_size(hybrid):
    net = Layer(lambda F, x, w: x * w, shape=(0,))
    net.initialize()
    net.hybridize(hybrid)
    net(mx.nd.ones((2, 3)))
    assert net.weight.shape == (3,)


def test_a_mistake_before_the_parameter_is_used_is_what_is_reported():
    net = Layer(lambda F, x, w: dense(F, x.reshape((5, 5)), w))
    net.initialize()
    with pytest.raises(mx.MXNetError, match="Reshape"):
        net(mx.nd.ones((2, 3)))


def test_a_shape_that_nothing_decides_is_reported():
    net = Layer(lambda F, x, w: x * w.sum())
    net.initialize()
    with pytest.raises(mx.MXNetError, match=r"weight.* is not known"):
        net(mx.nd.ones((2, 3)))


def test_inferring_shapes_leaves_statistics_alone():
    norm = nn.BatchNorm(momentum=0.5)
    net = Layer(lambda F, x, w: dense(F, norm(x * float(x.max().asscalar())), w))
    net.norm = norm
    net.initialize()
    with mx.autograd.record():
        net(mx.nd.ones((2, 3)))
    assert norm.running_mean.data().asnumpy().tolist() == [0.5] * 3


def test_infer_shape_covers_the_children_and_needs_no_initialisation():
    net = nn.HybridSequential()
    net.add(nn.Conv2D(2, 3), nn.BatchNorm(), Layer(dense))
    net.infer_shape(mx.nd.ones((1, 5, 4, 4)))
    assert [net[0].weight.shape, net[1].gamma.shape, net[2].weight.shape] == [
        (2, 5, 3, 3),
        (2,),
        (4, 8),
    ]


@both_ways
@pytest.mark.parametrize("style", ["gluon1", "gluon2"])
def test_a_block_called_on_a_symbol_computes_the_same(style, hybrid):
    net = nn.HybridSequential()
    net.add(nn.Dense(3), nn.BatchNorm(), Layer(dense) if style == "gluon1" else NewStyle())
    net.hybridize(hybrid)
    symbol = net(mx.sym.var("data"))
    assert type(symbol) is mx.sym.Symbol
    assert len(symbol.list_auxiliary_states()) == 2
    assert symbol.infer_shape(data=(2, 5))[1] == [(2, 4)]
    net.initialize()
    x = mx.np.array(np.arange(10).reshape(2, 5), dtype="float32")
    expected = net(x)
    values = {key: parameter.data() for key, parameter in net.collect_params().items()}
    np.testing.assert_allclose(symbol.eval(data=x, **values)[0].asnumpy(), expected, rtol=1e-5)
    assert net[0].weight.var().name in symbol.list_arguments()
