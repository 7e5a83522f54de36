"""`tinyhybrid grade`: from a folder of notebooks to a file of marks, even if it is interrupted."""

from __future__ import annotations

import contextlib
import importlib.util
import itertools
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from .._core.tracebacks import users_line
from .._files.atomic import atomic_write
from ._check import exercises
from ._exercise import Exercise
from ._grade import Submission, grade
from ._handed_in import NOTEBOOK_NAME, find_notebooks, read_code
from ._in_kernel import import_file
from ._marks import NOT_GRADED, table
from ._registry import imported

_OTHER_FORMATS = (".py", ".xlsx", ".xls", ".ods", ".numbers", ".zip", ".pdf")


def grade_folder(
    folder: Path, output: Path | None, seconds: float, gigabytes: float, files: Sequence[Path]
) -> None:
    """Raises KeyboardInterrupt if it is stopped, but only after it has saved the marks so far."""
    if not folder.is_dir():
        raise ValueError(f"{str(folder)!r} is not a folder.")
    paths, others = find_notebooks(folder)
    if others:  # archives first, since a notebook may be inside
        others.sort(key=lambda path: path.suffix.lower() not in (".zip", ".gz", ".rar", ".7z"))
        some = ", ".join(repr(path.relative_to(folder).as_posix()) for path in others[:5])
        _say(
            f"Left out, as not notebooks: {some}" + f" and {len(others) - 5} more" * any(others[5:])
        )
    if not paths:
        raise ValueError(f"there are no notebooks in {str(folder)!r}.")
    if output:
        _check_output(output)
    files = list(dict.fromkeys(Path(os.path.abspath(path)) for path in files))
    of_course, own = exercises(), [name for path in files for name in _exercises_in(path)]
    rows = [Submission(path.relative_to(folder).as_posix(), NOT_GRADED) for path in paths]
    with _interrupts_noted() as stopped:
        done = 0
        with contextlib.suppress(KeyboardInterrupt):
            while done < len(paths) and not stopped():
                name = rows[done].name
                _say(f"{done + 1} of {len(paths)}: {name!r}")
                rows[done] = grade(paths[done], name, seconds, gigabytes, files, stopped)
                done += 1
        if done == len(paths):
            return _deliver(table(rows, of_course, own), output)
        if done:
            output = output and _beside(output)
            _deliver(table(rows, of_course, own), output)
        where = f"The marks so far are {f'in {str(output)!r}' if output else 'printed above'}."
        _say(f"Stopped after {done} of {len(paths)}. {where if done else 'Nothing was written.'}")
    raise KeyboardInterrupt


def _check_output(output: Path) -> None:
    """Now, and not after the long part."""
    is_notebook = any(NOTEBOOK_NAME.search(path.name) for path in (output, output.resolve()))
    with contextlib.suppress(OSError, ValueError):
        read_code(output)
        is_notebook = True  # whatever its name
    if is_notebook or output.is_dir() or output.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(f"--output should name a CSV file, not {str(output)!r}.")
    if not output.parent.is_dir():
        raise ValueError(f"cannot write {str(output)!r}: its folder does not exist.")
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise ValueError(f"cannot write {str(output)!r}: permission denied.")


def _exercises_in(path: Path) -> list[str]:
    name, start = path.stem, f"--exercises {path.name!r}"
    if not path.is_file():
        raise ValueError(f"--exercises: there is no file {str(path)!r}.")
    if path.suffix != ".py" or not name.isidentifier():
        raise ValueError(f"{start}: students import it, so it needs a name like week_3.py.")
    origin = getattr(importlib.util.find_spec(name), "origin", None) or ""
    is_installed = name in sys.stdlib_module_names or f"-packages{os.sep}{name}" in origin
    is_same = os.path.isfile(origin) and path.samefile(origin)
    if (is_installed or name in sys.modules) and not is_same:
        raise ValueError(f"{start}: another module is called {name}, so rename the file.")
    try:
        with contextlib.redirect_stdout(sys.stderr):  # the marks may go to stdout
            import_file(str(path))
    except (Exception, SystemExit) as error:
        line = users_line(error)
        where = f" ({line.place})" if line else ""
        raise ValueError(f"{start} raised {type(error).__name__}: {error}{where}") from None
    if not (names := list(imported(name, Exercise))):
        raise ValueError(f"{start} has no function under `@exercise`.")
    return names


@contextlib.contextmanager
def _interrupts_noted() -> Iterator[Callable[[], bool]]:
    """Ctrl-C is only noted, so it cannot cut short the ending of a kernel or the saving."""
    signals: list[int] = []
    with contextlib.ExitStack() as afterwards:
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) != signal.SIG_IGN:  # as `nohup` leaves it
                before = signal.signal(number, lambda which, _: signals.append(which))
                afterwards.callback(signal.signal, number, before)
        yield lambda: bool(signals)


def _beside(output: Path) -> Path:
    """A new name for part of the marks, since an earlier file may hold more of them."""
    if output.exists() and not output.is_file():  # a pipe or a device
        return output
    output = output.resolve() if output.is_symlink() else output
    stems = (f"{output.stem}-partial{f'-{n}' * (n > 1)}" for n in itertools.count(1))
    return next(path for path in map(output.with_stem, stems) if not os.path.lexists(path))


def _deliver(marks: str, output: Path | None) -> None:
    try:
        if output:
            with atomic_write(output) as file:
                file.write(marks.encode("utf-8-sig"))  # so that Excel reads UTF-8
        else:
            sys.stdout.buffer.write(marks.replace("\r\n", os.linesep).encode())
            sys.stdout.flush()
    except (OSError, ValueError) as error:  # a full disk, or Excel has the file open
        _say(marks.replace("\r\n", "\n"))
        raise ValueError(f"cannot write the marks, so they are shown above: {error}") from None


def _say(words: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may have gone
        print(words, file=sys.stderr, flush=True)
