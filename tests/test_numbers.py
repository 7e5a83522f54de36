"""Where the exact result fits, it is the one that comes out: natively, on NumPy and on CUDA."""

import pytest
from number_cases import CHECKS

import tinyhybrid as mx
from tinyhybrid._kernels.registry import kernels_off


@pytest.mark.parametrize("name", CHECKS)
def test_with_the_kernels(name):
    CHECKS[name](mx.cpu())


@pytest.mark.parametrize("name", CHECKS)
def test_with_the_references(name):
    with kernels_off():
        CHECKS[name](mx.cpu())
