"""The native shortcut for eager operators does exactly what `apply` does."""

import numpy as np
import pytest
from test_registry import CASES, attrs_of, derivatives, eager

import tinyhybrid as mx
from tinyhybrid import autograd, nd
from tinyhybrid._core.observe import Observer, observing
from tinyhybrid._frontend.legacy import NDArray
from tinyhybrid._mxops import Operator

REPEATS = 4  # a recipe is made at the second call


@pytest.mark.parametrize("op, sample", CASES)
def test_recipes_give_the_same_bits_and_gradients(op, sample):
    def through_the_shortcut(tensors):
        if isinstance(op, Operator):
            result = NDArray._call(op, list(map(NDArray._wrap, tensors)), attrs_of(op, sample))
            return [each._tensor for each in (result if type(result) is list else [result])]
        result = op(*tensors, **sample.attrs)
        return result if type(result) is tuple else [result]

    for order in range(1 + any(sample.varied)):
        with observing(Observer()):  # any observer turns the shortcut off
            expected = derivatives(eager(op, sample), sample.arrays, sample.varied, order)
        for _ in range(REPEATS):
            actual = derivatives(through_the_shortcut, sample.arrays, sample.varied, order)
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
    with pytest.raises(IndexError, match=r"(?s)index 7 .* size 3.*test_shortcut"):
        table[nd.array([7])]
