"""What a table of comparisons settles, and what it leaves open."""

from __future__ import annotations

from collections import Counter

from .._drawing.text import counted
from .comparison import Comparison

Rows = dict[str, dict[str, Comparison]]

TITLES = {"hybrid": "hybridized", "numeric": "finite differences", "supplied": "your gradients"}
TITLES["pytorch"] = "PyTorch"
_AGREES = ("ok", "rounding")
_COMPARED = (*_AGREES, "fail", "inherited")
_LEFT = {
    "inconclusive": "could not be measured",
    "by design": "cannot be compared, as an operator sets its own gradient",
    "not checked": "had no gradient to compare with",
}


def _open(row: dict[str, Comparison]) -> list[str]:
    """Why a row is not settled. The user need not supply a gradient that another column checks."""
    statuses = [cell.status for cell in row.values()]
    if any(status in _COMPARED for status in statuses):
        return [status for status in statuses if status not in (*_COMPARED, "not checked")]
    return statuses or ["not checked"]


def unchecked_rows(rows: Rows) -> list[str]:
    return [name for name, row in rows.items() if _open(row)]


def partial_verdict(rows: Rows, columns: list[str]) -> str:
    """For a table in which nothing fails, but which has not earned a tick."""
    skipped = [c for c in columns if any(row[c].status == "skipped" for row in rows.values())]
    ran = [column for column in columns if column not in skipped]
    reasons = [_open({column: row[column] for column in ran}) for row in rows.values()]
    left = Counter(min(each, key=list(_LEFT).index) for each in reasons if each and ran)
    clauses = [f"{count} {_LEFT[status]}" for status, count in left.items()]
    clauses += [f"{TITLES.get(column, column)} was skipped" for column in skipped]
    agreeing, others = len(rows) - left.total(), " and ".join(TITLES.get(c, c) for c in ran)
    start = f"{agreeing} of {counted(len(rows), 'row')} agree with {others}"
    clauses = clauses or ["what its code reads out of arrays was held constant"]
    return "; ".join([start if ran else "nothing was compared", *clauses])


def notes_on(rows: Rows, columns: list[str]) -> list[str]:
    """The reason for each skipped column, and for the first few operators that are left open."""
    notes = []
    for column in columns:
        title, cells = TITLES.get(column, column), {n: row[column] for n, row in rows.items()}
        notes += [
            f"Skipped {title}: {c.note.rstrip('.')}."
            for c in cells.values()
            if c.status == "skipped"
        ][:1]
        notes += [
            f"Not settled by {title}: {name}, as {cell.note}."
            for name, cell in cells.items()
            if cell.status in _LEFT and cell.note
        ][:3]
        if count := sum(cell.status == "rounding" for cell in cells.values()):
            notes.append(
                f"{title[0].upper()}{title[1:]}: {count} of {len(cells)} rows differ by "
                "accumulated rounding, though every operator agrees on its own."
            )
    return notes
