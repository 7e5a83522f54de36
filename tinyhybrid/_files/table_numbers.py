"""The numbers of a table. Each cell is understood, or the error names its line and its column.

NumPy makes the arrays. It gets plain lines from here, because it would take `#N/A` for a comment,
and `genfromtxt` would turn whatever it does not understand into NaN.
"""

from __future__ import annotations

import contextlib
import decimal
import itertools
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .reader import FormatError
from .tables import SEPARATORS, UNIT, Row, Table, is_heading, is_missing, number_in

# A number with a currency, a percent sign, brackets, or marks between its thousands.
_FORMATTED = re.compile(r"\W*\d+(?:[.,'\u2019\s]\d{3})*(?:[.,]\d+)?\W*")
_EMPTY = "\t"  # a missing value for NumPy, which would skip a line that is really empty


def whole_number(text: str) -> int | None:
    """The integer that "12", "12.0" or "1.2e1" stands for."""
    if text.isdecimal() and len(text) < 40:
        return int(text)
    try:
        value = decimal.Decimal(text)
    except decimal.InvalidOperation:
        return None
    return (
        int(value) if value.is_finite() and value.adjusted() < 40 and value == int(value) else None
    )


def numbered_header(table: Table) -> int | None:
    """The first row's line, if it has the names 0, 1, 2, ... that pandas gives to columns.

    An index or a named column settles that. Without one the row may be data: it is an error if it
    is unlike the rows below it.
    """
    rows = list(itertools.islice((row for row in table.rows() if any(row[1])), 20))
    if len(rows) < 2:
        return None
    (line, first), below = rows[0], [cells for _, cells in rows[1:]]
    numbers = [cell for cell in first if number_in(cell)]
    if not numbers or numbers != [str(number) for number in range(len(numbers))]:
        return None
    columns = [[x for x in each if not is_missing(x)] for each in zip(*below, strict=False)]
    if len(numbers) < len(first):
        has_index = not first[0] and all(first[1:]) and all(row[0] for row in below)
        has_name = len(numbers) > 1 and any(
            not (number_in(name) or is_missing(name)) and cells and all(map(number_in, cells))
            for name, cells in zip(first, columns, strict=False)
        )
        return line if has_index or has_name else None
    if line > 1 or (table.separator is None and len(first) > 1):  # not as pandas writes it
        return None
    has_floats = any(len(each) > 1 and all("." in x for x in each) for each in columns)
    start = whole_number(below[0][0]) or 0
    counts_on = below[0] == [str(start + number) for number in range(len(first))]
    if has_floats or (len(first) > 2 and not counts_on):
        raise table.error(
            f"{(table.separator or ' ').join(first)!r:.40} may be data, or the names that pandas "
            "gives to columns",
            line,
            "If it is a header, save with header=False, or pass skiprows=1 (genfromtxt: "
            "skip_header=1).\nIf it is data, put an empty line above it.",
        )
    return None


def drop_headings(table: Table, columns: Sequence[int] | None = None) -> list[Row]:
    """Take the title and the names of the columns off the top, and return them."""
    headings: list[Row] = []
    numbered = numbered_header(table)
    for line, cells in table.rows():
        if len(cells) > 1 and not any(cells):
            continue
        used = [cells[each] for each in _used(columns, len(cells))]
        # With no other cell to tell by, "about 12" is more likely a bad value than a name.
        is_spoilt = len(used) == 1 and re.fullmatch(r"\S+ -?[\d.]+", used[0])
        is_text = is_heading(cells) and is_heading(used) and not is_spoilt
        if not (is_text or line == numbered):
            table.drop_before(line)
            return headings
        headings.append((line, cells))
    if headings:
        raise table.error("it has no row of numbers", headings[-1][0])
    return headings


def has_row_names(table: Table, headings: Sequence[Row]) -> bool:
    """pandas and R write the names of the rows in a first column that has no name of its own."""
    if not headings:
        return False
    (line, names), (_, first) = headings[-1], next(table.rows())
    if len(names) == len(first) - 1 > 1 and all(first):  # R's `write.table`
        return all(names) and table.lines[line].startswith('"')
    return len(names) == len(first) > 1 and not names[0] and all(names[1:])


def _used(columns: Sequence[int] | None, width: int) -> Sequence[int]:
    return range(width) if columns is None else [n % width for n in columns if -width <= n < width]


def check_separator(table: Table) -> None:
    better = table.better_separator()
    if better != table.separator:
        cause = f"its values are separated by {SEPARATORS[better]}"
        raise table.error(cause, hint=f"Pass delimiter={better!r}.")


class Numbers:
    """The cells of some `columns`, or of all, as numbers of a dtype.

    Those in the `raw` columns are passed on as they are, since the user converts them.
    """

    def __init__(
        self,
        table: Table,
        dtype: Any,
        columns: Sequence[int] | None = None,
        raw: Collection[int] = (),
    ) -> None:
        self.table, self.columns, self.raw, self.dtype = table, columns, raw, np.dtype(dtype)
        self.decimal_comma = table.has_decimal_commas()
        limits = np.iinfo(self.dtype if self.dtype.kind in "iu" else np.int64)
        self._integers = range(limits.min, limits.max + 1)

    def rows(self) -> Iterator[Row]:
        """The rows, without the empty columns and rows that a spreadsheet leaves at the end."""
        width, last = max(self.columns or [0]) + 1, 0
        for line, cells in self.table.rows():
            if len(cells) == 1 or any(cells):
                last = line
            if len(cells) > width and any(cells[width:]):
                width = max(number for number, cell in enumerate(cells, 1) if cell)
        return ((line, cells[:width]) for line, cells in self.table.rows() if line <= last)

    def _checked(self, width: int) -> list[int]:
        raw = _used(list(self.raw), width)
        return [each for each in _used(self.columns, width) if each not in raw]

    def _check_width(self, row: Row, first: Row, hint: str = "") -> None:
        (line, cells), width = row, len(first[1])
        if self.columns is None and len(cells) != width:
            cause = f"it has {len(cells)} column(s), but line {first[0]} has {width}"
            raise self.table.error(cause, line, hint)
        if self.columns and len(_used(self.columns, len(cells))) < len(self.columns):
            cause = f"it has {len(cells)} column(s), too few for usecols={self.columns}"
            raise self.table.error(cause, line)

    def _plain(self, cell: str, line: int, column: int) -> str | None:
        text = number_in(cell, self.decimal_comma)
        if text is None or self.dtype.kind == "f":
            return text
        value = whole_number(text)
        if value is None or value not in self._integers:
            cause = f"{cell!r:.60} in column {column + 1} does not fit {self.dtype}"
            raise self.table.error(cause, line, "Choose another dtype.")
        return str(value)

    def _complaint(self, cell: str, line: int, column: int, hint: str = "") -> FormatError:
        fault = "is not a number"
        if is_missing(cell):
            fault = "is a missing value"
            hint = "Fill it in, write nan, or read the table with np.genfromtxt."
        elif _FORMATTED.fullmatch(cell):
            fault = "has a decimal comma, a mark of thousands or another unusual character"
            hint = "Save the numbers without formatting, as in -1234.5."
        return self.table.error(f"{cell!r:.60} in column {column + 1} {fault}", line, hint)

    def complete_lines(self) -> list[str]:
        """Lines for `loadtxt`, with `UNIT` between the cells. Every value must be there."""
        first, lines = None, []
        for line, cells in self.rows():
            if len(cells) > 1 and not any(cells):
                continue
            first = first or (line, cells)
            for column in self._checked(len(cells)):
                text = self._plain(cells[column], line, column)
                if text is None:
                    raise self._complaint(cells[column], line, column)
                cells[column] = text
            self._check_width((line, cells), first)
            lines.append(UNIT.join(cells))
        return lines

    def lines_with_gaps(
        self, marks: Collection[str], filled: bool, loose: bool, ragged: bool
    ) -> list[str]:
        """Lines for `genfromtxt`, which makes NaN of a header, a column of words and a gap.

        `marks` are more ways to write a gap, and `filled` says that the user has a value for one.
        With `loose` any cell may be a word, and with `ragged` NumPy skips rows of the wrong width.
        """
        rows, numeric = list(self.rows()), set()
        words: dict[int, tuple[str, int]] = {}  # the first of each column
        while rows and len(rows[0][1]) > 1 and not any(rows[0][1]) and not filled:
            del rows[0]
        has_header = bool(rows) and is_heading(rows[0][1]) and all(rows[0][1][1:])
        if rows and not (loose or self.raw) and numbered_header(self.table) == rows[0][0]:
            has_header, rows[0] = True, (rows[0][0], ["name"] * len(rows[0][1]))
        for line, cells in rows:
            if not ragged:
                hint = "If a title comes first, leave it out with skip_header."
                self._check_width((line, cells), rows[0], hint)
            if has_header and line == rows[0][0]:
                continue
            if len(cells) > 1 and not any(cells) and not (filled or loose or words):
                hint = "Delete it, or keep it as a row of gaps with filling_values=np.nan."
                raise self.table.error("the row is empty", line, hint)
            for column in self._checked(len(cells)):
                cell = cells[column]
                if cell and cell in marks:
                    continue
                if (text := self._plain(cell, line, column)) is not None:
                    cells[column] = text
                    numeric.add(column)
                elif is_missing(cell):
                    if self.dtype.kind != "f" and not (filled or loose):
                        cause = f"column {column + 1} has a gap, which {self.dtype} cannot hold"
                        raise self.table.error(
                            cause, line, "Pass filling_values, or a float dtype."
                        )
                    cells[column] = _EMPTY
                elif _FORMATTED.fullmatch(cell) and not loose:
                    raise self._complaint(cell, line, column)
                else:
                    words.setdefault(column, (cell, line))
        for column, (cell, line) in words.items():
            if not loose and (column in numeric or not (numeric or self.raw)):
                hint = (
                    "Leave out a title with skip_header, or a column with usecols.\n"
                    "With loose=True, whatever is not a number becomes NaN."
                )
                raise self._complaint(cell, line, column, hint)
        return [UNIT.join(cells) or _EMPTY for _, cells in rows]


def read_numbers(
    table: Table, dtype: Any, columns: Sequence[int] | None = None, **options: Any
) -> NDArray[Any]:
    """All the rows. `options` are more arguments of `numpy.loadtxt`."""
    options.update(dtype=dtype, usecols=columns, comments=None)
    is_quoted = any(table.quote in line for line in table.lines) if table.quote else False
    if not is_quoted:  # a clean table needs no second look, which would take many times as long
        with contextlib.suppress(ValueError, TypeError), warnings.catch_warnings():
            warnings.simplefilter("error", DeprecationWarning)  # NumPy 2.0 would cut 1.5 to 1
            return np.loadtxt(filter(None, table.lines), delimiter=table.separator, **options)
    return np.loadtxt(Numbers(table, dtype, columns).complete_lines(), delimiter=UNIT, **options)


def read_samples(path: Any, width: int, dtype: Any) -> NDArray[Any]:
    """A table with a sample of `width` numbers on each row, whatever separates them."""
    table = Table(path, comments="#")
    table.separator = table.better_separator()
    headings = drop_headings(table)
    if table.is_empty():
        raise table.error("it is empty")
    line, first = next(table.rows())
    if len(first) == width + 1 and has_row_names(table, headings):
        if odd := next((row for row in table.rows() if any(row[1][width + 1 :])), None):
            raise table.error(f"it has more columns than line {line}", odd[0])
        return read_numbers(table, dtype, range(1, width + 1), ndmin=2)
    values = read_numbers(table, dtype, ndmin=2)
    if values.shape[1] != width:
        raise table.error(
            f"it has {values.shape[1]} column(s) between {SEPARATORS[table.separator]}, "
            f"but a sample of the given shape has {width} value(s)",
            line,
        )
    return values
