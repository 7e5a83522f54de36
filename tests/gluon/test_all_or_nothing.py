"""After Ctrl-C or an error, a step or a load is either done or not begun."""

import itertools
import signal
import sys

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid.gluon import nn


def interrupted(action, moment):
    """Press Ctrl-C at that start of a function or return from C. False if there are fewer."""
    events, pressed = itertools.count(), []

    def count(frame, event, _):
        closing = frame.f_code.co_name == "<genexpr>"  # Python would only print the error
        if (
            event in ("call", "c_return")
            and next(events) == moment
            and frame.f_code.co_filename != __file__
            and not closing
        ):
            signal.raise_signal(signal.SIGINT)

    handler, profile = signal.signal(signal.SIGINT, signal.default_int_handler), sys.getprofile()
    try:
        sys.setprofile(count)
        action()
    except KeyboardInterrupt:
        pressed.append(True)
    finally:
        sys.setprofile(profile)
        assert mx.current_context() == mx.cpu() and not autograd.is_recording()
        assert signal.signal(signal.SIGINT, handler) is signal.default_int_handler
    return bool(pressed) or next(events) > moment


def moments():
    return (number + number * number // 200 for number in itertools.count())


class Own(mx.optimizer.Optimizer):
    failing = None

    def create_state(self, index, weight):
        return [nd.zeros(weight.shape, weight.context, weight.dtype), 0]

    def update(self, index, weight, grad, state):
        self._update_count(index)
        grad *= 2
        state[0] += grad
        state[1] += 1
        if index == type(self).failing:
            raise ZeroDivisionError
        weight -= self._get_lr(index) * state[0] / state[1]


class Run:
    def __init__(self, optimizer="adam", dtype="float32", sparse=False, ctx=None, size=2):
        self.layers = [nn.Embedding(4, size, dtype, sparse_grad=sparse and i) for i in range(3)]
        params = [layer.weight for layer in self.layers]
        for each in params:
            each.initialize(mx.init.One(), ctx)
        options = {"multi_precision": True, "lr_scheduler": lambda count: 0.25 / count}
        made = Own(**options) if optimizer == "own" else mx.optimizer.create(optimizer, **options)
        self.trainer = gluon.Trainer(params, made)

    def backward(self):
        with autograd.record():
            devices = self.layers[0].weight.list_ctx()
            losses = [f(nd.array([0, 2], ctx)).square() for f in self.layers for ctx in devices]
        autograd.backward(losses)

    def step(self):
        self.trainer.step(1)

    def seen(self):
        weights = [x.asnumpy().tobytes() for f in self.layers for x in f.weight.list_data()]
        return weights, self.trainer.optimizer.num_update


RUNS = {
    "sgd": {"optimizer": "sgd"},
    "adam": {},
    "large": {"size": 5000},
    "multi_precision": {"dtype": "float16"},
    "sparse": {"sparse": True},
    "two devices": {"ctx": [mx.cpu(0), mx.cpu(1)]},
    "own": {"optimizer": "own"},
    "own with multi_precision": {"optimizer": "own", "dtype": "float16"},
    "own and sparse": {"optimizer": "own", "sparse": True},
}


@pytest.mark.parametrize("kind", RUNS)
def test_an_interrupted_step_is_done_or_can_be_taken_again(kind):
    run, unbroken = Run(**RUNS[kind]), Run(**RUNS[kind])
    for moment in itertools.chain([10**9], moments()):
        run.backward(), unbroken.backward(), unbroken.step()
        before = run.seen()
        pressed = interrupted(run.step, moment)
        if run.seen() == before:
            run.step()
        assert run.seen() == unbroken.seen()
        with pytest.raises(UserWarning, match="no gradient since"):
            run.step()
        for each in run, unbroken:  # so that the next step is one of the usual kind
            each.backward(), each.step()
        if not pressed and moment < 10**9:
            break
    assert moment > 20


@pytest.mark.parametrize("kind", [kind for kind in RUNS if "own" in kind])
def test_an_error_in_a_users_optimizer_undoes_the_step(kind, monkeypatch):
    run, unbroken = Run(**RUNS[kind]), Run(**RUNS[kind])
    for _ in range(2):
        run.backward(), unbroken.backward(), unbroken.step()
        before = run.seen()
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(Own, "failing", 2)
            run.step()
        assert run.seen() == before
        run.step()
        assert run.seen() == unbroken.seen()


def test_an_error_in_the_scheduler_leaves_the_count():
    run = Run()
    run.trainer.optimizer.lr_scheduler = lambda count: 1 / 0
    run.backward()
    before = run.seen()
    with pytest.raises(ZeroDivisionError):
        run.step()
    assert run.seen() == before


def network(value=None, ctx=None):
    net = nn.Sequential()
    net.add(*[nn.Dense(2, in_units=2, use_bias=False) for _ in range(3)])
    if value is not None:
        net.initialize(mx.init.Constant(value), ctx)
    return net


LOADS = {
    "load_parameters": lambda net, name: net.load_parameters(name),
    "elsewhere": lambda net, name: net.load_parameters(name, ctx=mx.cpu(2)),
    "load_dict": lambda net, name: net.load_dict(nd.load(name)),
    "ParameterDict.load": lambda net, name: net.collect_params().load(name),
}


@pytest.mark.parametrize("load", LOADS)
@pytest.mark.parametrize("start", [None, 1])
def test_an_interrupted_load_is_done_or_not_begun(load, start, tmp_path):
    def held(parameter):
        if not parameter._copies:
            return {None}
        return {x.asnumpy()[0, 0] for x in parameter.list_data()}

    name = str(tmp_path / "net.params")
    network(2).save_parameters(name)
    for moment in moments():
        net = network(start, [mx.cpu(0), mx.cpu(1)])
        pressed = interrupted(lambda net=net: LOADS[load](net, name), moment)
        found = set().union(*map(held, net.collect_params().values()))
        assert found in ({start}, {2})
        if not pressed:
            break
    assert found == {2}


def test_an_interrupted_load_of_states_is_done_or_not_begun(tmp_path):
    def next_weights(run):
        run.backward(), run.step()
        return run.seen()

    saved = Run()
    next_weights(saved), next_weights(saved)
    saved.trainer.optimizer.wd = 5
    saved.trainer.save_states(tmp_path / "states")
    loaded = Run()
    loaded.trainer.load_states(tmp_path / "states")
    either = next_weights(Run()), next_weights(loaded)
    for moment in (number**2 for number in itertools.count(step=2)):
        run = Run()
        pressed = interrupted(lambda run=run: run.trainer.load_states(tmp_path / "states"), moment)
        assert next_weights(run) in either
        if not pressed:
            break
    assert run.seen() == either[1] != either[0]


def test_the_usual_step_leaves_the_signal_handler_alone(monkeypatch):
    if mx._cpu.machine.native is None:
        pytest.skip("without the native module, a step is many calls")
    run = Run("sgd")
    run.backward(), run.step(), run.backward()
    monkeypatch.delattr(signal, "signal")
    run.step()
    assert np.all(run.layers[0].weight.data().asnumpy()[0] == 0.375)
