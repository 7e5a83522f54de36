"""Networks train on a GPU as they do on the CPU, with nothing going through the host."""

import numpy as np
import pytest
from samples import values

import tinyhybrid as mx
from tinyhybrid import gluon
from tinyhybrid.gluon import nn

pytestmark = pytest.mark.filterwarnings("error::tinyhybrid.cuda._backend.HostFallbackWarning")


def sequence(*blocks):
    net = nn.HybridSequential()
    net.add(*blocks)
    return net


def lenet():
    return sequence(
        *[nn.Conv2D(6, 5, padding=2, activation="relu"), nn.MaxPool2D(2)],
        *[nn.Conv2D(16, 5, activation="relu"), nn.MaxPool2D(2)],
        *[nn.Dense(120, activation="relu"), nn.Dense(84, activation="relu"), nn.Dense(10)],
    )


def lstm():
    return sequence(nn.Embedding(10, 8), gluon.rnn.LSTM(12, layout="NTC"), nn.Dense(10))


def normalized():
    layers = nn.Conv2D(8, 3, 2), nn.BatchNorm(), nn.GlobalAvgPool2D(), nn.Dropout(0.3)
    return sequence(*layers, nn.Dense(9), nn.LayerNorm(), nn.Dense(10))


IMAGES, LABELS = values(4, 1, 28, 28), [3, 0, 9, 3]
MODELS = {lenet: IMAGES, lstm: values(4, 5, low=0, high=10) // 1, normalized: IMAGES}


def trainer_of(model, ctx, hybridize, optimizer="sgd"):
    mx.random.seed(1)
    net, loss_of = model(), gluon.loss.SoftmaxCrossEntropyLoss()
    net.initialize(mx.init.Xavier())
    net(mx.nd.array(MODELS[model]))
    net.collect_params().reset_ctx(ctx)
    mx.random.seed(2)
    net.hybridize(hybridize)
    loss_of.hybridize(hybridize)
    settings = {"learning_rate": 0.05, "momentum": 0.9} if optimizer == "sgd" else {}
    trainer = gluon.Trainer(net.collect_params(), optimizer, settings)
    x, y = mx.nd.array(MODELS[model], ctx=ctx), mx.nd.array(LABELS, ctx=ctx)

    def step():
        with mx.autograd.record():
            loss = loss_of(net(x), y)
        loss.backward()
        trainer.step(len(y))
        return loss

    return net, step


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_training_steps_equal_the_cpus(gpu, model, hybridize):
    def history(ctx):
        net, step = trainer_of(model, ctx, hybridize)
        losses = [step().asnumpy() for _ in range(4)]
        assert losses[-1].mean() < losses[0].mean()
        return losses + [each.data(ctx).asnumpy() for each in net.collect_params().values()]

    for got, expected in zip(history(gpu), history(mx.cpu()), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)


def test_a_settled_step_is_a_few_graphs_with_one_wait_and_no_allocation(gpu, calls):
    _, step = trainer_of(lstm, gpu, hybridize=True, optimizer="adam")
    for _ in range(6):
        step()
    calls.clear()
    step()
    # The net and the loss, both ways, the copies of the gradients, and the update.
    assert calls.count("cuGraphLaunch") + calls.count("cuLaunchKernel") <= 6
    assert "cuMemcpyDtoDAsync_v2" not in calls
    assert not {"cuMemAlloc_v2", "cuStreamBeginCapture_v2"} & set(calls)
    assert calls.count("cuStreamSynchronize") == 1  # to learn whether a label was out of range


def test_a_step_that_used_no_index_does_not_wait(gpu, calls):
    net, x = nn.Dense(2), mx.nd.ones((4, 3), ctx=gpu)
    net.initialize(ctx=gpu)
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd")
    for _ in range(3):
        calls.clear()
        with mx.autograd.record():
            y = net(x)
        y.backward()
        trainer.step(4)
    assert "cuLaunchKernel" in calls and "cuStreamSynchronize" not in calls


def test_a_graph_serves_batches_at_any_address_and_leaves_old_results_alone(gpu, calls):
    net = sequence(nn.Dense(3, activation="tanh"), nn.Dense(2))
    net.initialize(ctx=gpu)
    data = mx.nd.array(values(40, 5), ctx=gpu)
    expected = net(data).asnumpy()
    net.hybridize()
    kept = [net(data[i : i + 2]) for i in range(0, 40, 2)]
    calls.clear()
    passing = [net(data[i : i + 2]).asnumpy() for i in range(0, 40, 2)]
    assert calls.count("cuGraphLaunch") >= 15
    np.testing.assert_allclose(np.concatenate(passing), expected, atol=1e-6)
    np.testing.assert_allclose(mx.nd.concat(*kept, dim=0).asnumpy(), expected, atol=1e-6)


def test_loops_and_branches_that_depend_on_the_data_run(gpu):
    class Doubling(nn.HybridBlock):
        def hybrid_forward(self, F, x):
            _, (y,) = F.contrib.while_loop(lambda y: y < 20, lambda y: (y, [y * 2]), [x], 9)
            return F.contrib.cond(y > 25, lambda: y * x, lambda: -y)

    net = Doubling()
    net.hybridize()
    for start, result, slope in [(3, -24, -8), (4, 128, 64)]:
        x = mx.nd.array([start], ctx=gpu)
        x.attach_grad()
        with mx.autograd.record():
            y = net(x)
        y.backward()
        assert (y.asscalar(), x.grad.asscalar()) == (result, slope)
