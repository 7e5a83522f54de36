import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd


def parameter(name="w", value=1.0, ctx=None, **options):
    result = gluon.Parameter(name, shape=(2,), **options)
    result.initialize(mx.init.Constant(value), ctx)
    return result


def backward(*parameters, factor=1.0):
    with autograd.record():
        losses = [array * array * factor for each in parameters for array in each.list_data()]
    autograd.backward(losses)


def values(parameter):
    return [array.asnumpy().tolist() for array in parameter.list_data()]


def test_factors_and_a_changed_rate_take_effect():
    plain, slow = parameter(), parameter(lr_mult=0.5)
    trainer = gluon.Trainer([plain, slow, plain], "sgd", {"learning_rate": 0.25})
    backward(plain, slow)
    trainer.step(2)
    assert (values(plain), values(slow)) == ([[0.75] * 2], [[0.875] * 2])
    assert plain.grad().asnumpy().tolist() == [2, 2]
    trainer.set_learning_rate(0.5)
    backward(plain, slow)
    trainer.step(nd.array([1]))
    assert (values(plain), values(slow)) == ([[0, 0]], [[0.4375] * 2])


def test_a_stale_gradient_raises_before_anything_changes():
    used, unused = parameter("used"), parameter("unused")
    trainer = gluon.Trainer([used, unused], "sgd", {"learning_rate": 0.25})
    backward(used)
    with pytest.raises(UserWarning, match="'unused'"):
        trainer.step(1)
    assert values(used) == [[1, 1]]
    trainer.step(1, ignore_stale_grad=True)
    assert (values(used), values(unused)) == ([[0.5, 0.5]], [[1, 1]])


def test_a_scheduler_counts_from_one():
    w, asked = parameter(), []
    trainer = gluon.Trainer([w], "sgd", {"lr_scheduler": lambda count: asked.append(count) or 0.1})
    for _ in range(2):
        backward(w)
        trainer.step(1)
    assert asked == [1, 2]
    with pytest.raises(UserWarning):
        trainer.set_learning_rate(1)


def test_gradients_of_two_devices_add_up():
    w = parameter(ctx=[mx.cpu(0), mx.cpu(1)])
    backward(w)
    gluon.Trainer([w], "sgd", {"learning_rate": 0.125}).step(1)
    assert values(w) == [[0.5, 0.5]] * 2


def test_a_users_optimizer_is_called_for_each_parameter():
    class Halving(mx.optimizer.Optimizer):
        def update(self, index, weight, grad, state):
            weight[:] = weight / 2 - self._get_lr(index) * grad * self.rescale_grad

    w = parameter()
    backward(w)
    gluon.Trainer([w], Halving(learning_rate=1)).step(8)
    assert values(w) == [[0.25, 0.25]]


def test_state_follows_a_parameter_that_is_cast():
    w = parameter()
    trainer = gluon.Trainer([w], "sgd", {"learning_rate": 0.25, "momentum": 0.5})
    for dtype in ("float32", "float64"):
        w.cast(dtype)
        backward(w)
        trainer.step(1)
    assert values(w) == [[0, 0]] and w.data().dtype == np.float64


@pytest.mark.parametrize("name", sorted(set(mx.optimizer.Optimizer.opt_registry) - {"sgld"}))
def test_resumed_training_equals_uninterrupted_training(name, tmp_path):
    def train(w, trainer):
        for factor in (1, -2, 3):
            backward(w, factor=factor)
            trainer.step(4)

    w = parameter()
    trainer = gluon.Trainer([w], name, {"learning_rate": 0.03})
    train(w, trainer)
    trainer.save_states(tmp_path / "states")
    twin = parameter(value=w.data().copy())
    resumed = gluon.Trainer([twin], name)
    resumed.load_states(tmp_path / "states")
    train(w, trainer)
    train(twin, resumed)
    assert values(twin) == values(w)


def test_states_of_another_optimizer_are_refused_by_name(tmp_path):
    w = parameter()
    gluon.Trainer([w], "adam").save_states(tmp_path / "adam.states")
    with pytest.raises(mx.MXNetError, match=r"adam\.states.*for Adam"):
        gluon.Trainer([w], "sgd").load_states(tmp_path / "adam.states")


def test_saved_states_include_settings_that_are_numpy_numbers(tmp_path):
    params = [mx.gluon.Parameter("w", shape=(1,))]
    mx.gluon.Trainer(params, "sgd", {"wd": np.float32(0.5)}).save_states(tmp_path / "states")
    resumed = mx.gluon.Trainer(params, "sgd", {"wd": np.float32(0.25)})
    resumed.load_states(tmp_path / "states")
    assert resumed.optimizer.wd == 0.5
