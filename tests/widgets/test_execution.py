"""The graph says truly how compiled code runs, and transformed functions can be viewed."""

import functools

import numpy as np
import pytest
from view_models import Net, data, layer, ready, sequence, with_backward

from tinyhybrid import autograd, func, gluon, nd, sym
from tinyhybrid import widgets as w
from tinyhybrid._core.state import using
from tinyhybrid.gluon import nn
from tinyhybrid.widgets._network import engine
from tinyhybrid.widgets._network.look import aside

close = functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-6)
X, TEMPERATURE, LOG = data(4, 3), 2.0, []
TANH = np.tanh(X.asnumpy())
doubled = with_backward(lambda x: 2 * x, lambda dy, x, y: 2 * dy)


def cooled(x):
    return x / TEMPERATURE


def appending(x):
    LOG.append(1)
    return x + 1


def printing(x):
    print(end="")
    return x + 1


def drawing(x):
    return x + np.random.rand()


def hybridized(function):
    block = layer(function)
    block.hybridize()
    return block


both_kinds = pytest.mark.parametrize("compiled", [hybridized, func.jit])


@both_kinds
def test_the_guards_are_listed_with_the_one_that_failed(compiled, monkeypatch):
    subject = compiled(cooled)
    report = w.graph(subject, X)
    assert report.execution == engine.Execution(True)
    subject(X)
    assert "TEMPERATURE is 2.0" in report.execution.guards and not report.execution.failed
    monkeypatch.setitem(globals(), "TEMPERATURE", 3.0)
    subject(X)
    w.gradients(subject, data(2, 2)), w.profile(subject, data(2, 2), repeats=1)
    assert report.execution.failed == "TEMPERATURE was 2.0, and became 3.0"
    assert any("(4, 3)" in guard for guard in report.execution.guards)


@both_kinds
@pytest.mark.parametrize(
    ("function", "reason", "line"),
    [
        (appending, "changes LOG", "LOG.append(1)"),
        (printing, "calls print", 'print(end="")'),
        (drawing, "random numbers from np.random.rand", "def drawing(x):"),
    ],
)
def test_eager_code_has_the_same_reason_before_and_after_a_call(compiled, function, reason, line):
    subject = compiled(function)
    report = w.graph(subject, X)
    for _ in range(3):
        found = report.execution
        assert not found.compiled and not found.for_now
        assert reason in found.reason and found.source.code == line
        subject(X)


def test_a_call_that_is_eager_only_for_now_says_so():
    net = ready(sequence(nn.Dense(2)))
    net.hybridize()
    report = w.graph(net, X)
    net(X)
    assert report.execution.for_now and "waiting" in report.execution.reason
    for batch in (1, 2, 3):
        net(data(batch, 3))
        assert report.execution.compiled
    for count in (1, 2, 3):
        net(X)
        assert report.execution.for_now and f"{count} of the 4 times" in report.execution.reason
    net(X)
    assert report.execution.compiled


def test_a_call_on_a_symbol_says_nothing_of_how_it_runs():
    net = ready(sequence(nn.Dense(2, in_units=3)))
    net.hybridize()
    net(X)
    before = w.graph(net, X).execution
    net(sym.var("data"))
    assert before.guards and w.graph(net, X).execution == before


def test_a_recording_hook_on_a_child_is_given_as_the_reason():
    net, outputs = ready(sequence(nn.Dense(2, in_units=3))), []
    net[0].register_forward_hook(lambda block, inputs, output: outputs.append(output))
    net.hybridize()
    net(X)
    found = w.graph(net, X).execution
    assert not found.compiled and "outputs" in found.reason and len(outputs) == 1


def test_an_eager_loss_is_not_held_against_the_network():
    net = hybridized(cooled)
    assert w.graph(net, X, loss=lambda out: printing(out).sum()).execution.compiled


def test_a_value_that_is_read_after_another_obstacle_still_costs_the_tick():
    assert w.gradients(layer(doubled), X).complete
    report = w.gradients(layer(lambda x: doubled(x) * x.sum().asscalar()), X)
    assert report.ok and not report.complete and "constants to backward" in str(report)


@pytest.mark.parametrize("name", ["resnet18_v1", "mobilenet0.25", "yolo3_darknet53_coco"])
@pytest.mark.parametrize("training", [False, True])
def test_built_in_layers_need_no_second_trace(name, training, monkeypatch):
    asked, why_eager = [], engine.why_eager
    options = {"pretrained_base": False} if "yolo" in name else {}
    net = gluon.model_zoo.vision.get_model(name, **options)
    monkeypatch.setattr(engine, "why_eager", lambda *given: asked.append(1))
    model = w.shapes(net, (2, 3, 64, 64), training=training)._model
    assert model.error is None and asked == []
    with aside(), model.twins.active(), using(training=training, recording=training):
        assert why_eager(*model.given()) is None


def test_a_function_among_built_in_layers_is_traced_again():
    assert w.graph(sequence(nn.HybridLambda(lambda F, x: printing(x))), X)._model.eager_only


@pytest.mark.parametrize("given", [X, X.shape], ids=["array", "shape"])
def test_the_front_ends_own_copies_are_not_drawn(given):
    report = w.graph(lambda x: nd.Dropout(nd.transpose(nd.expand_dims(x[:1], 0))), given)
    assert [node.op for node in report.nodes.ops()][1:] == ["expand_dims", "transpose", "Dropout"]


def total(x):
    return nd.tanh(x).sum()


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (func.grad(total), 1 - TANH**2),
        (func.jit(func.grad(total)), 1 - TANH**2),
        (func.vmap(func.grad(total)), 1 - TANH**2),
        (func.jacobian(nd.tanh), np.diag(1 - TANH.ravel() ** 2)),
        (func.hessian(total), np.diag((-2 * TANH * (1 - TANH**2)).ravel())),
        (func.checkpoint(lambda x: nd.tanh(x) * 2), 2 * TANH),
        (lambda x: func.jvp(nd.tanh, (x,), (x,))[1], X.asnumpy() * (1 - TANH**2)),
    ],
)
def test_a_transformed_function_can_be_viewed(function, expected):
    report = w.graph(function, X)
    result = report._model.of[report._model.graph.outputs[0].node].id
    close(report.value(result).ravel(), expected.ravel())
    assert w.gradients(function, X).complete
    for view in (w.shapes, w.backward, w.memory, w.profile):
        assert view(function, X).error is None


def test_a_plain_function_that_differentiates_is_one_node():
    net = ready(Net(a=nn.Dense(1, in_units=3)))
    weight = net.a.weight.data().asnumpy()

    def penalty(x):
        x.attach_grad()
        with autograd.record():
            return autograd.grad(net(x), [x], create_graph=True)[0] ** 2

    report = w.graph(penalty, X)
    close(report.value("Python"), np.tile(weight**2, (4, 1)))
    (name,) = report.find("weight")
    close(report.grad(name), 8 * weight)
    assert w.gradients(penalty, X).ok and not net.a.weight.grad().asnumpy().any()


def test_a_loss_that_differentiates_is_one_node():
    def slope(out):
        with autograd.record():
            return autograd.grad(out**3, [out], create_graph=True)[0].sum()

    report = w.graph(layer(nd.tanh), X, loss=slope)
    close(report.value("loss"), [3 * (TANH**2).sum()])
    close(report.grad("x"), 6 * TANH * (1 - TANH**2))
