"""Fusion makes fewer kernels, and never other numbers."""

import functools
import operator

import numpy as np
import pytest

import tinyhybrid._cpu  # noqa: F401 (registers the CPU)
from tinyhybrid._core import ops
from tinyhybrid._core.compiler.passes.fuse import fuse_elementwise
from tinyhybrid._core.jit import jit_graph
from tinyhybrid._core.tensor import from_numpy
from tinyhybrid._core.trace import trace_function


def kernels_of(function, *shapes, dtype="float32"):
    """The names of the nodes left after fusion, whose results must be the eager ones exactly."""
    rng = np.random.default_rng(0)
    inputs = [from_numpy(np.asarray(rng.standard_normal(shape), dtype)) for shape in shapes]
    graph, _ = trace_function(function, [tensor.spec for tensor in inputs], lowering=True)
    for got, wanted in zip(jit_graph(graph)(inputs), function(*inputs), strict=True):
        np.testing.assert_array_equal(got.numpy(), wanted.numpy(), strict=True)
    return [node.op.name for node in fuse_elementwise(graph).nodes]


def test_a_chain_with_numbers_and_a_broadcast_operand_is_one_kernel():
    assert kernels_of(lambda x, y: [ops.relu(x * y + 1)], (5, 7), (7,)) == ["fused"]


def test_inner_values_that_others_need_become_outputs():
    def function(x):
        inner = ops.exp(x)
        return ops.keep(inner < 2, x), ops.sum_(inner, axes=(0,))

    assert kernels_of(function, (9,)) == ["fused", "sum"]


def test_a_group_never_waits_for_its_own_result():
    def function(x):
        e = ops.exp(x * 2)
        return [e / ops.sum_(e, axes=(1,), keepdims=True) + 1]

    assert kernels_of(function, (3, 4)) == ["fused", "sum", "fused"]


def test_work_on_a_small_operand_is_not_repeated_for_a_large_one():
    assert kernels_of(lambda x, y: [x * ops.exp(y * 2) + 1], (5, 7), (7,)) == ["fused", "fused"]


def test_other_types_are_left_alone():
    assert kernels_of(lambda x: [x * x + x], (3,), dtype="float64") == ["multiply", "add"]


def test_a_very_long_chain_is_cut_into_a_few_kernels():
    def function(x):
        return [functools.reduce(lambda y, k: ops.tanh(y + k), range(100), x)]

    assert 2 <= len(kernels_of(function, (300,))) <= 8


def test_repeated_numbers_are_not_written_out():
    def function(x, y):
        return [x * ops.broadcasted(y, x.shape) + ops.full_like(x, 2)]

    assert kernels_of(function, (5, 7), (5, 1)) == ["fused"]


def test_a_broadcast_stays_where_it_alone_gives_the_shape():
    def function(x, y):
        return [ops.broadcasted(x, (5, 7)) + ops.broadcasted(y, (5, 7))]

    assert kernels_of(function, (7,), (7,)) == ["broadcast_to", "add"]


@pytest.mark.parametrize(
    "starts, steps, expected",
    [
        ([(0, 4), (0, 2), (0, 0)], (1, 1), ["concat"]),
        ([(0, 1), (0, 3)], (1, 1), ["concat", "unslice"]),
        ([(0, 0), (0, 1)], (1, 1), ["unslice", "unslice", "add"]),  # they overlap
        ([(0, 0), (0, 0)], (1, 1), ["unslice", "unslice", "add"]),
        ([(0, 0), (0, 3)], (1, 1), ["unslice", "unslice", "add"]),  # there is a gap
        ([(0, 0), (0, 2)], (1, 2), ["unslice", "unslice", "add"]),
    ],
)
def test_the_gradient_of_a_split_is_a_concatenation(starts, steps, expected):
    def function(*parts):
        pairs = zip(parts, starts, strict=True)
        padded = [ops.unslice(part, starts=at, steps=steps, shape=(3, 6)) for part, at in pairs]
        return [functools.reduce(operator.add, padded)]

    assert kernels_of(function, *[(3, 2)] * len(starts)) == expected


def random_program(seed, *inputs):
    rng, values = np.random.default_rng(seed), list(inputs)
    makers = [
        ops.add,
        ops.multiply,
        ops.maximum,
        lambda a, b: ops.tanh(a) - 0.5,
        lambda a, b: ops.where(a < b, a, -b),
        lambda a, b: ops.astype(ops.logical_or(a < 0, b < 0), a.dtype),
        lambda a, b: ops.sum_(a, axes=(int(rng.integers(2)),), keepdims=True),
        lambda a, b: ops.broadcasted(a, (9, 37)),
        lambda a, b: ops.full_like(a, 0.25),
    ]
    for _ in range(60):
        a, b = (values[-min(len(values), rng.geometric(0.25))] for _ in "ab")
        values.append(makers[rng.integers(len(makers))](a, b))
    return values[::-7]


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_give_the_very_same_numbers(seed):
    names = kernels_of(functools.partial(random_program, seed), (9, 37), (1, 37), (9, 1), (9, 37))
    assert "fused" in names
