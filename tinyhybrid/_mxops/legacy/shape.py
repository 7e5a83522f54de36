"""Operators that rearrange an array's axes."""

from __future__ import annotations

import math

from ... import _ops as ops
from ..._core.errors import ShapeError
from ..._core.tensor import Tensor
from ..attrs import Shape
from ..registry import operator


def resolve_codes(old: Shape, codes: Shape, reverse: bool = False) -> Shape:
    """The shape that `Reshape` gives."""
    sizes, todo = list(old[:: -1 if reverse else 1]), list(codes[:: -1 if reverse else 1])
    new: list[int] = []
    try:
        while todo:
            code = todo.pop(0)
            if code == 0:
                new.append(sizes.pop(0))
            elif code == -2:
                new, sizes = new + sizes, []
            elif code == -3:
                new.append(sizes.pop(0) * sizes.pop(0))
            elif code == -4:
                whole = sizes.pop(0)
                new += fill_unknown((whole,), (todo.pop(0), todo.pop(0)))
            else:
                new, sizes = [*new, code], sizes[1:]
    except IndexError:
        raise ShapeError(f"the shape {old} has too few axes for the codes {codes}") from None
    return fill_unknown(old, tuple(new[:: -1 if reverse else 1]))


def fill_unknown(old: Shape, new: Shape) -> Shape:
    """Replace the -1 in `new`, if there is one, by what is left of the size of `old`."""
    total, rest = math.prod(old), math.prod(size for size in new if size != -1)
    if new.count(-1) > 1 or min(new, default=0) < -1:
        raise ShapeError(f"cannot reshape {old} into {new}: only one size may be left as -1")
    if (rest == 0 or total % rest) if -1 in new else total != rest:
        count = f"a multiple of {rest}" if -1 in new else rest
        raise ShapeError(f"cannot reshape {old} ({total} elements) into {new} ({count} elements)")
    return tuple(total // rest if size == -1 else size for size in new)


@operator("Reshape", "reshape")
def reshape(data: Tensor, *, shape: Shape, reverse: bool = False) -> Tensor:
    """Give `data` another shape, in which some numbers are codes.

    0 keeps an axis, -1 takes what is left, -2 keeps all remaining axes, -3 merges two axes, and
    -4 splits one into the next two numbers. With `reverse`, the codes are read from the right.
    """
    return ops.reshape(data, shape=resolve_codes(data.shape, shape, reverse))


@operator("Flatten", "flatten", "_npx_batch_flatten")
def flatten(data: Tensor) -> Tensor:
    """Keep the batch axis and merge all the others."""
    return ops.reshape(data, shape=(*data.shape[:1], math.prod(data.shape[1:])))
