"""Lesson 7: a kernel learned from its effect."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ... import ndarray as nd
from .._exercise import call, compare, exercise, numbers, require

_SOBEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
_DIAGONAL = np.array([[0, 1, 3], [-1, 0, 1], [-2, -1, 0]])  # unlike any of its mirror images


def _least_squares(image: Any, target: Any) -> Any:
    windows = sliding_window_view(numbers(image)[0, 0], (3, 3)).reshape(-1, 9)
    return np.linalg.lstsq(windows, numbers(target).ravel())[0].reshape(3, 3)


@exercise
def edge_filter(learn: Any) -> str:
    image = np.random.default_rng(0).normal(size=(1, 1, 32, 32))
    for name, kernel in {"first": _SOBEL, "second": _DIAGONAL}.items():
        target = (sliding_window_view(image, (3, 3), axis=(2, 3)) * kernel).sum((-2, -1))
        learned = numbers(call(learn, nd.array(image), nd.array(target))).squeeze()
        size = np.linalg.norm(learned) / np.linalg.norm(kernel)
        require(size != 0, "The kernel is still zero. Update it in place, after `backward`.")
        require(size < 10, "It diverged. Step against the gradient of the mean, at a lower rate.")
        require(size > 0.95, f"The {name} kernel is still too small: take more steps.")
        compare(learned, kernel, f"the {name} kernel", atol=0.05)
    return "You recovered two filters. The first was Sobel's edge detector."
