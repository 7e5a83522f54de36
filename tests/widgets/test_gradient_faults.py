import random

import numpy as np
import pytest
from view_models import Net, Recurrent, SmallResNet, data, layer, ready, sequence, with_backward

import tinyhybrid as mx
from tinyhybrid import gluon, nd
from tinyhybrid import widgets as w
from tinyhybrid._core.compiler import pipeline
from tinyhybrid._core.device import BACKENDS, CPU
from tinyhybrid._core.graph import reapply
from tinyhybrid._core.plan import Plans
from tinyhybrid._core.tensor import PRIMITIVES
from tinyhybrid._core.trace import rewrite
from tinyhybrid.gluon import nn
from tinyhybrid.widgets._gradients import engines, reference

MATRIX = data(4, 4, seed=3)
LABELS = nd.array([0, 2, 1, 2])


def times_matrix(x, **options):
    return nd.dot(x, MATRIX.astype(x.dtype), **options)


def swish(x):
    return x * nd.sigmoid(x)


def swish_slope(x, y):
    return y + nd.sigmoid(x) * (1 - y)


def centred(x):
    return x - x.mean(axis=0, keepdims=True)


def with_one_wrong_element(dy):
    return dy * nd.array(1 + (np.arange(16).reshape(4, 4) == 6)).astype(dy.dtype)


def through_float32(function):
    return lambda x: function(x.astype("float32")).astype(x.dtype)


# name: (forward, the right backward, a wrong backward, what the report should notice)
RULES = {
    "doubled": (
        swish,
        lambda d, x, y: d * swish_slope(x, y),
        lambda d, x, y: 2 * d * swish_slope(x, y),
        "ratio is 2.00",
    ),
    "halved": (nd.square, lambda d, x, y: 2 * d * x, lambda d, x, y: d * x, "ratio is 0.50"),
    "one percent off": (
        nd.sin,
        lambda d, x, y: d * nd.cos(x),
        lambda d, x, y: 1.01 * d * nd.cos(x),
        "ratio is 1.01",
    ),
    "sign": (
        nd.cos,
        lambda d, x, y: -d * nd.sin(x),
        lambda d, x, y: d * nd.sin(x),
        "sign is flipped",
    ),
    "zero": (nd.tanh, lambda d, x, y: d * (1 - y * y), lambda d, x, y: 0 * d, "zero everywhere"),
    "NaN": (nd.tanh, lambda d, x, y: d * (1 - y * y), lambda d, x, y: d * nd.log(x), "NaN"),
    "not transposed back": (nd.transpose, lambda d, x, y: d.T, lambda d, x, y: d, "transposed"),
    "no incoming gradient": (nd.exp, lambda d, x, y: d * y, lambda d, x, y: y, ""),
    "input for output": (
        nd.sigmoid,
        lambda d, x, y: d * y * (1 - y),
        lambda d, x, y: d * x * (1 - x),
        "",
    ),
    "a missing product term": (
        swish,
        lambda d, x, y: d * swish_slope(x, y),
        lambda d, x, y: d * nd.sigmoid(x),
        "",
    ),
    "ReLU without its mask": (nd.relu, lambda d, x, y: d * (x > 0), lambda d, x, y: d, ""),
    "ReLU with the opposite mask": (
        nd.relu,
        lambda d, x, y: d * (x > 0),
        lambda d, x, y: d * (x < 0),
        "",
    ),
    "abs without its sign": (nd.abs, lambda d, x, y: d * nd.sign(x), lambda d, x, y: d, ""),
    "a weight not transposed": (
        times_matrix,
        lambda d, x, y: times_matrix(d, transpose_b=True),
        lambda d, x, y: times_matrix(d),
        "",
    ),
    "only softmax's diagonal": (
        nd.softmax,
        lambda d, x, y: y * (d - (d * y).sum(axis=1, keepdims=True)),
        lambda d, x, y: d * y * (1 - y),
        "",
    ),
    "a mean taken as constant": (centred, lambda d, x, y: centred(d), lambda d, x, y: d, ""),
    "not flipped back": (
        lambda x: nd.flip(x, 1),
        lambda d, x, y: nd.flip(d, 1),
        lambda d, x, y: d,
        "",
    ),
    "one wrong element": (
        lambda x: x * 1,
        lambda d, x, y: d,
        lambda d, x, y: with_one_wrong_element(d),
        "",
    ),
    "doubled, in float32 only": (
        through_float32(nd.tanh),
        lambda d, x, y: d * (1 - y * y),
        lambda d, x, y: 2 * d * (1 - y * y),
        "ratio is 2.00",
    ),
}


def around(middle):
    return ready(Net(first=nn.Dense(4, activation="tanh"), middle=middle, last=nn.Dense(3)))


def checked(net, x=None, **options):
    loss = gluon.loss.SoftmaxCrossEntropyLoss()
    return w.gradients(net, data(4, 5) if x is None else x, LABELS, loss=loss, **options)


def statuses(report, against="numeric"):
    return {name: row[against].status for name, row in report.rows.items()}


def failing(report, against="numeric"):
    return [name for name, status in statuses(report, against).items() if status == "fail"]


@pytest.mark.parametrize("name", RULES)
def test_a_wrong_backward_of_the_users_is_blamed_and_nothing_else(name):
    forward, _, wrong, pattern = RULES[name]
    report = checked(around(layer(with_backward(forward, wrong))))
    first = report.first_divergence
    assert not report.ok
    assert (first.node, first.phase, first.against) == ("middle/Handwritten", "backward", "numeric")
    assert pattern in first.note
    assert failing(report) == ["middle/Handwritten"]
    assert statuses(report)["first.weight"] == "inherited"
    assert statuses(report)["last.weight"] == "ok"


@pytest.mark.parametrize("name", RULES)
def test_the_right_backward_is_not_blamed(name):
    report = checked(around(layer(with_backward(*RULES[name][:2]))))
    assert report.complete and report.first_divergence is None
    assert set(statuses(report).values()) == set(statuses(report, "hybrid").values()) == {"ok"}


def scaled_rule(rule):
    def wrong(*args, **attrs):
        return [each and (lambda each=each: each() * 1.5) for each in rule(*args, **attrs)]

    return wrong


def convolutional():
    return Net(
        conv=nn.Conv2D(2, 3),
        act=nn.Activation("relu"),
        pool=nn.MaxPool2D(2),
        squash=nn.Activation("sigmoid"),
        dense=nn.Dense(3),
    )


@pytest.mark.parametrize(
    ("primitive", "node"),
    [
        ("conv", "conv/Convolution"),
        ("relu", "act/Activation"),
        ("max_pool", "pool/Pooling"),
        ("sigmoid", "squash/Activation"),
        ("matmul", "dense/FullyConnected"),
        ("log_softmax", "loss/log_softmax"),
    ],
)
def test_a_wrong_rule_of_a_primitive_is_blamed_on_the_layer_that_uses_it(
    primitive, node, monkeypatch
):
    op = PRIMITIVES[primitive]
    monkeypatch.setattr(op, "grad_rule", scaled_rule(op.grad_rule))
    monkeypatch.setattr(op, "vjp_plans", Plans())  # a plan keeps the rule that it was made from
    report = checked(ready(convolutional()), data(4, 1, 6, 6), against="numeric")
    assert report.first_divergence.node == node
    assert failing(report) == [node]


def test_of_two_faults_the_one_that_backward_meets_first_is_named():
    wrong = [layer(with_backward(RULES[n][0], RULES[n][2])) for n in ("sign", "doubled")]
    report = checked(around(sequence(*wrong)))
    assert report.first_divergence.node == "middle.1/Handwritten"
    assert failing(report) == ["middle.1/Handwritten", "middle.0/Handwritten"]


def test_a_fault_inside_a_loop_is_blamed_on_the_node_in_its_body():
    net = ready(Recurrent(with_backward(nd.tanh, lambda d, x, y: d * (1 - y))))
    report = w.gradients(net, data(5, 2, 4))
    assert report.first_divergence.node == "Handwritten"
    assert failing(report) == ["Handwritten"]


class Cube(mx.operator.CustomOp):
    def __init__(self, factor):
        self.factor = factor

    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], nd.array(in_data[0].asnumpy() ** 3))

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], self.factor * out_grad[0] * in_data[0] ** 2)


@mx.operator.register("views_cube")
class CubeProp(mx.operator.CustomOpProp):
    def __init__(self, factor, is_loss="False"):
        super().__init__(need_top_grad=is_loss == "False")
        self.factor = float(factor)

    def create_operator(self, ctx, shapes, dtypes):
        return Cube(self.factor)


def cube(**settings):
    return layer(lambda x: nd.Custom(x, op_type="views_cube", **settings))


def test_a_custom_operator_is_named_with_its_line():
    report = checked(around(cube(factor=6)))
    assert report.first_divergence.node == "middle/Custom"
    assert 'Custom "views_cube"' in report.verdict
    assert "nd.Custom(x" in report.first_divergence.source
    cell = report.rows["middle/Custom"]["numeric"]
    assert cell.max_rel == pytest.approx(0.5, rel=0.02) and len(cell.worst_index) == 2
    with pytest.raises(mx.MXNetError, match="First wrong backward"):
        report.check()


def dark_images():
    return nd.relu(data(4, 1, 8, 8) - 1)


def halting(n, x):
    steps = nd.contrib.while_loop(
        lambda i, h: i < 3, lambda i, h: (h, [i + 1, n.a(h)]), [nd.zeros(1), x], max_iterations=5
    )
    return steps[1][1]


def branching(n, x):
    return nd.contrib.cond(x.sum() > 0, lambda: n.a(x), lambda: n.a(x * x))


TRICKY = {
    "ReLU and pooling exactly on kinks and ties": lambda: (convolutional(), dark_images()),
    "an input of zeros": lambda: (around(nn.Activation("relu")), nd.zeros((4, 5))),
    "dropout": lambda: (around(nn.Dropout(0.5)), None),
    "a bias before BatchNorm": lambda: (sequence(nn.Dense(4), nn.BatchNorm(), nn.Dense(3)), None),
    "BatchNorm without a scale": lambda: (around(nn.BatchNorm(scale=False)), None),
    "BatchNorm of constants": lambda: (around(nn.BatchNorm()), nd.ones((4, 5))),
    "LayerNorm": lambda: (around(nn.LayerNorm()), None),
    "BlockGrad": lambda: (around(layer(lambda x: x * nd.BlockGrad(x))), None),
    "detach": lambda: (around(layer(lambda x: x + x.detach())), None),
    "SoftmaxOutput": lambda: (around(layer(lambda x: nd.SoftmaxOutput(x, LABELS))), None),
    "rounding": lambda: (around(layer(lambda x: x + nd.round(3 * x))), None),
    "clipping": lambda: (around(layer(lambda x: nd.clip(nd.relu(x), 0, 0.5))), None),
    "a maximum of equals": lambda: (around(layer(lambda x: nd.maximum(x, x * 1))), None),
    "sorting": lambda: (around(layer(nd.sort)), None),
    "a detour through float16": lambda: (
        around(layer(lambda x: x.astype("float16").astype("float32"))),
        None,
    ),
    "saturation": lambda: (around(layer(lambda x: nd.tanh(100 * x))), None),
    "huge inputs": lambda: (sequence(nn.Dense(4), nn.Dense(3)), data(4, 5) * 1e6),
    "noise": lambda: (around(layer(lambda x: x * nd.random.normal(shape=(4, 4)))), None),
    "embeddings": lambda: (sequence(nn.Embedding(3, 4), nn.Dense(3)), nd.array([[0, 2]] * 4)),
    "a straight-through estimator": lambda: (
        around(layer(with_backward(nd.sign, lambda d, x, y: d))),
        None,
    ),
    "a CustomOp in float32": lambda: (around(cube(factor=3)), None),
    "a CustomOp that is its own loss": lambda: (around(cube(factor=1, is_loss=True)), None),
    "a residual network": lambda: (SmallResNet(), data(4, 3, 4, 4)),
    "foreach": lambda: (Recurrent(), data(5, 4, 4)),
    "while_loop": lambda: (Net(halting, a=nn.Dense(5, activation="tanh")), None),
    "cond": lambda: (Net(branching, a=nn.Dense(3)), None),
    "a Python branch": lambda: (
        Net(lambda n, x: n.a(x if x.sum() > 0 else -x), a=nn.Dense(3)),
        None,
    ),
    "a size from the data": lambda: (
        around(layer(lambda x: x * nd.contrib.boolean_mask(x, x[:, 0] > -2).sum())),
        None,
    ),
    "a shared layer": lambda: (Net(lambda n, x: n.a(n.a(x)), a=nn.Dense(5)), None),
}


@pytest.mark.filterwarnings("ignore:Parameter .* is already initialized")
@pytest.mark.parametrize("name", TRICKY)
def test_a_correct_network_is_never_accused(name):
    net, x = TRICKY[name]()
    report = checked(ready(net), x)
    assert report.ok, str(report)
    found = list(statuses(report).values())
    assert set(found) <= {"ok", "by design"} and found.count("ok") >= 4
    assert set(statuses(report, "hybrid").values()) == {"skipped" if "Python" in name else "ok"}


def test_blockgrad_and_what_lies_before_it_are_by_design():
    found = statuses(checked(TRICKY["BlockGrad"]()[0]))
    assert found["middle/BlockGrad"] == found["first.weight"] == "by design"
    assert found["last.weight"] == "ok"


def test_the_norms_are_those_of_an_ordinary_backward_pass():
    net, x = around(nn.Activation("relu")), data(4, 5)
    report = checked(net, x)
    with mx.autograd.record():
        loss = gluon.loss.SoftmaxCrossEntropyLoss()(net(x), LABELS)
    loss.backward()
    expected = np.linalg.norm(net.first.weight.grad().asnumpy())
    assert report.norms["first.weight"] == pytest.approx(expected, rel=1e-5)


def test_without_a_loss_a_fault_behind_a_softmax_still_shows():
    net = ready(
        sequence(nn.Dense(4), layer(with_backward(*RULES["sign"][:3:2])), layer(nd.softmax))
    )
    assert w.gradients(net, data(4, 5)).first_divergence.node == "1/Handwritten"


def test_a_broken_compiler_pass_is_named_with_the_node_that_it_spoils(monkeypatch):
    def undo_twice(graph):  # takes tanh(tanh(x)) for tanh(x)
        def rule(node, inputs):
            repeats = node.op.name == "tanh" and inputs[0].node.op is node.op
            return inputs if repeats else reapply(node, inputs)

        return rewrite(graph, rule)

    monkeypatch.setattr(
        pipeline, "SIMPLIFY", [*pipeline.SIMPLIFY, pipeline.Pass("undo", undo_twice)]
    )
    first = checked(around(nn.Activation("tanh")), against="hybrid").first_divergence
    assert (first.node, first.phase, first.compiler_pass) == (
        "middle/Activation",
        "forward",
        "undo",
    )


@pytest.mark.parametrize("draw", [np.random.rand, random.random, iter(range(1, 99)).__next__])
def test_code_that_differs_from_call_to_call_is_neither_accused_nor_ticked(draw):
    report = checked(around(layer(lambda x: x * draw())))
    assert report.ok and not report.complete and report._status() == "warn"
    assert set(statuses(report).values()) == {"ok"}
    assert "hybridized was skipped" in report.verdict and "from call to call" in str(report)


def test_code_that_goes_another_way_when_it_is_traced_is_found():
    class TwoFaced(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return x * (2 if F is nd else 3)

    first = checked(around(TwoFaced()), against="hybrid").first_divergence
    assert (first.node, first.phase) == ("middle/mul_scalar", "forward")
    assert checked(around(layer(lambda x: x * (1 + mx.autograd.is_recording())))).complete


def test_supplied_gradients_are_compared_in_backward_order():
    net, x = ready(Net(a=nn.Dense(4, use_bias=False), b=nn.Dense(4, use_bias=False))), data(3, 4)
    hidden = net.a(x).asnumpy()
    net(x)
    d_hidden = np.ones((3, 4)) @ net.b.weight.data().asnumpy()
    right = {
        "b.weight": np.ones((4, 3)) @ hidden,
        "a": d_hidden,
        "a.weight": d_hidden.T @ x.asnumpy(),
    }

    def compared(changes):
        return w.gradients(net, x, loss=nd.sum, against={**right, **changes})

    assert compared({}).ok
    first = compared({"a.weight": right["a.weight"].T}).first_divergence
    assert (first.node, first.against, first.note) == ("a.weight", "supplied", "it is transposed")
    report = compared({"a": -d_hidden, "a.weight": -right["a.weight"]})
    assert report.first_divergence.node == "a/FullyConnected"
    assert report.rows["a.weight"]["supplied"].status == "inherited"
    with pytest.raises(mx.MXNetError, match=r"no node 'a\.wieght'(.|\n)*a\.weight"):
        compared({"a.wieght": d_hidden})


def test_another_device_agrees_and_a_missing_one_is_skipped_with_its_reason():
    report = checked(around(nn.Dropout(0.5)), against=[mx.cpu(1), mx.gpu(99)])
    assert report.ok and set(statuses(report, "cpu(1)").values()) == {"ok"}
    assert set(statuses(report, "gpu(99)").values()) == {"skipped"}
    assert "Skipped gpu(99): " in str(report)


def test_a_wrong_kernel_on_another_device_is_blamed(monkeypatch):
    backend = BACKENDS["cpu"](CPU)

    class Faulty:
        def __getattr__(self, name):
            return getattr(backend, name)

        def bind(self, op, *rest):
            launch = backend.bind(op, *rest)
            return (lambda inputs: (-launch(inputs)[0],)) if op.name == "relu_grad" else launch

    monkeypatch.setattr(type(CPU)("cpu", 77), "_backend", Faulty())
    report = checked(around(nn.Activation("relu")), against=mx.cpu(77))
    first = report.first_divergence
    assert (first.node, first.phase, first.against) == ("middle/Activation", "backward", "cpu(77)")
    assert statuses(report, "cpu(77)")["first.weight"] == "inherited"


def deep(activation, scale):
    layers = [nn.Dense(8, activation=activation) for _ in range(14)]
    return ready(sequence(*layers), mx.init.Normal(scale))


def test_flow_flags_vanishing_exploding_dead_and_disconnected_layers():
    def flags(net):
        return w.gradients(net, data(4, 8), against=[]).flow.flags

    assert flags(deep("sigmoid", 0.3))["0/FullyConnected"] == "vanishing"
    assert flags(deep("tanh", 0.4)) == {}
    assert flags(deep(None, 2))["0/FullyConnected"] == "exploding"
    dead = Net(lambda n, x: n.b(nd.relu(n.a(x) - 100)), a=nn.Dense(2), b=nn.Dense(2), c=nn.Dense(2))
    assert flags(ready(dead)) == {
        "a/FullyConnected": "dead",
        "c.weight": "disconnected",
        "c.bias": "disconnected",
    }


def test_flow_by_time_step_follows_the_powers_of_the_weight():
    net = Recurrent(activation=lambda x: x)
    net.initialize()
    net.cell.weight.set_data(0.5 * np.eye(4))
    flow = w.gradients(net, data(20, 1, 4), loss=nd.sum, against=[]).flow
    norms = [point.norm for point in flow.time["foreach/state"]]
    assert norms == pytest.approx([2 * 0.5 ** (20 - t) for t in range(20)])
    assert flow.time["foreach/state"][0].flag == "vanishing"


def test_several_networks_are_overlaid():
    nets = {"sigmoid": deep("sigmoid", 0.3), "tanh": deep("tanh", 0.4)}
    report = w.gradients(nets, data(4, 8), against=[])
    assert report.verdict == "Gradient flow: sigmoid vanishing; tanh within range."
    assert len(report.networks["tanh"].flow.depth) == 14
    _, first, second = str(report).splitlines()
    assert first.startswith("sigmoid: 14 layers, ") and "vanishing (0, …, " in first
    assert second == "tanh: 14 layers, none vanishing or exploding."


@pytest.mark.parametrize(
    ("function", "where"),
    [
        (nd.log, "the value of middle/log"),
        (lambda x: nd.sqrt(0 * x), "the backward pass of middle/sqrt"),
    ],
)
def test_nan_is_traced_to_where_it_first_appears(function, where):
    report = checked(around(layer(function)))
    assert not report.ok and where in report.verdict
    assert report.first_divergence is None


@pytest.mark.parametrize("is_wrong", [False, True])
def test_a_large_network_is_checked_in_parts(is_wrong, monkeypatch):
    monkeypatch.setattr(reference, "_MOST_KEPT", 0)
    monkeypatch.setattr(engines, "HUGE", 1 << 16)
    middle = with_backward(lambda x: 2 * x, lambda dy, x, y: (2 + is_wrong) * dy)
    net = Net(
        lambda n, x: n.last(n.tied(nd.tanh(middle(n.tied(x))))),
        tied=nn.Dense(400, in_units=400),
        last=nn.Dense(200, in_units=400),
    )
    net.initialize("xavier")
    x, loss = data(3, 400), lambda out: (out**2).sum()
    report = w.gradients(net, x, loss=loss)
    with mx.autograd.record():
        total = loss(net(x))
    total.backward()
    for name in ("tied", "last"):
        expected = np.linalg.norm(getattr(net, name).weight.grad().asnumpy())
        assert report.norms[f"{name}.weight"] == pytest.approx(expected, rel=1e-4)
        assert report.rows[f"{name}.weight"]["hybrid"].status == "ok"
    assert report.complete != is_wrong
    assert report.rows["tied.weight"]["numeric"].status == ("inherited" if is_wrong else "ok")


@pytest.mark.parametrize("square", [lambda x: x * x, lambda x: (x * x).sum()])
def test_with_no_loss_supplied_gradients_are_those_that_backward_gives(square):
    x = nd.array([1, -2])
    assert w.gradients(square, x, against=[{"x": 2 * x}, "numeric"]).ok
    assert not w.gradients(square, x, against={"x": x}).ok


def test_a_block_that_is_one_node_may_have_a_parameter_that_does_not_learn():
    class Slope(gluon.Block):
        def __init__(self):
            super().__init__()
            self.fixed = gluon.Parameter("fixed", "null", shape=(2,), init="ones")

        def forward(self, x):
            cube = x**3 * self.fixed.data() / 3
            return mx.autograd.grad(cube, x, create_graph=True)[0]

    net = Slope()
    net.initialize()
    x = nd.array([1, -2])
    report = w.gradients(net, x, against=[{"x": 2 * x}, "numeric"])
    assert report.ok and "Python" in report.rows
