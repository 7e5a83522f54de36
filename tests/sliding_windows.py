"""Inputs for the tests of products, convolution and pooling."""

import numpy as np

from tinyhybrid._core import ops
from tinyhybrid._core.ops.window import Window


def whole_numbers(rng, shape):
    """Their sums are exact in any order, so a kernel must match the reference to the last bit."""
    return rng.integers(-3, 4, shape).astype("float32")


def with_non_finite(rng, array):
    array = array.copy()
    array.flat[rng.integers(0, array.size, 3)] = [np.nan, np.inf, -np.inf]
    return array


def square(kernel, stride=1, padding=0, dilation=1, axes=2):
    return Window(*((value,) * axes for value in (kernel, stride, padding, padding, dilation)))


def random_window(rng):
    """A spatial size of 1 to 3 axes, and a window that fits it."""
    axes = int(rng.integers(1, 4))

    def draw(*choices):
        return tuple(rng.choice(choices, axes).tolist())

    while True:
        size = tuple(rng.integers(1, (300, 40, 12)[axes - 1], axes).tolist())
        kernel, stride, dilation = draw(1, 2, 3, 3, 5), draw(1, 1, 1, 2, 2, 3), draw(1, 1, 1, 2)
        window = Window(kernel, stride, draw(0, 0, 1, 1, 4), draw(0, 0, 1, 1, 3), dilation)
        if all(np.add(size, window.before) + window.after >= window.reach):
            return size, window


def passes(rng, shape, filters, window, groups=1, draw=whole_numbers):
    """The operator, inputs and attributes of each pass."""
    x, w = draw(rng, shape), draw(rng, (filters, shape[1] // groups, *window.kernel))
    dy = draw(rng, (shape[0], filters, *window.output_size(shape[2:])))
    attrs = {"window": window, "groups": groups}
    yield ops.conv, (x, w), attrs
    yield ops.conv_data_grad, (dy, w), {"size": shape[2:], **attrs}
    yield ops.conv_weight_grad, (x, dy), attrs
