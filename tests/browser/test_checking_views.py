"""The shape trace, the gradient check and the backward stepper in real JupyterLab."""

import ast

import numpy as np
import pytest
from jupyter_lab import PATIENCE

pytestmark = pytest.mark.browser
SETUP = """\
import numpy as np
import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd, widgets as w
from tinyhybrid.gluon import nn
from view_models import *

a, b, predicted = nd.array([2]), nd.array([3]), nd.array([3, 2])
a.attach_grad(), b.attach_grad(), predicted.attach_grad()
with autograd.record():
    c = a * b
    L = 2 * c + a
    squared = gluon.loss.L2Loss()(predicted, nd.array([1, 5]))
"""


@pytest.fixture(scope="module")
def shared_notebook(lab):
    with lab.open([SETUP]) as opened:
        opened.run(0)
        yield opened


@pytest.fixture
def notebook(shared_notebook):
    yield shared_notebook
    assert shared_notebook.problems == []


def shows(locator, words):
    from playwright.sync_api import expect

    expect(locator).to_contain_text(words, timeout=PATIENCE * 1000)


def test_the_shape_trace_explains_a_size_and_lists_candidates_for_another_input(notebook):
    view = notebook.view("w.shapes(Net(a=nn.MaxPool2D(2), b=nn.Conv2D(2, 5)), (1, 3, 16, 16))")
    view.locator('tr[data-id="b/Convolution"] .th-size').last.hover()
    shows(view.locator(".th-tip"), "4 was set by b/Convolution: floor((8 + 2·0")
    view.get_by_label("input shape").fill("(1, 3, 8, 8)")
    view.get_by_label("input shape").press("Enter")
    shows(view.locator(".th-verdict"), "the cause could be b")
    shows(view.locator(".th-candidates"), "Use a larger input")
    view.get_by_role("button", name="the input x").click()
    shows(view.locator("tr[aria-selected=true]"), "a candidate")
    view.get_by_label("input shape").fill("eight")
    view.get_by_label("input shape").press("Enter")
    shows(view.locator(".th-waiting"), "Write a shape such as")


def test_the_gradient_view_opens_on_the_culprit(notebook):
    view = notebook.view(
        "twice = layer(with_backward(nd.exp, lambda dy, x, y: 2 * dy * y))\n"
        "w.gradients(ready(Net(a=nn.Dense(3), act=twice, b=nn.Dense(2))), data(4, 5))"
    )
    shows(view.locator("tr[aria-selected=true]"), "act")
    shows(view.locator(".th-side"), "the ratio is 2.00 everywhere")
    view.locator('tr[data-id="a.weight"] .th-inherited').click()
    shows(view.locator(".th-side"), "a backward pass that is wrong")
    view.get_by_role("button", name="Flow").click()
    assert view.locator(".point").count() == 2


def test_the_norms_on_screen_are_a_training_steps_and_are_marked_once_it_has_run(notebook):
    view = notebook.view(
        "net, x, y = ready(SmallResNet()), data(4, 3, 8, 8), nd.array([0, 1, 2, 1])\n"
        "loss = gluon.loss.SoftmaxCELoss()\n"
        "net(x)\n"
        "w.gradients(net, x, y, loss=loss)"
    )
    assert "✓" in view.locator(".th-verdict").inner_text()
    names = ["head.2.weight", "stage2.0.bn1.gamma", "stem.weight"]
    shown = [float(view.locator(f'tr[data-id="{n}"] td').nth(2).inner_text()) for n in names]
    notebook.add(
        "with autograd.record():\n    losses = loss(net(x), y)\nlosses.backward()\n"
        "learned = net.head[2].weight, net.stage2[0].bn1.gamma, net.stem.weight"
    )
    real = notebook.printed("[float(np.linalg.norm(p.grad().asnumpy())) for p in learned]")
    np.testing.assert_allclose(shown, ast.literal_eval(real), rtol=5e-3)  # three digits are shown
    shows(view, "Out of date")


def test_a_student_steps_back_and_takes_the_quiz(notebook):
    view = notebook.view("w.backward(L)")
    for _ in range(2):
        view.locator(".th-main").press("]")
    shows(view.locator(".th-side"), "1 + 6 = 7")
    shows(view.locator(".th-side"), "∂L/∂a += ∂L/∂c · b = 2 · 3 = 6")

    view = notebook.view("w.backward(L, quiz=True)")
    view.locator(".box", has_text="multiply").first.click()
    guess = view.get_by_label("∂L/∂b")
    for answer, words in (("5", "Not yet"), ("8/2", "2 · 2 = 4")):
        assert "= 4" not in view.inner_text()
        guess.fill(answer)
        guess.press("Enter")
        shows(view.locator(".th-side"), words)
    view.get_by_label("∂L/∂a").fill("7")  # the sum so far
    view.get_by_label("∂L/∂a").press("Enter")
    shows(view.locator(".th-side"), "✓ ∂L/∂a")


@pytest.mark.parametrize(
    ("answer", "is_right"),
    [
        *[
            (each, True)
            for each in ("[2, -3]", "2 \u22123", "(3 - 1, 2 - 5)", "2.01; -6/2", "(2,)")
        ],
        *[(each, False) for each in ("2", "[1, -1.5]", "-3, 2", "2, -3, 0", "", "2 +")],
    ],
)
def test_the_quiz_knows_the_gradient_of_l2_loss_however_it_is_written(notebook, answer, is_right):
    view = notebook.view("w.backward(squared, quiz=True)")
    view.get_by_role("button", name="Next").click()
    guess = view.get_by_label("∂squared/∂v1")
    guess.fill(answer)
    guess.press("Enter")
    shows(view.locator(".th-side"), "✓" if is_right else "Not yet")
