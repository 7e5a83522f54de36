"""The kernels of language models against their references."""

import numpy as np
import pytest
from native_kernels import check, level, random_array  # noqa: F401
from sliding_windows import whole_numbers, with_non_finite

from tinyhybrid._core import ops

pytestmark = pytest.mark.usefixtures("level")


def test_attention_and_its_gradient_at_random_sizes():
    rng = np.random.default_rng(0)
    for turn in range(40):
        batch, groups, sharing = rng.integers(1, 4, 3).tolist()
        queries, keys, size, values = (int(2**power) for power in rng.uniform(0, [7, 7, 7, 5]))
        scores = batch, groups * sharing, queries, keys
        q, dy = (random_array(rng, (*scores[:3], n)) for n in (size, values))
        k, v = (random_array(rng, (batch, groups, keys, n)) for n in (size, values))
        shape = [n if rng.random() < 0.6 else 1 for n in scores]
        masks = [rng.random(shape) < rng.choice([0.05, 0.7, 1])] if turn % 3 else []
        options = {"causal": turn % 2 == 1, "scale": size**-0.5, "rtol": 1e-4, "atol": 2e-5}
        check(ops.attention, q, k, v, *masks, **options)
        check(ops.attention_grad, dy, q, k, v, *masks, **options)
        check(ops.attention, q, k, with_non_finite(rng, v), *masks, **options)


def test_products_with_narrow_weights():
    rng = np.random.default_rng(1)
    for turn in range(48):
        m, n, depth = (int(2**power) for power in rng.uniform(0, [5, 9, 10]))
        transposed = turn % 4 > 0
        codes = rng.integers(-128, 128, (n, depth) if transposed else (depth, n), "int8")
        if turn % 3:
            codes = (codes.astype("float32").view("uint32") >> 16).astype("uint16")
        check(ops.matmul_narrow, whole_numbers(rng, (m, depth)), codes, transpose_b=transposed)
        check(ops.widen, codes)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_rms_normalisation_at_any_scale(scale):
    rng = np.random.default_rng(2)
    for length in 1, 19, 5000:
        x, gamma = random_array(rng, (3, length)) * np.float32(scale), random_array(rng, length)
        check(ops.rms_normalize, x, gamma, eps=0.0, rtol=1e-5)
