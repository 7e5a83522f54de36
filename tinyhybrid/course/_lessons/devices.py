"""Lesson 15: what a whole batch would give, from what its parts give."""

from __future__ import annotations

from typing import Any

import numpy

from ... import cpu
from ... import ndarray as nd
from .._exercise import Prediction, call, close, compare, compare_calls, exercise, numbers, require

own_batch_size = Prediction(
    4,
    "`step` divides the sum over all the devices by the number that it is given. That sum is of "
    "32 examples, so dividing by 8 is like a learning rate four times as high.",
    within=0.05,
)
same_pictures = Prediction(
    True,
    "Each part has the mean and variance of the whole batch, so each device computes what one "
    "would. The trouble is not the splitting itself, but that the parts' statistics differ.",
)


@exercise
def all_reduce(function: Any) -> str:
    for rows, places in [([[1, 2], [10, 20], [100, -200]], (0, 1, 2)), ([[3, -1], [4, 8]], (3, 1))]:
        parts, devices = numpy.array(rows), [cpu(place) for place in places]
        result = call(function, list(map(nd.array, rows, devices)))
        require(
            isinstance(result, list | tuple) and len(result) == len(rows),
            f"Return a list with one array for each device. There were {len(rows)} devices.",
        )
        got, total = numpy.array([numbers(each) for each in result]), parts.sum(0)
        for sentence, wrong in {
            "That is the mean of the parts. Return their sum.": parts.mean(0),
            "Each device still has only its own part. Add the parts up.": parts,
            "The first part is counted twice.": total + parts[0],
            "Each device has only the sum so far. Finish the sum, then hand it out.": (
                parts.cumsum(0)
            ),
        }.items():
            require(not close(got, numpy.broadcast_to(wrong, parts.shape)), sentence)
        for each, device in zip(result, devices, strict=True):
            require(
                close(each, total),
                f"For the parts `{rows}`, {device} gets `{numbers(each).tolist()}`, "
                f"and should get `{total.tolist()}`.",
            )
            place = getattr(each, "context", None)
            require(place is not None, f"The sum is right. Make it an `nd` array on {device}.")
            require(place == device, f"The sum for {device} is right, but it is on {place}.")
    return "Every device has the sum, so all can take the same step."


@exercise
def split(function: Any) -> str:
    random = numpy.random.default_rng(0)
    x, y = random.normal(size=(10, 3)), random.normal(size=(10, 1))
    rows: list[Any] = []
    means: list[Any] = []

    def gradient(x: Any, y: Any) -> Any:
        """Of a linear model's mean squared error, where its weights are zero."""
        x, y = numbers(x), numbers(y)
        require(len(x) == len(y), f"`gradient` got {len(x)} examples and {len(y)} labels.")
        require(len(x), "`gradient` got a part with no examples, which has no mean.")
        rows.append(numpy.hstack([x, y]))
        means.append(-2 * (x * y).mean(axis=0))
        return nd.array(means[-1])

    for count in (4, 3):
        rows.clear()
        means.clear()
        result = call(function, gradient, nd.array(x), nd.array(y), count)
        require(
            len(means) == count,
            f"Call `gradient` once for each part. With {count} parts, it had {len(means)} call(s).",
        )
        seen, batch = numpy.vstack(rows), numpy.hstack([x, y])
        require(len(seen) == len(x), f"The parts hold {len(seen)} examples of a batch of {len(x)}.")
        require(
            close(seen[seen[:, 0].argsort()], batch[batch[:, 0].argsort()]),
            "Each example must be in exactly one part, with its own label.",
        )
        whole = -2 * (x * y).mean(axis=0)
        hints = {
            "The parts are not equally large. Weight each by its size.": sum(means) / count,
            "You added up means. Weight each by its share of the batch.": sum(means),
            "Each part's gradient is a mean already. Multiply it by the part's size, before you "
            "divide by the batch's.": sum(means) / len(x),
            "That is the gradient of the summed loss. Divide it by the batch size.": len(x) * whole,
            "Divide by the number of examples, not of parts.": len(x) * whole / count,
        }
        compare(result, whole, "the gradient", hints)
    return "Even with unequal parts, that is the gradient of the whole batch."


@exercise
def statistics(function: Any) -> str:
    def whole(counts: Any, means: Any, variances: Any) -> Any:
        mean = numpy.average(means, weights=counts)
        return mean, numpy.average(variances + (means - mean) ** 2, weights=counts)

    def with_variance(variance: Any) -> Any:
        return lambda n, m, v: (whole(n, m, v)[0], variance(n, m, v))

    cases = [
        dict(zip(("counts", "means", "variances"), map(numpy.array, case), strict=True))
        for case in [([2, 6], [1.0, 5.0], [1.0, 3.0]), ([5, 1, 4], [-2, 7, 0.5], [4, 0, 0.25])]
    ]
    between = (
        "The mean is right. The variance lacks a term: a part's values are also far from the "
        "whole mean because the part's own mean is."
    )
    mistakes = {
        "The parts are not equally large. Weight each by its count.": (
            lambda n, m, v: whole(n * 0 + 1, m, v)
        ),
        "Those are plain averages. Start with the mean: a larger part counts for more.": (
            lambda n, m, v: (m.mean(), v.mean())
        ),
        between: with_variance(lambda n, m, v: whole(n, 0 * m, v)[1]),
        f"{between} Weight the variances by the counts, too.": (
            with_variance(lambda n, m, v: v.mean())
        ),
        "The mean is right. That variance is only of the parts' means. Add the spread within "
        "each part.": with_variance(lambda n, m, v: whole(n, m, 0 * v)[1]),
        "The second number is the mean of the squares. Subtract the square of the mean.": (
            with_variance(lambda n, m, v: numpy.average(v + m**2, weights=n))
        ),
        "The second number is the deviation. Return the variance, which is its square.": (
            with_variance(lambda n, m, v: whole(n, m, v)[1] ** 0.5)
        ),
        "Return the mean first, and then the variance.": lambda n, m, v: whole(n, m, v)[::-1],
    }
    compare_calls(function, whole, cases, mistakes)
    return "Three numbers from each device give the statistics of the whole batch."
