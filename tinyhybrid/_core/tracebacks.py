"""A traceback ends at the user's line: our own frames are left out when the mistake is theirs.

Set `TINYHYBRID_FULL_TRACEBACKS=1` to see them. A fault of ours always shows them.
"""

from __future__ import annotations

import os
import sys
from types import TracebackType
from typing import Any

from .origin import Origin, is_ours

_previous_hook: Any = None


class UsersMistake(BaseException):
    """An error whose message says all that our frames could."""

    def _render_traceback_(self) -> list[str]:
        """IPython calls this to show the error."""
        shorten(self)
        renderer = sys.modules["IPython"].get_ipython().InteractiveTB
        return renderer.structured_traceback(type(self), self, self.__traceback__)


def shorten(error: BaseException | None) -> None:
    """Unlink our frames from the traceback of `error`, and of the errors that led to it."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        entries = _entries(error.__traceback__)
        theirs = [each for each in entries if not is_ours(each.tb_frame.f_code.co_filename)]
        expected = isinstance(error, (UsersMistake, KeyboardInterrupt))
        if entries and (expected or entries[-1] in theirs) and not _wanted_in_full():
            # Python 3.10 holds on to the first entry of an error on its way, so that is linked too.
            chain = list(dict.fromkeys([entries[0], *theirs]))
            for entry, following in zip(chain, [*chain[1:], None], strict=True):
                entry.tb_next = following
            error.__traceback__ = theirs[0] if theirs else None
        error = error.__cause__ or error.__context__


def shorten_when_uncaught() -> None:
    """Called as the first error is made, so that a program without one keeps Python's own hook."""
    global _previous_hook
    if _previous_hook is None:
        _previous_hook, sys.excepthook = sys.excepthook, _report


def users_line(error: BaseException, or_library: bool = False) -> Origin | None:
    """The user's last line before `error`. With `or_library`, a library's will do otherwise."""
    lines = [
        Origin(each.tb_frame.f_code.co_filename, each.tb_lineno, ())
        for each in reversed(_entries(error.__traceback__))
        if not is_ours(each.tb_frame.f_code.co_filename)
    ]
    own = [line for line in lines if not _is_library(line.file)]
    return next(iter(own + lines if or_library else own), None)


def _is_library(filename: str) -> bool:
    standard = filename.startswith((os.path.dirname(os.__file__) + os.sep, "<frozen "))
    compiled = filename.endswith((".pyx", ".pxi")) and not os.path.isabs(filename)
    return standard or compiled or "site-packages" in filename or "dist-packages" in filename


def _report(kind: type[BaseException], error: BaseException, entry: TracebackType | None) -> None:
    if isinstance(error, UsersMistake):
        shorten(error)
        entry = error.__traceback__
    _previous_hook(kind, error, entry)


def _entries(entry: TracebackType | None) -> list[TracebackType]:
    found = []
    while entry is not None:
        found.append(entry)
        entry = entry.tb_next
    return found


def _wanted_in_full() -> bool:
    return os.environ.get("TINYHYBRID_FULL_TRACEBACKS", "0") not in ("", "0")
