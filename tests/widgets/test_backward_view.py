import numpy as np
import pytest
from view_models import Recurrent, SmallResNet, data, layer, ready, sequence, with_backward

from tinyhybrid import autograd, gluon, nd
from tinyhybrid import widgets as w
from tinyhybrid.gluon import nn


def variable(*values):
    array = nd.array(values)
    array.attach_grad()
    return array


def test_scalars_read_as_arithmetic_and_fan_out_adds_up():
    a, b = variable(2), variable(3)
    with autograd.record():
        c = a * b
        L = 2 * c + a
    trace = w.backward(L)
    assert [step.node for step in trace.steps] == ["add", "multiply#2", "multiply"]
    last = trace.steps[-1]
    assert last.rule == "∂L/∂a += ∂L/∂c · b = 2 · 3 = 6\n∂L/∂b = ∂L/∂c · a = 2 · 2 = 4"
    assert (last.grad_out, last.saved) == (2, {"a": 2, "b": 3})
    assert (last.grad_in, last.total) == ({"a": 6, "b": 4}, {"a": 7, "b": 4})
    assert trace.verdict == "3 steps back from L: ∂L/∂a = 7, ∂L/∂b = 4."
    assert trace.steps[0].saved == {}  # a sum needs no forward value


def test_an_operand_that_is_used_twice_gets_both_parts():
    x = variable(3)
    with autograd.record():
        y = x * x
    (step,) = w.backward(y).steps
    assert step.grad_in == step.total == {"x": 6} and len(step.rule.splitlines()) == 2


def test_the_tape_and_the_gradients_are_left_alone():
    x = variable(1, 2)
    with autograd.record():
        y = nd.exp(x) * x
        trace = w.backward(y)
    assert not x.grad.asnumpy().any()
    y.backward()
    for found in (x.grad.asnumpy(), trace.grads["x"]):
        np.testing.assert_allclose(found, np.exp([1, 2]) * [2, 3], rtol=1e-6)
    x[:] = 0
    np.testing.assert_array_equal(trace.steps[0].saved["x"], [1, 2])


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize(
    ("make", "shape"), [(SmallResNet, (2, 1, 6, 6)), (Recurrent, (3, 2, 4))], ids=["conv", "loop"]
)
def test_the_steps_end_at_the_gradients_that_backward_gives(make, shape, hybridize):
    net, x, y, loss = ready(make()), data(*shape), nd.array([0, 2]), gluon.loss.SoftmaxCELoss()
    net.hybridize(hybridize)
    net(x)
    of_network = w.backward(net, x, y, loss=loss)
    with autograd.record():
        result = loss(net(x), y)
    of_tape = w.backward(result)
    result.backward()
    for name, parameter in net._collect_params_with_prefix().items():
        if parameter.grad_req != "null":
            for found in (of_network.grads[name], of_tape.grads[f"net.{name}"]):
                np.testing.assert_allclose(found, parameter.grad().asnumpy(), atol=1e-5)


def test_a_loop_is_walked_from_its_last_iteration():
    steps = w.backward(ready(Recurrent()), data(3, 2, 4)).steps
    cells = [step for step in steps if step.node == "cell/FullyConnected"]
    assert [step.iteration for step in cells] == [(2,), (1,), (0,)]
    total = sum(step.grad_in["cell.bias"] for step in cells)
    np.testing.assert_allclose(cells[-1].total["cell.bias"], total, rtol=1e-6)


def test_the_first_gradient_that_is_not_finite_is_named():
    trace = w.backward(lambda x: nd.sqrt(x * 2) + 1, nd.array([0, 1]))
    assert trace.steps[trace.first_nan].node == "sqrt" and "step 2, in sqrt" in trace.verdict


def test_a_quiz_gives_no_answer_away():
    x = variable(7)
    with autograd.record():
        y = x * 1234
    assert "1234" in str(w.backward(y))
    quiz = w.backward(y, quiz=True)
    assert "1234" not in str(quiz) + quiz._picture() and quiz.grads == {"x": 1234}


def test_a_missing_tape_is_explained():
    x = variable(1)
    assert "autograd.record()" in str(w.backward(x * 2))
    with autograd.record():
        y = x * 2
    y.backward()
    assert "freed" in w.backward(y).verdict
    with pytest.raises(RuntimeError, match="freed"):
        w.backward(y).check()
    with pytest.raises(ValueError, match="takes no input"):
        w.backward(y, x)


def test_a_rule_that_raises_keeps_the_steps_before_it():
    broken = layer(with_backward(lambda x: x * 2, lambda *_: 1 / 0))
    trace = w.backward(ready(sequence(broken, nn.Dense(2))), data(3, 2))
    assert [step.node for step in trace.steps] == ["1/FullyConnected"]
    assert trace.error.node.startswith("0/") and "ZeroDivisionError" in trace.verdict


def test_a_long_tape_goes_by_block_and_stays_small():
    x = variable(0.5)
    with autograd.record():
        y = x
        for _ in range(1000):
            y = nd.sin(y)
    trace = w.backward(y)
    assert len(trace.steps) == 1000 and "block by block" in str(trace)
    assert len(trace._static_output()) + len(trace.widget._payload) < 200_000
