import copy
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid._core.observe import Observer, observing
from tinyhybrid.gluon import rnn

from .recurrent_cases import CELLS, LAYERS, RECORD, numbers, results, stack

X = numbers("sequence", (4, 3, 5))


def ready(net, hybridize=False):
    net.initialize(mx.init.Uniform(0.5))
    net.hybridize(hybridize)
    return net


def close(found, expected):
    assert_allclose(np.asarray(found), np.asarray(expected), rtol=1e-4, atol=1e-5)


class Unrolling(gluon.HybridBlock):
    def __init__(self, cell):
        super().__init__()
        self.cell = cell

    def hybrid_forward(self, F, x):
        return self.cell.unroll(4, x, layout="TNC", merge_outputs=True)[0]


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("array", [nd.array, mx.np.array], ids=["nd", "np"])
@pytest.mark.parametrize("name", [*LAYERS, *CELLS])
def test_values_and_gradients_are_mxnets(name, array, hybridize):
    found = results(mx, name, hybridize, array, backward=name != "projected")
    close(found, json.loads(RECORD.read_text())[name])


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("layer", [rnn.RNN, rnn.LSTM, rnn.GRU])
def test_a_padded_batch_gives_what_each_sequence_gives_alone(layer, hybridize):
    plain = ready(layer(2, 2, bidirectional=True, input_size=5))
    padded = layer(2, 2, bidirectional=True, use_sequence_length=True)
    padded.share_parameters(plain.collect_params()).hybridize(hybridize)
    lengths, x = [4, 1, 2], X.copy()
    x[3, 1] = np.nan
    with autograd.record():
        output, last = padded(nd.array(x), padded.begin_state(3), nd.array(lengths, dtype="int32"))
    output.backward()
    assert np.isfinite(plain.l0_i2h_weight.grad().asnumpy()).all()
    for i, length in enumerate(lengths):
        alone, own = plain(nd.array(X[:length, i : i + 1]), plain.begin_state(1))
        close(output[:length, i : i + 1], alone)
        close(last[-1][:, i : i + 1], own[-1])
        assert not output.asnumpy()[length:, i].any()


def test_clipping_bounds_the_cell_state():
    net = ready(rnn.LSTM(3, state_clip_min=-0.01, state_clip_max=0.02, state_clip_nan=True))
    states = [nd.zeros((1, 3, 3)), nd.full((1, 3, 3), np.nan)]
    memory = net(nd.array(X * 5), states)[1][1].asnumpy()
    close([memory.min(), memory.max()], [-0.01, 0.02])


def test_dropout_acts_between_layers_and_only_in_training():
    deep, shallow, x = (
        ready(rnn.GRU(8, 2, dropout=0.5)),
        ready(rnn.GRU(8, dropout=0.5)),
        nd.array(X),
    )
    assert_array_equal(deep(x), deep(x))
    predicted = shallow(x)
    with autograd.train_mode():
        assert not np.array_equal(deep(x), deep(x))
        close(shallow(x), predicted)


@pytest.mark.parametrize("kind", [nd.array, mx.np.array], ids=["nd", "np"])
@pytest.mark.parametrize("make", [lambda: rnn.LSTM(2, 2), lambda: Unrolling(rnn.GRUCell(2))])
def test_an_export_serves_another_batch_size(make, kind, tmp_path):
    net, x = ready(make(), hybridize=True), kind(X)
    assert type(net(x)) is type(x)
    graph, weights = net.export(str(tmp_path / "net"))
    close(gluon.SymbolBlock.imports(graph, ["data"], weights)(x[:, :2]), net(x)[:, :2])


def test_a_layer_on_symbols_is_one_rnn_operator():
    output = rnn.LSTM(2, 2, input_size=5)(mx.sym.var("data"))
    assert [node["op"] for node in json.loads(output.tojson())["nodes"]].count("RNN") == 1
    assert output.infer_shape(data=X.shape)[1] == [(4, 3, 2)]


def test_a_layer_on_symbols_infers_its_input_size():
    output = rnn.GRU(2, bidirectional=True, prefix="g_")(mx.sym.var("data"))
    shapes = dict(zip(output.list_arguments(), output.infer_shape(data=X.shape)[0], strict=True))
    assert shapes["g_l0_i2h_weight"] == shapes["g_r0_i2h_weight"] == (6, 5)


def test_the_operator_infers_its_parameters_and_states():
    output = mx.sym.RNN(mx.sym.var("data"), state_size=2, num_layers=1, mode="lstm", name="r")
    assert output.list_arguments() == ["data", "r_parameters", "r_state", "r_state_cell"]
    assert output.infer_shape(data=X.shape)[0][1:] == [(8 * (5 + 2 + 2),), (1, 3, 2), (1, 3, 2)]


@pytest.mark.parametrize(
    ("make", "name", "size"),
    [
        (lambda: rnn.RNNCell(7, prefix="a_"), "a_t{}_out", 7),
        (lambda: stack(rnn, rnn.GRUCell(2), rnn.LSTMCell(7, prefix="b_")), "b_t{}_out", 7),
        (lambda: rnn.BidirectionalCell(rnn.GRUCell(2), rnn.GRUCell(3), "c_"), "c_t{}", 5),
        (lambda: rnn.ResidualCell(rnn.GRUCell(5)), None, 5),
        (lambda: rnn.ZoneoutCell(rnn.RNNCell(7), 0.5, 0.5), None, 7),
        (lambda: rnn.VariationalDropoutCell(rnn.RNNCell(7), 0.5, 0.5, 0.5), None, 7),
    ],
)
def test_cells_unroll_over_symbols(make, name, size):
    outputs = mx.sym.Group(make().unroll(2, [mx.sym.var("x0"), mx.sym.var("x1")])[0])
    assert outputs.infer_shape(x0=(3, 5), x1=(3, 5))[1] == [(3, size)] * 2
    if name:
        assert outputs.list_outputs() == [name.format(t) + "_output" for t in range(2)]


def test_both_of_mxnets_ways_to_save_a_layer_load():
    source = ready(rnn.GRU(2, 2, bidirectional=True, input_size=5))
    values = {name: each.data() for name, each in source.collect_params().items()}
    order = [
        f"{direction}{layer}_{role}_{kind}"
        for kind in ("weight", "bias")
        for layer in "01"
        for direction in "lr"
        for role in ("i2h", "h2h")
    ]
    vector = {"rnn_param": nd.concat(*[values[name].reshape(-1) for name in order], dim=0)}
    cells = {f"_unfused.{2 * int(k[1])}.{k[0]}_cell.{k[3:]}": v for k, v in values.items()}
    for saved in (vector, cells):
        net = rnn.GRU(2, 2, bidirectional=True)
        net.load_dict(saved)
        close(net(nd.array(X)), source(nd.array(X)))
    with pytest.raises(ValueError, match="do not fit"):
        rnn.GRU(7).load_dict(vector)


def test_infer_shape_follows_the_sizes_through_a_stack():
    both = rnn.BidirectionalCell(rnn.GRUCell(2), rnn.GRUCell(4))
    cells = stack(rnn, rnn.LSTMPCell(6, 3), rnn.DropoutCell(0.5), both, rnn.RNNCell(1))
    cells.infer_shape(0, mx.np.array(X), False)
    found = [each.shape for each in cells.collect_params(".*i2h_weight").values()]
    assert found == [(24, 5), (6, 3), (12, 3), (1, 6)]


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("drop_states", [0, 0.5])
def test_variational_dropout_keeps_its_mask_for_one_sequence(drop_states, whole):
    cell = rnn.VariationalDropoutCell(rnn.RNNCell(50), drop_states=drop_states, drop_outputs=0.5)
    net = ready(Unrolling(cell), whole)
    cell.hybridize()
    with autograd.train_mode():
        first, second = (net(nd.array(X)).asnumpy() == 0 for _ in range(2))
    assert (first == first[0]).all() and first.any() and (first != second).any()


def test_zoneout_repeats_some_outputs_of_the_step_before():
    cell = ready(stack(rnn, rnn.ZoneoutCell(rnn.RNNCell(200), zoneout_outputs=0.25)), True)
    states, outputs = cell.begin_state(3), []
    with autograd.train_mode():
        for x in nd.array(X):
            output, states = cell(x, states)
            outputs.append(output.asnumpy())
    assert 0.15 < (outputs[2] == outputs[3]).mean() < 0.35
    close(copy.deepcopy(cell)(x, states)[0], cell(x, states)[0])


def test_one_step_can_be_unrolled_with_lengths():
    cell = ready(rnn.BidirectionalCell(rnn.LSTMCell(2), rnn.LSTMCell(2)))
    x = nd.array(X[:, :1])
    close(cell.unroll(1, x, valid_length=nd.ones(4))[0][0], cell.unroll(1, x)[0][0])


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda x: ready(rnn.LSTM(2))(x[0]), "axes TNC"),
        (lambda x: ready(rnn.LSTM(2, input_size=4))(x), "got 5 features"),
        (lambda x: ready(rnn.LSTM(2))(x, nd.zeros((1, 3, 2))), "2 state"),
        (lambda x: ready(rnn.GRU(2))(x, nd.zeros((1, 4, 2))), r"shape \(1, 3, 2\)"),
        (lambda x: ready(rnn.GRU(2))(x, None, nd.ones(3)), "use_sequence_length"),
        (lambda x: ready(rnn.GRUCell(2)).unroll(4, x), "4 steps over 3"),
        (lambda x: ready(rnn.GRUCell(2))(X[0], [nd.zeros((3, 2))]), "needs an array"),
        (lambda x: rnn.BidirectionalCell(rnn.GRUCell(2), rnn.GRUCell(2))(x, []), "unroll"),
        (lambda x: rnn.LSTM(2, state_clip_min=0), "minimum and a maximum"),
        (lambda x: rnn.RNN(2, activation="sigmoid"), "relu"),
        (lambda x: nd.RNN(x, x, x[:1], state_size=5, num_layers=1, mode="gru"), "vector of 180"),
    ],
)
def test_mistakes_are_explained(mistake, words):
    with pytest.raises(mx.base.MXNetError, match=words):
        mistake(nd.array(X))


def test_a_layer_takes_a_sequence_of_no_steps():
    assert ready(rnn.LSTM(2))(nd.ones((0, 3, 5))).shape == (0, 3, 2)


@pytest.mark.parametrize("kind", [rnn.LSTMCell, rnn.GRUCell])
def test_an_eager_cells_fused_gates_have_the_gradients_of_the_plain_ones(kind):
    cell, x = ready(kind(6)), nd.array(X)
    x.attach_grad()

    def two_orders():
        with autograd.record():
            output = cell.unroll(4, x, layout="TNC", merge_outputs=True)[0]
            (first,) = autograd.grad(output, x, create_graph=True)
            loss = first**2 + output.sum()
        loss.backward()
        return output, first, x.grad.copy(), cell.h2h_weight.grad().copy()

    with observing(Observer()):  # which keeps every operator apart
        expected = two_orders()
    for found, right in zip(two_orders(), expected, strict=True):
        close(found, right)


def test_a_gru_cell_takes_other_activations():
    cell = mx.gluon.rnn.GRUCell(1, activation="relu", recurrent_activation="softsign")
    cell.initialize(mx.init.One())
    output, _ = cell(mx.nd.array([[3]]), [mx.nd.zeros((1, 1))])
    assert output.asscalar() == (1 - 3 / 4) * 3  # the update gate is softsign(3)


def test_a_rate_may_be_a_numpy_number():
    cell = mx.gluon.rnn.DropoutCell(np.float32(1))
    with mx.autograd.train_mode():
        assert cell(mx.nd.ones((1, 2)), [])[0].asnumpy().tolist() == [[0, 0]]


def test_the_operator_reads_each_vector_that_was_joined_on_the_tape():
    x, state, results = nd.ones((2, 1, 1)), nd.zeros((1, 1, 1)), []
    for value in (0.1, 0.2):
        parts = [nd.full((1,), value) for _ in range(4)]
        parts[0].attach_grad()
        with autograd.record():
            y = nd.RNN(
                x, nd.concat(*parts, dim=0), state, state_size=1, num_layers=1, mode="rnn_relu"
            )
        y.backward()
        results += [y[0].asscalar(), parts[0].grad.asscalar()]
    assert_allclose(results, [0.3, 2.1, 0.6, 2.2], rtol=1e-6)


@pytest.mark.parametrize("wrap", [rnn.ResidualCell, rnn.ZoneoutCell, rnn.VariationalDropoutCell])
@pytest.mark.parametrize("twin", [copy.deepcopy, lambda cell: pickle.loads(pickle.dumps(cell))])
def test_a_hybridized_cell_around_another_can_be_copied(wrap, twin):
    cell, x = wrap(rnn.RNNCell(3)), nd.ones((2, 3))
    cell.initialize()
    cell.hybridize()
    outputs = [cell(x, cell.begin_state(2))[0] for _ in range(3)]
    assert_allclose(twin(cell)(x, cell.begin_state(2))[0], outputs[0], rtol=1e-6)
