"""Where in the user's code something is, and what went wrong there."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._core.origin import Origin


@dataclass(frozen=True)
class Source:
    """A line of the user's code."""

    file: str
    line: int
    place: str  # "cell 3, line 9"
    code: str

    @classmethod
    def of(cls, origin: Origin | None) -> Source | None:
        if origin is None or not origin.file:
            return None
        return cls(origin.file, origin.line, origin.place, origin.code)

    def __str__(self) -> str:
        return f"{self.place}:  {self.code}" if self.code else self.place

    def __contains__(self, words: str) -> bool:
        return words in str(self)


@dataclass
class Failure:
    """An exception in the user's model: the node where it stopped, and what it said."""

    node: str
    message: str
    source: Source | None
    hint: str
    exception: BaseException = field(repr=False)

    def __str__(self) -> str:
        return self.message
