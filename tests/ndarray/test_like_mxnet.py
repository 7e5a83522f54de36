"""The operators of `mx.nd` give the shapes, dtypes, values and gradients that MXNet 1.9.1 gave."""

import json

import pytest
from ndarray.fingerprints import RECORD, measure

import tinyhybrid as mx

RECORDED = json.loads(RECORD.read_text())


@pytest.mark.parametrize("case", RECORDED)
def test_operator_agrees_with_mxnet(case):
    for got, (shape, dtype, total, scale) in zip(measure(mx, case), RECORDED[case], strict=True):
        assert got[:2] == [shape, dtype]
        assert got[2:] == pytest.approx([total, scale], abs=1e-5 * scale + 1e-7)
