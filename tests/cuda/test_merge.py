"""Neighbouring kernels become one, unless a thread would need what another writes."""

import numpy as np
import pytest
from samples import values

import tinyhybrid as mx
from tinyhybrid import gluon
from tinyhybrid._core.program import Operand
from tinyhybrid._core.spec import Spec
from tinyhybrid.cuda._binders.merge import merged
from tinyhybrid.cuda._binders.move import move
from tinyhybrid.cuda._binders.plan import Plan

#: Each keeps whole numbers whole and small, so that nothing is rounded.
CHANGES = [
    lambda F, a, b: (a * b + 1) % 101,
    lambda F, a, b: F.abs(a) - b,
    lambda F, a, b: a.transpose(),
    lambda F, a, b: F.flip(a, 0),
    lambda F, a, b: F.broadcast_add(a, F.slice_axis(b, 0, 3, 4)),
    lambda F, a, b: F.slice_axis(F.concat(a, b, dim=1), 1, 7, 27),
    lambda F, a, b: F.slice_axis(F.concat(a, b, dim=0), 0, 20, 40) * 2,
    lambda F, a, b: (a / 2).astype("int32").astype("float32"),
]


@pytest.mark.parametrize("seed", range(8))
def test_a_random_mixture_of_moves_and_arithmetic_equals_the_cpus(gpu, seed):
    def mixture(F, x):
        random, made = np.random.default_rng(seed), [x, x + 1]
        for _ in range(12):
            a, b = (made[i] for i in random.choice(range(len(made))[-3:], 2))
            made.append(CHANGES[random.integers(len(CHANGES))](F, a, b))
        return made[-1], made[-4]

    results = []
    for ctx in (gpu, mx.cpu()):
        net = gluon.nn.HybridLambda(mixture)
        net.hybridize(ctx == gpu)
        results.append([y.asnumpy() for y in net(mx.nd.array(values(20, 20) * 50 // 1, ctx=ctx))])
    np.testing.assert_array_equal(*results)


def test_a_write_waits_for_reads_of_an_argument_that_may_share_its_memory():
    plan, (read, written, result) = Plan(None, 3), [Operand(i, 0, Spec((9, 9))) for i in range(3)]
    move(plan, read, result, [(9, 1), (9, 9)])  # a transpose
    move(plan, result, written)
    assert [step.name for step in merged(plan.steps, inputs=2)] == ["move", "move"]
    assert [step.name for step in merged(plan.steps, inputs=0)] == ["merged"]


def test_a_step_of_an_lstm_is_a_few_kernels(gpu, calls):
    def kernels(length):
        net = gluon.rnn.LSTM(8, input_size=8)
        net.initialize(ctx=gpu)
        net.hybridize()
        x = mx.nd.ones((length, 4, 8), ctx=gpu)
        calls.clear()
        with mx.autograd.record():
            y = net(x)
        y.backward()
        return calls.count("cuLaunchKernel")

    kernels(3)
    assert kernels(5) - kernels(4) <= 5  # both ways together


def test_an_update_of_many_small_parameters_is_one_kernel(gpu, calls):
    sizes = [1, 31, 32, 33, 300, 7]
    parameters = [gluon.Parameter(f"p{n}", shape=(n,), init=mx.init.One()) for n in sizes]
    for each in parameters:
        each.initialize(ctx=gpu)
    trainer = gluon.Trainer(parameters, "sgd", {"learning_rate": 0.5})
    for _ in range(3):
        with mx.autograd.record():
            loss = sum(each.data().sum() * each.shape[0] for each in parameters)
        loss.backward()
        mx.nd.waitall()
        calls.clear()
        trainer.step(1)
    assert calls.count("cuLaunchKernel") == 1 and "cuGraphLaunch" not in calls
    assert [each.data().tolist() for each in parameters] == [[1 - 1.5 * n] * n for n in sizes]
