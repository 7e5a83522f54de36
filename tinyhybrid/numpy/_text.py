"""Arrays from and to tables of text. The arguments are those of NumPy's functions."""

from __future__ import annotations

import contextlib
import importlib
import io
import itertools
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core.errors import ArgumentError, warn
from .._files.atomic import atomic_write, expand
from .._files.table_numbers import (
    Numbers,
    check_separator,
    drop_headings,
    has_row_names,
    read_numbers,
)
from .._files.tables import UNIT, Table
from .._mxnet.frontend.checks import count
from .._mxnet.frontend.numpy_fallback import fallback
from ._creation import array

_PACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".lzma": "lzma"}


def _columns(usecols: Any) -> list[int] | None:
    if usecols is None:
        return None
    try:
        listed = usecols.split(",") if isinstance(usecols, str) else usecols
        return [int(each) for each in (listed if np.iterable(listed) else [listed])]
    except (TypeError, ValueError):
        raise ArgumentError(f"usecols must be numbers of columns, not {usecols!r:.60}") from None


def _converted_columns(converters: Any, table: Table) -> Any:
    """The columns that the user's own functions read."""
    if isinstance(converters, Mapping) and all(
        isinstance(k, (int, np.integer)) for k in converters
    ):
        return list(converters)
    return range(max((len(cells) for _, cells in table.rows()), default=0)) if converters else ()


def loadtxt(
    fname: Any,
    dtype: Any = float,
    comments: Any = "#",
    delimiter: Any = None,
    converters: Any = None,
    skiprows: int = 0,
    usecols: Any = None,
    unpack: bool = False,
    ndmin: int = 0,
    encoding: str | None = None,
    max_rows: int | None = None,
    *,
    quotechar: str | None = None,
    like: Any = None,
) -> Any:
    """Read a table of numbers in which none is missing. A title and a header are passed over."""
    skip, columns = count("skiprows", skiprows, least=0), _columns(usecols)
    table = Table(fname, comments, skip, max_rows, quotechar or '"', encoding)
    table.separator = None if delimiter is None else os.fsdecode(delimiter)
    options = {"unpack": unpack, "ndmin": ndmin, "max_rows": max_rows, "like": like}
    if converters or np.dtype(dtype).kind not in "fiub":
        raw = _converted_columns(converters if np.dtype(dtype).kind in "fiub" else True, table)
        lines = Numbers(table, dtype, columns, raw).complete_lines()
        return fallback("loadtxt")(
            lines, dtype, None, UNIT, converters, 0, columns, encoding=encoding, **options
        )
    check_separator(table)
    headings = drop_headings(table, columns)
    if headings and max_rows is not None:  # they were counted as rows
        hint = f"Pass skiprows={headings[-1][0]}."
        raise table.error("it is a heading, not a row of numbers", headings[0][0], hint)
    if columns is None and has_row_names(table, headings):
        hint = f"Leave it out with usecols, or keep it with skiprows={headings[-1][0]}."
        raise table.error("its first column only names the rows", headings[-1][0], hint)
    if ndmin not in (0, 1, 2):
        raise ArgumentError(f"ndmin must be 0, 1 or 2, not {ndmin!r}")
    if table.is_empty():
        warn(f"{table.name} has no rows.")
        return array(np.empty((0, len(columns or [0])) if ndmin == 2 else 0, dtype))
    return array(read_numbers(table, dtype, columns, **options))


def genfromtxt(
    fname: Any,
    dtype: Any = float,
    comments: Any = "#",
    delimiter: Any = None,
    skip_header: int = 0,
    skip_footer: int = 0,
    converters: Any = None,
    missing_values: Any = None,
    filling_values: Any = None,
    usecols: Any = None,
    names: Any = None,
    excludelist: Any = None,
    deletechars: str = " !#$%&'()*+,-./:;<=>?@[\\]^{|}~",
    replace_space: str = "_",
    autostrip: bool = False,
    case_sensitive: Any = True,
    defaultfmt: str = "f%i",
    unpack: bool | None = None,
    usemask: bool = False,
    loose: bool | None = None,
    invalid_raise: bool = True,
    max_rows: int | None = None,
    encoding: str | None = None,
    *,
    ndmin: int = 0,
    like: Any = None,
) -> Any:
    """Read a table of numbers, with NaN for missing values, a header and a column of words.

    A word among numbers is an error, unless `loose=True` makes it NaN too.
    """
    kwargs = {**locals(), "loose": loose is not False}
    for ours in ("fname", "comments", "delimiter", "skip_header", "skip_footer"):
        del kwargs[ours]  # the rest are for NumPy
    skip, most = count("skip_header", skip_header, least=0), max_rows
    if skip_footer and most is not None:
        raise ArgumentError("skip_footer and max_rows exclude each other")
    has_names = names is True
    table = Table(
        fname, None if has_names else comments, skip, most and most + has_names, encoding=encoding
    )
    if has_names:
        table = _with_names_uncommented(table, comments)
    has_widths = not isinstance(delimiter, (str, bytes, type(None)))
    if has_widths:
        table.lines, delimiter = [_cut(line, delimiter) for line in table.lines], UNIT
    table.separator = os.fsdecode(delimiter) if delimiter else None
    if count("skip_footer", skip_footer, least=0):
        footer = [number for number, line in enumerate(table.lines) if line][-skip_footer:]
        del table.lines[min(footer, default=0) :]
    if not (loose or converters or has_widths):
        check_separator(table)
    columns = None if names else _columns(usecols)  # which could be names too
    raw = _converted_columns(converters or np.dtype(dtype).kind in "bSUO", table)
    numbers = Numbers(table, dtype if np.dtype(dtype).kind in "iu" else float, columns, raw)
    lines = numbers.lines_with_gaps(
        marks=_marks(missing_values),
        filled=filling_values is not None or usemask,
        loose=bool(loose),
        ragged=not invalid_raise,
    )
    return fallback("genfromtxt")(lines, comments=None, delimiter=UNIT, **kwargs)


def _cut(line: str, widths: Any) -> str:
    """Put a separator between columns of fixed widths, or of one width."""
    edges = (
        [0, *itertools.accumulate(widths)]
        if np.iterable(widths)
        else range(0, len(line) + widths, widths)
    )
    return line and UNIT.join(line[start:end] for start, end in itertools.pairwise(edges))


def _with_names_uncommented(table: Table, comments: Any) -> Table:
    """`savetxt` writes the names of the columns as a comment."""
    first = next((number for number, line in enumerate(table.lines) if line), 0)
    lines = [x.removeprefix(comments or "") if n == first else x for n, x in enumerate(table.lines)]
    result = Table(lines, comments)
    result.name = table.name
    return result


def _marks(missing_values: Any) -> set[str]:
    if isinstance(missing_values, Mapping):
        missing_values = list(missing_values.values())
    if isinstance(missing_values, (list, tuple)):
        return set().union(*map(_marks, missing_values))
    if isinstance(missing_values, bytes):
        missing_values = missing_values.decode()
    return set() if missing_values is None else set(str(missing_values).split(","))


def savetxt(
    fname: Any,
    X: Any,
    fmt: Any = "%.18e",
    delimiter: str = " ",
    newline: str = "\n",
    header: str = "",
    footer: str = "",
    comments: str = "# ",
    encoding: str | None = None,
) -> None:
    """Write a vector or a matrix as text, in UTF-8 by default. If that fails, an old file stays."""
    with contextlib.ExitStack() as stack:
        if isinstance(fname, (str, os.PathLike)):
            file: Any = stack.enter_context(atomic_write(fname))
            if packer := _PACKERS.get(os.path.splitext(expand(fname))[1]):
                file = stack.enter_context(importlib.import_module(packer).open(file, "wb"))
            fname = stack.enter_context(io.TextIOWrapper(file, encoding or "utf-8"))
        fallback("savetxt")(fname, X, fmt, delimiter, newline, header, footer, comments, encoding)
