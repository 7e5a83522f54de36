"""Huge, tiny and half-precision numbers in our own CUDA kernels."""

import pytest
from number_cases import CHECKS

from tinyhybrid import nd


@pytest.mark.filterwarnings("ignore::tinyhybrid.cuda._backend.HostFallbackWarning")
@pytest.mark.parametrize("name", CHECKS)
def test_the_exact_result_comes_out(gpu, own_kernels, name):
    with gpu:
        CHECKS[name](gpu)


def test_swaps_and_masks(gpu):
    x = nd.array([[1, 2], [3, 4], [5, 6]], gpu)
    x[0], x[2] = x[2], x[0]
    x[x > 5] = 0
    assert x.tolist() == [[5, 0], [3, 4], [1, 2]]


@pytest.mark.parametrize("length", [3, 100_000])  # several blocks share a long line
def test_a_mean_is_right_though_its_sum_overflows(gpu, length):
    x = nd.full((2, length), 2.0**127, gpu)
    assert x.mean(axis=1).tolist() == pytest.approx([2.0**127] * 2, rel=1e-6)
