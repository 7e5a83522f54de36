"""Files that are written bit by bit, with no `with` block to say whether all went well.

MXNet's programs finish a record file by closing it, by dropping the writer or just by ending. All
three also happen when a program fails, and half a file must not then replace a whole one.
"""

from __future__ import annotations

import ast
import contextlib
import dis
import functools
import linecache
import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from .._core.errors import Error, warn
from .atomic import atomic_writes

_SCRIPT = "__main__", "<module>"


class OpenEnded:
    """New contents for some files, which replace the old at `finish` unless something failed."""

    def __init__(self, *paths: str) -> None:
        self._name, self._process = paths[0], os.getpid()
        self._stack = contextlib.ExitStack()
        self._files = self._stack.enter_context(atomic_writes(*paths))
        self.is_open, self._script = True, _script_frame()
        self._replaces = any(map(os.path.isfile, paths))
        _note_exits()
        self._note_old_errors()

    def _note_old_errors(self) -> None:
        """An error that came before the latest write did not end the writing."""
        self._handled, self._uncaught = _identity(sys.exc_info()[1]), _identity(_last_uncaught())

    @contextlib.contextmanager
    def _or_discarded(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.is_open = False
            self._stack.__exit__(type(error), error, error.__traceback__)
            raise

    def write(self, *pieces: bytes | bytearray) -> None:
        """Add a piece to each file. If that fails, all the new contents are given up."""
        with self._or_discarded():
            for file, piece in zip(self._files, pieces, strict=False):
                file.write(piece)
        self._note_old_errors()

    def discard(self) -> None:
        with contextlib.suppress(Error), self._or_discarded():
            raise Error

    def finish(self, dropped: bool = False) -> None:
        """`dropped` says that nobody asked for this: the writer or the program came to an end."""
        if not self.is_open or self._process != os.getpid():
            return
        if failure := self._failure(dropped):
            self.discard()
            warn(f"{self._name} is left as it was, because {failure} ended the writing.")
        else:
            self.is_open = False
            self._stack.close()

    def _failure(self, dropped: bool) -> str | None:
        error = sys.exc_info()[1]
        if error is not None and error.__traceback__ and _identity(error) != self._handled:
            # `except KeyboardInterrupt: writer.close()` means it. `finally` runs in any case.
            clause = _except_clause(error.__traceback__.tb_frame)
            if not (is_good_end(error) or (clause and not _gives_up(clause))):
                return type(error).__name__
        if dropped and _identity(_last_uncaught()) != self._uncaught:
            return type(_last_uncaught()).__name__
        if not dropped or error is not None:
            return None
        if (frame := _dropping_frame()) is None:
            return self._bad_exit()
        # An error keeps the variables of the function that it ended until it has been handled.
        return "an error" if _instruction(frame) == "POP_EXCEPT" or _except_clause(frame) else None

    def _bad_exit(self) -> str | None:
        """What ended the program, unless it ran to its last line or is known to have succeeded."""
        script = self._script
        if script is None or _instruction(script).startswith("RETURN") or _last_uncaught():
            return None
        if _exits:
            return f"sys.exit({_exits[-1]!r})" if _exits[-1] else None
        return "an exit before close()" if self._replaces else None


_exits: list[Any] = []


@functools.cache
def _note_exits() -> None:
    """Python does not tell the code that runs at the end with what status the program ends."""
    leave = sys.exit

    @functools.wraps(leave)
    def noting(status: Any = None, /) -> Any:
        _exits[:] = [status]
        leave(status)

    sys.exit = noting


def _script_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame and (frame.f_globals.get("__name__"), frame.f_code.co_name) != _SCRIPT:
        frame = frame.f_back
    return frame


def _instruction(frame: FrameType) -> str:
    """The one that it is running, or that it ran last."""
    return dis.opname[frame.f_code.co_code[frame.f_lasti]]


def is_good_end(error: BaseException) -> bool:
    is_exit = isinstance(error, SystemExit) and not error.code
    return is_exit or isinstance(error, (StopIteration, GeneratorExit))


def _last_uncaught() -> BaseException | None:
    """The error that ends this script, or that ended a cell of this notebook."""
    return getattr(sys, "last_value", None)


def _identity(error: BaseException | None) -> tuple[object, ...]:
    """Stands for the error, which would keep its frames alive, and the writer in them."""
    return id(error), type(error), error and error.__traceback__ and error.__traceback__.tb_lasti


def _dropping_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__") in (__name__, "weakref"):
        frame = frame.f_back
    return frame


def _except_clause(frame: FrameType | None) -> ast.ExceptHandler | None:
    """The innermost one that the frame is in. Only the source tells it from a `finally`."""
    if frame is None or frame.f_lineno is None:
        return None
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    except SyntaxError:
        return None
    clauses = (node for node in ast.walk(tree) if isinstance(node, ast.ExceptHandler))
    around = [each for each in clauses if each.lineno <= frame.f_lineno <= (each.end_lineno or 0)]
    return around[-1] if around else None


def _gives_up(clause: ast.ExceptHandler) -> bool:
    return any(
        isinstance(node, ast.Raise) or "exit" in (getattr(node, "attr", 0), getattr(node, "id", 0))
        for node in ast.walk(clause)
    )
