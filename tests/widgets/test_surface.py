"""What a user can reach from a report is meant to stay, so it is documented and takes care."""

import dataclasses
import inspect
import io
import re
import sys
import threading
from functools import cached_property
from types import SimpleNamespace

import anywidget
import numpy as np
import pytest
from view_models import Net, data, ready, sequence

import tinyhybrid as mx
from tinyhybrid import widgets as w
from tinyhybrid._core.tracebacks import users_line
from tinyhybrid._files import progress
from tinyhybrid.gluon import nn

X = data(4, 3)


def network():
    return ready(sequence(nn.Dense(4, "tanh"), nn.Dense(2)))


def reports():
    net, misfit = network(), ready(sequence(nn.Dense(4), nn.Dense(2, in_units=5)))
    run = w.train(lambda: 1.0, net, steps=2, paused=True)
    run.resume()
    run.wait()
    wrong = {"0.weight": np.zeros((4, 3))}
    yield from (
        run,
        w.monitor(net),
        w.graph(lambda x: net(x), X),
        w.graph(misfit, X),
        w.shapes(misfit, X),
    )
    yield from (w.gradients({"a": net}, X, against=wrong), w.backward(net, X), w.tensor(X, X))
    yield from (w.memory(net, X), w.profile(net, X, repeats=1))
    look = w.attention(ready(nn.MultiHeadAttention(4, 2)), data(1, 2, 4))
    yield from (look, look.graph().kernels(look.layers[0]))


def public_members(thing, seen):
    """Each class of ours that can be reached from `thing`, with each public name on it."""
    if id(thing) in seen:
        return
    seen[id(thing)] = thing
    if isinstance(thing, (dict, list, tuple)):
        for each in thing.values() if isinstance(thing, dict) else thing:
            yield from public_members(each, seen)
    ours = [each for each in type(thing).__mro__ if each.__module__.startswith(w.__name__)]
    if not ours:
        return
    names = {name for each in ours for name in vars(each)} | set(getattr(thing, "__dict__", ()))
    if isinstance(thing, anywidget.AnyWidget):
        names -= set(dir(anywidget.AnyWidget()))
    for name in (name for name in names if name[0] != "_"):
        yield type(thing), name
        yield from public_members(getattr(thing, name), seen)


def test_help_describes_every_public_attribute():
    members = list(public_members(list(reports()), {}))
    assert {kind.__name__ for kind, _ in members} >= {"Size", "Source", "Divergence", "Event"}
    for kind, name in members:
        assert not inspect.getdoc(kind).startswith(f"{kind.__name__}("), kind  # a dataclass's own
        member = getattr(kind, name, None)
        if inspect.isfunction(member) or isinstance(member, (property, cached_property)):
            assert member.__doc__, (kind, name)
        else:
            described = "".join(each.__doc__ or "" for each in kind.__mro__)
            assert re.search(rf"`{name}\b", described), (kind, name)


@pytest.mark.parametrize("name", w.__all__)
def test_no_signature_shows_an_internal(name):
    thing = getattr(w, name)
    methods = [f for n, f in inspect.getmembers(thing, inspect.isfunction) if n[0] != "_"]
    shown = [p for each in (thing, *methods) for p in inspect.signature(each).parameters]
    assert [each for each in shown if each[0] == "_"] == []


def test_a_pass_sees_only_the_documented_parts_of_a_node():
    names = {each.name for each in dataclasses.fields(mx.extend.Node)} | set(dir(mx.extend.Node))
    assert {name for name in names if name[0] != "_"} == {"op", "inputs", "attrs", "producer"}


@pytest.mark.parametrize("word", ["no", np.ones(2), 2])
@pytest.mark.parametrize(
    "call",
    [
        lambda word: w.graph(network(), X, live=word),
        lambda word: w.memory(network(), X, training=word),
        lambda word: w.backward(network(), X, quiz=word),
        lambda word: w.train(lambda: pytest.fail("it ran"), network(), paused=word),
        lambda word: mx.datasets.fashion_mnist(word),
    ],
)
def test_a_switch_takes_only_true_or_false(call, word):
    with pytest.raises(ValueError, match=r"(?s)must be True or False.*test_surface"):
        call(word)


def test_a_count_may_be_numpys_but_not_a_switch():
    assert "Medians of 2 calls" in w.profile(network(), X, repeats=np.int64(2)).notes[0]
    with pytest.raises(ValueError, match="whole number"):
        w.train(lambda: pytest.fail("it ran"), network(), steps=True)


def test_saving_follows_a_link_and_keeps_the_permissions(tmp_path):
    target, link = tmp_path / "private.txt", tmp_path / "link.txt"
    target.touch(mode=0o600)
    link.symlink_to(target)
    mode = target.stat().st_mode
    w.tensor([1, 2]).save(link)
    assert link.is_symlink() and "mean 1.5" in target.read_text("utf-8")
    assert target.stat().st_mode == mode


def test_an_input_whose_name_only_starts_like_a_label_has_a_gradient():
    report = w.graph(lambda label_embedding, labels: 3 * label_embedding * labels, X, X)
    np.testing.assert_allclose(report.grad("label_embedding"), 3 * X.asnumpy(), rtol=1e-6)
    assert report.grad("labels") is None


def test_the_verdict_of_a_run_keeps_up_with_it():
    verdicts, ready_to_read = [], threading.Event()

    def step():
        ready_to_read.wait()
        verdicts.append(run.verdict)
        return 1.0

    run = w.train(step, Net(), steps=3)
    ready_to_read.set()
    run.wait()
    assert verdicts[2] == "Running at step 2 of 3: loss 1 → 1."


def test_an_error_in_pythons_own_library_is_shown_at_the_users_line():
    def forward(*_):
        return re.compile("(")

    run = w.train(forward, Net())
    run.wait()
    for error in (run.error, w.graph(forward, X).error):
        assert error.source.code == 'return re.compile("(")'
        assert users_line(error.exception).file == __file__


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("view", "title"),
    [
        (w.graph, "tracing"),
        (w.gradients, "finite differences"),
        (w.backward, "going back"),
        (w.memory, "compiling"),
        (lambda *given: w.profile(*given, repeats=2), "timing calls"),
    ],
)
def test_long_work_shows_progress_but_only_to_a_terminal(view, title, monkeypatch):
    def written(stream, patience):
        monkeypatch.setattr(sys, "stderr", stream)
        monkeypatch.setattr(progress, "_PATIENCE", patience)
        view(network(), X).check()
        return stream.getvalue()

    shown = written(Terminal(), 0)
    assert title in shown and shown.endswith(" \r")  # and then it is wiped
    assert written(io.StringIO(), 0) == written(Terminal(), np.inf) == ""


@pytest.mark.parametrize("request_kind", ["execute_request", "comm_msg"])
def test_progress_in_a_notebook_leaves_no_text_behind(request_kind, monkeypatch):
    shown = []

    def display(content, **options):
        shown.append(content)
        return SimpleNamespace(update=display)

    shell = SimpleNamespace(get_parent=lambda: {"header": {"msg_type": request_kind}})
    monkeypatch.setattr(progress, "notebook", lambda: shell)
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setattr("IPython.display.display", display)
    assert list(progress.tracked([1, 2], "<work>")) == [1, 2]
    if request_kind == "comm_msg":
        assert shown == []
    else:
        assert "&lt;work&gt;" in shown[0]["text/html"] and shown[-1] == {"text/html": ""}
        assert all(each.keys() == {"text/html"} for each in shown)
