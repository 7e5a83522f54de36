"""Reductions, softmax and normalisation: the kernels that add things up."""

import numpy as np
import pytest
from native_kernels import check, level, native, random_array, random_shape, reference  # noqa: F401

from tinyhybrid._core import ops

pytestmark = pytest.mark.usefixtures("level")

SPECIAL = np.array([np.nan, np.inf, -np.inf], "float32")


def cases(seed, count=100, **limits):
    """Random arrays, each with one of its axes."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        x = random_array(rng, random_shape(rng, **limits))
        yield rng, x, int(rng.integers(x.ndim))


def spoiled(rng, x):
    x = x.copy()
    x.flat[rng.integers(x.size, size=3)] = rng.choice(SPECIAL, 3)
    return x


def test_reductions_over_any_axes():
    for rng, x, _ in cases(0, 200, most_axes=5, most_elements=200_000):
        axes = tuple(axis for axis in range(x.ndim) if rng.random() < 0.5)
        for values in x, spoiled(rng, x):
            check(ops.sum_, np.rint(8 * values), axes=axes)  # whole numbers add up exactly
            check(ops.prod, np.sign(values), axes=axes)
            check(ops.max_, values, axes=axes, keepdims=True)
            check(ops.min_, values, axes=axes)


@pytest.mark.parametrize(
    "shape, axes",
    [((5_000_003,), (0,)), ((700_001, 3), (0,)), ((600, 1100), (0,)), ((70, 3, 70, 70), (0, 2, 3))],
)
def test_long_sums_do_not_drift(shape, axes):
    check(ops.sum_, np.full(shape, 0.1, "float32"), axes=axes, rtol=2e-6)


@pytest.mark.parametrize("op", [ops.argmax, ops.argmin])
def test_the_first_extreme_or_nan_is_found(op):
    for rng, x, axis in cases(1):
        for values in x, np.rint(x), spoiled(rng, x):
            check(op, values, axis=axis)


@pytest.mark.parametrize(
    "op, grad", [(ops.softmax, ops.softmax_grad), (ops.log_softmax, ops.log_softmax_grad)]
)
def test_softmax_along_any_axis(op, grad):
    for rng, x, axis in cases(2):
        for values in x, 30 * x + 1000, spoiled(rng, x):
            check(op, values, axis=axis, rtol=1e-5, atol=5e-7)
        (y,) = reference(op, x, axis=axis)
        check(grad, random_array(rng, x.shape), y, axis=axis, rtol=1e-5, atol=1e-5)


def test_a_very_long_softmax_adds_up_to_one():
    (y,) = native(ops.softmax, random_array(np.random.default_rng(0), 2_000_000), axis=0)
    assert y.sum(dtype="float64") == pytest.approx(1, abs=2e-6)


def check_normalize(rng, x, **attrs):
    gamma, beta = random_array(rng, (2, x.shape[attrs["axis"]]))
    check(ops.normalize, x, gamma, beta, **attrs, rtol=1e-5, atol=1e-5)
    _, mean, var = reference(ops.normalize, x, gamma, beta, **attrs)
    inputs = random_array(rng, x.shape), x, gamma, mean, var
    expected = reference(ops.normalize_grad, *inputs, **attrs)
    for got, wanted in zip(native(ops.normalize_grad, *inputs, **attrs), expected, strict=True):
        terms = x.size / wanted.size  # rounding errors grow as the root of their number
        np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5 * terms**0.5)


@pytest.mark.parametrize("across", [True, False])
def test_normalization_along_any_axis(across):
    for rng, x, axis in cases(3, most_elements=100_000):
        check_normalize(rng, x, axis=axis, across=across, eps=0.01)


@pytest.mark.parametrize("across", [True, False])
@pytest.mark.parametrize("shape", [(3000, 70), (40, 50, 4, 4), (200, 3, 33, 33), (3, 100_000)])
def test_variance_does_not_cancel_far_from_zero(shape, across):
    rng = np.random.default_rng(4)
    check_normalize(rng, random_array(rng, shape) + 10_000, axis=1, across=across, eps=0.01)


@pytest.mark.parametrize("across", [True, False])
def test_nan_and_infinity_spoil_only_their_own_statistics(across):
    for rng, x, axis in cases(5, 40):
        gamma, beta = random_array(rng, (2, x.shape[axis]))
        attrs = {"axis": axis, "across": across, "eps": 0.01}
        check(ops.normalize, spoiled(rng, x), gamma, beta, **attrs, rtol=1e-5, atol=1e-5)
