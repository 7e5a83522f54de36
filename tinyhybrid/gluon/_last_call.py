"""What a block remembers of a call with keywords or settings, so that a view can repeat it."""

from __future__ import annotations

from typing import Any

from .._core.tree import flatten
from .._frontend.handle import Handle


class LastCall:
    """The class and Spec of each array, and all else as it was given."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        arrays, self.structure = flatten((args, kwargs), Handle)
        self.arrays = [(type(each), each._tensor.spec) for each in arrays]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # an argument may be something that cannot be copied or saved
