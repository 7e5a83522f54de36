import json

import numpy as np
import pytest
from optimizer import steps

import tinyhybrid as mx

RECORDED = json.loads(steps.RECORD.read_text())


@pytest.mark.parametrize("case", steps.CASES)
def test_steps_equal_mxnets(case):
    np.testing.assert_allclose(
        steps.weights_after(mx, *steps.CASES[case]), RECORDED[case], atol=2e-6
    )


def stepped(optimizer, weight, grads, dtype="float32"):
    weight, updater = mx.nd.array(weight, dtype=dtype), mx.optimizer.get_updater(optimizer)
    for grad in grads:
        updater(0, mx.nd.array(grad, dtype=dtype), weight)
    return weight.asnumpy()


def test_adamw_decays_the_weight_and_not_the_gradient():
    result = stepped(mx.optimizer.AdamW(0.1, wd=0.5, epsilon=0), [2.0, -4.0], [[3.0, 0.01]])
    np.testing.assert_allclose(result, [2 * 0.95 - 0.1, -4 * 0.95 - 0.1], rtol=1e-6)


def test_adabelief_divides_by_the_surprise():
    result = stepped(mx.optimizer.AdaBelief(0.1, epsilon=0), [0.0], [[3.0]])
    np.testing.assert_allclose(result, [-0.1 / 0.9], rtol=1e-6)


def test_sgld_adds_noise_whose_variance_is_the_rate():
    result = stepped(mx.optimizer.SGLD(learning_rate=0.04), np.zeros(20_000), [np.ones(20_000)])
    assert (result.mean(), result.std()) == pytest.approx((-0.02, 0.2), abs=0.005)


def test_lbsgd_steps_once_with_the_mean_of_its_batches():
    optimizer = mx.optimizer.LBSGD(batch_scale=2, warmup_epochs=0, learning_rate=0.1)
    np.testing.assert_allclose(stepped(optimizer, [1.0], [[1.0], [3.0], [100.0]]), [1 - 0.2 * 2])


def test_multi_precision_keeps_steps_that_float16_would_lose():
    def after(**options):
        return stepped(mx.optimizer.SGD(learning_rate=1e-4, **options), [1], [[1]] * 100, "float16")

    assert after()[0] == 1
    assert after(multi_precision=True)[0] == np.float16(0.99)


def test_float64_steps_keep_their_digits():
    result = stepped(mx.optimizer.SGD(learning_rate=0.1), [1.0], [[1e-12]], "float64")
    assert result[0] == 1 - 1e-13


def test_a_misspelt_option_is_named():
    with pytest.raises(ValueError, match="Adam has no option 'lr'"):
        mx.optimizer.create("adam", lr=0.1)


@pytest.mark.parametrize(
    "scheduler, rates",
    [
        (mx.lr_scheduler.FactorScheduler(2, 0.5, 0.2, 1), {2: 1, 3: 0.5, 5: 0.25, 99: 0.2, 1: 1}),
        (mx.lr_scheduler.MultiFactorScheduler([2, 5], 0.1, 1), {2: 1, 3: 0.1, 5: 0.1, 6: 0.01}),
        (mx.lr_scheduler.PolyScheduler(10, 1, final_lr=0.2), {0: 1, 5: 0.4, 10: 0.2, 20: 0.2}),
        (mx.lr_scheduler.CosineScheduler(14, 1, warmup_steps=4), {1: 0.25, 4: 1, 9: 0.5, 14: 0}),
    ],
)
def test_schedules(scheduler, rates):
    assert {count: scheduler(count) for count in rates} == pytest.approx(rates)


@pytest.mark.parametrize(
    "name, setting, value",
    [
        ("rmsprop", "rho", 0.5),
        ("lamb", "bias_correction", False),
        ("lars", "eps", 1.0),
        ("adagrad", "float_stable_eps", 1.0),
    ],
)
def test_a_setting_can_be_changed_under_the_name_that_mxnet_gives_it(name, setting, value):
    def step(optimizer):
        weight = mx.nd.array([[1, 2]])
        optimizer.update(0, weight, mx.nd.array([[3, 1]]), optimizer.create_state(0, weight))
        return weight.asnumpy().tolist()

    changed = mx.optimizer.create(name, wd=0.1)
    setattr(changed, setting, value)
    built = mx.optimizer.create(name, wd=0.1, **{setting.removeprefix("float_stable_"): value})
    assert step(changed) == step(built) != step(mx.optimizer.create(name, wd=0.1))


def test_a_list_of_steps_is_asked_for_by_name():
    with pytest.raises(mx.MXNetError, match="list of update counts"):
        mx.lr_scheduler.MultiFactorScheduler(100)
