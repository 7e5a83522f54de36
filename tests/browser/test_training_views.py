"""The tensor viewer, the stepper, the monitor, the memory plan and the profile, by hand."""

import re

import pytest
from jupyter_lab import settled, shows

pytestmark = pytest.mark.browser
SETUP = """
import numpy as np
from tinyhybrid import autograd, gluon, nd, widgets as w
from view_models import *

net, x = ready(Net(**{"<b>a</b>": gluon.nn.Dense(4, "tanh"), "b": gluon.nn.Dense(1)})), data(8, 2)
trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01})

def step():
    with autograd.record():
        loss = net(x) ** 2
    loss.backward()
    trainer.step(8)
    return loss

a, b = nd.array([2]), nd.array([3])
a.attach_grad(), b.attach_grad()
with autograd.record():
    c = a * b
    L = 2 * c + a
"""


@pytest.fixture(scope="module")
def notebook(lab):
    with lab.open([SETUP]) as opened:
        opened.run(0)
        yield opened
        assert opened.problems == []


def drag(element, start, end):
    """From one place to another, given as shares of the element's width and height."""
    element.scroll_into_view_if_needed()
    box, mouse = element.bounding_box(), element.page.mouse
    for (x, y), then in ((start, mouse.down), (end, mouse.up)):
        mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=2)
        then()


def test_a_student_zooms_in_on_a_spike_and_brushes_the_histogram(notebook):
    view = notebook.view("big = np.ones((2, 600, 600)); big[0, 1, 2] = 0.125; w.tensor(big * 8)")
    assert "Pooled" in view.inner_text()
    view.locator(".th-main").press("ArrowDown")
    assert "the largest of" in shows(view.locator(".th-readout"), "= 8.0")
    drag(view.locator("image").first, (0.002, 0.002), (0.01, 0.01))
    view.locator("tspan.on-dark", has_text="1").hover(force=True)
    assert view.locator(".th-readout").inner_text() == "[0, 1, 2] = 1.0"

    view = notebook.view("w.tensor(np.arange(33).reshape(3, 11))")
    drag(view.locator(".brush"), (0.51, 0.5), (0.99, 0.5))
    shows(view.locator(".th-foot"), "Values from 16 to 32")
    assert view.locator("tspan.halo").count() == 16
    view.locator("select").first.select_option("1")
    settled(view).locator(".th-main").press("ArrowDown")
    view.locator(".th-main").press("ArrowDown")
    assert view.locator(".th-readout").inner_text() == "[0, 1] = 1"


def test_the_controls_work_while_a_cell_awaits_the_training(notebook):
    cell = notebook.add(
        "m = w.train(step, net, trainer, 10**9)\nawait m\nprint('over')", wait=False
    )
    view = settled(cell.locator(".th-view"))
    verdict = view.locator(".th-verdict")
    shows(verdict, re.compile("Running at step [1-9]"))
    view.get_by_label("learning rate").fill("-3")
    shows(view.locator(".th-main"), "lr 0.001")
    view.get_by_role("button", name="Pause").click()
    count = int(re.search(r"step ([\d,]+)", shows(verdict, "Paused"))[1].replace(",", ""))
    view.get_by_role("button", name="Step").click()
    shows(verdict, f"Paused at step {count + 1:,} ")
    assert "over" not in cell.locator(".jp-OutputArea").inner_text()
    view.get_by_role("button", name="Stop").click()
    shows(cell.locator(".jp-OutputArea"), "over")
    cell.locator(f'img[alt^="Stopped at step {count + 1:,} "]').wait_for(state="attached")
    assert notebook.printed("len(m.history['loss']), trainer.learning_rate") == f"{count + 1} 0.001"

    cell = notebook.add("m = w.monitor(net)\nfor _ in range(50): m.log(loss=step())\nm")
    shows(cell.locator(".th-verdict"), "50 steps logged")
    assert cell.locator(".th-view").count() == 1
    assert cell.locator("img").get_attribute("alt").startswith("50 steps logged")


def test_the_memory_plan_and_the_profile_share_a_selection(notebook):
    plan = notebook.view("w.memory(net, (4096, 2))")
    plan.locator(".buffer.saved").first.click(force=True)
    assert "4096\u00d74" in shows(plan.locator(".th-side"), "<b>a</b>.act/Activation")
    profile = notebook.view("w.profile(net, (4096, 2), repeats=3)")
    assert profile.locator("tr[aria-selected=true] td").first.inner_text() == "<b>a</b>"
    profile.get_by_role("button", name="op", exact=True).click()
    profile.locator("tr", has_text="FullyConnected").click()
    shows(plan.locator(".th-side .th-title"), "<b>a</b>/FullyConnected")
    profile.locator(".kernel").first.hover(force=True)
    assert "forward" in profile.locator(".th-readout").inner_text()

    plan.get_by_label("training").uncheck()
    before = shows(plan.locator(".th-verdict"), "to predict")
    plan.get_by_label("batch size").fill("8192")
    plan.get_by_label("batch size").press("Enter")
    assert settled(plan).locator(".th-verdict").inner_text() != before
