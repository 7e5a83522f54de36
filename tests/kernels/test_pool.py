"""Native pooling against the NumPy references. Small whole numbers make ties common."""

import numpy as np
import pytest
from native_kernels import check, level, native, reference  # noqa: F401
from sliding_windows import random_window, square, whole_numbers, with_non_finite

from tinyhybrid._core import ops
from tinyhybrid._cpu import pool

pytestmark = pytest.mark.usefixtures("level")


def check_pooling(rng, shape, window, spoil=lambda rng, array: array):
    x = spoil(rng, whole_numbers(rng, shape))
    (y,) = reference(ops.max_pool, x, window=window)
    dy = spoil(rng, whole_numbers(rng, y.shape))
    check(ops.max_pool, x, window=window)
    check(ops.sum_pool, x, window=window)
    check(ops.unpool, dy, x, y, window=window)
    check(ops.sum_unpool, dy, size=shape[2:], window=window)


@pytest.mark.parametrize("patch", [64, pool._PATCH_FLOATS])
@pytest.mark.parametrize("spoil", [lambda rng, array: array, with_non_finite], ids=["", "nan"])
def test_random_windows(patch, spoil, monkeypatch):
    monkeypatch.setattr(pool, "_PATCH_FLOATS", patch)
    rng = np.random.default_rng(0)
    for _ in range(80):
        size, window = random_window(rng)
        check_pooling(rng, (*rng.integers(1, 6, 2).tolist(), *size), window, spoil)


@pytest.mark.parametrize(
    "shape, window",
    [
        ((2, 9, 113, 112), square(3, 2, 1)),
        ((1, 2, 7, 3001), square(2, 2)),
        ((3, 7, 40, 40), square(40)),
        ((1, 3, 20_000), square(2, 7, axes=1)),
    ],
)
def test_large_planes_and_windows(shape, window):
    check_pooling(np.random.default_rng(1), shape, window)


@pytest.mark.parametrize("spoil", [lambda rng, array: array, with_non_finite], ids=["", "nan"])
def test_halving_planes_of_any_size(spoil):
    rng = np.random.default_rng(2)
    for _ in range(40):
        check_pooling(
            rng, tuple(rng.integers([1, 1, 2, 6], [3, 4, 9, 40]).tolist()), square(2, 2), spoil
        )


def test_a_tie_goes_to_the_first_position():
    x, y = np.ones((1, 1, 2, 2), "float32"), np.ones((1, 1, 1, 1), "float32")
    (dx,) = native(ops.unpool, 5 * y, x, y, window=square(2))
    assert dx.ravel().tolist() == [5, 0, 0, 0]
