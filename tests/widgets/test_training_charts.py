"""A training chart shows what happened, and nothing else."""

import re
import types
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from view_models import Net, ready

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid import widgets as w
from tinyhybrid.gluon import nn
from tinyhybrid.widgets._training import allowance
from tinyhybrid.widgets._training.curves import between_samples, curve

NAN = float("nan")


def logged(*calls):
    log = w.monitor(Net())
    for call in calls:
        log.log(**call)
    return log


def words(log):
    return " ".join(ElementTree.fromstring(log._picture()).itertext())


@pytest.mark.parametrize("way", ["scheduler", "set before", "set after"])
def test_the_charted_rate_is_the_one_that_moved_the_weights(way):
    net, moves = ready(nn.Dense(1, in_units=1)), []
    schedule = mx.lr_scheduler.CosineScheduler(8, base_lr=0.5, warmup_steps=2)
    options = {"lr_scheduler": schedule} if way == "scheduler" else {"learning_rate": 0.5}
    trainer = gluon.Trainer(net.collect_params(), "sgd", options)

    def step():
        with autograd.record():
            loss = net(nd.zeros((1, 1)))  # so the bias has the gradient 1
        loss.backward()
        if way == "set before":
            trainer.set_learning_rate(trainer.learning_rate / 2)
        trainer.step(1)
        if way == "set after":
            trainer.set_learning_rate(trainer.learning_rate / 2)
        moves.append(loss.asscalar() - net.bias.data().asscalar())
        return loss

    run = w.train(step, net, trainer, steps=6)
    run.wait()
    np.testing.assert_allclose(run.history["lr"], moves, rtol=1e-5)
    assert f"learning rate {moves[-1]:.3g}" in words(run)


@pytest.mark.parametrize(
    ("calls", "history"),
    [
        ("loss=4 acc=1 loss=3 loss=2 acc=5", {"loss": [4, 3, 2], "acc": [1, None, 5]}),
        ("acc=1 loss=4 acc=2 loss=3", {"loss": [4, 3], "acc": [1, 2]}),
        ("loss=4 acc=1 acc=2 acc=6 loss=3", {"loss": [4, 3], "acc": [3, None]}),
        ("acc=1 loss=4 loss=3 acc=2 acc=4", {"loss": [4, 3], "acc": [1, 3]}),
        ("mse=4 acc=1 mse=3", {"loss": [None, None], "mse": [4, 3], "acc": [1, None]}),
    ],
)
def test_other_values_join_the_step_of_their_loss(calls, history):
    log = logged(*({name: float(value)} for name, value in re.findall(r"(\w+)=(\d)", calls)))
    assert log.history == {"step": list(range(1, len(history["loss"]) + 1)), **history}


@pytest.mark.parametrize("array", [nd.array, mx.np.array, np.array])
def test_steps_between_two_measurements_are_logged_like_any_other(array):
    log = logged({"loss": 9}, {"acc": 1})
    log._allowance.next_at = log._draw_at = np.inf
    for values in [1, 2], [3, 4], [5, 6], [NAN, 1], [7, 8], [1, 1]:
        log.log(loss=array(values))
    log.log(acc=0.5)
    log.log(loss=2)
    log.log(loss=3)
    np.testing.assert_equal(log.history["loss"], [9, 1.5, 3.5, 5.5, NAN, 7.5, 1, 2, 3])
    assert log.history["acc"] == [1, *[None] * 5, 0.5, None, None]
    assert log.history["step"] == list(range(1, 10))
    assert log.verdict == "9 steps logged: loss 9 → 3." and log.events[0].step == 5
    log.stop()
    with pytest.raises(mx.MXNetError, match="has been stopped"):
        log.log(loss=1)


def without_looks():
    """A log that has no time for measuring or drawing, so that its losses pile up."""
    log = logged()
    log._allowance.next_at = log._draw_at = np.inf
    return log


@pytest.mark.parametrize("seed", range(20))
def test_the_log_does_not_depend_on_when_there_was_time_to_measure(seed):
    rng, waited = np.random.default_rng(seed), 0
    hurried, careful = without_looks(), without_looks()
    for _ in range(150):
        names = rng.choice(["loss", "lr", "acc"], rng.integers(1, 3), False, [0.9, 0.07, 0.03])
        values = {str(name): nd.array(rng.normal(size=3 + (rng.random() < 0.1))) for name in names}
        if "loss" in values and rng.random() < 0.1:
            values["loss"][0] = NAN
        careful._quiet_until = 0
        if rng.random() < 0.2:
            hurried._quiet_until = 0
        for log in hurried, careful:
            log.log(**values)
        for each in values.values():
            each[:] = 7  # which must not reach the log
        waited += bool(hurried._history.backlog)
    assert waited > 5 and str(hurried) == str(careful) and hurried.events == careful.events
    np.testing.assert_equal(hurried.history, careful.history)


@pytest.mark.parametrize(
    "read",
    [
        *(str, words, lambda log: log.verdict, lambda log: log._payload()["svg"]),
        *(lambda log: log.to_dict()["history"], lambda log: log.events, lambda log: log._status()),
    ],
)
def test_every_way_to_read_a_log_has_its_latest_step(read):
    hurried, careful = without_looks(), without_looks()
    for loss in 5, 4, 3, 2, np.inf:
        careful._quiet_until = 0
        for log in hurried, careful:
            log.log(loss=nd.full(2, loss))
    assert hurried._history.backlog and read(hurried) == read(careful)


def test_lists_that_were_taken_from_a_log_keep_up_with_it():
    log, other = without_looks(), without_looks()
    losses, events = log.history["loss"], other.events
    for loss in 5, 4, 3, 2, np.inf:
        log.log(loss=nd.full(2, loss))
        other.log(loss=nd.full(2, loss))
    assert losses == [5, 4, 3, 2, np.inf] and [event.step for event in events] == [5]


@pytest.mark.parametrize("shape", [(), (1,), (5,), (32,), (200,), (8, 9), (1024,), (1025,)])
def test_a_loss_is_the_same_to_the_last_bit_whether_or_not_it_had_to_wait(shape):
    losses = np.exp(np.random.default_rng(0).uniform(-40, 5, (20, *shape))).astype("float32")
    hurried, careful = without_looks(), without_looks()
    for loss in losses:
        careful._quiet_until = 0
        for log in hurried, careful:
            log.log(loss=mx.np.array(loss))
    assert hurried.history["loss"] == careful.history["loss"]
    expected = [loss.mean(dtype=float) for loss in losses]
    np.testing.assert_allclose(hurried.history["loss"], expected, rtol=1e-14)


def test_a_repeated_value_is_averaged_within_its_own_step_only():
    log = logged(*({"loss": 1} if x is None else {"acc": x} for x in (None, 1, 2, 6, None, 4, 6)))
    assert log.history["acc"] == [3, 5]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32", "bool"])
def test_each_value_is_the_mean_of_its_array_whatever_came_before(dtype):
    rng, log, means = np.random.default_rng(0), logged(), []
    for shape in (32,), (32,), (7,), (), (1,), (100,), (5000,), (8, 1), (1, 70), (32,):
        values = np.asarray(rng.uniform(0, 9, shape)).astype(dtype)
        log.log(loss=mx.np.array(values, dtype=dtype), other=mx.np.array(values, dtype=dtype))
        means.append(values.mean(dtype=float))
    np.testing.assert_allclose(log.history["loss"], means, rtol=1e-14)
    np.testing.assert_allclose(log.history["other"], means, rtol=1e-14)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [2, 100, 5000])
def test_a_mean_is_finite_only_if_all_its_values_are(size):
    huge, mixed = nd.full(size, 2.0**127), nd.array([np.inf, -np.inf] * (size // 2))
    log = logged({"loss": huge, "other": huge}, {"loss": mixed, "other": mixed})
    np.testing.assert_equal([log.history["loss"], log.history["other"]], [[2.0**127, NAN]] * 2)


@pytest.mark.parametrize(
    ("threads", "step_time", "share"), [(1, 1e-3, 0.01), (8, 1e-3, 0.01), (1, 2e-5, 0.003)]
)
def test_measuring_keeps_to_its_share_of_the_clock(threads, step_time, share, monkeypatch):
    clock = types.SimpleNamespace(now=0, perf_counter=lambda: clock.now)
    clock.process_time = lambda: threads * clock.now
    monkeypatch.setattr(allowance, "time", clock)
    own, spent = allowance.Allowance(0.01), 0
    for step in range(1, 100_001):
        clock.now += step_time
        if clock.now >= own.next_at and own.has_credit(step):
            own.spend(1e-4, step)
            spent += 1e-4
    assert spent == pytest.approx(share * (clock.now + 0.5), rel=0.02)


def test_a_value_that_joins_a_step_is_not_taken_for_an_update_of_zero():
    net = ready(nn.Dense(2, in_units=2))
    log = w.monitor(net)
    for _ in range(3):
        net.weight.set_data(net.weight.data() * 1.5)
        log.log(loss=1)
        log.log(accuracy=0.5)
    np.testing.assert_allclose(log.layers["weight"]["update"], 0.5, rtol=1e-5)


@pytest.mark.parametrize("shape", [(28, 28), (1, 28, 28), (8, 3, 4, 4)])
def test_an_image_is_not_charted_as_its_mean(shape):
    log = logged({"loss": np.ones(shape), "val_loss": np.ones(shape), "hits": np.ones((8, 1))})
    with pytest.raises(ValueError, match=r"(?s)sample has shape.*w\.tensor"):
        log.log(loss=2, sample=nd.ones(shape))
    assert log.history == {"step": [1], "loss": [1], "val_loss": [1], "hits": [1]}


def test_the_line_breaks_at_a_nan_but_passes_a_step_without_a_value():
    drawn = curve([1, None, 2, NAN, np.inf, 3, 4, NAN, 5], 100)
    assert drawn.steps.tolist() == [1, 3, 6, 7, 9] and drawn.gaps.tolist() == [4, 5, 8]
    assert drawn.starts.tolist() == [True, False, True, False, True]
    picture = logged(*({"loss": each} for each in (1, 2, NAN, 3, 4)))._picture()
    assert re.findall(r'd="([^"]*)" class="curve"', picture)[-1].count("M") == 2
    assert picture.count('class="hatched"') == 1


def test_the_banner_goes_when_the_loss_recovers_and_returns_with_the_next_nan():
    log = logged({"loss": 2}, {"loss": NAN}, {"loss": NAN}, {"accuracy": 1})
    assert log.verdict == "The loss became NaN at step 2." and "loss NaN" in words(log)
    log.log(loss=1)
    log.check()
    assert log.verdict == "4 steps logged: loss 2 → 1."
    assert "not finite in 2 steps, first at step 2" in str(log)
    log.log(loss=np.inf)
    assert log.verdict == "The loss became infinite at step 5."


def test_a_long_noisy_run_has_no_cliffs_and_keeps_its_spikes():
    trend = np.linspace(2, 1, 200_003)
    values = trend + np.random.default_rng(0).uniform(-0.5, 0.5, trend.size)
    values[[123_456, 199_999]] = 9, -9
    drawn = curve(values.tolist(), 700)
    assert len(drawn.steps) <= 700 and (drawn.highs.max(), drawn.lows.min()) == (9, -9)
    np.testing.assert_allclose(drawn.means, trend[drawn.steps.astype(int)], atol=0.1)


def test_a_loss_that_is_nan_every_other_step_still_makes_a_small_picture():
    drawn = curve([1.0, NAN] * 50_000, 700)
    assert len(drawn.steps) <= 700 and drawn.starts.all()


def test_a_strip_does_not_jump_between_two_samples():
    steps, columns = np.array([1.0, 5, 9, 13]), np.arange(1.0, 14)
    shown = between_samples(steps, np.array([16, 1, NAN, 0]), columns)
    np.testing.assert_allclose(shown, [16, 8, 4, 2, 1, 1, 1, NAN, NAN, NAN, NAN, 0, 0])


def test_a_new_learning_rate_does_not_show_in_a_strip_before_it_was_set():
    shown = between_samples(np.array([1.0, 5]), np.array([1.0, 100]), np.arange(1.0, 6), cuts=[4])
    np.testing.assert_allclose(shown, [1, 1, 1, 1, 100])
