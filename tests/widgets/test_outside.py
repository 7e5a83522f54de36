"""Looking leaves globals, closures and class attributes as they were."""

import random
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from view_models import data, layer, ready

from tinyhybrid import autograd, gluon, nd
from tinyhybrid import widgets as w

X = data(4, 3)
LOG, LONG, COUNT = [], list(range(20_000)), 0
SETTINGS = SimpleNamespace(generator=np.random.default_rng(0), table={"calls": 0})
every_view = pytest.mark.parametrize(
    "view", [w.graph, w.shapes, w.gradients, w.backward, w.memory, w.profile]
)


def count():
    global COUNT
    COUNT += 1


class Logged(autograd.Function):
    def forward(self, x):
        LOG.append("forward")
        return x * 2

    def backward(self, dy):
        LOG.append("backward")
        return dy * 2


class Noisy(gluon.HybridBlock):
    calls = 0

    def forward(self, x):
        Noisy.calls += 1
        SETTINGS.table["calls"] += 1
        LONG.append(0)
        count()
        return Logged()(x)


def written():
    return list(LOG), len(LONG), COUNT, Noisy.calls, SETTINGS.table["calls"]


@every_view
@pytest.mark.parametrize("through_a_function", [False, True])
def test_lists_and_counters_stay(view, through_a_function):
    net, before = Noisy(), written()
    report = view((lambda x: net(x)) if through_a_function else net, X)
    assert report.error is None
    if view is w.graph:
        np.testing.assert_array_equal(report.grad("x"), np.full(X.shape, 2))
    assert written() == before
    net(X)
    assert written() == ([*before[0], "forward"], *[each + 1 for each in before[1:]])


@every_view
def test_a_generator_in_a_closure_or_an_object_does_not_advance(view):
    own, python, listed = np.random.default_rng(1), random.Random(2), [np.random.RandomState(3)]
    SETTINGS.generator = kept = np.random.default_rng(4)

    class Shaken(gluon.HybridBlock):
        def forward(self, x):
            return (
                x * own.random() + python.random() + listed[0].rand() + SETTINGS.generator.random()
            )

    assert view(Shaken(), X).error is None
    assert SETTINGS.generator is kept and type(own) is np.random.Generator
    assert [own.random(), python.random(), listed[0].rand(), kept.random()] == [
        np.random.default_rng(1).random(),
        random.Random(2).random(),
        np.random.RandomState(3).rand(),
        np.random.default_rng(4).random(),
    ]


def test_a_nonlocal_counter_stays_when_the_code_raises():
    calls = 0

    def body(x):
        nonlocal calls
        calls += 1
        return nd.dot(x, x)

    assert w.graph(ready(layer(body)), X).error is not None and calls == 0


def test_what_another_thread_appends_meanwhile_is_not_lost():
    losses, inside, appended = [], threading.Event(), threading.Event()

    def train():
        inside.wait(60)
        losses.append("from training")
        appended.set()

    def body(x):
        inside.set()
        appended.wait(60)
        return x * len(losses)

    thread = threading.Thread(target=train)
    thread.start()
    w.graph(body, X)
    thread.join()
    assert losses == ["from training"]
