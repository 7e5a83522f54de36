"""Calls and steps are prepared once. None may miss a change that is made between steps."""

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid.gluon import nn

CHANGES = {
    "rate": lambda net, trainer: trainer.set_learning_rate(0.3),
    "decay": lambda net, trainer: setattr(trainer.optimizer, "wd", 0.3),
    "clipping": lambda net, trainer: setattr(trainer.optimizer, "clip_gradient", 0.01),
    "momentum": lambda net, trainer: setattr(trainer.optimizer, "momentum", 0.2),
    "lr_mult": lambda net, trainer: setattr(net[0].weight, "lr_mult", 0),
    "frozen": lambda net, trainer: setattr(net[0].weight, "grad_req", "null"),
    "adding": lambda net, trainer: net.collect_params().setattr("grad_req", "add"),
    "set_data": lambda net, trainer: net[0].weight.set_data(nd.ones((4, 3))),
    "written": lambda net, trainer: net[0].weight.data().__imul__(2),
    "initialised": lambda net, trainer: net.initialize(mx.init.Constant(0.1), force_reinit=True),
    "activation": lambda net, trainer: setattr(net[0], "act", nn.Activation("relu")),
    "longer": lambda net, trainer: net.add(nn.Activation("sigmoid")),
}


def start():
    net = nn.HybridSequential()
    net.add(nn.Dense(4, "tanh", in_units=3), nn.Dense(2, in_units=4))
    net.initialize(mx.init.Normal(0.5))
    return net, gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.05, "momentum": 0.9})


def train(net, trainer):
    x = nd.array(np.random.default_rng(0).normal(size=(5, 3)))
    for _ in range(4):
        with autograd.record():
            loss = net(x).square().sum()
        loss.backward()
        trainer.step(5)


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_acts_as_it_would_on_a_new_eager_block_and_trainer(change, tmp_path):
    used, new = start(), start()
    used[0].hybridize()
    train(*used)
    used[0].save_parameters(tmp_path / "weights")
    used[1].save_states(tmp_path / "states")
    new[0].load_parameters(tmp_path / "weights")
    new[1].load_states(tmp_path / "states")
    for net, trainer in used, new:
        net.zero_grad()
        CHANGES[change](net, trainer)
        train(net, trainer)
    weights = [
        [p.data().asnumpy() for p in net.collect_params().values()] for net, _ in (used, new)
    ]
    for got, expected in zip(*weights, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)


def test_gradients_are_added_up_from_zero_once_grad_req_is_add():
    weight = gluon.Parameter("weight", shape=1)
    weight.initialize()
    for request, expected in ("write", 3), ("add", 3), ("add", 6):
        weight.grad_req = request
        with autograd.record():
            loss = 3 * weight.data()
        loss.backward()
        assert weight.grad().asscalar() == expected
