"""LibSVM's text format: on each line a label, and then `column:value` for what is not zero."""

from __future__ import annotations

import array
import itertools
import math
import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from .atomic import PathLike, expand
from .reader import FormatError
from .tables import Table, is_heading, number_in

# A spreadsheet puts each pair into a cell. A comma elsewhere is left, to be refused.
_cells = re.compile(r"[\s;|]+|,+(?=\s|$|\d+:|qid:)").split


def read_libsvm(path: PathLike, width: int, dtype: Any) -> tuple[Any, ...]:
    """The labels as float64, and a CSR matrix: its values, their columns, and where rows start."""
    names = [name := expand(path)]
    if os.path.isdir(name):
        names = sorted(x.path for x in os.scandir(name) if x.is_file() and x.name[0] != ".")
    labels, values = array.array("d"), array.array("d")
    columns, starts = array.array("q"), array.array("q", [0])
    largest = float((np.finfo if np.dtype(dtype).kind == "f" else np.iinfo)(dtype).max)
    for each in names:
        for label, row in _samples(Table(each, comments="#"), width, largest):
            labels.append(label)
            columns.extend(column for column, _ in row)
            values.extend(value for _, value in row)
            starts.append(len(values))
    if not labels:
        raise FormatError(f"cannot read {name}: it has no line such as '1 0:0.5 7:1.25'")
    return np.array(labels), np.array(values).astype(dtype), np.array(columns), np.array(starts)


def _samples(table: Table, width: int, largest: float) -> Iterator[tuple[float, list[Any]]]:
    at_top = True
    for line, text in enumerate(table.lines, 1):
        cells = [cell for cell in _cells(text.replace('"', "")) if cell]
        if not cells or (at_top and is_heading(cells[:1]) and not any(map(_is_pair, cells[1:2]))):
            continue
        at_top = False
        try:
            label = _number(cells[0], largest, "its label")
            row = sorted(_pair(x, width, largest) for x in cells[1:] if not x.startswith("qid:"))
            for (column, _), (following, _) in itertools.pairwise(row):
                if column == following:
                    raise ValueError(f"it has the column {column} twice")
        except ValueError as error:
            raise table.error(str(error), line) from None
        yield label, row


def _is_pair(cell: str) -> bool:
    column, colon, _ = cell.partition(":")
    return bool(colon) and column.isdecimal()


def _pair(cell: str, width: int, largest: float) -> tuple[int, float]:
    if not _is_pair(cell):
        raise ValueError(f"{cell!r:.40} is not of the form column:value. For a table, use CSVIter")
    column, value = cell.split(":", 1)
    if int(column) >= width:
        raise ValueError(
            f"it has the column {column}, but the shape allows 0 to {width - 1}. "
            "If the file counts from 1, as LibSVM's own do, add 1 to the shape"
        )
    return int(column), _number(value, largest, f"the value of column {column}")


def _number(text: str, largest: float, what: str) -> float:
    number = float(number_in(text) or math.nan)
    if not abs(number) <= largest:
        why = ", with a point for decimals" if "," in text else " that the dtype can hold"
        raise ValueError(f"{what} must be one number{why}, not {text!r:.40}")
    return number
