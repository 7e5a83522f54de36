"""Which tensors of a trace would share memory in eager code.

Real tensors share memory if they share their `written`. In a graph a view is a value of its own,
so it would keep its old numbers when what it shows is overwritten. A trace has to refuse that.
"""

from __future__ import annotations

from collections.abc import Iterable

from .tensor import Tensor


class Aliases:
    def __init__(self) -> None:
        self.overwritten: set[Tensor] = set()
        self.stale: set[Tensor] = set()  # views of what was overwritten afterwards
        self._owners: dict[Tensor, set[Tensor]] = {}  # of each view
        self._views: dict[Tensor, list[Tensor]] = {}  # of each owner

    def owners(self, tensor: Tensor) -> set[Tensor]:
        """Whose memory it may be."""
        return self._owners.get(tensor) or {tensor}

    def is_shared(self, tensor: Tensor) -> bool:
        return tensor in self._owners or tensor in self._views

    def share(self, view: Tensor, sources: Iterable[Tensor]) -> None:
        """`view` may be the memory of any of `sources`."""
        self._owners[view] = {owner for source in sources for owner in self.owners(source)}
        for owner in self._owners[view] - {view}:
            self._views.setdefault(owner, []).append(view)

    def overwrite(self, tensor: Tensor) -> None:
        self.overwritten |= self.owners(tensor)
        self.stale.update(self._views.get(tensor, ()))
