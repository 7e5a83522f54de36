"""Tables of text as Excel, pandas and R save them. The `csv` module splits the cells."""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .._core.errors import ArgumentError
from .atomic import expand
from .reader import FormatError, impostor

Row = tuple[int, list[str]]  # the number of a line, and its cells

#: None stands for any run of spaces and tabs.
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", None: "spaces"}
#: A character that no table holds, so it can stand for any separator.
UNIT = "\x01"
_MISSING = {"", "na", "n/a", "<na>", "null", "none", "?", "-", ".", "\u2013", "\u2014"}
_TRUTH = {"true": "1", "false": "0"}
# Such as #N/A and #DIV/0!, also as Excel translates them. They look like comments, but are cells.
_SHEET_ERROR = (
    r"#(?:N/?[A-Z]|(?i:n/a(?: n/a)?|error)|GETTING_DATA|\u041d/\u0414|[^\sa-z,;#]+[!?])"
    r"(?=\s*(?:[,;\t|\"]|$)| +[-+.\d#])"  # where the cell ends
    r"|###+(?=[,;\t])"  # a value that is too wide for its column
)
_DECIMAL_COMMA = re.compile(r"[-+\u2212]?\d*,\d+(?:[eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?\d{1,3}(?:[.'\xa0\u202f ]\d{3})+,\d+")


def number_in(cell: str, decimal_comma: bool = False) -> str | None:
    """The cell's number as NumPy reads it, or None if it has none."""
    if decimal_comma:
        cell = cell.replace(",", ".")
    cell = cell.replace("\u2212", "-")  # the typographic minus
    try:
        float(cell)
    except ValueError:
        return _TRUTH.get(cell.lower())
    return cell if cell.isascii() and "_" not in cell else None


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING or re.fullmatch(f"{_SHEET_ERROR}|###+", cell) is not None


def _is_value(cell: str) -> bool:
    is_local = _DECIMAL_COMMA.fullmatch(cell) or _THOUSANDS.fullmatch(cell)
    return bool(number_in(cell) or is_local or is_missing(cell))


def is_heading(cells: Sequence[str]) -> bool:
    """Is this a title, or the names or units of columns? It has words, and no value."""
    filled = list(filter(None, cells))
    return not any(map(_is_value, filled)) and any(re.match(r"\W*[^\W\d]", c) for c in filled)


class Table:
    """The rows of a file, of an open file or of a list of lines.

    The first `skip` lines and all comments are left out, and reading stops after `most` rows.
    `errors` is as for `open`. By default a heading may be in any encoding that extends ASCII.
    """

    def __init__(
        self,
        source: Any,
        comments: Any = None,
        skip: int = 0,
        most: int | None = None,
        quote: str | None = '"',
        encoding: str | None = None,
        errors: str = "replace",
    ) -> None:
        is_path = isinstance(source, (str, os.PathLike))
        if not (is_path or isinstance(source, Iterable)):
            raise ArgumentError(f"a table is a path, an open file or lines, not {source!r:.60}")
        self.name = expand(source) if is_path else str(getattr(source, "name", "the table"))
        self.separator: str | None = ","
        self.quote = quote
        self.lines: list[str] = []  # what is left out stays as an empty line, to keep the count
        encoding = "utf-8-sig" if encoding in (None, "bytes") else encoding
        try:
            with contextlib.ExitStack() as stack:
                if is_path:  # NumPy's own way to open it, which also unpacks .gz, .bz2 and .xz
                    opener = np.lib.npyio.DataSource(None)
                    file = stack.enter_context(opener.open(self.name, "rb"))
                    source = io.TextIOWrapper(file, encoding, errors)
                texts = (x.decode(encoding, errors) if isinstance(x, bytes) else x for x in source)
                self._take(texts, comments, skip, most)
        except UnicodeError:
            raise self._not_text() from None

    def _not_text(self) -> FormatError:
        hint = 'Save it as UTF-8 text. Excel calls that "CSV UTF-8".'
        return self.error("it is a workbook, or text in another encoding than UTF-8", hint=hint)

    def _take(self, lines: Iterable[str], comments: Any, skip: int, most: int | None) -> None:
        marks = [comments] if isinstance(comments, (str, bytes)) else comments or []
        starts = "|".join(re.escape(os.fsdecode(mark)) for mark in marks if mark)
        quote = self.quote or '"'
        opens_cell = re.compile(rf"(?:^|[,;\t ]){re.escape(quote)}").search
        kept = f"{re.escape(quote)}.*?(?:{re.escape(quote)}|$)|{_SHEET_ERROR}"
        comment, has_mark = re.compile(f"({kept})|(?:{starts}).*"), re.compile(starts).search
        rows, open_quote = 0, ""  # a cell in quotes may run over several lines
        for line in lines:
            if "\0" in line:
                raise self._not_text()
            line = line.lstrip("\ufeff").rstrip("\r\n")  # files joined end to end have several
            if not self.lines and line and (accident := impostor(line[:64].encode())):
                raise self.error(accident)
            if len(self.lines) < skip:
                line = ""
            if starts and has_mark(line):
                line = comment.sub(lambda m: m[1] or "", open_quote + line)[len(open_quote) :]
            if line.count(quote) % 2 and (open_quote or opens_cell(line)):
                open_quote = "" if open_quote else quote
            self.lines.append(line if line.strip() else "")
            rows += bool(self.lines[-1].strip(" \t,;"))
            if most is not None and rows >= most:
                break

    def error(self, cause: str, line: int | None = None, hint: str = "") -> FormatError:
        where = f"{self.name}, line {line}" if line else self.name
        return FormatError(f"cannot read {where}: {cause}", hint)

    def _split(self, lines: Iterable[str], separator: str | None, strict: bool) -> Any:
        if separator is None:
            lines = (line.replace("\t", " ").strip() for line in lines)
        elif len(separator) > 1:
            lines = (line.replace(separator, UNIT) for line in lines)
        return csv.reader(
            lines,
            delimiter=UNIT if len(separator or " ") > 1 else separator or " ",
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=bool(self.quote) and separator != " ",
            strict=strict,
        )

    def rows(self) -> Iterator[Row]:
        """The rows that are not blank. A row of bare separators has empty cells."""
        reader, line = self._split((x.rstrip(" ") for x in self.lines), self.separator, True), 1
        try:
            for cells in reader:
                if cells:
                    yield line, [cell.strip() for cell in cells] if self.quote else cells
                line = reader.line_num + 1
        except csv.Error as error:
            cause = f"its quotes do not pair up, or it has another separator ({error})"
            raise self.error(cause, line) from None

    def is_empty(self) -> bool:
        return not any(line.strip(" \t,;") for line in self.lines)

    def drop_before(self, line: int) -> None:
        self.lines[: line - 1] = [""] * (line - 1)

    def better_separator(self) -> str | None:
        """The separator under which most of the last rows' cells are values. Ours wins a tie."""
        filled = (line for line in reversed(self.lines) if line.strip(" \t,;"))
        sample, ours = list(itertools.islice(filled, 10)), self.separator

        def share(separator: str | None) -> tuple[float, int]:
            try:
                rows = list(self._split(sample, separator, False))
            except csv.Error:
                return 0, 0
            cells = [cell.strip() for row in rows for cell in row]
            words = [cell for cell in cells if not _is_value(cell)]
            if separator != ours and any((ours or " ") in word for word in words):
                return 0, 0  # it only cuts through the text of a cell
            values = len(cells) - len(words)
            # "1,5" alone could be one number or two, so a separator must really separate.
            return (values / len(cells), 1) if len(cells) > len(rows) else (values and 1e-9, 0)

        return max([ours, *SEPARATORS], key=share)

    def separator_after_key(self) -> str | None:
        """For lines that begin with a number, and go on with names that may hold anything."""
        if any("\t" in line.strip() for line in self.lines):
            return "\t"
        found = (re.match(r'\s*"?[-\d.]+"?([,;|])', line) for line in self.lines)
        return next((each[1] for each in found if each), None)

    def has_decimal_commas(self) -> bool:
        """Do some numbers have a comma that cannot be a separator, nor a mark of thousands?"""
        if self.separator not in (";", "\t", "|") or not any("," in x for x in self.lines):
            return False
        found = False
        for cell in (cell for _, row in self.rows() if len(row) > 1 for cell in row):
            if "." in cell and number_in(cell):  # thousands, or the table mixes two conventions
                return False
            if not found and _DECIMAL_COMMA.fullmatch(cell):
                found = not re.fullmatch(r"\W?[1-9]\d{0,2},\d{3}", cell)
        return found
