"""Lesson 1: reductions, broadcasting and the matrix product."""

from __future__ import annotations

import sys
from typing import Any

import numpy

from ... import numpy as np
from .._exercise import Prediction, call, close, compare, exercise, require

middle_axis = Prediction((2, 4), "The axis that you name goes, and the others keep their order.")
three_axes = Prediction(
    (4, 2, 3),
    "From the right: 3 meets 1, then 1 meets 2, and 4 meets a missing axis. Each array is "
    "stretched somewhere.",
)
halved = Prediction(
    87,
    "Every distance is halved, so each penguin keeps its nearest neighbour. What matters is the "
    "size of each column beside the others.",
    within=1,
)
product_shape = Prediction(
    (4, 4),
    "`table.T` has shape (4, 342) and `table` has (342, 4). The inner 342 is summed away, which "
    "leaves one number for each pair of measurements.",
)

_TABLE = numpy.array([[1.0, -20, 7], [4, 50, 6], [2, 0, 9], [9, 10, 3]])
_FOR_TABLE = f"the result for {_TABLE.astype(int).tolist()}"


def _ours(table: numpy.ndarray) -> Any:
    return np.array(table, dtype="float32")


def _lines_run(function: Any, *tables: numpy.ndarray) -> int:
    """How many lines of the student's Python one call goes through."""
    namespace, count = getattr(function, "__globals__", None), 0

    def trace(frame: Any, event: str, _: Any) -> Any:
        nonlocal count
        if frame.f_globals is not namespace:
            return None
        count += event == "line"
        return trace

    arrays, before = [_ours(each) for each in tables], sys.gettrace()
    sys.settrace(trace)
    try:
        function(*arrays)
    finally:
        sys.settrace(before)
    return count


def _require_no_loop(function: Any, *tables: numpy.ndarray, others: tuple = ()) -> None:
    """A loop over rows runs more lines when there are more rows."""
    longer = [numpy.tile(each, (3, 1)) for each in tables]
    require(
        _lines_run(function, *longer, *others) <= _lines_run(function, *tables, *others),
        "The numbers are right, but Python loops over the rows. Work on whole arrays instead.",
    )


@exercise
def ranges(function: Any) -> str:
    x, result = _TABLE, call(function, _ours(_TABLE))
    expected = numpy.ptp(x, axis=0)
    hints = {
        "That is the range of each row. Name the axis that should go.": numpy.ptp(x, axis=1),
        "That is the range of the whole table. Give `axis`.": numpy.ptp(x),
        "Those are the largest values. Subtract the smallest.": x.max(0),
        "You subtracted the whole table's minimum. Give `min` an axis too.": x.max(0) - x.min(),
        "You used the whole table's maximum. Give `max` an axis too.": x.max() - x.min(0),
        "That is the last row minus the first, but the rows are not sorted.": x[-1] - x[0],
    }
    compare(result, expected, _FOR_TABLE, hints)
    _require_no_loop(function, x)
    return "Each column has come down to one number."


@exercise
def standardise(function: Any) -> str:
    x, result = _TABLE, call(function, _ours(_TABLE))
    mean, deviation = x.mean(0), x.std(0)
    hints = {
        "You standardised each row, not each column.": ((x.T - x.mean(1)) / x.std(1)).T,
        "You used the whole table's mean and deviation. Give `axis`.": (x - x.mean()) / x.std(),
        "You used the whole table's deviation. Give it `axis` too.": (x - mean) / x.std(),
        "You used the whole table's mean. Give it `axis` too.": (x - x.mean()) / deviation,
        "You divided by the variance, not by its square root.": (x - mean) / deviation**2,
        "You divided by the range, not by the deviation.": (x - mean) / numpy.ptp(x, axis=0),
        "The means are 0. Now divide by the standard deviations.": x - mean,
        "The deviations are 1. Subtract the means before you divide.": x / deviation,
        "Division comes before subtraction: add parentheses.": x - mean / deviation,
    }
    by_sample = close(result, (x - mean) / x.std(0, ddof=1), rtol=1e-3)
    if not by_sample:
        compare(result, (x - mean) / deviation, _FOR_TABLE, hints, rtol=1e-3)
    _require_no_loop(function, x)
    which = " You divide the variance by n - 1, as statisticians often do." * by_sample
    return f"Every column has mean 0 and standard deviation 1.{which}"


@exercise
def weighted_sums(function: Any) -> str:
    # Square weights come first, since a missing transpose then gives numbers and no error.
    x, weights = _TABLE, numpy.array([[1.0, 0, 2], [-1, 3, 0], [0, 1, 5]])
    offsets = numpy.array([100.0, 200, -300])
    hints = {
        "A recipe is a row of `weights`, and you used the columns.": x @ weights + offsets,
        "The sums are right. Now add the offsets.": x @ weights.T,
        "You added the offsets before multiplying. Add them after.": (x + offsets) @ weights.T,
        "The offsets were subtracted. Add them.": x @ weights.T - offsets,
    }
    for count in (3, 2):
        arrays = x, weights[:count], offsets[:count]
        what = "the result for x = {}, weights = {} and offsets = {}"
        what = what.format(*(each.astype(int).tolist() for each in arrays))
        expected = x @ weights[:count].T + offsets[:count]
        compare(call(function, *map(_ours, arrays)), expected, what, hints)
    _require_no_loop(function, x, others=(weights, offsets))
    return "This is what a dense layer computes, as lesson 3 will show."


@exercise
def distances(function: Any) -> str:
    a = numpy.array([[0.0, 1, 2, 3], [4, -2, 0, 1], [1, 1, 5, -3]])
    b = numpy.array([[3.0, 5, 2, 3], [-1, 0, 1, 1]])
    gaps = a[:, None] - b
    squared = (gaps**2).sum(2)
    hints = {
        "These are squared distances: take the square root.": squared,
        "You added up the gaps' sizes. Square, then add, and take the root last.": abs(gaps).sum(2),
        "You added before squaring, so gaps cancel. Square first.": abs(gaps.sum(2)),
        "You took the mean of the squares. Take their sum.": (squared / 4) ** 0.5,
        "You summed over the rows of `b`. Sum over the measurements.": (gaps**2).sum(1) ** 0.5,
        "You summed over the rows of `a`. Sum over the measurements.": (gaps**2).sum(0) ** 0.5,
        "You summed over everything. Give `axis`.": squared.sum() ** 0.5,
    }
    what = f"the result for a = {a.astype(int).tolist()} and b = {b.astype(int).tolist()}"
    compare(call(function, _ours(a), _ours(b)), squared**0.5, what, hints)
    _require_no_loop(function, a, b)
    return "Every row has met every row."
