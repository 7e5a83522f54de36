"""The parameters that one step updates. Usually those of the next step are the same."""

from __future__ import annotations

from operator import attrgetter
from typing import Any

from .._kernels.machine import native
from ..optimizer import Optimizer
from ..optimizer._compiled import Slot
from ._parameter import Parameter

_WATCHED = "_copies", "_grad_req", "lr_mult", "wd_mult"
_settings, _node, _fresh = attrgetter(*_WATCHED), attrgetter("node"), attrgetter("fresh")


class Due:
    """The slots of those parameters, by index, and the means to tell that nothing has changed."""

    def __init__(self, params: list[Parameter], slots: dict[int, Slot], compiled: bool) -> None:
        self._params, self.indices, self.slots = params, list(slots), list(slots.values())
        self._weights = [slot[0] for slot in self.slots]
        self.leaves: list[Any] = list(map(_node, self._weights))
        self.all_at_once = compiled and len({weight.device for weight in self._weights}) == 1
        self.replicated = [params[i]._tensors() for i in slots if len(params[i]._copies) > 1]
        self._settings = list(map(_settings, params))

    def again(self) -> bool:
        """Is every parameter as it was, but with a new gradient?"""
        return (
            list(map(_settings, self._params)) == self._settings
            and list(map(_node, self._weights)) == self.leaves
            and all(map(_fresh, self.leaves))
        )

    def shortcut(self, optimizer: Optimizer, batch_size: Any) -> Any:
        """After a step, a native object that repeats it; or None."""
        plain = self.all_at_once and type(batch_size) in (int, float)
        program = optimizer._steady_program() if plain else None
        if program is None or program.shortcut is None:
            return None
        facts: list[Any] = [(p, name, getattr(p, name)) for p in self._params for name in _WATCHED]
        facts += [(weight, "node", weight.node) for weight in self._weights]
        facts += [(optimizer, *each) for each in vars(optimizer).items() if each[0] != "num_update"]
        return native.RepeatedUpdate(
            optimizer,
            batch_size,
            facts,
            self.leaves,
            self.indices,
            program.shortcut,
            program.inputs,
        )
