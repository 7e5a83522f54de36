"""`tinyhybrid grade`: run each notebook in a kernel of its own, and tabulate its checks."""

from __future__ import annotations

import contextlib
import csv
import io
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError

from ._check import RESULTS_VARIABLE, Result, exercises

_LONGEST_NOTE = 300


@dataclass
class Submission:
    """`run` is "finished", "timed out", "crashed", "unreadable" or "could not run"."""

    name: str
    run: str = "finished"
    results: dict[str, Result] = field(default_factory=dict)  # the last of each exercise
    errors: list[str] = field(default_factory=list)


def find_notebooks(folder: Path) -> list[Path]:
    """Those in any subfolder too, but not in hidden ones such as Jupyter's checkpoints."""
    return [
        path
        for path in sorted(folder.rglob("*.ipynb"))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


def grade(path: Path, name: str, seconds: float) -> Submission:
    """Run a notebook afresh, in an empty folder. Its saved outputs count for nothing."""
    submission = Submission(name)
    try:
        cells = nbformat.read(path, as_version=4).cells
        code = [nbformat.v4.new_code_cell(c.source) for c in cells if c.cell_type == "code"]
    except Exception as error:  # a file can be damaged in any number of ways
        return Submission(name, "unreadable", errors=[str(error)])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        results, workplace = Path(scratch, "results.jsonl"), Path(scratch, "work")
        workplace.mkdir()
        client = _Client(nbformat.v4.new_notebook(cells=code), seconds, submission.errors)
        try:
            client.execute(
                cwd=workplace,
                env=os.environ | {RESULTS_VARIABLE: str(results)},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cleanup_kc=True,
            )
        except CellTimeoutError:
            submission.run = "timed out"
        except DeadKernelError:
            submission.run = "crashed"
        except Exception as error:  # whatever it is, the other notebooks must still be graded
            submission.run = "could not run"
            submission.errors.append(f"{type(error).__name__}: {error}")
        for line in results.read_bytes().splitlines() if results.exists() else []:
            with contextlib.suppress(ValueError, TypeError):  # a crash can cut a line short
                result = Result(**json.loads(line))
                submission.results[result.exercise] = result
    return submission


class _Client(NotebookClient):
    """Runs on past errors, under one time limit, and keeps no output: a loop may print for ever."""

    def __init__(self, notebook: Any, seconds: float, errors: list[str]) -> None:
        # With no folders to search, the kernel is this Python, whatever the notebook asks for.
        manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        super().__init__(
            notebook,
            km=manager,
            allow_errors=True,
            shutdown_kernel="immediate",
            timeout_func=self._seconds_left,
        )
        self._seconds, self._errors, self._start = seconds, errors, 0.0

    def _seconds_left(self, cell: Any) -> float:
        self._start = self._start or time.monotonic()
        return max(self._start + self._seconds - time.monotonic(), 0.001)

    def process_message(self, msg: Any, cell: Any, cell_index: int) -> Any:
        if msg["msg_type"] == "error":
            self._errors.append(
                "cell {}: {ename}: {evalue}".format(cell_index + 1, **msg["content"])
            )
        elif msg["msg_type"] == "status":
            super().process_message(msg, cell, cell_index)


def table(submissions: Sequence[Submission]) -> str:
    """CSV with a row for each notebook, and a column for each exercise of the lessons seen."""
    lessons = {name.partition(".")[0] for each in submissions for name in each.results}
    names = [name for name in exercises() if name.partition(".")[0] in lessons]
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["notebook", "run", "passed", *names, "feedback", "errors"])
    for each in submissions:
        statuses = [each.results[n].status if n in each.results else "not run" for n in names]
        failed = [f"{n}: {r.message}" for n, r in each.results.items() if r.status == "failed"]
        notes = [" | ".join(map(_short, group[:10])) for group in (failed, each.errors)]
        row = [each.name, each.run, statuses.count("passed"), *statuses, *notes]
        writer.writerow([_as_text(cell) if isinstance(cell, str) else cell for cell in row])
    return text.getvalue()


def _short(note: str) -> str:
    note = " ".join(note.split())
    return note if len(note) <= _LONGEST_NOTE else note[:_LONGEST_NOTE] + "..."


def _as_text(cell: str) -> str:
    """A spreadsheet would take `=1+1` for a formula, and a terminal would obey control codes."""
    cell = "".join(letter if letter.isprintable() else "?" for letter in cell)
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
