"""Lesson 7: the sliding sum, its size, and a kernel learned from its effect."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ... import ndarray as nd
from .._exercise import Mistake, Prediction, call, close, compare_calls, exercise, numbers, require

ramp = Prediction(
    12,
    "The kernel's right column is two pixels from its left one, so each row gives 4, and there "
    "are three rows. The kernel is a finite difference: it measures slope, not brightness.",
)
parameters = Prediction(
    224,
    "Each of the 8 filters has a 3 by 3 kernel for each of 3 channels, and a bias: 8 * (27 + 1). "
    "The size of the photo plays no part.",
)
field = Prediction(
    12,
    "Backward from one unit, the last two kernels make 1 into 3 and 5. The pooling doubles that "
    "to 10, and the first kernel adds 2. After a pooling, a kernel reaches twice as far.",
)


@exercise
def output_size(function: Any) -> str:
    def right(n: int, k: int, p: int, s: int) -> int:
        return (n + 2 * p - k) // s + 1

    sizes = [(5, 3, 0, 1), (7, 3, 1, 2), (8, 3, 1, 2), (28, 5, 2, 1), (12, 4, 3, 3), (9, 2, 0, 4)]
    mistakes = {
        "That counts the kernel's moves. Add 1 for the place where it starts.": (
            lambda *given: right(*given) - 1
        ),
        "The padding is on both sides, so it adds `2 * p`.": (
            lambda n, k, p, s: right(n + p, k, 0, s)
        ),
        "That leaves out the padding.": lambda n, k, p, s: right(n, k, 0, s),
        "That leaves out the stride.": lambda n, k, p, s: right(n, k, p, 1),
        "A part of a move does not count. Round down, with `//`.": (
            lambda n, k, p, s: (n + 2 * p - k) / s + 1
        ),
        "That rounds up, but the kernel may not hang over the edge. Round down.": (
            lambda n, k, p, s: right(n + s - 1, k, p, s)
        ),
        "Add the 1 after dividing by the stride.": lambda n, k, p, s: right(n, k, p, 1) // s,
    }
    cases = [dict(zip("nkps", each, strict=True)) for each in sizes]
    compare_calls(function, right, cases, mistakes)
    return "The same rule gives the size after a pooling."


def _slide(image: Any, kernel: Any, stride: int = 1, reduce: Any = np.sum) -> Any:
    return reduce(sliding_window_view(image, kernel.shape)[::stride, ::stride] * kernel, (2, 3))


@exercise
def slide(function: Any) -> str:
    def without_last(image: Any, kernel: Any, stride: int) -> Any:
        return _slide(image, kernel)[:-1:stride, :-1:stride]

    def top_left(image: Any, kernel: Any, stride: int) -> Any:
        rows, columns = _slide(image, kernel, stride).shape
        return _slide(image, kernel)[:rows, :columns]

    random = np.random.default_rng(0)
    cases = [
        {
            "image": random.integers(0, 10, image).astype(float),
            "kernel": random.integers(-4, 5, kernel) / 2,
            "stride": stride,
        }
        for image, kernel, stride in [((3, 4), (2, 2), 1), ((5, 6), (3, 2), 2), ((6, 8), (2, 3), 3)]
    ]
    mistakes: dict[str, Any] = {
        "That flips the kernel. Lay it on the image as it is.": (
            lambda image, kernel, stride: _slide(image, kernel[::-1, ::-1], stride)
        ),
        "That is the mean of the products. Take their sum.": partial(_slide, reduce=np.mean),
        "That is right for a stride of 1, but it leaves `stride` unused.": (
            lambda image, kernel, stride: _slide(image, kernel)
        ),
        "The size is right, but the kernel moves by 1. Row `i` of the result starts at row "
        "`i * stride` of the image, and so for columns.": top_left,
        "That stops one place early. The kernel also fits where it touches the far edge.": (
            without_last
        ),
        "The rows and columns of the result are swapped.": lambda *given: _slide(*given).T,
    }
    compare_calls(function, _slide, cases, mistakes)
    return "That is a convolution, for one channel."


_KERNELS = np.array(
    [
        [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]],  # Sobel's
        [[0, 1, 3], [-1, 0, 1], [-2, -1, 0]],  # unlike any of its mirror images
    ]
)


@exercise
def edge_filter(learn: Any) -> str:
    image = np.random.default_rng(0).normal(size=(32, 32))

    def learned_from(kernel: Any) -> Any:
        given = (nd.array(each[None, None]) for each in (image, _slide(image, kernel)))
        found = numbers(call(learn, *given))
        require(found.size == 9, f"Return the 3 by 3 kernel, not an array of shape {found.shape}.")
        return found.reshape(3, 3)

    learned = np.array([learned_from(kernel) for kernel in _KERNELS])
    if close(learned, _KERNELS, atol=0.05):
        return "You recovered two filters. The first was Sobel's edge detector."
    require(
        not close(learned, 0 * _KERNELS, atol=1e-3),
        "The result is all zeros, or nearly. Step with `kernel -= ...` after each `backward`, and "
        "return the kernel, not its gradient.",
    )
    require(
        not close(learned[0], learned[1]) or not np.isfinite(learned).all(),
        "Two different targets gave the same kernel. Lower the mean square of the difference from "
        "`target`.",
    )
    mirrored = {"transposed": _KERNELS.swapaxes(1, 2), "flipped": _KERNELS[:, ::-1, ::-1]}
    for how, changed in mirrored.items():
        require(not close(learned, changed, atol=0.05), f"That is the right kernel, but {how}.")
    require(
        np.linalg.norm(learned - _KERNELS) < np.linalg.norm(_KERNELS),  # False for NaN
        "The kernel has ended further from the answer than it began. Check three things: the loss "
        "is the mean of the squares, not their sum; a step subtracts the gradient; the rate is "
        "about 0.2.",
    )
    share = (learned * _KERNELS).sum() / (_KERNELS**2).sum()
    require(
        share > 0.99 or not close(learned, share * _KERNELS, atol=0.3 * share),
        f"The kernel is on its way, at {share:.0%} of the right size. "
        "Take more steps, at a rate of about 0.2.",
    )
    worst = np.abs(learned - _KERNELS).max(axis=(1, 2)).argmax()
    raise Mistake(
        f"For a target made with `{_KERNELS[worst].tolist()}`, "
        f"the result is `{(learned[worst].round(2) + 0).tolist()}`."
    )
