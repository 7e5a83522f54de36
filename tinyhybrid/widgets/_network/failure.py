"""Where in the user's code something is, and what went wrong there."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._core.errors import Error
from ..._core.origin import Origin
from ..._core.tracebacks import users_line


@dataclass(frozen=True)
class Source:
    """A line of the user's code: its `file`, its `line` number, its `place` and the `code`."""

    file: str
    line: int
    place: str  # "cell 3, line 9"
    code: str

    def __str__(self) -> str:
        return f"{self.place}:  {self.code}" if self.code else self.place

    def __contains__(self, words: str) -> bool:
        return words in str(self)


def source_of(origin: Origin | None) -> Source | None:
    if origin is None or not origin.file:
        return None
    return Source(origin.file, origin.line, origin.place, origin.code)


@dataclass
class Failure:
    """An `exception` in the user's model: its `node`, `message`, `source` line and `hint`."""

    node: str
    message: str
    source: Source | None
    hint: str
    exception: BaseException = field(repr=False)

    def __str__(self) -> str:
        return self.message

    def _notes(self) -> list[str]:
        return [str(each) for each in (self.source, self.hint) if each]


def failure_of(error: BaseException, node: str, source: Source | None = None) -> Failure:
    """Our own errors bring a hint, and a line of their own if there is no better one."""
    if isinstance(error, Error):
        return Failure(node, error.message, source or source_of(error.origin), error.hint, error)
    source = source or source_of(users_line(error, or_library=True))
    return Failure(node, f"{type(error).__name__}: {error}".removesuffix(": "), source, "", error)
