"""Programs for MXNet's older APIs give the numbers, names, logs and files that MXNet 1.9.1 gave."""

import json

import pytest
from older_apis import programs

import tinyhybrid as mx

RECORDED = json.loads(programs.RECORD.read_text())


def leaves(nest):
    return [x for each in nest for x in leaves(each)] if isinstance(nest, list) else [nest]


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_the_program_gives_what_mxnet_gave(name):
    expected = [
        pytest.approx(x, rel=1e-4, abs=2e-5, nan_ok=True) if isinstance(x, float) else x
        for x in leaves(RECORDED[name])
    ]
    assert leaves(programs.run(mx, name)) == expected
