import asyncio
import threading

import numpy as np
import pytest
from view_models import Net, data, ready

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid import widgets as w
from tinyhybrid.gluon import nn

X = data(16, 2)
Y = X[:, 0] > 0
FOR_EVER = 10**9


def lesson(net=None, loss=None, **options):
    layers = {"a": nn.Dense(4, "tanh", in_units=2), "drop": nn.Dropout(0.2), "b": nn.Dense(2)}
    net, loss = ready(net or Net(**layers)), loss or gluon.loss.SoftmaxCELoss()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.5, **options})

    def step():
        with autograd.record():
            losses = loss(net(X), Y)
        losses.backward()
        trainer.step(len(X))
        return losses

    return step, net, trainer


@pytest.mark.parametrize("hybridize", [False, True])
def test_a_watched_run_is_the_plain_loop_bit_for_bit(hybridize):
    step, net, _ = lesson()
    net.hybridize(hybridize)
    expected = [step().asnumpy().mean(dtype=float) for _ in range(30)]
    step, net, trainer = lesson()
    net.hybridize(hybridize)
    run = w.train(step, net, trainer, steps=30, boundary=(X, Y), paused=True)
    run.step()
    run.resume()
    run.wait()
    assert run.history == {"step": list(range(1, 31)), "loss": expected, "lr": [0.5] * 30}
    assert run.state == "finished" and net._listener is None
    assert {*run._boundary.classes.flat} == {0, 1}


def test_controls_act_between_steps_and_are_noted():
    step, net, trainer = lesson()
    run = w.train(step, net, trainer, steps=FOR_EVER)
    run.pause()
    count = len(run.history["loss"])
    run.set_lr(0.125)
    before = [p.data().asnumpy() for p in (net.a.weight, net.a.bias)]
    run.step()
    assert (run.state, len(run.history["loss"])) == ("paused", count + 1)
    assert run.history["lr"][-1] == trainer.learning_rate == 0.125
    gradient = np.hypot(*[np.linalg.norm(p.grad().asnumpy()) for p in (net.a.weight, net.a.bias)])
    update = 0.125 / 16 * gradient / np.hypot(*map(np.linalg.norm, before))
    assert run.layers["a"]["grad_norm"][-1] == pytest.approx(gradient, rel=1e-5)
    assert run.layers["a"]["update"][-1] == pytest.approx(update, rel=1e-3)
    run.resume()
    run.stop()
    assert [each.kind for each in run.events] == ["pause", "lr", "step", "resume", "stop"]
    assert run.state == "stopped" and run.events[1].step == count
    with pytest.raises(RuntimeError, match="has stopped"):
        run.resume()


def test_await_leaves_the_event_loop_free():
    async def cell():
        run = w.train(*lesson(), steps=5, paused=True)
        asyncio.get_running_loop().call_later(0.05, run.resume)
        await run
        return run

    assert asyncio.run(cell()).history["step"] == [1, 2, 3, 4, 5]


def test_the_worker_inherits_the_callers_modes():
    seen = []

    def step():
        seen.append((autograd.is_training(), mx.current_context(), threading.current_thread()))
        return {"loss": 1, "accuracy": nd.array([0, 1])}

    with autograd.train_mode(), mx.cpu(1):
        run = w.train(step, Net(), steps=1)
    run.wait()
    assert seen[0][:2] == (True, mx.cpu(1)) and seen[0][2] is not threading.current_thread()
    assert run.history["accuracy"] == [0.5]


@pytest.mark.parametrize("hybridize", [False, True])
def test_a_nan_pauses_and_names_the_first_bad_operator(hybridize):
    step, net, trainer = lesson(Net(lambda n, x: nd.log(n.a(x)) * 2, a=nn.Dense(2)))
    net.hybridize(hybridize)
    run = w.train(step, net, trainer)
    run.wait()
    assert run.state == "paused" and "NaN at step 1: it starts in log (test_training" in run.verdict
    asyncio.run(asyncio.wait_for(run, 30))  # a notebook that nobody watches goes on
    run.stop()


def test_a_nan_in_the_loss_is_not_blamed_on_the_network():
    run = w.train(*lesson(loss=lambda out, _: nd.sqrt(out)))
    run.wait()
    assert "it starts in sqrt, after the network" in run.verdict
    run.stop()


@pytest.mark.parametrize(
    ("step", "words"),
    [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: None, "must return the loss")],
)
def test_an_exception_stops_the_run_and_is_shown(step, words):
    run = w.train(step, Net())
    run.wait()
    assert run.state == "failed" and words in run.verdict and words in run._picture()
    with pytest.raises((ZeroDivisionError, ValueError)):
        run.check()


def test_starting_again_stops_the_old_run():
    parts = lesson()
    old, new = w.train(*parts, steps=FOR_EVER), w.train(*parts, steps=2)
    new.wait()
    assert (old.state, new.state) == ("stopped", "finished")


def test_a_scheduler_keeps_the_learning_rate():
    schedule = mx.lr_scheduler.FactorScheduler(1, 0.5)
    run = w.train(*lesson(lr_scheduler=schedule), paused=True)
    with pytest.raises(RuntimeError, match="lr_scheduler"):
        run.set_lr(1)
    run.stop()


@pytest.mark.parametrize(
    "bad", [{"steps": 0}, {"steps": 1.5}, {"pace": -1}, {"boundary": X}, {"boundary": (X.T, Y)}]
)
def test_bad_arguments_start_nothing(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        w.train(lambda: pytest.fail("it ran"), Net(), **bad)


def test_a_plain_loop_logs_what_it_likes():
    step, net, _ = lesson()
    log = w.monitor(net)
    losses = [step().asnumpy().mean(dtype=float)]
    log.log(loss=losses[0])
    log.log(loss=nd.array([1, 2]), accuracy=0.5)
    assert log.history == {"step": [1, 2], "loss": [*losses, 1.5], "accuracy": [None, 0.5]}
    assert list(log.layers) == ["a", "b"]
    with pytest.raises(ValueError, match="real numbers"):
        log.log(loss="low")
    with pytest.raises(RuntimeError, match=r"w\.train"):
        log.pause()
    assert len(log.history["loss"]) == 2


def test_watching_leaves_the_network_compiled():
    step, net, trainer = lesson()
    net.hybridize()
    for _ in range(3):
        step()
    live = w.graph(net, X, training=True, live=True)
    version = net._jit.latest
    run = w.train(step, net, trainer, steps=3)
    run.wait()
    run.check()
    assert run.history["step"] == [1, 2, 3] and live.retraces == []
    assert net._jit.latest is version and version.run is not None


def test_a_nan_is_traced_in_a_compiled_network_too():
    _, net, trainer = lesson(Net(lambda n, x: n.a(x) + nd.log(x + 5), a=nn.Dense(2)))
    net.hybridize()
    inputs = iter([X] * 5 + [X - 10])

    def spoilt_at_last():
        with autograd.record():
            loss = net(next(inputs))
        loss.backward()
        trainer.step(len(X))
        return loss

    run = w.train(spoilt_at_last, net, trainer)
    run.wait()
    assert "NaN at step 6: it starts in log (test_training" in run.verdict
    run.stop()
