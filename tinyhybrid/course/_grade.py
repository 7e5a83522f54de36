"""Run one notebook in a kernel of its own, and collect what its checks said."""

from __future__ import annotations

import contextlib
import json
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from . import _in_kernel
from ._check import RESULTS_VARIABLE, STATUSES, Result
from ._handed_in import read_code
from ._kernel import Crashed, Kernel, OutOfMemory

_SECONDS_TO_START, _SECONDS_TO_OBEY = 120, 5
_LONGEST_NOTE, _MOST_EXERCISES = 300, 1000
_IMPORTS_MXNET = re.compile(r"^\s*(import|from) mxnet\b", re.MULTILINE)


@dataclass
class Submission:
    """`run` says how the notebook ended. The words are listed in docs/teaching.md."""

    name: str
    run: str = "finished"
    results: dict[str, Result] = field(default_factory=dict)  # the last of each exercise
    errors: list[str] = field(default_factory=list)

    def note(self, error: str) -> None:
        self.errors.append(_short(error))


def grade(
    path: Path,
    name: str,
    seconds: float,
    gigabytes: float = 2,
    exercise_files: Sequence[Path] = (),
    stopped: Callable[[], bool] = lambda: False,
) -> Submission:
    """Saved outputs count for nothing. Once `stopped()` is true, this raises KeyboardInterrupt."""
    submission = Submission(name)
    try:
        cells = read_code(path)
    except (OSError, ValueError) as error:
        return Submission(name, "unreadable", errors=[_short(str(error))])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        results = Path(scratch, "results.jsonl")
        kernel = Kernel(Path(scratch), gigabytes * 1e9, stopped)
        try:
            with kernel.running({RESULTS_VARIABLE: str(results)}):
                _prepare(kernel, exercise_files, any(map(_IMPORTS_MXNET.search, cells)))
                _run(kernel, cells, seconds, gigabytes, submission)
            submission.results = _read_results(results)
        except Exception as error:  # whatever it is, the other notebooks must still be graded
            submission.run = "could not run"
            submission.note(f"{type(error).__name__}: {error}")
    return submission


def _prepare(kernel: Kernel, exercise_files: Sequence[Path], as_mxnet: bool) -> None:
    prepare = f"__import__('runpy').run_path({_in_kernel.__file__!a})['prepare']"
    kernel.send(f"{prepare}(get_ipython(), {[*map(str, exercise_files)]!a}, {as_mxnet})", True)
    try:
        error = kernel.wait(_SECONDS_TO_START)
    except Crashed:
        error = "it ended. Try `tinyhybrid doctor`."
    except OutOfMemory:
        error = "it needs more than --memory allows."
    if error != "":
        raise RuntimeError(f"The kernel did not start: {error or 'it does not answer.'}")


def _run(
    kernel: Kernel, cells: list[str], seconds: float, gigabytes: float, submission: Submission
) -> None:
    """Run on past errors. When time is up, the cell that is running is interrupted.

    The later cells then get as long again. Each may use a quarter of it, as more may be endless.
    """
    end, for_one_cell = kernel.clock + seconds, seconds
    for number, code in enumerate(cells, 1):
        if kernel.clock >= end:
            submission.run = "timed out"
            return submission.note(f"cell {number} and all after it: no time was left")
        try:
            kernel.send(code)
            error = kernel.wait(min(end, kernel.clock + for_one_cell))
            if error is None:
                kernel.interrupt()
                obeyed = kernel.wait(kernel.clock + _SECONDS_TO_OBEY) is not None
                if submission.run == "finished":
                    end, for_one_cell = kernel.clock + seconds, seconds / 4
                submission.run, error = "timed out", "interrupted, as it took too long"
                if not obeyed:
                    return submission.note(f"cell {number}: took too long, and would not stop")
        except Crashed:
            submission.run = "crashed"
            return submission.note(f"cell {number}: the kernel ended")
        except OutOfMemory:
            submission.run = "out of memory"
            return submission.note(f"cell {number}: used more than {gigabytes:g} GB (--memory)")
        if error:
            submission.note(f"cell {number}: {error}")


def _read_results(path: Path) -> dict[str, Result]:
    """A notebook can write to this file as it likes, and a crash can cut a line short."""
    results: dict[str, Result] = {}
    if not path.is_file():
        return results
    with path.open("rb") as file:
        for line in iter(lambda: file.readline(100_000), b""):
            with contextlib.suppress(ValueError, TypeError, RecursionError):
                told = Result(**json.loads(line))
                name = _short(str(told.exercise))
                if told.status in STATUSES and (name in results or len(results) < _MOST_EXERCISES):
                    results[name] = Result(name, told.status, _short(str(told.message)))
    return results


def _short(note: str) -> str:
    return " ".join(note[:_LONGEST_NOTE].split()) + "..." * (len(note) > _LONGEST_NOTE)
