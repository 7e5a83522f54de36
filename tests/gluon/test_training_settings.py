"""Training does what its settings say, whenever they were set."""

import copy
import pickle

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid.gluon import nn

OURS = sorted(name.lower() for name in mx.optimizer.__all__ if name[0].isupper())
OURS = [name for name in OURS if name not in ("optimizer", "updater")]
START = np.array([[0.5, -1.0], [2.0, 0.25]])
SLOPE = np.array([[1.0, -2.0], [0.5, 3.0]])


class Plain(mx.optimizer.Optimizer):
    def update(self, index, weight, grad, state):
        self._update_count(index)
        weight -= self._get_lr(index) * (grad * self.rescale_grad + self._get_wd(index) * weight)


def matrix(name="w", dtype="float32", **options):
    result = gluon.Parameter(name, shape=(2, 2), dtype=dtype, **options)
    result.initialize(mx.init.Constant(nd.array(START)))
    return result


def backward(*parameters, slope=SLOPE):
    with autograd.record():
        losses = [
            x * nd.array(slope, x.context, x.dtype) for p in parameters for x in p.list_data()
        ]
    autograd.backward(losses)


def move(parameter, trainer, batch_size=1, slope=SLOPE):
    before = parameter.data().asnumpy().astype(float)
    backward(*trainer._params, slope=slope)
    trainer.step(batch_size)
    return before - parameter.data().asnumpy()


def changes():
    for name in OURS:
        for setting, value in vars(mx.optimizer.create(name)).items():
            if setting in ("lr", "num_epochs", "begin_num_update") or setting.startswith("_"):
                continue
            if setting == "clip_weights" or (name, setting) == ("adabelief", "epsilon"):
                continue  # these act even with no gradient and no rate
            if isinstance(value, bool):
                yield name, setting, not value
            elif isinstance(value, int) and name == "lbsgd":
                yield name, setting, value + 1
            elif isinstance(value, int | float | None) and setting != "lr_scheduler":
                yield name, setting, value / 2 if value else 0.3


@pytest.mark.parametrize("name, setting, value", list(changes()))
def test_a_setting_acts_alike_before_and_after_the_first_step(name, setting, value):
    def run(late):
        w = matrix()
        trainer = gluon.Trainer([w], name, {"learning_rate": 0})
        if not late:
            setattr(trainer.optimizer, setting, value)
        wd, trainer.optimizer.wd = trainer.optimizer.wd, 0
        for _ in range(2):  # these leave no trace in the weight or the state
            move(w, trainer, slope=np.zeros((2, 2)))
        trainer.optimizer.wd = wd
        setattr(trainer.optimizer, setting, value)
        trainer.set_learning_rate(0.1)
        mx.random.seed(0)
        return [move(w, trainer) for _ in range(3)]

    late = run(late=True)
    assert np.isfinite(late).all()
    np.testing.assert_allclose(late, run(late=False), rtol=1e-3, atol=1e-6)


def test_momentum_can_be_switched_on_and_off():
    w = matrix()
    trainer = gluon.Trainer([w], "sgd", {"learning_rate": 1})
    steps = []
    for momentum in 0, 0, 0.5, 0.5, 0.5, 0:
        trainer.optimizer.momentum = momentum
        steps.append(move(w, trainer)[0, 0])
    assert steps == [1, 1, 1, 1.5, 1.75, 1]


def test_an_updater_follows_the_momentum_too_and_a_bare_state_is_refused():
    sgd, weight = mx.optimizer.SGD(learning_rate=1), nd.zeros(1)
    updater = mx.optimizer.get_updater(sgd)
    for sgd.momentum in 0, 0.5, 0.5:
        updater(0, nd.ones(1), weight)
    assert weight.asscalar() == -3.5
    with pytest.raises(mx.MXNetError, match="create_state again"):
        sgd.update(0, weight, nd.ones(1), None)


@pytest.mark.parametrize("kind", [mx.optimizer.SGD, Plain])
def test_rescale_grad_can_be_changed_and_is_left_as_it_was_set(kind):
    w = matrix()
    trainer = gluon.Trainer([w], kind(learning_rate=1))
    move(w, trainer, 4)
    trainer.optimizer.rescale_grad *= 2
    np.testing.assert_array_equal(move(w, trainer, 4), SLOPE / 2)
    assert trainer.optimizer.rescale_grad == 2


@pytest.mark.parametrize("kind", [mx.optimizer.Adam, Plain])
def test_trainers_of_one_optimizer_step_as_with_one_each(kind):
    def run(shared):
        def make():
            return kind(lr_scheduler=mx.lr_scheduler.FactorScheduler(1, 0.5, base_lr=0.1))

        first, a, b = make(), matrix(), matrix(lr_mult=3)
        trainers = {
            a: gluon.Trainer([a], first),
            b: gluon.Trainer([b], first if shared else make()),
        }
        steps = [move(w, trainers[w], size) for w, size in [(a, 2), (a, 2), (b, 8), (a, 2), (b, 8)]]
        return np.array(steps).tolist(), [each.learning_rate for each in trainers.values()]

    assert run(shared=True) == run(shared=False)


@pytest.mark.parametrize("kind", [mx.optimizer.SGD, Plain])
@pytest.mark.parametrize("key", ["index", "name", "path"])
def test_factors_are_found_by_index_name_or_path_whenever_they_are_set(kind, key):
    net = nn.Sequential()
    net.add(*[nn.Dense(2, in_units=2, use_bias=False) for _ in range(2)])
    net.initialize(mx.init.One())
    w = net[1].weight
    w.lr_mult = 0.5
    trainer = gluon.Trainer(net.collect_params(), kind(learning_rate=1, wd=1))
    key = {"index": 1, "name": w.name, "path": "1.weight"}[key]
    trainer.optimizer.set_wd_mult({key: 0})
    for _ in range(2):
        np.testing.assert_array_equal(move(w, trainer), SLOPE / 2)
    trainer.optimizer.lr_mult[key] = 4
    np.testing.assert_array_equal(move(w, trainer), SLOPE * 2)
    np.testing.assert_array_equal(net[0].weight.data().asnumpy(), -SLOPE)


@pytest.mark.parametrize("name", OURS)
def test_a_rate_of_zero_moves_nothing(name):
    still, other = matrix("still"), matrix("other")
    trainer = gluon.Trainer([still, other], name, {"wd": 0.1})
    trainer.optimizer.set_lr_mult({"still": 0})
    assert not np.any([move(still, trainer) for _ in range(2)])
    trainer.optimizer.set_lr_mult({})
    assert 0 < np.abs(move(still, trainer)).max() < 10


@pytest.mark.parametrize(
    "slip, message",
    [
        (lambda adam: adam.set_lr_mult({"wieght": 0}), "lr_mult has a factor for 'wieght'"),
        (lambda adam: adam.set_wd_mult({7: 0}), "wd_mult has a factor for 7"),
        (lambda adam: setattr(adam, "momentum", 0.5), "Adam has no setting 'momentum'"),
        (lambda adam: setattr(adam, "weight_decay", 0.5), "no setting 'weight_decay'"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(slip, message):
    w = matrix()
    trainer = gluon.Trainer([w], "adam")
    move(w, trainer)
    slip(trainer.optimizer)
    with pytest.raises(mx.MXNetError, match=message):
        move(w, trainer)


def test_a_subclass_may_choose_each_rate_and_decay():
    class Layerwise(mx.optimizer.SGD):
        def _get_lr(self, index):
            return super()._get_lr(index) / self.num_update * (index + 1)

        def _get_wd(self, index):
            return self.num_update - 1

    w = matrix()
    trainer = gluon.Trainer([matrix(), w], Layerwise(learning_rate=1))
    np.testing.assert_array_equal(move(w, trainer, 2), SLOPE)
    np.testing.assert_array_equal(move(w, trainer, 2), SLOPE / 2 + (START - SLOPE))


def test_a_shared_scheduler_keeps_the_rate_of_each_optimizer():
    schedule = mx.lr_scheduler.FactorScheduler(1, 0.5, base_lr=4)
    options = [{}, {"learning_rate": 2}, {"learning_rate": 1}]
    trainers = [gluon.Trainer([matrix()], "sgd", {"lr_scheduler": schedule, **o}) for o in options]
    steps = [[move(t._params[0], t)[0, 0] for t in trainers] for _ in range(2)]
    assert steps == [[4, 2, 1], [2, 1, 0.5]]


def test_the_schedule_counts_steps_whichever_parameters_take_them():
    a, b = matrix(), matrix()
    trainer = gluon.Trainer([a, b], "sgd", {"lr_scheduler": lambda count: 1 / count})
    rates = [trainer.last_learning_rate]
    for each in a, a, b, b:
        backward(each)
        trainer.step(1, ignore_stale_grad=True)
        rates.append(trainer.last_learning_rate)
    assert rates == [None, 1, 1 / 2, 1 / 3, 1 / 4]


@pytest.mark.parametrize("kind", [mx.optimizer.SGD, Plain])
def test_the_last_rate_is_the_one_that_was_used(kind):
    w = matrix()
    trainer = gluon.Trainer([w], kind(learning_rate=0.5))
    move(w, trainer)
    trainer.set_learning_rate(2)
    assert (trainer.last_learning_rate, trainer.learning_rate) == (0.5, 2)


@pytest.mark.parametrize("name", sorted(set(OURS) - {"sgld"}))
def test_small_float16_gradients_give_the_steps_of_float32(name):
    def run(dtype):
        w = matrix(dtype=dtype)
        w.set_data(nd.array(START / 512))
        trainer = gluon.Trainer([w], name)
        return sum(move(w, trainer, slope=SLOPE / 8192) for _ in range(5))

    np.testing.assert_allclose(run("float16"), run("float32"), rtol=0.02, atol=1e-5)


@pytest.mark.parametrize("kind", [mx.optimizer.SGD, Plain])
def test_the_float32_copy_follows_new_weights_and_can_be_switched_on_late(kind):
    w = matrix()
    trainer = gluon.Trainer([w], kind(learning_rate=1e-4))
    move(w, trainer)
    w.cast("float16")
    move(w, trainer)
    trainer.optimizer.multi_precision = True
    move(w, trainer)
    w.set_data(nd.full((2, 2), 1.0))
    for _ in range(100):
        move(w, trainer, slope=np.ones((2, 2)))
    assert (w.data().asnumpy() == np.float16(0.99)).all()


def test_skipped_parameters_are_noticed_at_every_step():
    a, b = matrix(), matrix()
    trainer = gluon.Trainer([a, b], "sgd", {"learning_rate": 1})
    for used in [a], [a], [a, b], [a, b], [b], [b]:
        backward(*used)
        trainer.step(1, ignore_stale_grad=True)
    np.testing.assert_array_equal([p.data().asnumpy() for p in (a, b)], [START - 4 * SLOPE] * 2)
    backward(b)
    with pytest.raises(UserWarning, match="no gradient"):
        trainer.step(1)


def test_a_step_that_was_refused_does_not_add_up_the_devices_twice():
    used, unused = matrix(), matrix()
    for each in used, unused:
        each.reset_ctx([mx.cpu(0), mx.cpu(1)])
    trainer = gluon.Trainer([used, unused], "sgd", {"learning_rate": 1})
    for steps in 1, 2:
        backward(used)
        with pytest.raises(UserWarning):
            trainer.step(2)
        trainer.step(2, ignore_stale_grad=True)
        np.testing.assert_array_equal(used.data(mx.cpu(1)).asnumpy(), START - steps * SLOPE)


@pytest.mark.parametrize("layer", [nn.BatchNorm, nn.LayerNorm, nn.InstanceNorm, nn.GroupNorm])
@pytest.mark.parametrize("request_", ["write", "add"])
def test_terms_that_were_switched_off_stay_off_when_all_are_thawed(layer, request_):
    net = nn.Sequential()
    net.add(nn.Conv1D(2, 3), layer(center=False, scale=False))
    net.initialize()
    net.setattr("grad_req", "null")
    net.setattr("grad_req", request_)
    with autograd.record():
        loss = net(nd.random.normal(shape=(3, 2, 4))).exp()
    loss.backward()
    gluon.Trainer(net.collect_params(), "sgd").step(1)
    assert (net[1].gamma.data().tolist(), net[1].beta.data().tolist()) == ([1, 1], [0, 0])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_trainer_goes_on_by_itself(clone):
    w = matrix()
    trainer = gluon.Trainer([w], "adam")
    move(w, trainer)
    twin, other = clone((w, trainer))
    np.testing.assert_array_equal(move(twin, other, slope=-SLOPE), move(w, trainer, slope=-SLOPE))
