"""Ordinary code is viewed as it runs, and a view answers the question that it was opened for."""

import dataclasses
import functools

import numpy as np
import pytest
from view_models import Net, Recurrent, SmallResNet, data, layer, ready, sequence

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid import widgets as w
from tinyhybrid.gluon import nn

close = functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-6)
every_view = pytest.mark.parametrize(
    "view", [w.graph, w.shapes, w.gradients, w.backward, w.memory, w.profile]
)
X, Y, L2 = data(4, 3), data(4, 3, seed=1), gluon.loss.L2Loss()


def result(report):
    (output,) = report._model.graph.outputs
    return report.value(report._model.of[output.node].id, output=output.index)


def residual(n, x):
    y = n.a(x)
    y += x
    return y


def through_another_name(n, x):
    y = same = n.a(x)
    y *= 2
    return same + 1


def into_a_row(n, x):
    y = n.a(x)
    row = y[1]
    row -= 5
    return y * 1


def under_a_view(n, x):
    y = n.a(x)
    flat = y.reshape(-1)
    y[:, 0] = 7
    y /= 2
    return flat[3:9] * 1


def into_zeros(n, x):
    out = x * 0
    for row in range(len(x)):
        out[row] += n.a(x[row : row + 1])[0]
    return out


def into_the_input(n, x):
    x += 1
    return n.a(x)


def beside_a_copy(n, x):
    y = n.a(x)
    kept = y.copy()
    y += 1
    return kept * y


WRITERS = residual, through_another_name, into_a_row, under_a_view, into_zeros, into_the_input
WRITERS += (beside_a_copy,)


@pytest.mark.parametrize("array", [nd.array, mx.np.array], ids=["nd", "np"])
@pytest.mark.parametrize("body", WRITERS)
def test_code_that_writes_in_place_has_its_own_values_and_the_right_gradient(body, array):
    net, x = ready(Net(body, a=nn.Dense(3, in_units=3))), X.asnumpy()
    report = w.graph(net, array(x))
    close(result(report), net(array(x)).asnumpy())
    step = np.zeros_like(x)
    step[1, 2] = 0.01
    slope = float(net(array(x + step)).sum() - net(array(x - step)).sum()) / 0.02
    assert report.grad("x")[1, 2] == pytest.approx(slope, abs=5e-3)
    assert w.graph(net, (4, 3)).error is None


@every_view
def test_every_view_takes_a_residual_that_is_added_in_place(view):
    assert view(ready(Net(residual, a=nn.Dense(3))), X, training=False).error is None


def test_a_training_view_says_so_exactly_when_recording_would_refuse_the_write():
    net = ready(Net(residual, a=nn.Dense(3)))
    try:
        with autograd.record():
            net(X)
        refused = False
    except mx.MXNetError:
        refused = True
    assert ("would refuse" in str(w.graph(net, X, Y, loss=L2))) == refused
    assert "would refuse" not in str(w.graph(net, X))


@dataclasses.dataclass(frozen=True)
class Pair:
    scores: object
    hidden: object
    name: str = "pair"


def test_dataclasses_go_in_and_come_out():
    report = w.graph(lambda given: Pair(given.scores * 2, nd.exp(given.hidden)), Pair(X, Y))
    close(report.grad("given[0]"), np.full((4, 3), 2))
    close(report.grad("given[1]"), np.exp(Y.asnumpy()))
    report = w.graph(lambda x: Pair(x * 2, x), X, Y, loss=lambda out, y: out.scores * y)
    close(report.grad("x"), 2 * Y.asnumpy())


class CallableLoss:
    def __call__(self, out, label):
        return L2(out, label)

    def method(self, out, label):
        return L2(out, label)


LOSSES = {
    "block": L2,
    "function of a block": lambda out, label: L2(out, label),
    "block made inside": lambda out, label: gluon.loss.L2Loss()(out, label),
    "object": CallableLoss(),
    "method": CallableLoss().method,
    "partial": functools.partial(lambda scale, out, label: scale * L2(out, label), 1),
    "partial of a block": functools.partial(L2, sample_weight=None),
    "any arguments": lambda *given: L2(*given),
}


@pytest.mark.parametrize("name", LOSSES)
def test_a_loss_may_be_any_callable(name):
    net = ready(Net(a=nn.Dense(3, in_units=3)))
    report = w.graph(net, X, Y, loss=LOSSES[name])
    error = (net(X) - Y).asnumpy() / 3
    close(report.grad("a.weight"), error.T @ X.asnumpy())
    assert " 12 parameters" in report.verdict
    assert w.profile(net, X, Y, loss=LOSSES[name], training=True, repeats=1).error is None


def test_inputs_and_labels_are_told_apart_by_what_each_side_needs():
    assert "label" not in w.graph(lambda a, b: a * b, X, Y, loss=lambda out, k=2: out * k).nodes
    report = w.graph(lambda a: a, X, Y, Y * 2, loss=lambda out, label, weight: out * label * weight)
    close(report.grad("a"), 2 * Y.asnumpy() ** 2)


@pytest.mark.parametrize("view", [w.graph, w.shapes, w.gradients, w.memory, w.profile])
@pytest.mark.parametrize("x", [X, (4, 3)], ids=["array", "shape"])
def test_a_label_may_be_a_shape(view, x):
    net, loss = ready(Net(a=nn.Dense(5))), gluon.loss.SoftmaxCrossEntropyLoss()
    assert view(net, x, (4,), loss=loss).error is view(net, x, y=(4,), loss=loss).error is None


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x: x @ x.T, (4, 4)),
        (lambda x: mx.np.concatenate([x, x]).ravel(), (24,)),
        (lambda x: nd.dot(x, x.T).expand_dims(0), (1, 4, 4)),
    ],
)
def test_a_shape_serves_code_in_either_dialect(function, shape):
    report = w.graph(layer(function), (4, 3))
    assert report.error is None and report.nodes.ops()[-1].shape == shape


def test_gluon_1_code_that_is_not_hybridized_gets_arrays():
    class Old(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return x * F.array([1, 2, 3]) * x.shape[0] * float(x.asnumpy().max())

    close(result(w.graph(Old(), X)), Old()(X).asnumpy())


def test_a_function_that_numpy_computes_is_viewed():
    x = mx.np.array([[3.0, 1, 2]])
    function = lambda x: x * mx.np.unwrap(x)  # noqa: E731
    close(result(w.graph(function, x)), function(x).asnumpy())


def slope(n, x):
    x = x.copy()
    x.attach_grad()
    with autograd.record():
        y = nd.tanh(n.a(x))
    return autograd.grad(y, [x], create_graph=True)[0] ** 2


def reading_in_a_loop(n, x):
    rows = nd.contrib.foreach(lambda row, _: (row * row.max().asscalar(), []), x, [])[0]
    return n.a(rows)


@pytest.mark.parametrize("body", [slope, reading_in_a_loop])
def test_a_block_that_no_graph_can_hold_is_one_node_with_the_right_gradient(body):
    net = ready(Net(inner=Net(body, a=nn.Dense(3)), last=nn.Dense(2)))
    assert "drawn as one node" in str(w.graph(net, X))
    with autograd.record():
        y = net(X)
    y.backward()
    report = w.graph(net, X, loss=lambda out: out)
    close(report.value("last"), y.asnumpy())
    close(report.grad("inner.a.weight"), net.inner.a.weight.grad().asnumpy())
    assert "leaves it eager" in str(report)


def test_a_layer_that_is_made_in_forward_is_counted_once_and_not_kept():
    def body(n, x):
        n.late = ready(nn.Dense(2))
        return n.late(x)

    net = Net(body)
    assert " 8 parameters" in w.graph(net, X).verdict and not net._children


def test_a_symbol_has_a_memory_plan():
    symbol = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, no_bias=True)
    plan = w.memory(symbol, (16, 4))
    assert plan.totals["output"] == 16 * 3 * 4
    assert "to predict" in plan._on_plan(False, True, None)["verdict"]


def test_a_method_and_a_partial_of_a_block_are_viewed_as_that_block():
    net = ready(Net(a=nn.Dense(2)))
    for subject in (net.forward, functools.partial(net)):
        report = w.graph(subject, X)
        assert " 8 parameters" in report.verdict and net.a.weight.shape == (2, 0)
        assert report.value("a.weight").shape == (2, 3)


@every_view
@pytest.mark.parametrize("nested", [False, True])
def test_an_error_is_named_once(view, nested):
    broken = layer(lambda x: x + len(3))
    verdict = view(Net(inner=broken) if nested else broken, X).verdict
    assert verdict.count("TypeError") == 1 and "has no len()" in verdict


def test_a_source_line_is_one_that_ran_the_operator():
    def helper(x):
        return nd.tanh(
            x + 1,
        )

    net = Net(lambda n, x: helper(n.stack(x)), stack=sequence(nn.Dense(2)))
    lines = {node.id: node.source.code for node in w.graph(net, X).nodes.ops()}
    assert lines["plus_scalar"] == "x + 1," and lines["tanh"] == "return nd.tanh("
    assert "n.stack(x)" in lines["stack.0/FullyConnected"]
    assert [node.source for node in w.graph(net.stack, X).nodes.ops()] == [None]
    assert w.graph(sequence(nn.Dense(2, in_units=9)), X).error.source is None


# Questions


def test_search_finds_classes_ours_and_the_users():
    report = w.graph(ready(SmallResNet()), (2, 3, 8, 8))
    assert report.find("Dense") == ["head.2/FullyConnected"]
    assert len(report.find("batchnorm")) == 4 and len(report.find("Conv2D op:conv")) == 10
    assert {name[:6] for name in report.find("Residual")} == {"stage1", "stage2"}
    assert len(report.find("SmallResNet")) == len(report.nodes.ops())


def test_the_verdict_says_where_the_first_nan_was_made_and_from_what():
    def body(x):
        huge = nd.exp(x * 50)
        return nd.relu(huge * 2 - huge)

    report = w.graph(body, nd.array([[0, 1], [9, 0]]))
    assert (report.first_nan.node, report.first_nan.index) == ("broadcast_sub", (1, 0))
    assert "first NaN is made by broadcast_sub" in report.verdict
    assert "from an infinity that starts in exp" in report.verdict
    assert "input data already holds NaN at [1]" in w.graph(nd.exp, nd.array([0, np.nan])).verdict
    assert w.graph(nd.exp, nd.array([-np.inf])).first_nan is None


def test_the_first_nan_is_found_in_a_loop_in_the_weights_and_in_the_gradients():
    xs = nd.ones((4, 1, 4))
    xs[2] = -50
    found = w.graph(ready(Recurrent(nd.sqrt), mx.init.Zero()), xs).first_nan
    assert (found.node, found.iteration) == ("sqrt", (2,))
    net = ready(Net(a=nn.Dense(2, in_units=3)))
    report = w.graph(net, X)
    net.a.bias.set_data(nd.array([0, np.nan]))
    assert report.find("nan")[0] == "a.bias" and "parameter a.bias already" in report.verdict
    assert w.graph(lambda x: nd.sqrt(x * 0) + 1, X).find("nan") == ["mul_scalar", "x"]


def test_the_tensor_view_says_where_each_nan_sits():
    array = np.zeros((3, 70, 300, 2), "float32")
    array[1, 69, 299, 0] = array[2, 0, 5, 1] = np.nan
    array[0, 1, 2, 1] = -np.inf
    report = w.tensor(array)
    assert "2 NaN, 1 infinite; the first NaN is at [1, 69, 299, 0]" in report.verdict
    assert (report.first_nan, report.first_inf) == ((1, 69, 299, 0), (0, 1, 2, 1))
    assert report._on_find("nan", 1)["index"] == (2, 0, 5, 1)
    assert "1 infinite, at [1]" in w.tensor([0, np.inf]).verdict
    assert w.tensor([0, 1], [1, np.nan])._on_find("nan", 0) == {"array": "b", "index": (1,)}


def lopsided():
    return ready(Net(small=nn.Dense(8), wide=nn.Dense(2048, "tanh"), last=nn.Dense(2)))


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(("make", "shape"), [(lopsided, (64, 4)), (SmallResNet, (4, 3, 16, 16))])
def test_the_totals_of_a_memory_plan_add_up(make, shape, training):
    plan = w.memory(make(), shape, training=training)
    assert sum(plan.totals.values()) == plan.peak and sum(plan.layers.values()) == plan.unshared
    assert 0 < max(plan._alive()) <= plan.peak and min(plan.totals.values()) >= 0


def test_the_memory_plan_names_the_layer_that_takes_the_most():
    plan = w.memory(lopsided(), (64, 4), training=False)
    assert "wide makes the most" in plan.verdict and plan.layers["wide"] >= 64 * 2048 * 4
    assert 64 * 8 * 4 <= plan.layers["small"] <= 2 * 64 * 8 * 4  # before and after its bias


def test_a_result_that_takes_its_inputs_place_is_alive_once():
    plan = w.memory(lambda x: nd.flip(nd.exp(nd.flip(x, 0)), 1), (64, 64), training=False)
    assert max(plan._alive()) <= plan.peak


@pytest.mark.parametrize(
    ("make", "shape", "axis"),
    [
        (lambda: gluon.rnn.LSTM(4), (7, 3, 5), 1),
        (lambda: gluon.rnn.GRU(4, layout="NTC"), (3, 7, 5), 0),
        (lambda: sequence(nn.Embedding(9, 5), gluon.rnn.RNN(4)), (7, 3), 1),
        (lambda: Net(lambda n, x: n.a(x.transpose((1, 0, 2))), a=gluon.rnn.GRU(4)), (3, 7, 5), 0),
        (Recurrent, (7, 3, 4), 1),
        (lambda: nn.Dense(2), (3, 5), 0),
    ],
)
def test_the_batch_size_of_a_plan_is_that_of_the_batch_axis(make, shape, axis):
    net = ready(make())
    plan, larger = w.memory(net, shape), (*shape[:axis], 32, *shape[axis + 1 :])
    assert plan._payload()["batch"] == 3
    assert plan._on_plan(True, True, 32)["verdict"] == w.memory(net, larger).verdict


def test_states_and_labels_follow_the_batch_size():
    net = ready(Net(lambda n, x, h: n.a(x, [h])[0][-1], a=gluon.rnn.GRU(4)))
    plan = w.memory(net, (7, 3, 5), (1, 3, 4), y=(3, 4), loss=L2)
    expected = w.memory(net, (7, 8, 5), (1, 8, 4), y=(8, 4), loss=L2)
    assert plan._on_plan(True, True, 8)["verdict"] == expected.verdict and expected.peak


@pytest.mark.parametrize("kind", [gluon.rnn.LSTM, gluon.rnn.GRU])
def test_an_eager_recurrent_layer_has_kernels_in_both_phases(kind):
    net = ready(Net(rnn=kind(8), out=nn.Dense(2)))
    report = w.profile(net, (5, 4, 3), training=True, repeats=1)
    for mode in ("eager", "hybrid"):
        own = [row for row in report.rows if row.mode == mode and row.node.startswith("rnn/RNN")]
        assert {row.phase for row in own} == {"forward", "backward"}, report.rows


def test_the_profile_names_the_layer_with_the_most_time_in_its_rows():
    report = w.profile(lopsided(), (8, 4), repeats=1)
    eager = [row for row in report.rows if row.mode == "eager"]
    sums = {n: sum(r.seconds for r in eager if r.node.startswith(n)) for n in report.layers}
    assert report.layers == pytest.approx(sums) and sums.keys() == {"small", "wide", "last"}
    assert sum(sums.values()) + report.overhead["eager"] == pytest.approx(report.totals["eager"])
    assert f"{max(sums, key=sums.get)} takes the most" in report.verdict
