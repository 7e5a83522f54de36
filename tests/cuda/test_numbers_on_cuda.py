"""Huge, tiny and half-precision numbers in our own CUDA kernels."""

import pytest
from number_cases import CHECKS


@pytest.mark.filterwarnings("ignore::tinyhybrid.cuda._backend.HostFallbackWarning")
@pytest.mark.parametrize("name", CHECKS)
def test_the_exact_result_comes_out(gpu, own_kernels, name):
    with gpu:
        CHECKS[name](gpu)
