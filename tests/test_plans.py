"""A planned call does just what the operator's own code does, which an observer makes it run."""

from types import SimpleNamespace

import numpy as np
import pytest
from test_registry import CASES, attrs_of, derivatives, eager

import tinyhybrid as mx
from tinyhybrid import autograd, nd
from tinyhybrid._core.observe import Observer, observing
from tinyhybrid._mxnet.frontend.legacy import NDArray
from tinyhybrid._mxnet.operators import Operator
from tinyhybrid.gluon import nn

REPEATS = 5  # a plan is made at the third call


@pytest.mark.parametrize("op, sample", CASES)
def test_plans_give_the_same_bits_and_gradients(op, sample):
    def as_users_call_it(tensors):
        if isinstance(op, Operator):
            result = NDArray._call(op, list(map(NDArray._wrap, tensors)), attrs_of(op, sample))
            return [each._tensor for each in (result if type(result) is list else [result])]
        result = op(*tensors, **sample.attrs)
        return result if type(result) is tuple else [result]

    for order in range(1 + any(sample.varied)):
        with observing(Observer()):
            expected = derivatives(eager(op, sample), sample.arrays, sample.varied, order)
        for _ in range(REPEATS):
            actual = derivatives(as_users_call_it, sample.arrays, sample.varied, order)
        for got, wanted in zip(actual, expected, strict=True):
            np.testing.assert_array_equal(got, wanted, strict=True)


def test_calls_that_only_look_alike_are_told_apart():
    x, y, whole = nd.array([2]), nd.array([3]), mx.np.array([1], dtype="int32")
    for _ in range(REPEATS):
        assert [(x * x).asscalar(), (x * y).asscalar(), (y - x).asscalar()] == [4, 6, 1]
        assert [(1 / (x * zero)).asscalar() for zero in (0.0, -0.0)] == [np.inf, -np.inf]
        assert [(whole * one).dtype for one in (1, 1.0)] == [np.int32, np.float32]
        assert (x + nd.ones(2)).shape == (2,) and (x + y).shape == (1,)


def test_modes_and_errors_still_apply():
    x, table = nd.ones(100), nd.ones((3, 2))
    x.attach_grad()
    for _ in range(REPEATS):
        assert (nd.Dropout(x, p=0.5) + x).min().asscalar() == 2
        table[nd.array([1])]
    with autograd.record():
        y = nd.Dropout(x, p=0.5) + x
    y.backward()
    assert sorted(set(x.grad.tolist())) == [1, 3]
    with pytest.raises(IndexError, match=r"(?s)index 7 .* size 3.*test_plans"):
        table[nd.array([7])]


def trained(hybrid, optimizer, meddle, steps=8):
    """Everything that a few steps leave behind. `meddle` runs once all is planned."""
    mx.random.seed(0)
    net, loss_of = nn.HybridSequential(), mx.gluon.loss.L2Loss()
    net.add(nn.Dense(3, "tanh", in_units=2), nn.BatchNorm(), nn.Dropout(0.1), nn.Dense(1))
    net.initialize(mx.init.Xavier())
    net.hybridize(hybrid)
    loss_of.hybridize(hybrid)
    trainer = mx.gluon.Trainer(net.collect_params(), optimizer, {"learning_rate": 0.1})
    run = SimpleNamespace(net=net, trainer=trainer, x=nd.random.normal(shape=(4, 2)), size=4)
    run.seen, run.weight, run.train = [], net[0].weight, True
    for step in range(steps):
        if step == steps - 3:
            meddle(run)
        with autograd.record(run.train):
            loss = loss_of(net(run.x), run.x[:, 0])
        loss.backward()
        trainer.step(run.size)
    parameters = net.collect_params().values()
    arrays = [p.data() for p in parameters] + [p.grad() for p in parameters if p.grad_req != "null"]
    arrays += [] if run.x.grad is None else [run.x.grad]
    return [each.tolist() for each in arrays], run.seen, trainer.optimizer.num_update


MEDDLING = {
    "nothing": lambda run: None,
    "rate": lambda run: run.trainer.set_learning_rate(0.5),
    "decay": lambda run: setattr(run.trainer.optimizer, "wd", 0.5),
    "clip": lambda run: setattr(run.trainer.optimizer, "clip_gradient", 0.01),
    "batch size": lambda run: setattr(run, "size", 2),
    "factor": lambda run: setattr(run.weight, "lr_mult", 3),
    "frozen": lambda run: setattr(run.weight, "grad_req", "null"),
    "accumulating": lambda run: setattr(run.weight, "grad_req", "add"),
    "new values": lambda run: run.weight.set_data(nd.ones((3, 2))),
    "initialised again": lambda run: run.net.initialize(mx.init.Xavier(), force_reinit=True),
    "shape": lambda run: setattr(run, "x", run.x[:3].copy()),
    "input gradient": lambda run: run.x.attach_grad(),
    "mode": lambda run: setattr(run, "train", False),
    "setting": lambda run: run.net.add(nn.Activation("relu")),
    "hook": lambda run: run.net.register_forward_hook(lambda *_: run.seen.append(1)),
    "the input is a gradient": lambda run: setattr(run, "x", run.weight.grad()),
}


@pytest.mark.parametrize("meddle", MEDDLING)
@pytest.mark.parametrize("hybrid, optimizer", [(False, "sgd"), (True, "sgd"), (True, "adam")])
def test_repeated_steps_notice_every_change(hybrid, optimizer, meddle):
    with observing(Observer()):
        expected = trained(hybrid, optimizer, MEDDLING[meddle])
    assert trained(hybrid, optimizer, MEDDLING[meddle]) == expected


def test_a_repeated_step_still_refuses_a_stale_gradient():
    def step_twice(run):
        run.trainer.step(4)

    with pytest.raises(UserWarning, match="no gradient since the last step"):
        trained(True, "sgd", step_twice)


def test_gradients_that_share_memory_are_stored_one_after_the_other():
    block = nn.HybridLambda(lambda F, a, b: a * a * b)
    block.hybridize()
    a, b, shared = nd.array([2]), nd.array([5]), nd.zeros(1)
    autograd.mark_variables([a, b], [shared, shared])
    for _ in range(REPEATS):
        with autograd.record():
            y = block(a, b)
        y.backward()
        assert shared.asscalar() == 4  # that of `b`, which asked last


def test_a_leaf_that_is_also_used_outside_a_block_gets_the_sum():
    block = nn.HybridLambda(lambda F, a, b: a * b)
    block.hybridize()
    a = nd.array([3])
    a.attach_grad()
    for _ in range(REPEATS):
        with autograd.record():
            y = block(a, a) + 10 * a
        y.backward()
        assert a.grad.asscalar() == 16


def test_a_number_in_a_gradient_rule_is_not_mistaken_for_an_input():
    x, condition = mx.np.array([1.0, 2.0]), mx.np.array([True, False])
    x.attach_grad()
    for other in [0] * REPEATS + [7]:
        with autograd.record():
            y = mx.np.where(condition, x, other)
        y.backward()
        assert x.grad.tolist() == [1, 0]
