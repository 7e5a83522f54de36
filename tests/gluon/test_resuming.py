"""A run that is saved and resumed equals the unbroken run."""

import collections
import contextlib
import json
import random
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid.gluon import nn
from tinyhybrid.lr_scheduler import CosineScheduler, MultiFactorScheduler, PolyScheduler

OURS = [name for name in mx.optimizer.__all__ if name[0].isupper()]
OURS = [name for name in OURS if name not in ("Optimizer", "Updater")]


class Net(gluon.Block):
    def __init__(self, order="ab", dtype="float32", **kwargs):
        super().__init__(**kwargs)
        with self.name_scope() if kwargs else contextlib.nullcontext():
            for name in order:
                setattr(self, name, nn.Dense(3, in_units=3, dtype=dtype))
        self.initialize(mx.init.Xavier())

    def forward(self, x):
        return self.b(nd.Dropout(self.a(x).tanh(), 0.2))


def train(net, trainer, steps=3):
    for _ in range(steps):
        x = nd.array(np.random.normal(size=(4, 3)) + random.random(), dtype=net.a.weight.dtype)
        with autograd.record():
            loss = net(x).square()
        loss.backward()
        trainer.step(4)
    return [layer.weight.data().tolist() for layer in (net.a, net.b)]


def assert_resumes(folder, net, trainer, new_net, make_trainer):
    train(net, trainer)
    net.save_parameters(folder / "net")
    trainer.save_states(folder / "states")
    unbroken = train(net, trainer)
    new_net.load_parameters(folder / "net")
    resumed = make_trainer(new_net)
    resumed.load_states(folder / "states", restore_random=True)
    assert train(new_net, resumed) == unbroken


@pytest.mark.parametrize("name", OURS)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_every_setting_comes_back_into_a_bare_trainer(name, dtype, tmp_path):
    net = Net(dtype=dtype)
    options = {"clip_gradient": 0.2, "wd": 0.1, "rescale_grad": 3, "multi_precision": True}
    schedule = CosineScheduler(9, 0.05, warmup_steps=2)
    trainer = gluon.Trainer(net.collect_params(), name, {**options, "lr_scheduler": schedule})
    train(net, trainer, 1)
    special = {"momentum": 0.7, "centered": True, "warmup_strategy": "lars", "upper_bound": 0.5}
    for setting, value in special.items():
        if hasattr(trainer.optimizer, setting):
            setattr(trainer.optimizer, setting, value)
    trainer.optimizer.set_lr_mult({net.a.weight.name: 0.5})
    net.b.weight.wd_mult = 4
    new = Net(dtype=dtype)
    assert_resumes(tmp_path, net, trainer, new, lambda n: gluon.Trainer(n.collect_params(), name))


@pytest.mark.parametrize("saved", [None, MultiFactorScheduler([2, 4], 0.5, 0.1)])
def test_the_file_replaces_what_the_new_trainer_was_given(saved, tmp_path):
    net = Net()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"lr_scheduler": saved})
    other = {"lr_scheduler": PolyScheduler(5), "clip_gradient": 0.001, "momentum": 0.9}
    assert_resumes(
        tmp_path, net, trainer, Net(), lambda n: gluon.Trainer(n.collect_params(), "sgd", other)
    )


@pytest.mark.parametrize("naming", [{}, {"prefix": "net_"}])
@pytest.mark.parametrize("given", [lambda p: p, dict, lambda p: list(p.values())])
def test_state_returns_to_its_own_layer_in_any_order(given, naming, tmp_path):
    def make(net):
        return gluon.Trainer(given(net.collect_params()), "adam", {"learning_rate": 0.1})

    net = Net("ab", **naming)
    assert_resumes(tmp_path, net, make(net), Net("ba", **naming), make)


def test_a_network_may_be_wrapped_but_other_parameters_are_refused(tmp_path):
    def wrapped(net):
        outer = nn.Sequential()
        outer.add(net)
        return gluon.Trainer(outer.collect_params(), "adam")

    net = Net()
    assert_resumes(tmp_path, net, gluon.Trainer(net.collect_params(), "adam"), Net("ba"), wrapped)
    with pytest.raises(mx.MXNetError, match=r"Trainer has \['c.weight'.*file has \['b.weight'"):
        gluon.Trainer(Net("ac").collect_params(), "adam").load_states(tmp_path / "states")


class Warming:
    """It wraps another scheduler, and keeps a count of its own."""

    def __init__(self, after):
        self.after, self.calls = after, 0

    def __call__(self, count):
        self.calls += 1
        return self.after(count) * (1 - 0.5**self.calls)


def test_a_users_scheduler_is_asked_for_and_gets_its_state_back(tmp_path):
    def make(net):
        schedule = Warming(PolyScheduler(10, 0.1))
        return gluon.Trainer(net.collect_params(), "sgd", {"lr_scheduler": schedule})

    net = Net()
    assert_resumes(tmp_path, net, make(net), Net(), make)
    for other in None, lambda count: 1, PolyScheduler(10):
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"lr_scheduler": other, "wd": 2})
        with pytest.raises(mx.MXNetError, match="lr_scheduler was Warming"):
            trainer.load_states(tmp_path / "states")
        assert (trainer.optimizer.lr_scheduler, trainer.optimizer.wd) == (other, 2)


def test_a_function_as_the_schedule_is_asked_for(tmp_path):
    def make(net):
        return gluon.Trainer(net.collect_params(), "sgd", {"lr_scheduler": lambda n: 0.1 / n})

    net = Net()
    assert_resumes(tmp_path, net, make(net), Net(), make)
    with pytest.raises(mx.MXNetError, match="lr_scheduler was a function"):
        gluon.Trainer(net.collect_params(), "sgd").load_states(tmp_path / "states")


class Remembering(mx.optimizer.Optimizer):
    """It keeps state in all the places where users do."""

    def __init__(self):
        super().__init__(learning_rate=0.1)
        self._decay, self.sizes, self.shrink = 1.0, collections.defaultdict(float), np.tanh

    def create_state(self, index, weight):
        return {"past": [], "more": SimpleNamespace(steps=0, mean=nd.zeros_like(weight))}

    def update(self, index, weight, grad, state):
        more = state["more"]
        state["past"].append(grad.copy())
        more.steps, more.mean = more.steps + 1, more.mean / 2 + sum(state["past"])
        self._decay *= 0.95
        self.sizes[index] += self.shrink(grad.norm().asscalar())
        weight -= self.lr * self._decay * more.mean / (more.steps + float(self.sizes[index]))


def test_a_users_optimizer_gets_all_its_state_back(tmp_path):
    def make(net):
        return gluon.Trainer(net.collect_params(), Remembering())

    net = Net()
    assert_resumes(tmp_path, net, make(net), Net(), make)


def test_a_new_process_goes_on_as_the_old_one(tmp_path):
    net = Net()
    trainer = gluon.Trainer(net.collect_params(), "adam", {"lr_scheduler": PolyScheduler(9, 0.1)})
    train(net, trainer)
    net.save_parameters(tmp_path / "net")
    trainer.save_states(tmp_path / "states")
    script = f"""
import runpy
globals().update(runpy.run_path({__file__!r}))
net = Net("ba")
net.load_parameters({str(tmp_path / "net")!r})
trainer = gluon.Trainer(net.collect_params(), "adam")
trainer.load_states({str(tmp_path / "states")!r}, restore_random=True)
print(train(net, trainer))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert json.loads(printed) == train(net, trainer)


def draws():
    ours = [nd.random.normal(ctx=mx.cpu(number)).asscalar() for number in (0, 5)]
    return *ours, np.random.normal(), random.gauss()


def test_the_random_state_is_json_and_a_bad_one_changes_nothing():
    np.random.normal(), random.gauss()  # each now holds a spare number
    state = json.loads(json.dumps(mx.random.get_state()))
    expected = draws()
    mx.random.seed(99)
    mx.random.set_state(state)
    for part in state:
        with pytest.raises(mx.MXNetError, match="get_state"):
            mx.random.set_state({**state, "seed": 7, "devices": [], part: "x"})
    assert draws() == expected


def test_the_random_state_is_left_alone_unless_asked_for(tmp_path):
    trainer = gluon.Trainer(Net().collect_params(), "sgd")
    trainer.save_states(tmp_path / "states")
    first = draws()
    trainer.load_states(tmp_path / "states")
    assert not set(first) & set(draws())


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def test_a_damaged_description_loads_or_is_refused_with_nothing_changed(tmp_path):
    def make():
        options = {"momentum": 0.9, "lr_scheduler": PolyScheduler(9, 0.1)}
        return gluon.Trainer(net.collect_params(), "sgd", options)

    net = Net()
    train(net, trainer := make())
    trainer.save_states(tmp_path / "states")
    arrays = nd.load(str(tmp_path / "states"))
    description = json.loads(arrays["trainer.json"].asnumpy().tobytes())
    del description["random"]
    refused = 0
    for owner, key in list(places(description)):
        old = owner[key]
        for owner[key] in "x", [], None:
            text = np.frombuffer(json.dumps(description).encode(), np.uint8)
            nd.save(
                str(tmp_path / "bad"), {**arrays, "trainer.json": nd.array(text, dtype="uint8")}
            )
            trainer = make()
            try:
                trainer.load_states(tmp_path / "bad")
            except mx.MXNetError as error:
                refused += 1
                assert "bad" in str(error) and trainer.optimizer.num_update == 0
            else:
                assert np.isfinite(train(net, trainer, 1)).all()
        owner[key] = old
    assert refused > 100
