"""A run belongs to its network: it trains no other, and neither it nor a view outlives its use."""

import functools
import gc
import sys
import threading
import time
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from view_models import data, ready

from tinyhybrid import autograd, gluon
from tinyhybrid import widgets as w
from tinyhybrid._core.origin import Origin
from tinyhybrid.gluon import nn

X = data(8, 2)
FOR_EVER = 10**9


def fresh():
    net = ready(nn.Dense(2, in_units=2))
    return net, gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01})


def fit(net, trainer):
    with autograd.record():
        loss = (net(X) - 1) ** 2
    loss.backward()
    trainer.step(len(X))
    return loss


@pytest.mark.parametrize(
    ("step", "again"),
    [
        ("step = lambda: fit(net, trainer)", "net, trainer = fresh()"),
        ("step = lambda: fit(net, trainer)", "trainer = fresh()[1]"),
        ("step = lambda: fit(net, trainer)", "del net"),
        ("one = lambda: fit(net, trainer)\nstep = lambda: one()", "net, trainer = fresh()"),
        ("step = functools.partial(lambda n: fit(net, trainer), 1)", "net, trainer = fresh()"),
        ("step = lambda: [fit(net, trainer) for _ in 'a'][0]", "net, trainer = fresh()"),
        ("pair = net, trainer\nstep = lambda: fit(*pair)", "pair = fresh()"),
        ("class S:\n def __call__(self): return fit(net, trainer)\nstep = S()", "net = fresh()[0]"),
    ],
)
def test_a_run_stops_once_its_step_would_reach_another_network(step, again):
    notebook = {"fit": fit, "fresh": fresh, "functools": functools}
    exec(f"net, trainer = fresh()\n{step}", notebook)
    run = w.train(notebook["step"], notebook["net"], notebook["trainer"], paused=True)
    run.step()
    exec(again, notebook)
    run.resume()
    run.wait()
    assert (run.state, run.history["step"]) == ("stopped", [1])
    assert "which step() uses" in str(run)


def test_the_same_goes_for_a_variable_of_an_enclosing_function():
    net, trainer = fresh()
    run = w.train(lambda: fit(net, trainer), net, trainer, paused=True)
    net, trainer = fresh()
    w.train(lambda: 1.0, net, steps=1).wait()
    assert (run.state, run.history["step"]) == ("stopped", [])


def test_runs_that_each_hold_their_own_network_go_on_side_by_side():
    runs = []
    for _ in range(3):
        net, trainer = fresh()
        runs.append(w.train(functools.partial(fit, net, trainer), net, trainer, 5, paused=True))
    for run in runs:
        run.resume()
    for run in runs:
        run.wait()
    assert [run.state for run in runs] == ["finished"] * 3


@pytest.mark.parametrize("end", ["finished", "stopped", "failed", "monitor"])
def test_a_shown_log_does_not_keep_its_network_alive(end):
    net, trainer = fresh()
    boundary = X, X[:, 0] > 0
    if end == "monitor":
        log = w.monitor(net, boundary=boundary)
        log.log(loss=fit(net, trainer))
    else:
        step = functools.partial(fit, net, None if end == "failed" else trainer)
        log = w.train(step, net, trainer, 3, boundary=boundary, paused=end == "stopped")
        log.stop() if end == "stopped" else log.wait()
        log._worker.join()
        assert log.state == end
        del step
    widget, dropped = log.widget, [weakref.ref(net), weakref.ref(net.weight)]
    del net, trainer
    gc.collect()
    assert [each() for each in dropped] == [None, None]
    assert log._layers.before is None and "<svg" in log._payload()["svg"]
    widget.close()


def test_a_view_never_sees_half_a_step():
    net, in_step = ready(nn.Dense(1, in_units=2, use_bias=False)), threading.Event()
    whole = net.weight.data().copy()

    def step():
        net.weight.data()[:] = np.nan
        in_step.set()
        time.sleep(0.05)
        net.weight.data()[:] = whole
        return 1.0

    run = w.train(step, net, steps=FOR_EVER)
    try:
        for _ in range(3):
            in_step.clear()
            in_step.wait()
            assert w.gradients(net, X).ok
            assert np.isfinite(w.graph(net, X).value("weight")).all()
    finally:
        run.stop()


def test_a_drawn_view_is_marked_when_a_monitored_loop_makes_it_out_of_date():
    net, trainer = fresh()
    widget = w.gradients(net, X).widget
    assert widget._outdated == ""
    w.monitor(net).log(loss=fit(net, trainer))
    assert "changed" in widget._outdated


def test_marimo_finds_the_widget():
    report = w.tensor(X)
    assert report._display_() is report.widget


def test_a_cell_is_known_by_its_text_where_ipython_keeps_no_names(monkeypatch, tmp_path):
    cell = tmp_path / "1234.py"
    cell.write_text("a = 1\nb = 2\n")
    history = ["", "a = 1\nb = 2", "c", "a = 1\nb = 2", "d"]
    shell = SimpleNamespace(compile=object(), user_ns={"_ih": history})
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    assert Origin(str(cell), 2, ()).place == "cell 3, line 2"
    assert Origin(__file__, 2, ()).place == "test_notebook_life.py, line 2"
    assert Origin("<string>", 2, ()).place == "<string>, line 2"
