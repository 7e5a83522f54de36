"""Lesson 10: sizes that depend on the data."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy

from ... import ndarray as nd
from ... import numpy as np
from .._compiled import Hybridized, value_and_gradients
from .._exercise import (
    Mistake,
    Prediction,
    call,
    close,
    compare_cases,
    exercise,
    numbers,
    require,
    written,
)

empty_mean = Prediction(
    "NaN",
    "No row is kept, so the mean is a sum of 0 divided by a count of 0. A sum would have been "
    "safe. Whenever the data sets a size, ask what happens if that size is 0.",
    choices=("zero", "NaN", "an error"),
)
kept_gradient = Prediction(
    (4, 0, 6),
    "The kept numbers are 2 and 3, whose squares have the slopes 4 and 6. Those are scattered to "
    "the places that they came from, and the dropped number gets 0.",
)
rows_changed = Prediction(
    3,
    "Only rows 2, 5 and 9 are stored in the gradient. A lazy step skips all the others, and so "
    "they miss their weight decay too. With a dense gradient, every row would have shrunk.",
)


@exercise
def wrong_rows(function: Any) -> str:
    x = numpy.array([[1, 2], [0, 0], [5, 6], [7, 8], [9, -1]])
    labels = numpy.array([3, 1, 4, 1, 0])

    def attempt(guesses: Any) -> Any:
        return call(function, nd.array(x), nd.array(guesses), nd.array(labels))

    mistakes = {
        "You kept the examples that it gets right.": lambda guesses: x[guesses == labels],
        "You multiplied by the mask, which leaves rows of zeros. Drop those rows.": (
            lambda guesses: x * (guesses != labels)[:, None]
        ),
        "That is the mask. Now use it on `x`.": lambda guesses: guesses != labels,
        "Those are positions. Return the rows of `x`.": (
            lambda guesses: numpy.flatnonzero(guesses != labels)
        ),
        "You miss the guesses that are too low.": lambda guesses: x[guesses > labels],
        "You miss the guesses that are too high.": lambda guesses: x[guesses < labels],
        "You picked rows 0 and 1 by number. Use the mask as a mask, and not as indices.": (
            lambda guesses: x[(guesses != labels).astype(int)]
        ),
    }
    given = f"`x = {written(x)}`, the labels `{written(labels)}` and the guesses"
    cases = {f"{given} `{g}`": numpy.array(g) for g in ([3, 1, 9, 0, 0], [2, 7, 4, 1, 8])}
    compare_cases(attempt, lambda guesses: x[guesses != labels], cases, mistakes)
    return "The size of your result is the number of mistakes."


@exercise
def hard_mean(function: Any) -> str:
    block = Hybridized(function)
    batches = [[0.5, 3, 0.25, 5, 1.25], [2.5, 0.25, 2.75, 3, 2.25], [1, 2, 3, 4, 5]]
    cases = {f"the losses `{each}`": numpy.array(each) for each in batches}

    def attempt(losses: Any) -> list[Any]:
        return value_and_gradients(block, nd.array(losses))

    def mean_of(kept: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return lambda x: x[kept(x)].mean()

    def hard(x: Any) -> Any:
        return x > x.mean()

    mistakes: dict[str, Any] = {
        "Those are the hard losses. Return one number, their mean.": lambda x: x[hard(x)],
        "That is the mean of all the losses.": numpy.mean,
        "You kept the easy examples.": mean_of(lambda x: x < x.mean()),
        "You kept the examples that are not hard.": mean_of(lambda x: ~hard(x)),
        "You also kept a loss that equals the mean.": mean_of(lambda x: x >= x.mean()),
        "You compared with 1. Compare with the batch's mean.": mean_of(lambda x: x > 1),
        "You compared with the median, not the mean.": mean_of(lambda x: x > numpy.median(x)),
        "You divided by the size of the whole batch.": lambda x: (x * hard(x)).mean(),
        "That is their sum. Take their mean.": lambda x: x[hard(x)].sum(),
        "That is how far above the mean they are. Do not subtract it.": (
            lambda x: x[hard(x)].mean() - x.mean()
        ),
    }
    compare_cases(lambda x: attempt(x)[0], mean_of(hard), cases, mistakes)
    mistakes = {"The value is right, but no gradient reaches the losses.": lambda x: 0 * x}
    compare_cases(
        lambda x: attempt(x)[1], lambda x: hard(x) / hard(x).sum(), cases, mistakes, "the gradient"
    )
    return "One graph serves 2 hard examples or 4, and only they get a gradient."


@exercise
def sparse_gradient(function: Any) -> str:
    for given in ([7, 2, 7, 0, 7], [900, 31, 31]):
        ids = numpy.array(given)
        dy = numpy.array([[1, 2], [3, -4], [5, 6], [-7, 8], [9, 1]])[: len(ids)]
        result = call(function, np.array(ids, dtype="int32"), np.array(dy, dtype="float32"))
        require(
            isinstance(result, tuple | list) and len(result) == 2, "Return a pair: `rows, values`."
        )
        rows, values = numbers(result[0], "`rows`"), numbers(result[1], "`values`")
        require(
            rows.ndim == 1 and values.ndim == 2,
            f"Return a vector of rows and then a matrix of values. Yours have the shapes "
            f"{rows.shape} and {values.shape}.",
        )
        require(
            sorted(rows) == sorted(set(given)),
            f"For the ids `{given}`, your rows are `{written(rows)}`. Each id that was read should "
            "be there once, and no other.",
        )
        require(
            values.shape == (len(rows), 2),
            f"There are {len(rows)} rows, but `values` has shape {values.shape}, not "
            f"{(len(rows), 2)}. Store one gradient for each row.",
        )
        _compare_rows(values, [dy[ids == row] for row in rows], rows)
    return "That is a row-sparse gradient: its size follows the batch, and not the table."


def _compare_rows(values: Any, uses: list[Any], rows: Any) -> None:
    """`uses` holds, for each row, the gradients that arrive for it."""
    right = numpy.array([each.sum(axis=0) for each in uses])
    if close(values, right):
        return
    mistakes = {
        "Only the last use of a repeated id counts. `values[places] += dy` does that, since it "
        "writes each place just once.": [each[-1] for each in uses],
        "Only the first use of a repeated id counts.": [each[0] for each in uses],
        "You took the mean over the uses of an id. Gradients add.": [e.mean(axis=0) for e in uses],
        "You counted the uses of each id, and ignored `dy`.": [[len(e)] * 2 for e in uses],
    }
    hints = [hint for hint, wrong in mistakes.items() if close(values, wrong)]
    if close(sorted(values.tolist()), sorted(right.tolist())):
        hints.append("The sums are right, but they are not in the order of your rows.")
    at = abs(values - right).sum(axis=1).argmax()
    sentence = (
        f"Row {written(rows[at])} is sent `{written(uses[at])}`, so its gradient is "
        f"`{written(right[at])}`. Yours is `{written(values[at])}`."
    )
    raise Mistake(" ".join([*hints, sentence]))
