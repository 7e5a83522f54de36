"""Raising for an index that a kernel found out of range, long after Python had moved on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._core.errors import BoundsError
from .._core.origin import Origin, current_origin

if TYPE_CHECKING:
    from ._card import Card


class Site(NamedTuple):
    """A place where indices are checked. A kernel gets it as a number, and notes that number."""

    noun: str
    allowed: str
    origin: Origin | None = None  # None: wherever the launch is called from


class BadIndices:
    """The `Note` of `kernels/index.cu`, and what its numbers mean."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self.note, self._blank = (card.upload(np.zeros(2, np.uint64)) for _ in range(2))
        self.possible = False  # has any checking kernel been launched since the last look?
        self._numbers: dict[Any, int] = {}
        self._sites: list[tuple[Site, Origin]] = []

    def number(self, site: Site) -> int:
        origin = site.origin or current_origin()
        key = site.noun, site.allowed, origin.file, origin.line, origin.blocks
        if key not in self._numbers:
            self._sites.append((site, origin))
            self._numbers[key] = len(self._sites)
        return self._numbers[key]

    def raise_any(self) -> None:
        if not self.possible:
            return
        note = self._card.read(self.note)
        self.possible = False
        if note[0]:
            self._card.write(self.note, self._blank)
            site, origin = self._sites[int(note[0]) - 1]
            error = BoundsError(
                f"{site.noun} {note.view(np.float64)[1]:.12g} is out of range{site.allowed}",
                hint="A GPU reports this only at the next read. What came of that index is wrong.",
            )
            error.origin = origin
            raise error
