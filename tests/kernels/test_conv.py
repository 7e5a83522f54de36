"""Every form of native convolution against the NumPy references, in all three passes."""

import numpy as np
import pytest
from native_kernels import check, level  # noqa: F401
from sliding_windows import random_window, square, whole_numbers, with_non_finite

from tinyhybrid import _ops as ops

pytestmark = pytest.mark.usefixtures("level")


def passes(rng, shape, filters, window, groups=1, draw=whole_numbers):
    """The operator, inputs and attributes of each pass."""
    x, w = draw(rng, shape), draw(rng, (filters, shape[1] // groups, *window.kernel))
    dy = draw(rng, (shape[0], filters, *window.output_size(shape[2:])))
    attrs = {"window": window, "groups": groups}
    yield ops.conv, (x, w), attrs
    yield ops.conv_data_grad, (dy, w), {"size": shape[2:], **attrs}
    yield ops.conv_weight_grad, (x, dy), attrs


def spoiled(rng, shape):
    return with_non_finite(rng, whole_numbers(rng, shape))


@pytest.mark.parametrize("draw", [whole_numbers, spoiled])
def test_random_windows(draw):
    rng = np.random.default_rng(0)
    for _ in range(100):
        size, window = random_window(rng)
        batch, groups, channels, filters = rng.integers(1, [5, 4, 14, 14]).tolist()
        shape = (batch, groups * channels, *size)
        for op, arrays, attrs in passes(rng, shape, groups * filters, window, groups, draw):
            check(op, *arrays, **attrs)


@pytest.mark.parametrize(
    "shape, filters, window",
    [
        ((2, 3, 61, 64), 20, square(7, 2, 3)),
        ((9, 70, 8, 8), 530, square(3, 2, 1)),
        ((1, 300, 7, 7), 270, square(1)),
        ((3, 20, 17, 19), 33, square(1)),
        ((40, 20, 3, 3), 33, square(1)),
        ((5, 40, 9, 9), 50, square(1, 2)),
        ((4, 3, 20, 20), 17, square(20)),
        ((2, 2, 22, 21), 5, square(20, 1, 1)),
    ],
)
def test_layers_of_many_blocks(shape, filters, window):
    for op, arrays, attrs in passes(np.random.default_rng(1), shape, filters, window):
        check(op, *arrays, **attrs)
