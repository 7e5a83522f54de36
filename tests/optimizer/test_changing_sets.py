"""Steps of a set of parameters that changes from step to step."""

import contextlib
import itertools
import signal
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import gluon
from tinyhybrid.optimizer import _compiled


def test_each_parameter_steps_as_it_would_alone_and_few_programs_are_compiled():
    together, alone = ([gluon.Parameter(f"p{i}", shape=3) for i in range(6)] for _ in range(2))
    for each in together + alone:
        each.initialize("ones")
    trainer, own = gluon.Trainer(together, "adam"), [gluon.Trainer([p], "adam") for p in alone]
    rng = np.random.default_rng(0)
    for step in range(120):
        chosen = rng.permutation(6)[:3] if step < 40 else [0, 2, 5]  # which then settles
        with mx.autograd.record():
            loss = sum(
                (group[i].data() * (i - step)).sum() for group in (together, alone) for i in chosen
            )
        loss.backward()
        trainer.step(1, ignore_stale_grad=True)
        for i in chosen:
            own[i].step(1)
    for a, b in zip(together, alone, strict=True):
        np.testing.assert_array_equal(a.data().asnumpy(), b.data().asnumpy())
    assert len(trainer.optimizer._programs) <= 4


class Several:
    """Parameters of one shape, of which each step uses those that are `chosen`."""

    def __init__(self, count=4):
        self.params = [gluon.Parameter(f"p{i}", shape=3) for i in range(count)]
        for each in self.params:
            each.initialize("ones")
        self.trainer = gluon.Trainer(self.params, "sgd", {"learning_rate": 1, "momentum": 0.5})

    def backward(self, *chosen):
        with mx.autograd.record():
            loss = sum(self.params[i].data().sum() for i in chosen)
        loss.backward()

    def step(self, *chosen):
        self.backward(*chosen)
        self.trainer.step(1, ignore_stale_grad=True)

    def values(self):
        return [float(each.data()[0]) for each in self.params]


@pytest.fixture
def programs(monkeypatch):
    """The number of parameters in each program that is prepared, and in each that is run."""
    seen = SimpleNamespace(prepared=[], run=[])

    class Counted(_compiled._Program):
        def __init__(self, optimizer, work):
            super().__init__(optimizer, work)
            self.size = len(work)
            seen.prepared.append(self.size)

        def run(self, table):
            seen.run.append(self.size)
            super().run(table)

    monkeypatch.setattr(_compiled, "_Program", Counted)
    return seen


def test_a_parameter_is_prepared_once_whichever_others_step_with_it(programs):
    several = Several()
    for chosen in list(itertools.combinations(range(4), 2)) * 2:
        several.step(*chosen)
    assert programs.prepared == [1, 1, 1, 1] and len(several.trainer.optimizer._programs) == 1


def test_a_set_that_lasts_gets_one_program_and_has_it_at_once_when_it_returns(programs):
    several = Several()
    for _ in range(140):
        several.step(0, 1, 2)
    assert programs.prepared == [1, 1, 1, 3] and programs.run[-1] == 3
    several.step(3)
    several.step(0, 1, 2)
    assert programs.run[-2:] == [1, 3]


def test_a_program_for_all_parameters_is_never_prepared_again(programs, monkeypatch):
    monkeypatch.setattr(_compiled, "_SMALL", 0)
    several = Several()
    for _ in range(70):
        several.step(0, 1, 2, 3)
    assert programs.prepared == [4]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda p, trainer: None, -1.5),
        (lambda p, trainer: setattr(p, "lr_mult", 2), -2.5),
        (lambda p, trainer: trainer.optimizer.set_lr_mult({"p0": 2}), -2.5),
        (lambda p, trainer: setattr(trainer.optimizer, "momentum", 0), -1),
        (lambda p, trainer: setattr(p, "grad_req", "add"), -1.5),
        (lambda p, trainer: p.cast("float64"), -1.5),
        (lambda p, trainer: p.initialize(mx.init.Constant(5), force_reinit=True), 3.5),
    ],
)
def test_a_change_to_a_parameter_that_is_left_out_counts_when_it_returns(change, expected):
    several = Several()
    several.step(0, 1)  # to 0, with a velocity of -1
    several.step(1, 2)
    change(several.params[0], several.trainer)
    several.step(2, 3)
    several.step(0)
    assert several.values()[0] == expected


def test_a_missing_gradient_is_refused_even_if_the_last_step_could_skip_it():
    several = Several()
    several.step(0, 1)
    several.backward(0, 1)
    with pytest.raises(UserWarning, match="'p2'"):
        several.trainer.step(1)
    assert several.values() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("earlier", "chosen"),
    [([(0, 1), (1, 2)], (0, 1)), ([(0, 1)], (0, 1)), ([(0, 1, 2)], (0, 1, 2))],
    ids=["another set", "the same set", "all"],
)
def test_ctrl_c_at_any_line_leaves_a_step_wholly_taken_or_not_at_all(earlier, chosen):
    compiled = {}

    def step_with_ctrl_c(at_line):
        several, lines = Several(3), itertools.count()
        several.trainer.optimizer._programs = compiled
        for each in earlier:
            several.step(*each)
        several.backward(*chosen)

        def follow(frame, event, argument):
            if event == "line" and next(lines) == at_line:
                signal.raise_signal(signal.SIGINT)
            return follow if frame.f_code.co_filename in files else None

        before = sys.gettrace()
        with contextlib.suppress(KeyboardInterrupt):
            sys.settrace(follow)
            several.trainer.step(1, ignore_stale_grad=True)
        sys.settrace(before)
        if several.trainer.optimizer.num_update == len(earlier):
            several.trainer.step(1, ignore_stale_grad=True)
        several.step(0, 2)
        return next(lines), (several.values(), several.trainer.optimizer._index_update_count)

    files = _compiled.__file__, gluon.trainer.__file__
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        count, expected = step_with_ctrl_c(None)
        assert count > 30
        for line in range(count):
            assert step_with_ctrl_c(line)[1] == expected
    finally:
        signal.signal(signal.SIGINT, handler)
