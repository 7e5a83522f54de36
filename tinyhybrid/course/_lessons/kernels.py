"""Lesson 13: a reference in NumPy, a kernel in Cython, and one in CUDA."""

from __future__ import annotations

from typing import Any

import numpy

from .._exercise import Prediction, call, close, compare, exercise, numbers, require
from .._kernel_checks import LEFT_OVER, cuda_kernel, on_the_cpu, on_the_gpu, require_compiled

more_steps = Prediction(
    "larger",
    "A point that left after 3 steps now wastes 497 of 500, and not 47 of 50. The share creeps "
    "towards that of the points outside the set, which is about four fifths.",
    choices=("smaller", "the same", "larger"),
)
sorted_warps = Prediction(
    0.98,
    "Neighbours now need the same number of steps, or nearly, so hardly anyone waits. The work "
    "is the same: only its place has changed.",
    within=0.09,
)

_SMALL = numpy.array([8.0, 0, 4, 20, -12])


def _cases(*sizes: int) -> list[tuple[Any, str]]:
    """Each input, and words for its result."""
    cases = [(_SMALL, f"the result for {_SMALL.tolist()}")]
    for size in sizes:
        x = numpy.random.default_rng(size).normal(2, 1, size).round(1)
        cases.append((x, f"the result for {x.tolist() if size < 9 else f'{size} numbers'}"))
    return cases


def _blurred(x: Any, ends: Any = "edge", weights: Any = (0.25, 0.5, 0.25)) -> Any:
    return numpy.convolve(numpy.pad(x, 1, ends), weights, "valid")


def _compare_blur(result: Any, x: Any, what: str) -> None:
    expected, in_turn, rule = _blurred(x), numpy.array(x), "An end is its own missing neighbour."
    for i in range(len(x)):
        in_turn[i] = _blurred(in_turn[max(i - 1, 0) : i + 2])[min(i, 1)]
    hints = {
        f"You take 0 for what lies past an end. {rule}": _blurred(x, "constant"),
        f"One end has the other for its neighbour. {rule}": _blurred(x, "wrap"),
        "The middle number counts twice.": _blurred(x, weights=[1 / 3] * 3),
        "You overwrite numbers that are still needed. Write to a new array.": in_turn,
        "The two ends are missing. There is a result for every input.": expected[1:-1],
        "Divide the sum by 4.": 4 * expected,
    }
    if len(x) > 2 and result.shape == x.shape and close(result[1:-1], expected[1:-1]):
        hints[f"Only the ends are wrong: {what} is {result.round(3).tolist()}. {rule}"] = result
    compare(result, expected, what, hints)


@exercise
def blur(function: Any) -> str:
    for x, what in _cases(1, 2, 8):
        _compare_blur(numbers(call(function, x.astype("float32"))), x, what)
    return "With `@extend.operator`, that would be an operator's reference."


def _average(x: Any, keep: float = 0.9, start: float | None = None) -> Any:
    y = [float(x[0]) if start is None else start]
    for value in x[1:].tolist():
        y.append(keep * y[-1] + (1 - keep) * value)
    return numpy.array(y)


@exercise
def smooth(kernel: Any) -> str:
    for x, what in _cases(1, 1000):
        result, expected = on_the_cpu(kernel, [x], x.shape), _average(x)
        hints = {
            "The weights 0.9 and 0.1 are swapped.": _average(x, keep=0.1),
            "Use the previous result, not the previous input.": (
                numpy.append(x[0], 0.9 * x[:-1] + 0.1 * x[1:])
            ),
            "The fractions are lost. Keep the results in `float`, not `int`.": expected.astype(int),
        }
        if result.shape == x.shape and not close(result, expected):
            require(
                close(result[0], x[0]),
                f"The first result should be the first input, {x[0]:.4g}, not {result[0]:.4g}.",
            )
            require(
                len(x) < 2 or not close(result[:-1], expected[:-1]),
                f"Only the last of {len(x)} results is wrong. Does the loop stop too soon?",
            )
        compare(result, expected, what, hints)
    require_compiled(kernel, lambda size: [numpy.ones(size)])
    return "It agrees with the reference, and its loop is compiled."


@exercise
def blur_cuda(source: Any) -> str:
    kernel = cuda_kernel(source, "blur", "const float *x, float *out, int count")
    for x, what in _cases(1, 256, 600):
        result = on_the_gpu(kernel, [x], x.shape, [len(x)])
        require(result.any(), "Every result is 0. Note that in C, `1 / 4` is 0: write `0.25f`.")
        require(
            not close(result, _blurred(x) + LEFT_OVER),
            "You add to the output, which does not start at 0. Assign to it.",
        )
        _compare_blur(result, x, what)
    return "It agrees with the reference, at both ends and from one block to the next."
