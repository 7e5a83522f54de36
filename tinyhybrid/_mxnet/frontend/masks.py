"""Masks in `mx.nd`, whose comparisons give the numbers 0 and 1 and not booleans.

MXNet reads those as row numbers, so that `x[x > 0]` picks rows 0 and 1. Here the result of a
comparison is remembered, and acts as a mask. What only looks like one is refused.
"""

from __future__ import annotations

import re
from typing import Any

from ..._core.errors import BoundsError
from ..._core.jit import Untraceable
from ..._core.spec import BOOL, Shape
from ..._core.state import state
from ..._core.tensor import Tensor
from ..operators import OPERATORS
from ..operators.indexing import ARRAY, Key
from .handle import Handle, compared

_TEST = re.compile("equal|greater|lesser|logical")
_KEEPS_MASKS = re.compile("(?i).*(mul|add|maximum|minimum|rminus_scalar|reshape|squeeze|getitem)")
_AS_ROWS = "To pick rows by their numbers, use mx.nd.take(x, index)."


def as_index(index: Handle, data: Tensor, key: Key, place: int, writing: bool) -> Tensor:
    """What `index`, which is item `place` of the `key`, stands for: itself, or booleans."""
    tensor = index._tensor
    if not (tensor.spec.known and data.spec.known) or tensor.dtype == BOOL:
        return tensor
    sizes, alone = _indexed_sizes(data.shape, key, place, tensor.ndim), key.count(ARRAY) == 1
    fits = sizes == tensor.shape
    watch, may_be_mask = state.watch, (fits and hasattr(index, "asscalar")) or tensor in compared
    may_change = (
        watch and watch.strict and tensor.data is not None and tensor not in watch.constants
    )
    if may_be_mask and may_change:
        raise Untraceable("it is given an index that may be a mask at one call and not the next")
    if compared.get(tensor) == tensor.written[0]:
        # `table[scores > 0]` is a fair way to choose between two rows.
        may_choose = sizes[:1] == (2,) and not (writing and alone)
        if may_choose and not (fits and alone):
            return tensor
        if not fits:
            message = f"a mask of shape {tensor.shape} does not fit axes of sizes {sizes}"
            raise BoundsError(message, hint=_AS_ROWS)
        if not may_choose or tensor.ndim > 1:
            return OPERATORS["Cast"](tensor, dtype=BOOL)
    elif not (fits and alone and hasattr(index, "asscalar") and _looks_like_mask(tensor)):
        return tensor  # only `mx.nd` has `asscalar`, and only it has masks that are numbers
    raise BoundsError(
        "this index of zeros and ones could be a mask, or the row numbers 0 and 1",
        hint=f"For a mask, index with index.astype('bool'). {_AS_ROWS}",
    )


def _indexed_sizes(shape: Shape, key: Key, place: int, count: int) -> Shape:
    """The `count` axes that a mask at this place would cover."""
    before, after = (
        sum(item is not None and item is not ... for item in side)
        for side in (key[:place], key[place + 1 :])
    )
    first = max(len(shape) - after - count, 0) if ... in key[:place] else before
    return shape[first : first + count]


def _looks_like_mask(index: Tensor) -> bool:
    """As `(x > 0) * (x < 1)` does. A few row numbers, above all integers, may do so by chance."""
    if index.size <= (16 if index.dtype.kind == "i" and index.dtype.itemsize >= 4 else 2):
        return False
    if index.data is None:
        return _comes_from_tests(index, depth=8)
    values = index.numpy()
    return bool(((values == 0) | (values == 1)).all())


def _comes_from_tests(tensor: Tensor, depth: int) -> bool:
    """A trace has no values, but it has the history."""
    node: Any = tensor.node
    if node is None or depth == 0:
        return False
    if _TEST.search(node.op.name):
        return True
    keeps = _KEEPS_MASKS.fullmatch(node.op.name)
    return bool(keeps) and all(_comes_from_tests(each, depth - 1) for each in node.inputs)
