"""Cells run again, kernels restart and notebooks reopen. This also runs with Colab's packages."""

import re

import pytest
from jupyter_lab import settled, shows

pytestmark = pytest.mark.browser
SETUP = """
import asyncio, gc, time, weakref
from tinyhybrid import autograd, gluon, nd, widgets as w
from view_models import data, ready

x, runs = data(8, 2), []

def stepper(net, trainer):
    def step():
        with autograd.record():
            loss = net(x) ** 2
        loss.backward()
        trainer.step(8)
        return loss
    return step

def fresh():
    net = ready(gluon.nn.Dense(1, in_units=2))
    return net, gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01})
"""
OWN_NETWORK = """
parts = fresh()
runs.append(w.train(stepper(*parts), *parts, 10**9, pace=50))
del parts
"""
COMPLAINTS = re.compile("model not found|Cannot send|Error displaying|Loading widget|has a bug")


@pytest.fixture(scope="module")
def notebook(lab):
    with lab.open([SETUP, OWN_NETWORK, "w.tensor(x)"]) as opened:
        opened.run(0)
        yield opened
        assert opened.problems == []


def test_the_controls_work_while_a_cell_awaits_a_paused_run(notebook):
    code = "parts = fresh()\nm = w.train(stepper(*parts), *parts, 10**9, paused=True)\nawait m"
    cell = notebook.add(code + "\nprint('over')", wait=False)
    later = notebook.add("print(m.state, len(m.history['loss']), m.history['lr'][-1])", wait=False)
    view = settled(cell.locator(".th-view"))
    view.get_by_label("learning rate").fill("-3")
    for count in (1, 2):
        view.get_by_role("button", name="Step").click()
        shows(view.locator(".th-verdict"), f"Paused at step {count} ")
    assert "over" not in cell.locator(".jp-OutputArea").inner_text()
    view.get_by_role("button", name="Stop").click()
    shows(cell.locator(".jp-OutputArea"), "over")
    assert shows(later.locator(".jp-OutputArea"), "stopped").strip() == "stopped 2 0.001"


def test_running_a_cell_again_stops_its_run_and_closes_its_widgets(notebook):
    for index in (1, 1, 2):
        notebook.view(index)
    assert notebook.printed("[run.state for run in runs]") == "['stopped', 'running']"
    notebook.add("runs[1].stop(); shown = lambda: sum(bool(r._widget) for r in gc.get_objects() "
                 "if type(r) is w.TensorReport)")  # fmt: skip
    notebook.view(2)
    assert notebook.printed("shown()") == "1"


def test_a_cell_that_makes_a_new_network_stops_the_run_before_it_can_train_that(notebook):
    notebook.add("net, trainer = fresh()\ndef step():\n    return stepper(net, trainer)()")
    view = notebook.view("m = w.train(step, net, trainer, 10**9)")
    notebook.add("old = weakref.ref(net)\nnet, trainer = fresh()\nawait asyncio.sleep(0.3)")
    shows(view.locator(".th-notes"), "`net`, which step() uses")
    untouched = "(net.weight.data() == fresh()[0].weight.data()).sum().item(), m.state"
    assert notebook.printed(untouched) == "2.0 stopped"
    assert notebook.printed("gc.collect() >= 0 and old()") == "None"


def test_a_view_says_when_it_is_out_of_date_even_while_a_cell_runs(notebook):
    view = notebook.view(
        "class Clock(w.TensorReport):\n"
        "    _outdated = lambda self: '<time> has passed' * late\n"
        "    def _renew(self): global late; late = False\n"
        "late, report = False, w.tensor(x)\nreport.__class__ = Clock\nreport"
    )
    assert not view.locator(".th-outdated").is_visible()
    notebook.add("late = True\nwhile not report._widget._outdated: time.sleep(0.05)")
    shows(view.locator(".th-outdated"), "Out of date: <time> has passed.")
    view.get_by_role("button", name="Refresh").click()
    view.locator(".th-outdated").wait_for(state="hidden")


def test_the_saved_picture_stands_after_a_restart_and_a_reopening(lab):
    with lab.open([SETUP, "w.tensor(x)", "w.tensor(x).widget"]) as notebook:

        def only_the_picture_shows():
            output = notebook.cell(1).locator(".jp-OutputArea")
            output.locator("img").wait_for()
            assert not output.locator(".th-view").count()
            assert output.inner_text().strip() == (
                "This is a saved picture. Run the notebook down to this cell for the live view."
            )

        notebook.run(0)
        notebook.view(1)
        bare = notebook.view(2)
        assert "saved picture" not in notebook.cell(1).inner_text()
        notebook.restart_kernel()
        only_the_picture_shows()
        shows(bare.locator(".th-outdated"), "Run the notebook down to this cell")

        notebook.reopen()
        shows(notebook.cell(1), "model not found")  # it is there, but hidden
        only_the_picture_shows()
        notebook.run(0)
        assert notebook.view(1).is_visible()
        assert not COMPLAINTS.search(notebook.cell(1).inner_text())
