"""Lesson 13: a kernel that must equal its reference."""

from __future__ import annotations

from typing import Any

import numpy

from ... import extend
from ... import numpy as np
from .._exercise import call, compare, exercise, numbers, require


def _average(x: Any, keep: float = 0.9, start: float | None = None) -> Any:
    y, last = numpy.empty_like(x), x[0] if start is None else start
    for i, value in enumerate(x):
        y[i] = last = keep * last + (1 - keep) * value
    return y


def _of_inputs(x: Any) -> Any:
    return numpy.append(x[0], 0.9 * x[:-1] + 0.1 * x[1:])


@exercise
def smooth(kernel: Any) -> str:
    def running_average(x: Any) -> Any:
        return _average(x)

    def swapped_in(x: Any) -> Any:
        y = numbers(call(kernel, x))
        require(y.shape == x.shape, f"For shape {x.shape}, your kernel returned shape {y.shape}.")
        return y

    with extend.temporarily():
        op = extend.operator(running_average)
        extend.cpu_kernel(op)(swapped_in)
        for size in (7, 1, 1000):
            x = numpy.random.default_rng(size).normal(2, 1, size).astype("float32")
            hints = {
                "The first result should be the first input.": _average(x, start=0),
                "The weights 0.9 and 0.1 are swapped.": _average(x, keep=0.1),
                "Use the previous result, not the previous input.": _of_inputs(x),
            }
            compare(op(np.array(x)), _average(x), f"the result for {size} numbers", hints)
    return "The operator gives the same results with your kernel as with its reference."
