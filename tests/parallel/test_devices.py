"""Several devices in one process give what one device gives on the whole batch."""

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import autograd, gluon
from tinyhybrid.gluon import nn
from tinyhybrid.gluon.utils import parallel_apply, split_and_load

TWO = [mx.cpu(0), mx.cpu(1)]
DATA = np.random.default_rng(0).normal(2, 3, (7, 3, 4, 4))


def network(norm, devices, hybridize=False):
    net = nn.HybridSequential()
    net.add(nn.Conv2D(4, 3), norm(), nn.Activation("tanh"), nn.Dense(5), norm(), nn.Dense(1))
    net.cast("float64")
    mx.random.seed(1)
    net.initialize(mx.init.Normal(0.5), ctx=devices)
    net.hybridize(hybridize)
    return net


def parts_of(data, devices):
    return split_and_load(mx.nd.array(data, dtype=data.dtype), devices, even_split=False)


def trained(net, devices, data):
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1, "momentum": 0.9})
    for _ in range(3):
        with autograd.record():
            losses = parallel_apply(lambda x: (net(x) - 1) ** 2, parts_of(data, devices))
        autograd.backward(losses)
        trainer.step(len(data))
    return [parameter.list_data() for parameter in net.collect_params().values()]


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize(("count", "rows"), [(2, 7), (3, 7), (4, 3)])
def test_sync_batch_norm_on_uneven_parts_trains_as_batch_norm_on_the_whole(count, rows, hybridize):
    devices = [mx.cpu(i) for i in range(count)]
    whole = trained(network(nn.BatchNorm, devices[:1]), devices[:1], DATA[:rows])
    split = trained(network(nn.SyncBatchNorm, devices, hybridize), devices, DATA[:rows])
    for (expected,), copies in zip(whole, split, strict=True):
        assert len(copies) == count
        for copy in copies:
            np.testing.assert_allclose(copy.asnumpy(), expected.asnumpy(), atol=1e-9)


@pytest.mark.parametrize(
    ("dtype", "mean", "tolerance"), [("float32", 1e3, 1e-3), ("float16", 0, 2e-3)]
)
def test_statistics_survive_a_large_mean_and_half_precision(dtype, mean, tolerance):
    layer = nn.SyncBatchNorm(num_devices=2)
    layer.initialize(ctx=TWO)
    data = (DATA + mean).astype(dtype)
    with autograd.train_mode():
        outputs = parallel_apply(layer, parts_of(data, TWO))
    wide = data.astype("float64")
    expected = (wide - wide.mean((0, 2, 3), keepdims=True)) / wide.std((0, 2, 3), keepdims=True)
    assert [(y.context, y.dtype) for y in outputs] == [(each, np.dtype(dtype)) for each in TWO]
    found = np.concatenate([y.asnumpy() for y in outputs])
    np.testing.assert_allclose(found, expected, atol=tolerance)


@pytest.mark.parametrize("hybridize", [False, True])
def test_a_plain_loop_predicts_but_refuses_to_train(hybridize):
    net = network(nn.SyncBatchNorm, TWO, hybridize)
    assert [net(x).shape for x in parts_of(DATA, TWO)] == [(4, 1), (3, 1)]
    with autograd.record(), pytest.raises(mx.MXNetError, match="parallel_apply"):
        [net(x) for x in parts_of(DATA, TWO)]


@pytest.mark.parametrize("hybridize", [False, True])
def test_one_backward_pass_for_each_device_is_refused(hybridize):
    net = network(nn.SyncBatchNorm, TWO, hybridize)
    with autograd.record():
        losses = parallel_apply(net, parts_of(DATA, TWO))
    with pytest.raises(mx.MXNetError, match=r"autograd.backward\(losses\)"):
        losses[0].backward(retain_graph=True)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (lambda x: 1 / 0, "division by zero"),
        (lambda x: x, "finished without coming"),
        (lambda x: network(nn.SyncBatchNorm, TWO)(x), "different layers"),
    ],
)
def test_a_device_that_goes_another_way_never_leaves_the_rest_waiting(second, message):
    net = network(nn.SyncBatchNorm, TWO)
    with autograd.record(), pytest.raises(Exception, match=message):
        parallel_apply(lambda f, x: f(x), [net, second], parts_of(DATA, TWO))


def test_threads_take_the_callers_modes_and_their_parts_device():
    def look(x):
        return (
            autograd.is_recording(),
            autograd.is_training(),
            mx.is_np_shape(),
            mx.current_context(),
        )

    with autograd.record(train_mode=False), mx.np_shape(True):
        seen = parallel_apply(look, parts_of(DATA, TWO))
    assert seen == [(True, False, True, device) for device in TWO]


def test_an_error_in_a_thread_names_the_callers_line():
    layer = nn.Dense(1, in_units=2)
    layer.initialize(ctx=TWO)
    with pytest.raises(mx.MXNetError, match=r"test_devices.py, line \d+:  parallel_apply"):
        parallel_apply(layer, parts_of(DATA.astype("float32"), TWO))


@pytest.mark.parametrize("parts", [(), ([],), (mx.nd.ones(2),), ([1], [1, 2])])
def test_parallel_apply_needs_lists_of_one_length(parts):
    with pytest.raises(ValueError, match="lists"):
        parallel_apply(print, *parts)
