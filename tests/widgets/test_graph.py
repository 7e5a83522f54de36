import copy
import pickle

import numpy as np
import pytest
from view_models import Net, Recurrent, SmallResNet, data, ready, sequence

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid import widgets as w
from tinyhybrid.gluon import nn
from tinyhybrid.widgets._diagram import layout
from tinyhybrid.widgets._graph import live
from tinyhybrid.widgets._network import values


def perceptron():
    return ready(Net(hidden=nn.Dense(4, activation="relu"), out=nn.Dense(2)))


def boxes(report, **request):
    return [box["title"] for box in report._on_scene(**request)["boxes"].values()]


def test_a_node_knows_its_operator_shapes_block_and_line():
    report = w.graph(ready(SmallResNet()), data(2, 3, 8, 8))
    node = report.nodes["stage2.0.conv1/Convolution"]
    assert (node.op, node.shape, node.dtype) == ("Convolution", (2, 8, 4, 4), "float32")
    assert node.attrs["stride"] == (2, 2) and node.block == "stage2.0.conv1"
    assert node.inputs == ["stage1.2/broadcast_add", "stage2.0.conv1.weight", "stage2.0.conv1.bias"]
    assert "self.conv1(x)" in node.source.code
    assert report.nodes["stage2.0.conv1"] is node


def test_a_block_that_is_taken_out_of_a_container_keeps_its_path():
    net = Net(lambda n, x: n.stages[1](n.stages[0](x)), stages=sequence(nn.Dense(2), nn.Dense(3)))
    assert w.graph(net, (1, 4)).nodes["stages.1/FullyConnected"].shape == (1, 3)


def test_the_verdict_counts_operators_parameters_and_kernels():
    report = w.graph(Net(lambda n, x: nd.relu(n.a(x) * 2 + 1), a=nn.Dense(4)), (2, 3))
    assert report.verdict == "Net: 4 ops, 16 parameters; 2 kernels once compiled."
    assert str(report).splitlines()[0] == report.verdict


def test_values_and_gradients_are_those_of_the_network_itself():
    net, x, y, loss = perceptron(), data(3, 5), data(3, 2, seed=1), gluon.loss.L2Loss()
    x.attach_grad()
    with autograd.record():
        hidden = net.hidden(x)
        total = loss(net.out(hidden), y)
    total.backward()
    report = w.graph(net, x, y, loss=loss)
    np.testing.assert_allclose(report.value("hidden"), hidden.asnumpy())
    np.testing.assert_allclose(report.grad("x"), x.grad.asnumpy(), rtol=1e-5)
    np.testing.assert_allclose(
        report.grad("out.weight"), net.out.weight.grad().asnumpy(), rtol=1e-5
    )
    assert report.grad("label") is None


@pytest.mark.parametrize("training", [False, True])
def test_no_gradient_flows_through_what_ran_paused(training):
    def body(_, x):
        with autograd.pause():
            scale = x * 2
        return x * scale

    assert w.graph(Net(body), nd.array([3]), training=training).grad("x") == [6]


def test_values_follow_the_parameters_and_are_recomputed_when_too_large_to_keep(monkeypatch):
    net, x = perceptron(), data(3, 5)
    net(x)
    report = w.graph(net, x)
    before = report.value("out")
    net.out.bias.set_data(nd.ones(2))
    monkeypatch.setattr(values, "MOST_BYTES", 0)
    np.testing.assert_allclose(report.value("out"), before + 1, rtol=1e-6)
    assert report._values._steps is None


def test_values_recomputed_from_checkpoints_are_the_same_and_change_nothing(monkeypatch):
    net, x = ready(SmallResNet()), data(2, 3, 8, 8)
    net(x)
    whole, thinned = (w.graph(net, x, training=True) for _ in range(2))
    expected = {name: whole.value(name) for name in whole.nodes if "running" not in name}
    monkeypatch.setattr(values, "MOST_BYTES", 5000)
    for name, value in expected.items():
        np.testing.assert_array_equal(thinned.value(name), value)
    assert (
        thinned._values._checkpoints and not net.stage1[0].bn1.running_mean.data().asnumpy().any()
    )


def test_identical_neighbours_stack_and_unfold():
    report = w.graph(SmallResNet(), (2, 3, 8, 8))
    assert "Residual \u00d73" in str(report) and "stage1.1" not in boxes(report)
    assert "stage1.1.conv2" in boxes(report, reveal=["stage1.1.conv2/Convolution"])


def test_a_folded_block_shows_the_largest_of_its_results():
    inner = Net(lambda _, x: (nd.exp(x), x.sum()))
    report = w.graph(Net(lambda n, x: nd.broadcast_mul(*n.inner(x)), inner=inner), (2, 3))
    scene = report._on_scene(opened=[])
    assert scene["boxes"]["[inner]"]["node"] == "inner/exp" and "and 1 more" in scene["svg"]


def test_a_block_that_is_called_twice_is_drawn_twice():
    report = w.graph(
        Net(lambda n, x: n.a(nd.exp(n.a(x))), a=nn.Dense(3, activation="tanh")), (2, 3)
    )
    assert boxes(report) == ["x", "a", "exp", "a"]
    assert report.nodes["a/FullyConnected#2"].inputs[:2] == ["exp", "a.weight"]


def long_chain(count, varied):
    def body(_, x):
        for step in range(count):
            x = nd.tanh(x) + (step if varied else 1)
        return x

    return Net(body)


@pytest.mark.parametrize("varied", [False, True])
def test_five_thousand_nodes_fold_and_say_so(varied):
    report = w.graph(long_chain(2500, varied), (2,))
    assert len(report.nodes) == 5001 and "Folded into" in str(report)
    assert len(boxes(report)) <= 45
    assert "tanh#2000" in report._on_scene(reveal=["tanh#2000"])["boxes"]
    everything = report._on_scene(opened=list(report._tree.boxes))
    assert everything["alone"] and len(everything["boxes"]) <= 45


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("op:pool", ["head.0/Pooling"]),
        ("STEM op:relu", ["stem.act/Activation"]),
        ("shape:*x1x1 op:pool", ["head.0/Pooling"]),
        ("shape:2x3", ["head.2/FullyConnected"]),
        ("shortcut.bias", ["stage2.0.shortcut.bias"]),
        ("nan", []),
    ],
)
def test_search(query, expected):
    assert w.graph(ready(SmallResNet()), data(2, 3, 8, 8)).find(query) == expected


def test_searching_for_nan_finds_where_it_starts():
    report = w.graph(Net(lambda _, x: nd.log(x - 1) * 2), nd.array([0, 5]))
    assert report.find("nan") == ["log", "mul_scalar"]
    assert report._on_value("log", False, [])["nan"] == 1


def test_each_pass_says_what_it_removed_added_and_fused():
    def body(_, x):
        nd.sin(x)
        return nd.exp(x) + nd.exp(x) * (nd.ones(3) + 1)

    report = w.graph(Net(body), (3,))
    passes = {each.name: each for each in report.passes}
    assert "plus_scalar:add" in passes["fold"].removed
    assert passes["cse"].removed[0] == "exp#2:exp" and passes["cse"].added == []
    assert "sin:sin" in passes["dce"].removed
    ((kernel, members),) = passes["fuse"].fused.items()
    assert members == ["exp:exp", "broadcast_mul:multiply", "broadcast_add:add"]
    scene = report._on_scene(f"{len(passes) - 1} after")
    assert "out0[i] = v3;" in scene["boxes"][kernel]["generated"]


def test_the_backward_pass_has_its_own_operators():
    backward = w.graph(perceptron(), (3, 5)).backward
    products = [node.block for node in backward.values() if node.op == "matmul"]
    assert products == ["out", "out", "hidden", "hidden"]


def test_a_loop_has_a_value_and_a_gradient_for_each_iteration():
    net, xs = ready(Recurrent()), data(5, 2, 4)
    report, state = w.graph(net, xs), nd.zeros((2, 4))
    assert "cell/FullyConnected" in report.nodes["foreach"].subgraphs["body"]
    for step in range(5):
        np.testing.assert_array_equal(report.value("foreach/data", step), xs[step].asnumpy())
        state = nd.tanh(net.cell(state) + xs[step])
        np.testing.assert_allclose(report.value("tanh", iteration=step), state.asnumpy(), rtol=1e-5)
    np.testing.assert_array_equal(report.grad("tanh", iteration=4), np.ones((2, 4)))
    with pytest.raises(mx.MXNetError, match="no iteration 5: tanh ran 5 times"):
        report.value("tanh", iteration=5)


def test_loops_and_branches_nest_and_what_did_not_run_says_so():
    def step(x, total):
        def count(i, h):
            return h, [i + 1, nd.contrib.cond(i < 9, lambda: h + x, lambda: nd.sin(h))]

        states = nd.contrib.while_loop(lambda i, h: i < 2, count, [nd.zeros(1), total], 4)[1]
        return states[1], states[1]

    net = Net(lambda _, xs: nd.contrib.foreach(step, xs, nd.zeros(1))[1])
    report = w.graph(net, nd.array([[1], [10]]))
    assert [report.value("broadcast_add", (t, i))[0] for t in (0, 1) for i in (0, 1)] == [
        1,
        2,
        12,
        22,
    ]
    with pytest.raises(mx.MXNetError, match="sin did not run"):
        report.value("sin")
    steps = {
        box["title"]: box["steps"] for box in report._on_scene()["boxes"].values() if "steps" in box
    }
    assert steps == {"foreach": 2, "while_loop": 4}


def test_code_that_reads_a_value_is_drawn_along_the_path_it_took():
    net = Net(lambda _, x: nd.exp(x) if x.sum() > 0 else nd.sin(x))
    assert w.graph(net, nd.array([-1])).find("sin") == ["sin"]
    assert "leaves it eager" in str(w.graph(net, nd.array([1])))


def test_a_bare_block_shows_its_layers_and_then_its_last_call():
    net = perceptron()
    assert w.graph(net).verdict == "Net: 2 layers. No input seen yet: w.graph(net, x)."
    assert boxes(w.graph(net)) == ["hidden", "out"]
    net(data(7, 5))
    assert w.graph(net).nodes["out"].shape == (7, 2)
    with pytest.raises(mx.MXNetError, match="Pass an array"):
        w.graph(net).value("out")


def test_gluon_1_code_and_plain_functions_are_drawn():
    class Old(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.scale = self.params.get("scale", shape=(3,), init="ones")

        def hybrid_forward(self, F, images, scale):
            return F.broadcast_mul(images, scale)

    assert w.graph(Old(), (2, 3)).nodes["broadcast_mul"].inputs == ["images", "scale"]
    report = w.graph(lambda a, b: a * b, mx.np.array([2.0]), np.array([5.0]))
    assert report.grad("a") == [5]


def symbol():
    hidden = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="fc1")
    return mx.sym.FullyConnected(mx.sym.relu(hidden, name="act"), num_hidden=2, name="fc2")


def test_a_symbol_is_drawn_with_or_without_shapes_and_values():
    assert w.graph(symbol()).nodes["fc2"].shape is None
    assert w.graph(symbol()).verdict == "fc2: 3 ops."
    assert w.graph(symbol(), (8, 5)).nodes["fc1_weight"].shape == (4, 5)
    given = {"fc1_weight": nd.ones((4, 5)), "fc1_bias": nd.zeros(4)}
    report = w.graph(symbol(), nd.ones((8, 5)), given)
    assert (report.value("act") == 5).all() and "made-up" in str(report)
    assert w.gradients(symbol(), data(8, 5)).ok
    assert w.shapes(symbol(), (8, 5), {"fc2_weight": (2, 7)}).error.node == "fc2"


@pytest.mark.parametrize(("make", "shape"), [(SmallResNet, (2, 3, 8, 8)), (Recurrent, (5, 2, 4))])
def test_an_exported_file_is_drawn_with_the_values_of_its_parameters(make, shape, tmp_path):
    net, x = ready(make()), data(*shape)
    net.hybridize()
    expected = net(x).asnumpy()
    net.export(str(tmp_path / "net"))
    saved = nd.load(str(tmp_path / "net-0000.params"))
    report = w.graph(tmp_path / "net-symbol.json", x, saved)
    last = report.nodes.ops()[-1]
    np.testing.assert_allclose(
        report.value(last.id, output=len(last.shapes) - 1), expected, rtol=1e-4
    )
    assert all(node.shape is not None for node in report.nodes.values())
    assert w.graph(str(tmp_path / "net-symbol.json"))._picture()


def test_a_live_view_says_why_the_block_was_retraced_until_it_is_closed():
    net = perceptron()
    net.hybridize()
    net(data(32, 5))
    report = w.graph(net, live=True)
    for batch in (32, 7, 32, 7):
        net(data(batch, 5))
    with autograd.record():
        net(data(7, 5))
    net.body = lambda n, x: n.out(n.hidden(x)) * 2
    with autograd.record():
        net(data(7, 5))
    assert report.retraces == ["batch 32 → 7", "predicting → training", "self.body changed"]
    assert report.nodes["mul_scalar"].shape == (7, 2)
    report.close()
    net(data(9, 5))
    assert len(report.retraces) == 3 and net._listener is None


def test_a_live_view_takes_new_values_and_does_not_disturb_training(monkeypatch):
    monkeypatch.setattr(live, "_PAUSE", 0)
    monkeypatch.setattr(live, "_SHARE", np.inf)

    def trained(watched):
        net = ready(sequence(nn.Dense(4), nn.BatchNorm(), nn.Dropout(0.5), nn.Dense(1)))
        net.hybridize()
        report = watched and w.graph(net, data(6, 3), live=True)
        if watched:
            report.widget.send = lambda *message: None
        trainer = gluon.Trainer(net.collect_params(), "sgd")
        for step in range(4):
            with autograd.record():
                loss = net(data(6, 3, seed=step)) ** 2
            loss.backward()
            trainer.step(6)
        return [p.data().asnumpy().tolist() for p in net.collect_params().values()], report

    (plain, _), (watched, report) = trained(False), trained(True)
    assert plain == watched
    np.testing.assert_array_equal(report.value("x"), data(6, 3, seed=3).asnumpy())


def test_a_live_view_returns_to_a_cached_trace_and_replaces_an_earlier_one(monkeypatch):
    monkeypatch.setattr(live, "_PAUSE", 0)
    monkeypatch.setattr(live, "_SHARE", np.inf)
    net = perceptron()
    net.hybridize()
    earlier, report = w.graph(net, live=True), w.graph(net, live=True)
    for batch in (32, 32, 7, 32):  # the first call is eager, as it sets the parameters' shapes
        net(data(batch, 5))
    assert report.nodes["out"].shape == (32, 2) and report.retraces == ["batch 32 → 7"]
    assert "No input seen yet" in earlier.verdict and len(net._listener.listeners) == 1


def test_a_copy_of_a_followed_block_is_not_followed():
    net = ready(sequence(nn.Dense(2)))
    report = w.graph(net, data(3, 5), live=True)
    for twin in (copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        twin(data(9, 5))
    assert report.retraces == []


def test_dot_holds_every_node_and_edge():
    import pygraphviz

    parsed = pygraphviz.AGraph(string=w.graph(perceptron(), (3, 5)).dot.source)
    assert (parsed.number_of_nodes(), parsed.number_of_edges()) == (8, 7)


def test_without_graphviz_the_boxes_stand_in_a_column(monkeypatch):
    monkeypatch.setattr(layout, "_run_graphviz", lambda source: None)
    assert w.graph(SmallResNet(), (2, 3, 8, 8))._picture().count('class="box') > 8


def test_long_edges_are_kept_from_graphviz_but_still_drawn():
    edges = [(i, i + 1) for i in range(199)] + [(i, 199 - i) for i in range(90)]
    assert len(layout._affordable(edges)) < 240
    assert layout.layout([(40, 20)] * 200, range(200), edges).curves.keys() == set(edges)
