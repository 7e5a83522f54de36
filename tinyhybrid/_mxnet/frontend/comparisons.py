"""Comparisons in `mx.nd` give the numbers 0 and 1. They are remembered, to serve as masks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from ..._core.tensor import Tensor
from .handle import Handle, arithmetic

#: The results of comparisons, each with its version: one that was overwritten is a mask no more.
compared: WeakKeyDictionary[Tensor, int] = WeakKeyDictionary()


def comparison(with_array: str, with_number: str) -> Callable[..., Any]:
    """A method such as `__lt__`."""
    compare = arithmetic(with_array, with_number)

    def method(self: Handle, other: Any) -> Any:
        result = compare(self, other)
        if result is not NotImplemented:
            compared[result._tensor] = result._tensor.written[0]
        return result

    return method


def mask_maker(array: Handle) -> Callable[[Tensor], Handle] | None:
    """A comparison that a compiled call returns is a mask too."""
    if compared.get(array._tensor) != array._tensor.written[0]:
        return None
    kind = array._kind_with_values()

    def make(tensor: Tensor) -> Any:
        compared[tensor] = tensor.written[0]
        return kind._wrap(tensor)

    return make
