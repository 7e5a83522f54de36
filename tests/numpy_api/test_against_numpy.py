"""`mx.np` gives what NumPy gives: eagerly, hybridized, and in the slopes of its results."""

import inspect
import warnings

import numpy
import pytest
from numpy_cases import CASES, arrays, evaluate, names_in

from tinyhybrid import autograd, gluon, np


class Expression(gluon.HybridBlock):
    def __init__(self, case):
        super().__init__()
        self.case = case

    def forward(self, *inputs):
        return evaluate(self.case, np, dict(zip(names_in(self.case), inputs, strict=True)))


def from_numpy(case, given):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about NaN and infinity, which are wanted here
        return [numpy.asarray(each) for each in evaluate(case, numpy, given)]


def assert_same(results, expected):
    for got, wanted in zip(results, expected, strict=True):
        assert type(got) is np.ndarray
        # Where NumPy widens to float64, we stay with float32.
        assert got.dtype == ("float32" if wanted.dtype.kind == "f" else wanted.dtype)
        assert got.shape == wanted.shape
        numpy.testing.assert_allclose(got.asnumpy(), wanted, rtol=2e-5, atol=2e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", CASES)
def test_results_are_numpys_both_eager_and_hybridized(case):
    compiled = Expression(case)
    compiled.hybridize()
    for seed in range(3):
        given = arrays(seed)
        inputs = [np.array(given[name]) for name in names_in(case)]
        assert_same(Expression(case)(*inputs), from_numpy(case, given))
        assert_same(compiled(*inputs), from_numpy(case, given))


@pytest.mark.parametrize("case", [case for case in CASES if names_in(case)])
def test_results_survive_export_and_import(case, tmp_path):
    block, given = Expression(case), arrays(0)
    inputs = [np.array(given[name]) for name in names_in(case)]
    block.hybridize()
    block(*inputs)
    graph, weights = block.export(str(tmp_path / "case"), portable=False)
    names = [f"data{n}" for n in range(len(inputs))] if len(inputs) > 1 else ["data"]
    results = gluon.SymbolBlock.imports(graph, names, weights)(*inputs)
    assert_same(
        results if isinstance(results, (list, tuple)) else [results], from_numpy(case, given)
    )


def floats_in(case):
    if "holes" in case or "histogram" in case:  # no slopes to compare with
        return []
    return [name for name in names_in(case) if arrays(0)[name].dtype.kind == "f"]


@pytest.mark.parametrize("case", [case for case in CASES if floats_in(case)])
def test_gradients_are_the_slopes_of_numpys_results(case):
    given, ways, varied = arrays(0, "float64"), arrays(1, "float64"), floats_in(case)

    def measure(results):
        floats = [y for y in results if y.dtype.kind == "f"]
        return sum((y * (y + 1)).sum() for y in floats)

    def moved(step):
        return measure(from_numpy(case, given | {n: given[n] + step * ways[n] for n in varied}))

    inputs = {name: np.array(value) for name, value in given.items()}
    for name in varied:
        inputs[name].attach_grad()
    with autograd.record():
        total = measure(evaluate(case, np, inputs)) + 0 * inputs[varied[0]].sum()
    total.backward()
    claimed = sum((inputs[name].grad.asnumpy() * ways[name]).sum() for name in varied)
    assert claimed == pytest.approx((moved(1e-6) - moved(-1e-6)) / 2e-6, rel=1e-5, abs=1e-5)


def test_every_function_has_a_docstring_and_a_signature():
    for module in np, np.linalg, np.random:
        for name in module.__all__:
            member = getattr(module, name)
            if inspect.isfunction(member):
                assert member.__doc__, name
                assert inspect.signature(member) is not None
    assert list(inspect.signature(np.sum).parameters) == list(
        inspect.signature(numpy.sum).parameters
    )
