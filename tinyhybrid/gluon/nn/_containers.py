"""Blocks that are made of other blocks, or of a plain function."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Callable, Iterator
from typing import Any

from ... import ndarray
from ..._core.errors import ArgumentError, BoundsError, warn
from ..block import Block, HybridBlock


class _Stack(Block):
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

    def _empty_twin(self) -> _Stack:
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


class Sequential(_Stack):
    """Run blocks one after another. `add` them; then index, slice or iterate as with a list."""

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


class HybridSequential(_Stack, HybridBlock):
    """A `Sequential` that `hybridize()` compiles as one graph."""

    def hybrid_forward(self, F: Any, x: Any, *others: Any) -> Any:
        return self._chain(x, *others)


class _SideBySide(_Stack):
    def __init__(self, axis: int = -1, prefix: str | None = None, params: Any = None) -> None:
        super().__init__(prefix, params)
        if not isinstance(axis, numbers.Integral):
            hint = "Give it its children with .add(layer, ...)."
            raise ArgumentError(f"axis must be an integer, not a {type(axis).__name__}", hint)
        self.axis: int = int(axis)

    def _chain(self, x: Any, *others: Any) -> Any:
        F: Any = ndarray  # its functions take every kind of array, and symbols
        return F.concat(*[block(x, *others) for block in self], dim=self.axis)

    def _empty_twin(self) -> _Stack:
        return type(self)(self.axis)


class Concatenate(_SideBySide, Sequential):
    """Give every child the same input, and join their outputs along `axis`."""


class HybridConcatenate(_SideBySide, HybridSequential):
    """A `Concatenate` that `hybridize()` compiles as one graph."""


class Identity(HybridBlock):
    """Return the input: the shortcut among the branches of a `Concatenate`."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x


def _resolve(function: str | Callable[..., Any]) -> tuple[str, Callable[..., Any]]:
    """A function's name, and the function."""
    if callable(function):
        return getattr(function, "__name__", type(function).__name__), function
    for module in (ndarray, ndarray.np, ndarray.npx):
        if isinstance(function, str) and callable(getattr(module, function, None)):
            return function, getattr(module, function)
    raise ArgumentError(f"{function!r} is neither a function nor the name of an operator")


class Lambda(Block):
    """A function as a block: `Lambda(lambda x: x * 2)`, or an operator's name, `Lambda("tanh")`."""

    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(prefix)
        self._func_name, self._func = _resolve(function)[0], function

    def forward(self, *args: Any) -> Any:
        return _resolve(self._func)[1](*args)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._func_name})"


class HybridLambda(HybridBlock):
    """A function as a hybrid block: `lambda F, x: F.tanh(x)`, `lambda x: x * 2`, or "tanh".

    The function is given `F` if its first parameter is called that, or if it needs one more
    argument than there are inputs.
    """

    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(prefix)
        self._func_name, self._func = _resolve(function)[0], function
        self._required = _required_parameters(function) if callable(function) else []

    def hybrid_forward(self, F: Any, *args: Any) -> Any:
        wants_module = self._required[:1] == ["F"] or len(self._required) > len(args)
        return _resolve(self._func)[1](*((F, *args) if wants_module else args))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._func_name})"


def _required_parameters(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # some built-in functions do not tell
        return []
    return [p.name for p in parameters if p.kind < p.VAR_POSITIONAL and p.default is p.empty]
