"""Hybridizing never changes a result."""

import copy
import pickle
import sys

import numpy as np
import pytest
from control.test_control_flow import Wrapped, both_modes

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid.gluon import nn

pytestmark = pytest.mark.filterwarnings("error")  # falling back to eager code is no pass


def small_cnn():
    mx.random.seed(1)
    net = nn.HybridSequential()
    net.add(nn.Conv2D(4, 3), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D())
    net.add(nn.Dropout(0.3), nn.Conv2DTranspose(2, 2), nn.Flatten(), nn.Dense(3))
    net.initialize(mx.init.Xavier())
    net(nd.ones((1, 1, 8, 8)))
    return net


def test_training_gives_the_same_parameters():
    def trained(hybridize):
        net, loss_fn = small_cnn(), gluon.loss.SoftmaxCrossEntropyLoss()
        net.hybridize(hybridize)
        trainer = gluon.Trainer(
            net.collect_params(), "sgd", {"learning_rate": 0.1, "momentum": 0.9}
        )
        for batch in (6, 6, 3, 6):
            x = nd.random.normal(shape=(batch, 1, 8, 8))
            with autograd.record():
                loss = loss_fn(net(x), nd.arange(batch) % 3) + net(x).mean(axis=1)
            loss.backward()
            trainer.step(batch)
        return [each.data().asnumpy() for each in net.collect_params().values()]

    for got, wanted in zip(trained(True), trained(False), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5)


def test_a_changed_attribute_child_or_parameter_is_noticed():
    class Scaled(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.scale, self.body = 1, nn.HybridSequential()

        def forward(self, x):
            return self.body(x) * self.scale

    net, x = Scaled(), nd.ones((1, 2))
    net.hybridize()
    assert net(x).tolist() == [[1, 1]]
    net.scale = 3
    assert net(x).tolist() == [[3, 3]]
    net.body.add(nn.Dense(1))
    for value in (1, 2):
        net.initialize(mx.init.Constant(value), force_reinit=True)
        assert net(x).tolist() == [[6 * value]]


def test_a_branch_on_values_warns_and_stays_right():
    block = Wrapped(lambda x: x * 2 if x.sum() > 0 else -x, True)
    with pytest.warns(UserWarning, match=r"runs eagerly.*x\.sum\(\) > 0"):
        assert [block(nd.array([n])).asscalar() for n in (1, -1)] == [2, 1]


@both_modes
def test_an_output_without_a_gradient_poisons_nothing(hybridize):
    x = nd.array([0, 1])
    x.attach_grad()
    with autograd.record():
        y, _ = Wrapped(lambda x: (x * 3, nd.log(x)), hybridize)(x)
    y.backward()
    assert x.grad.tolist() == [3, 3]


@both_modes
def test_an_unused_input_keeps_its_gradient(hybridize):
    x, unused = nd.ones(1), nd.ones(1)
    x.attach_grad(), unused.attach_grad()
    unused.grad[:] = 7
    with autograd.record():
        Wrapped(lambda x, unused: x * 2, hybridize)(x, unused).backward()
    assert (x.grad.asscalar(), unused.grad.asscalar()) == (2, 7)


@both_modes
def test_modes_inside_a_block_hold(hybridize):
    def model(x):
        with autograd.pause():
            constant = nd.Dropout(x * 2, p=0.9)
        return constant * x

    x = nd.array([3])
    x.attach_grad()
    with autograd.record():
        Wrapped(model, hybridize)(x).backward()
    assert x.grad.asscalar() == 6


@both_modes
def test_writes_to_inputs_and_captured_arrays_happen_in_order(hybridize):
    total = nd.zeros(2)

    def model(x):
        before = total * 1
        total[:] = total + x
        x[0] = 0
        return before, total + x

    block, x = Wrapped(model, hybridize), nd.array([1, 2])
    assert [[y.tolist() for y in block(x)] for _ in range(2)] == [
        [[0, 0], [1, 4]],
        [[1, 2], [1, 6]],
    ]


@both_modes
def test_outputs_share_memory_only_where_eager_ones_do(hybridize):
    def model(x):
        y = x * 2
        return x, x.reshape(2, 1), y, y, y[1:], x * 2

    x, block = nd.array([1, 2]), Wrapped(model, hybridize)
    same, column, first, second, tail, apart = block(x)
    block(x + 1)
    assert same is x and first is second
    column[0], tail[:] = 5, 0
    assert (x.tolist(), first.tolist(), apart.tolist()) == ([5, 2], [2, 0], [2, 4])


@both_modes
def test_an_input_overwritten_before_backward_raises(hybridize):
    net, x = nn.Dense(1), nd.ones((1, 2))
    net.initialize()
    net.hybridize(hybridize)
    with autograd.record():
        y = net(x)
    x[:] = 0
    with pytest.raises(mx.MXNetError, match="overwritten"):
        y.backward()


def test_errors_are_the_same_and_name_the_layer_the_shapes_and_the_line():
    messages, net = [], small_cnn()
    for hybridize in (False, True):
        net.hybridize(hybridize)
        with pytest.raises(ValueError) as caught:
            line = sys._getframe().f_lineno + 1
            net(nd.ones((5, 1, 12, 12)))
        messages.append(str(caught.value))
    assert messages[0] == messages[1]
    for fact in ("(5, 72)", "(3, 32)", f"7 (Dense {net[7].name!r})", f"line {line}:  net(nd.ones("):
        assert fact in messages[0]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_has_its_own_parameters(duplicate):
    net, x = small_cnn(), nd.ones((2, 1, 8, 8))
    net.hybridize()
    expected = net(x).asnumpy()
    twin = duplicate(net)
    twin[7].bias.data()[:] += 1
    np.testing.assert_allclose(twin(x).asnumpy(), expected + 1, atol=1e-6)
    np.testing.assert_array_equal(net(x).asnumpy(), expected)


@both_modes
def test_no_gradient_flows_back_from_batch_norm_statistics(hybridize):
    def statistics(x):
        inputs = [nd.ones(2) for _ in range(4)]
        return nd.add_n(*nd.BatchNorm(x, *inputs, output_mean_var=True)[1:])

    x = nd.array([[1, 2], [3, 7]])
    x.attach_grad()
    with autograd.record():
        Wrapped(statistics, hybridize)(x).backward()
    assert x.grad.tolist() == [[0, 0], [0, 0]]
