"""Blocks whose children run one after another."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._core.errors import BoundsError, warn
from ..block import Block, HybridBlock


class Stack(Block):
    """A list of blocks."""

    def add(self, *blocks: Block) -> None:
        """Put blocks at the end."""
        for block in blocks:
            self.register_child(block)

    def _chain(self, x: Any, *others: Any) -> Any:
        for block in self._children.values():
            x, others = block(x, *others), ()
            if isinstance(x, (tuple, list)) and x:
                x, others = x[0], tuple(x[1:])
        return (x, *others) if others else x

    def _empty_twin(self) -> Stack:
        return type(self)()

    def __getitem__(self, key: int | slice) -> Any:
        """One block, or a container of the same kind that shares a slice of them."""
        blocks = list(self._children.values())
        if not isinstance(key, slice):
            try:
                return blocks[key]
            except IndexError:
                raise BoundsError(f"there is no layer {key} among {len(blocks)}") from None
        part = self._empty_twin()
        part._naming.prefix, part._naming.by_hand = self.prefix, self._naming.by_hand
        part.add(*blocks[key])
        return part

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self._children.values()))

    def __len__(self) -> int:
        return len(self._children)


class Sequential(Stack):
    """Run blocks one after another. `add` them; then index, slice or iterate as with a list."""

    _is_sequence = True  # so `summary` lists only its layers

    def forward(self, x: Any, *others: Any) -> Any:
        return self._chain(x, *others)

    def hybridize(self, active: bool = True, **options: Any) -> None:
        """Compile each child on its own. `HybridSequential` compiles them as one graph."""
        if active and self._children and all(isinstance(each, HybridBlock) for each in self):
            warn(
                f"All children of this Sequential layer {self.prefix!r} are HybridBlocks. "
                "A HybridSequential would compile them as one graph, which is faster."
            )
        super().hybridize(active, **options)


class HybridSequential(Stack, HybridBlock):
    """A `Sequential` that `hybridize()` compiles as one graph."""

    _is_sequence = True

    def hybrid_forward(self, F: Any, x: Any, *others: Any) -> Any:
        return self._chain(x, *others)
