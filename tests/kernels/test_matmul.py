"""The native matrix product against NumPy's."""

import itertools

import numpy as np
import pytest
from native_kernels import check, level  # noqa: F401
from sliding_windows import whole_numbers, with_non_finite

from tinyhybrid._core import ops

pytestmark = pytest.mark.usefixtures("level")


def check_product(rng, batch, m, n, depth, spoil=lambda rng, array: array):
    for transpose_a, transpose_b in itertools.product([False, True], repeat=2):
        a = whole_numbers(rng, batch + ((depth, m) if transpose_a else (m, depth)))
        b = whole_numbers(rng, batch + ((n, depth) if transpose_b else (depth, n)))
        a, b = spoil(rng, a), spoil(rng, b)
        check(ops.matmul, a, b, transpose_a=transpose_a, transpose_b=transpose_b)


def test_random_sizes_batches_and_transposes():
    rng = np.random.default_rng(0)
    for _ in range(150):
        batch = tuple(rng.integers(1, 4, rng.integers(0, 3)).tolist())
        check_product(rng, batch, *(int(2 ** rng.uniform(0, 7)) for _ in range(3)))


@pytest.mark.parametrize(
    "m, n, depth",
    [
        (1, 1000, 513),
        (1000, 1, 513),
        (1, 1, 100_000),
        (256, 10, 256),
        (1001, 3, 777),
        (5, 512, 300),
        (2, 5003, 37),
        (3, 10, 3000),
        (10, 33, 20_000),
        (801, 290, 270),
        (700, 600, 1),
    ],
)
def test_skinny_deep_and_large_products(m, n, depth):
    check_product(np.random.default_rng(1), (), m, n, depth)


def test_nan_and_infinity_reach_only_their_rows_and_columns():
    rng = np.random.default_rng(2)
    for sizes in [(13, 21, 9), (3, 50, 70), (40, 7, 300)]:
        check_product(rng, (2,), *sizes, spoil=with_non_finite)


def test_products_with_packed_panels():
    rng = np.random.default_rng(3)
    for _ in range(40):
        m, strips, depth = (int(2**power) for power in rng.uniform(0, [6, 4, 10]))
        a = whole_numbers(rng, (m, depth))
        panels = whole_numbers(rng, (strips, depth, int(rng.choice([16, 32]))))
        check(ops.matmul_panels, a, panels)
        check(ops.matmul_panels, with_non_finite(rng, a), with_non_finite(rng, panels))
