"""Every operator, checked every way: kernel, shape rule, two orders of gradient, and compiled."""

import numpy as np
import pytest
import samples

from tinyhybrid._core.apply import apply_all
from tinyhybrid._core.autodiff import tape
from tinyhybrid._core.autodiff.grad import grad as tape_grad
from tinyhybrid._core.device import CPU
from tinyhybrid._core.jit import jit_graph
from tinyhybrid._core.ops import random, zeros_like
from tinyhybrid._core.state import using
from tinyhybrid._core.tensor import PRIMITIVES, from_numpy
from tinyhybrid._core.trace import trace_function
from tinyhybrid._cpu.registry import kernels_off
from tinyhybrid._mxnet.operators import OPERATORS

TABLES = {True: PRIMITIVES, False: OPERATORS}
MADE_BY_THE_COMPILER = {"call", "fused", "with_epilogue"}  # tests/compiler has their cases
# These hold graphs or Python functions, and tests/control checks them in the same four ways.
HOLD_CODE = {
    "loop",
    "branch",
    "callback",
    "checkpoint",
    "all_sum",  # waits for other threads and processes, so it is checked in tests/parallel
    "_foreach",
    "_while_loop",
    "_cond",
    "Custom",
    "_Function",
}
CASES = [
    pytest.param(
        TABLES[module.startswith("primitives")][name], sample, id=f"{module}-{name}-{number}"
    )
    for (module, name), table in samples.collect().items()
    for number, sample in enumerate(table)
]
every_case = pytest.mark.parametrize("op, sample", CASES)


def attrs_of(op, sample):
    return op.convert(sample.attrs) if op in OPERATORS.values() else sample.attrs


def eager(op, sample):
    return lambda tensors: apply_all(op, tuple(tensors), attrs_of(op, sample))


def compiled(op, sample):
    def run(tensors):
        graph, _ = trace_function(lambda *xs: eager(op, sample)(xs), [t.spec for t in tensors])
        return jit_graph(graph)(tensors)

    return run


def derivatives(function, arrays, varied, order):
    """The outputs; with `order` 1, gradients of a fixed mix of those; and so on."""
    random.seed(0)
    tensors = [from_numpy(np.array(array), CPU) for array in arrays]
    variables = [tensor for tensor, vary in zip(tensors, varied, strict=True) if vary]
    for tensor in variables if order else ():
        tensor.node = tape.Leaf(tensor, zeros_like(tensor), accumulates=False)
    with using(recording=order > 0, training=True):
        results = function(tensors)
        for step in range(order):
            pairs = zip(results, mix(results, step), strict=True)
            live = [(y, from_numpy(w)) for y, w in pairs if y.on_tape and y.dtype.kind == "f"]
            heads = [y for y, _ in live] + variables  # a variable may take no part at all
            seeds = [w for _, w in live] + [zeros_like(x) for x in variables]
            results = tape_grad(heads, seeds, variables, retain=True, create_graph=step + 1 < order)
    return [result.numpy() for result in results]


def mix(results, step):
    return [samples.values(*y.shape, salt=(step, i)).astype(y.dtype) for i, y in enumerate(results)]


def assert_all_close(actual, expected, tolerance):
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        scale = np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=1)
        np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * scale)


def orders_of(sample, most):
    return range(most + 1 if any(sample.varied) else 1)


def test_every_operator_has_samples():
    sampled = {case.values[0] for case in CASES}
    shipped = {op for table in TABLES.values() for op in table.values() if op not in sampled}
    assert sorted({op.name for op in shipped} - MADE_BY_THE_COMPILER - HOLD_CODE) == []


@every_case
def test_kernels_agree_with_the_reference(op, sample):
    for order in orders_of(sample, 1):
        arguments = eager(op, sample), sample.arrays, sample.varied, order
        with kernels_off("all"):
            expected = derivatives(*arguments)
        assert_all_close(derivatives(*arguments), expected, 1e-5)


@every_case
def test_shape_rule_predicts_the_result(op, sample):
    tensors = [from_numpy(np.array(array)) for array in sample.arrays]
    predicted = op.infer_specs(
        [tensor.spec for tensor in tensors], {**op.defaults, **attrs_of(op, sample)}
    )
    for spec, result in zip(predicted, eager(op, sample)(tensors), strict=True):
        assert result.spec[:2] == (result.numpy().shape, result.numpy().dtype)
        assert spec == result.spec or not spec.known


@every_case
def test_compiled_agrees_with_eager(op, sample):
    for order in orders_of(sample, sample.orders or 1):
        arguments = sample.arrays, sample.varied, order
        expected = derivatives(eager(op, sample), *arguments)
        assert_all_close(derivatives(compiled(op, sample), *arguments), expected, 1e-5)


@pytest.mark.parametrize(
    "op, sample", [case for case in CASES if case.values[1].orders and any(case.values[1].varied)]
)
def test_gradients_agree_with_finite_differences(op, sample):
    point = [a.astype("float64") if a.dtype.kind == "f" else a for a in sample.arrays]
    direction = [samples.values(*a.shape, salt=("way", i)) for i, a in enumerate(point)]

    def at(step, order):
        triples = zip(point, direction, sample.varied, strict=True)
        moved = [a + step * d.astype("float64") if vary else a for a, d, vary in triples]
        return derivatives(eager(op, sample), moved, sample.varied, order)

    for order in range(sample.orders):
        ups, downs = at(1e-6, order), at(-1e-6, order)
        triples = zip(ups, downs, mix(ups, order), strict=True)
        slope = sum(((u - d) * w).sum() for u, d, w in triples if u.dtype.kind == "f") / 2e-6
        ways = [d for d, vary in zip(direction, sample.varied, strict=True) if vary]
        claimed = sum((g * d).sum() for g, d in zip(at(0, order + 1), ways, strict=True))
        assert claimed == pytest.approx(slope, rel=1e-5, abs=1e-6), f"derivative {order + 1}"
