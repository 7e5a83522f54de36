"""Lesson 1: broadcasting."""

from __future__ import annotations

from typing import Any

import numpy

from ... import datasets
from ... import numpy as np
from .._exercise import call, compare, exercise


@exercise
def standardise(function: Any) -> str:
    table = datasets.penguins()[0][::3].astype(float)  # not the lesson's table, nor its means
    mean, deviation = table.mean(0), table.std(0)
    rows = (table.T - table.mean(1)) / table.std(1)
    hints = {
        "You standardised each row (a penguin), not each column.": rows.T,
        "You used the whole table's mean. Give `axis`.": (table - table.mean()) / table.std(),
        "You divided by the variance, not by its square root.": (table - mean) / deviation**2,
        "The means are 0. Now divide by the standard deviations.": table - mean,
        "Division comes before subtraction: add parentheses.": table - mean / deviation,
    }
    result = call(function, np.array(table))
    # The tolerance admits the sample deviation, which divides by n - 1.
    compare(result, (table - mean) / deviation, "the table", hints, rtol=5e-3, atol=1e-4)
    return "Every column has mean 0 and standard deviation 1."


@exercise
def distances(function: Any) -> str:
    a, b = numpy.split(numpy.random.default_rng(0).normal(size=(8, 4)), [5])
    expected = numpy.array([[numpy.linalg.norm(p - q) for q in b] for p in a])
    hints = {"These are squared distances: take the square root.": expected**2}
    result = call(function, np.array(a), np.array(b))
    compare(result, expected, "the result for 5 and 3 rows", hints)
    return "Every row has met every row."
