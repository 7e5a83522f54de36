"""Operators, layers and losses give the values and gradients recorded from MXNet 1.9.1."""

import json

import network_cases as cases
import numpy as np
import pytest

import tinyhybrid as mx

RECORDED = json.loads(cases.RECORD.read_text())
#: MXNet 2 reduces these differently, and NumPy-style arrays follow it. See test_loss.py.
CHANGED = ("loss.KLDiv", "loss.Poisson", "loss.Cosine", "loss.SDML")


def assert_as_recorded(case, summaries):
    for got, wanted in zip(summaries, RECORDED[cases.name_of(case)], strict=True):
        assert got[0] == wanted[0]
        np.testing.assert_allclose(got[1:], wanted[1:], rtol=0, atol=1e-4 * wanted[1] + 1e-6)


@pytest.mark.parametrize("case", cases.OPERATORS, ids=cases.name_of)
def test_operator(case):
    assert_as_recorded(case, cases.measure(mx, case, mx.nd.array))


@pytest.mark.parametrize("hybridize", [False, True], ids=["eager", "hybrid"])
@pytest.mark.parametrize("case", cases.BLOCKS, ids=cases.name_of)
def test_block_on_both_kinds_of_array(case, hybridize):
    for make in [mx.nd.array] if case[0].startswith(CHANGED) else [mx.nd.array, mx.np.array]:
        assert_as_recorded(case, cases.measure(mx, case, make, hybridize))


@pytest.mark.parametrize("case", cases.BLOCKS, ids=cases.name_of)
def test_block_on_symbols_survives_json(case):
    arrays = cases.arrays_for(case[1], mx.nd.array)
    block = cases.block_for(mx, case[0], arrays, mx.nd.array)
    named = {f"input{i}": array for i, array in enumerate(arrays)}
    symbol = mx.sym.load_json(block(*map(mx.sym.var, named)).tojson())
    named.update({p.name: p.data() for p in block.collect_params().values()})
    (result,) = symbol.bind(mx.cpu(), named, aux_states=named).forward()
    np.testing.assert_allclose(result.asnumpy(), block(*arrays).asnumpy(), rtol=1e-5, atol=1e-5)
