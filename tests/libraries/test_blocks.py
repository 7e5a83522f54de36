"""What GluonCV, GluonTS and GluonNLP ask of blocks and parameters, without those libraries."""

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import gluon, nd
from tinyhybrid.gluon import nn, rnn

both_ways = pytest.mark.parametrize("hybridize", [False, True])


def numbers(*shape):
    return nd.array(np.random.default_rng(0).normal(size=shape))


class Detector(gluon.HybridBlock):
    """Its features are a network's layer, found by name, and a layer made of symbols."""

    def __init__(self):
        super().__init__()
        with self.name_scope():
            base, x = nn.Dense(3, prefix="base_"), mx.sym.var("data")
            y = base(x).get_internals()[base._prefix + "fwd_output"]
            attr = {"__init__": mx.init.Xavier()}
            y = mx.sym.FullyConnected(y, num_hidden=2, no_bias=True, name="top", attr=attr)
            self.features = gluon.SymbolBlock(y, x, base.collect_params())

    def hybrid_forward(self, F, x):
        return self.features(x)


def detector():
    net = Detector()
    net.initialize()
    net(numbers(1, 4))
    return net


def test_a_symbol_block_within_a_network_is_saved_under_mxnets_names(tmp_path):
    net, again = detector(), Detector()
    net.save_parameters(tmp_path / "file")
    names = {"features.base_weight", "features.base_bias", "features.top_weight"}
    assert set(nd.load(tmp_path / "file")) == names
    again.load_parameters(tmp_path / "file")
    assert again(numbers(2, 4)).tolist() == net(numbers(2, 4)).tolist()


@pytest.mark.parametrize("is_child", [False, True])
@pytest.mark.parametrize("is_short", [False, True])
def test_a_symbol_block_loads_its_names_with_or_without_their_prefix(is_child, is_short):
    net = detector()
    prefix = "features." * is_child + ("" if is_short else net.prefix)
    weights = {
        "base_weight": nd.ones((3, 4)),
        "base_bias": nd.ones(3),
        "top_weight": nd.ones((2, 3)),
    }
    (net if is_child else net.features).load_dict({prefix + k: v for k, v in weights.items()})
    assert net(nd.ones((1, 4))).tolist() == [[15, 15]]


def test_blocks_with_an_empty_prefix_number_their_symbols_together():
    class Unit(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return F.Activation(x, act_type="relu")

    stage = nn.HybridSequential(prefix="stage_")
    with stage.name_scope():
        stage.add(Unit(prefix=""), Unit(prefix=""))
    names = stage(mx.sym.var("x")).get_internals().list_outputs()
    assert names == ["x", "stage_activation0_output", "stage_activation1_output"]


def test_an_initialiser_is_the_one_attribute_that_need_not_be_text():
    init = mx.init.Normal(0.5)
    y = mx.sym.relu(mx.sym.var("x", attr={"__init__": init}), name="y", attr={"__init__": init})
    assert [mx.init.create(each["__init__"]) for each in y.attr_dict().values()] == [init, init]
    with pytest.raises(ValueError, match="must be strings"):
        mx.sym.relu(y, attr={"mood": init})


def test_a_child_may_choose_its_names_in_a_file(tmp_path):
    class Renaming(nn.Dense):
        def _collect_params_with_prefix(self, prefix=""):
            return {f"{prefix}.old.{key}": each for key, each in self._reg_params.items()}

    nets = [nn.Sequential(), nn.Sequential()]
    for net in nets:
        net.add(Renaming(2, in_units=3))
    nets[0].initialize()
    nets[0].save_parameters(tmp_path / "file")
    assert set(nd.load(tmp_path / "file")) == {"0.old.weight", "0.old.bias"}
    nets[1].load_parameters(tmp_path / "file")
    assert nets[1][0].weight.data().tolist() == nets[0][0].weight.data().tolist()


def test_moving_a_parameter_that_has_no_values_is_a_value_error():
    with pytest.raises(ValueError, match="'w' has not been initialized"):
        gluon.Parameter("w", shape=2).reset_ctx(mx.cpu())


def test_a_layer_can_be_pruned_and_loaded_from_outside():
    conv = nn.Conv2D(8, 1, in_channels=4, use_bias=False)
    conv._channels = conv._kwargs["num_filter"] = 2
    conv.params.get("weight")._shape = [2, 3, 1, 1]
    assert conv.weight._data is None
    for value in 1, 2:
        conv.weight._load_init(nd.full((2, 3, 1, 1), value), ctx=mx.cpu())
        assert conv(nd.ones((1, 3, 1, 1))).reshape(-1).tolist() == [3 * value] * 2
    with pytest.raises(ValueError, match="has shape"):
        conv.weight._load_init(nd.ones((8, 4, 1, 1)), mx.cpu())


class Dropped(gluon.Parameter):
    def __init__(self, old):
        super().__init__(old.name, shape=old._shape, init=old.init)
        for name in "_var", "_data", "_grad", "_ctx_list", "_ctx_map", "_trainer":
            setattr(self, name, getattr(old, name))

    def data(self, ctx=None):
        return nd.Dropout(self._check_and_get(self._data, ctx), 0.5)


@both_ways
@pytest.mark.parametrize("has_values", [False, True])
def test_a_parameters_own_data_method_decides_what_a_layer_gets(hybridize, has_values):
    layer = nn.Dense(200, in_units=1, use_bias=False, weight_initializer="ones")
    if has_values:
        layer.initialize()
    new = Dropped(layer.weight)
    layer._params._params[new.name] = layer._reg_params["weight"] = new
    assert list(layer.collect_params().values()) == [new]
    if not has_values:
        layer.initialize()
    layer.hybridize(hybridize)
    x, seen = nd.ones((1, 1)), []
    for _ in range(2):
        with mx.autograd.record():
            y = layer(x)
        y.backward()
        assert set(y[0].tolist()) == {0, 2}
        assert new.grad().T.tolist() == y.tolist()
        seen.append(y.tolist())
    assert seen[0] != seen[1]
    assert layer(x).tolist() == [[1] * 200]


def test_a_users_own_attributes_may_have_mxnets_private_names():
    block = nn.Dense(1)
    assert not hasattr(block, "_in_format") and not hasattr(block, "_out_format")
    for name in "_prefix", "_params", "_active", "_in_format", "_out_format":
        setattr(block, name, "mine")
        assert getattr(block, name) == "mine"


def test_a_block_tells_whether_it_is_hybridized_also_after_forgetting_its_graph():
    traces = []

    class Noting(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return x + (1 if F is mx.sym else 0)

    block = Noting()
    for step in block._clear_cached_op, block.hybridize, block._clear_cached_op:
        old = block._jit
        step()
        traces.append((block._active, block._jit is old, block(nd.zeros(1)).asscalar()))
    assert traces == [(False, True, 0), (True, False, 1), (True, False, 1)]


def test_the_nesting_of_a_call_can_be_carried_over_to_its_exported_graph(tmp_path):
    class Nested(gluon.HybridBlock):
        def hybrid_forward(self, F, x, pair):
            return (x + 1, pair[0] + 1), None, pair[1] + 1

    block, inputs = Nested(), [nd.array([1]), [nd.array([2]), nd.array([3])]]
    flat, format = gluon.block._flatten([*inputs, None], "input")
    assert (len(flat), flat[-1], format) == (4, None, [0, [0, 0], -1])
    block.hybridize()
    block(*inputs)
    graph, _ = block.export(tmp_path / "net")
    assert (block._in_format, block._out_format) == ([0, [0, 0]], [[0, 0], -1, 0])
    copy = gluon.SymbolBlock.imports(graph, ["data0", "data1", "data2"])
    copy._in_format, copy._out_format = block._in_format, block._out_format
    assert copy(*inputs) == [[2, 3], None, 4]


class Recurrent(gluon.HybridBlock):
    """As code for MXNet must, it leaves the batch size to be inferred when it has symbols."""

    def __init__(self, inner, layout, func):
        super().__init__()
        self.inner, self.layout, self.func = inner, layout, func

    def hybrid_forward(self, F, x):
        size = x.shape[self.layout.index("N")] if F is nd else 0
        states = self.inner.begin_state(batch_size=size, func=getattr(F, self.func))
        if isinstance(self.inner, rnn.RecurrentCell):
            return self.inner.unroll(3, x, states, self.layout, merge_outputs=True)[0]
        return self.inner(x, states)[0]


def stack():
    cells = rnn.HybridSequentialRNNCell()
    cells.add(rnn.ResidualCell(rnn.LSTMCell(4)))
    cells.add(rnn.ZoneoutCell(rnn.GRUCell(5), 0, 0.5))
    return cells


@pytest.mark.parametrize(
    "make, layout, func",
    [
        (stack, "NTC", "zeros"),
        (lambda: rnn.BidirectionalCell(rnn.RNNCell(2), rnn.LSTMCell(2)), "TNC", "ones"),
        (lambda: rnn.LSTM(5, 2), "TNC", "zeros"),
        (lambda: rnn.GRU(5, layout="NTC"), "NTC", "ones"),
    ],
)
def test_a_traced_state_with_batch_size_0_takes_that_of_the_input(make, layout, func):
    net = Recurrent(make(), layout, func)
    net.initialize(mx.init.Normal(0.5))
    inputs = [numbers(*[{"N": n, "T": 3, "C": 4}[axis] for axis in layout]) for n in (2, 6)]
    eager = [net(x).asnumpy() for x in inputs]
    net.hybridize()
    np.testing.assert_allclose(net(inputs[0]).asnumpy(), eager[0], atol=1e-5)
    graph, arrays = net.export(None)  # which is not tied to the batch size
    copy = gluon.SymbolBlock(graph, mx.sym.var("data"))
    copy.load_dict(arrays)
    np.testing.assert_allclose(copy(inputs[1]).asnumpy(), eager[1], atol=1e-5)


def test_a_traced_array_with_size_0_takes_the_size_that_an_operator_needs_but_only_then():
    def function(F, x):
        unsized = F.full((0, 2), 7)
        return F.where(x, x, unsized), F.concat(unsized, x, dim=0)

    block = nn.HybridLambda(function)
    block.hybridize()
    chosen, joined = block(nd.array([[1, 0], [0, 2]]))
    assert (chosen.tolist(), joined.shape) == ([[1, 7], [7, 2]], (2, 2))
    with pytest.raises(ValueError, match="where"):
        block(nd.ones((2, 3)))


@both_ways
@pytest.mark.parametrize("name", ["DeformableConvolution", "ModulatedDeformableConvolution"])
def test_a_deformable_layer_starts_as_a_convolution_and_learns_to_move(name, hybridize):
    settings = {"padding": 1, "strides": (2, 1), "groups": 2, "activation": "tanh"}
    layer = getattr(gluon.contrib.cnn, name)(4, 3, num_deformable_group=2, **settings)
    plain, x = nn.Conv2D(4, 3, **settings), numbers(2, 4, 5, 5)
    layer.initialize()
    layer.hybridize(hybridize)
    layer(x)
    with mx.autograd.record():
        y = layer(x)
    y.backward()
    weights = layer.deformable_conv_weight.data(), layer.deformable_conv_bias.data()
    plain.load_dict(dict(zip(["weight", "bias"], weights, strict=True)))
    np.testing.assert_allclose(y.asnumpy(), plain(x).asnumpy(), atol=1e-6)
    assert layer.offset_weight.shape == (54 if name.startswith("Mod") else 36, 2, 3, 3)
    assert layer.offset_weight.grad().abs().sum() > 0
    assert repr(layer) == f"{name}(4 -> 4, kernel_size=(3, 3), stride=(2, 1))"
