"""Copies that wait for each other, and then go as one kernel.

A backward pass ends by copying each gradient to its place, and most of those are tiny.
"""

from __future__ import annotations

import functools

import numpy as np

from .._core.program import Operand
from .._core.spec import Spec
from ._binders.merge import merged
from ._binders.move import move
from ._binders.plan import Plan
from ._card import Card
from ._launch import Kernels
from ._memory import DeviceArray

_WORD = np.dtype("uint32")
_MOST_BYTES, _MOST_COPIES, _FEWEST_FOR_A_KERNEL = 2**20, 64, 3


class Copies:
    """Use it with the card locked, and `launch` before any other work, so that order is kept."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self.waiting: list[tuple[DeviceArray, DeviceArray, int]] = []
        self._blocks: set[int] = set()  # their addresses
        self._kernels = functools.lru_cache(64)(self._kernels_for)

    def add(self, target: DeviceArray, source: DeviceArray) -> bool:
        """Take this copy, unless it is large, or shares memory with itself or with another."""
        nbytes = target.nbytes
        if not 0 < nbytes <= _MOST_BYTES or (nbytes | target.address | source.address) % 4:
            return False
        to, of = target.block, source.block
        if to is None or of is None or to.lent or of.lent:  # a borrower cannot know that it waits
            return False
        blocks = {to.address, of.address}
        if len(blocks) < 2 or blocks & self._blocks or len(self.waiting) == _MOST_COPIES:
            return False
        self._blocks |= blocks
        self.waiting.append((target, source, nbytes))
        return True

    def launch(self) -> None:
        """If this fails or is interrupted, the copies still wait. Repeating one does no harm."""
        copies, self.waiting = self.waiting, []  # launching may enter the card again
        try:
            if len(copies) < _FEWEST_FOR_A_KERNEL:
                for target, source, nbytes in copies:
                    self._card.copy_bytes(target.address, source.address, nbytes)
            else:
                kernels = self._kernels(*[nbytes for _, _, nbytes in copies])
                kernels.run([array.address for copy in copies for array in copy[:2]])
        except BaseException:
            self.waiting = copies
            raise
        self._blocks.clear()

    def _kernels_for(self, *sizes: int) -> Kernels:
        plan = Plan(self._card, 2 * len(sizes))
        for i, nbytes in enumerate(sizes):
            spec = Spec((nbytes // 4,), _WORD)
            move(plan, Operand(2 * i + 1, 0, spec), Operand(2 * i, 0, spec))
        return Kernels(self._card, merged(plan.steps, 0), as_graph=True)
