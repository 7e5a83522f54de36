"""The marks as CSV, in which nothing that a student wrote can be more than text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence

from ._grade import Submission

NOT_GRADED = "not graded"
_MOST_NOTES = 10
#: Where the decimal mark is a comma, Excel starts a cell after each semicolon too.
_BEFORE_A_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-+=@\uff0d\uff0b\uff1d\uff20])')


def table(submissions: Sequence[Submission], of_course: list[str], own: list[str]) -> str:
    """A row for each notebook. A column for each exercise of the lessons seen, and of `own`."""
    seen = {name for each in submissions for name in each.results if name not in own}
    lessons = {name.partition(".")[0] for name in seen.intersection(of_course)}
    names = [name for name in of_course if name.partition(".")[0] in lessons and name not in own]
    names += own
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["notebook", "run", "passed", *names, "feedback", "errors"])
    for each in submissions:
        writer.writerow(_as_text(x) if isinstance(x, str) else x for x in _row(each, names))
    return text.getvalue()


def _row(submission: Submission, names: list[str]) -> list[str | int]:
    if submission.run == NOT_GRADED:
        return [submission.name, NOT_GRADED, *[""] * (len(names) + 3)]
    results = submission.results
    marked = [results[name] for name in names if name in results]
    statuses = [results[name].status if name in results else "not run" for name in names]
    feedback = [f"{each.exercise}: {each.message}" for each in marked if each.status == "failed"]
    unknown = [f"check {name}: no such exercise here" for name in results if name not in names]
    notes = map(_joined, (feedback, submission.errors + unknown))
    return [submission.name, submission.run, statuses.count("passed"), *statuses, *notes]


def _joined(notes: list[str]) -> str:
    """The last is always kept: it says why a notebook ended early."""
    if len(notes) > _MOST_NOTES:
        notes = [*notes[: _MOST_NOTES - 1], f"({len(notes) - _MOST_NOTES} more)", notes[-1]]
    return " | ".join(notes)


def _as_text(cell: str) -> str:
    """A spreadsheet would take `=1+1` for a formula, and a terminal would obey control codes."""
    cell = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in cell)
    return _BEFORE_A_FORMULA.sub(r"\1'", cell)
