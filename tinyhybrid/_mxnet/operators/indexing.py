"""`x[key]`, by NumPy's rules.

A key is a tuple of: an integer, `(start, stop, step)`, None, Ellipsis, or `ARRAY`, which stands
for the operator's next input. Index arrays may be floats, since float32 is the default dtype.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..._core import ops
from ..._core.errors import BoundsError
from ..._core.spec import BOOL, INT64
from ..._core.tensor import Tensor
from .registry import operator

ARRAY = "array"
Key = tuple[Any, ...]
_EVERYTHING = (None, None, None)


class _OnNewAxis(NamedTuple):
    """A mask with no axes, as in `x[True]`, adds an axis and picks from it once or not at all."""

    positions: Tensor


@operator("_getitem", view=True)
def getitem(data: Tensor, *arrays: Tensor, key: Key, legacy: bool = False) -> Tensor:
    """`data[key]`. A `legacy` result has at least one axis."""
    result = _index(data, arrays, key)
    return ops.reshape(result, shape=(1,)) if legacy and not result.shape else result


@operator("_setitem")
def setitem(data: Tensor, value: Tensor, *arrays: Tensor, key: Key) -> Tensor:
    """A copy of `data` after `data[key] = value`."""
    is_one_mask = key == (ARRAY,) and arrays[0].spec == data.spec.with_dtype(BOOL)
    if is_one_mask and not value.shape:  # the usual case needs no data-dependent shape
        return ops.where(arrays[0], ops.astype(value, data.dtype), data)
    axis = next((i for i, item in enumerate(key) if item != _EVERYTHING), None)
    if axis is not None and key[axis] == ARRAY and _takes_whole_slices(data, arrays, key, axis):
        indices = ops.astype(arrays[0], INT64)
        shape = ops.take.spec_rule(data.spec, indices.spec, axis=axis).shape
        return ops.put(data, indices, fitted(ops.astype(value, data.dtype), shape), axis=axis)
    positions = _index(ops.reshape(ops.iota(size=data.size), shape=data.shape), arrays, key)
    flat = ops.reshape(data, shape=(data.size,))
    values = fitted(ops.astype(value, data.dtype), positions.shape)
    return ops.reshape(ops.put(flat, positions, values), shape=data.shape)


def _takes_whole_slices(data: Tensor, arrays: Sequence[Tensor], key: Key, axis: int) -> bool:
    """As `cache[:, :, positions]` does. A compiled program can store those in place."""
    rest_is_whole = all(item == _EVERYTHING for item in key[axis + 1 :])
    return rest_is_whole and len(key) <= data.ndim and arrays[0].dtype != BOOL


def fitted(value: Tensor, shape: Sequence[int]) -> Tensor:
    """Broadcast a value that is being stored. It may have extra leading axes of size 1."""
    extra = value.ndim - len(shape)
    if extra > 0 and math.prod(value.shape[:extra]) == 1:
        value = ops.reshape(value, shape=value.shape[extra:])
    return ops.broadcasted(value, shape)


def _index(data: Tensor, arrays: Sequence[Tensor], key: Key) -> Tensor:
    """First a window for the integers and slices, then one `take` for all the arrays."""
    items = _one_per_axis(data, arrays, key)
    starts: list[int] = []
    steps, window = [], []
    kept: list[int] = []  # the shape after integers drop their axes and Nones add theirs
    picks: dict[int, Tensor] = {}
    sizes = iter(data.shape)
    for item in items:
        if isinstance(item, _OnNewAxis):
            picks[len(kept)], item = item.positions, None
        if item is None:
            kept.append(1)
        if item is None or item is ...:
            continue
        size = next(sizes)
        if isinstance(item, int):
            if not -size <= item < size:
                axis = len(starts)
                raise BoundsError(f"index {item} is out of range for axis {axis} of size {size}")
            positions = range(item % size, item % size + 1)
        else:
            if isinstance(item, Tensor):
                picks[len(kept)], item = item, _EVERYTHING
            positions = range(size)[slice(*item)]
            kept.append(len(positions))
        starts.append(positions.start if positions else 0)
        steps.append(positions.step)
        window.append(len(positions))
    part = ops.slice_(data, starts=tuple(starts), steps=tuple(steps), shape=tuple(window))
    part = ops.reshaped(part, kept)
    if not picks:
        return part
    advanced = [i for i, item in enumerate(items) if isinstance(item, (int, Tensor, _OnNewAxis))]
    return _gather(part, picks, in_place=advanced[-1] - advanced[0] < len(advanced))


def _gather(x: Tensor, picks: dict[int, Tensor], in_place: bool) -> Tensor:
    """The arrays' common shape takes their place if they are neighbours, else it goes first."""
    axis = min(picks) if in_place else 0
    if not in_place:
        others = [each for each in range(x.ndim) if each not in picks]
        x = ops.transpose(x, axes=(*picks, *others))
    sizes = x.shape[axis : axis + len(picks)]
    flat, *rest = picks.values()
    if rest:
        flat = ops.wrap_index(flat, size=sizes[0])
    for size, indices in zip(sizes[1:], rest, strict=True):
        flat = flat * size + ops.wrap_index(indices, size=size)
    merged = (*x.shape[:axis], math.prod(sizes), *x.shape[axis + len(picks) :])
    return ops.take(ops.reshaped(x, merged), flat, axis=axis)


def _one_per_axis(data: Tensor, arrays: Sequence[Tensor], key: Key) -> list[Any]:
    """Spell out the Ellipsis, and turn each mask into one array of positions per axis."""
    given = iter(arrays)
    items = [next(given) if item == ARRAY else item for item in key]
    spare = data.ndim - sum(map(_axes_used, items))
    if spare < 0 or key.count(...) > 1:
        raise BoundsError(f"too many indices for an array of shape {data.shape}")
    spelled: list[Any] = []
    axis = 0
    for item in items if ... in key else [*items, ...]:
        if item is ...:
            spelled += [_EVERYTHING] * spare or [...]  # even an empty one separates arrays
            axis += spare
        elif isinstance(item, Tensor) and item.dtype == BOOL:
            spelled += _true_positions(item, data.shape[axis : axis + item.ndim])
        else:
            spelled.append(ops.astype(item, INT64) if isinstance(item, Tensor) else item)
        axis += _axes_used(item)
    return spelled


def _axes_used(item: Any) -> int:
    if isinstance(item, Tensor) and item.dtype == BOOL:
        return item.ndim
    return 0 if item is None or item is ... else 1


def _true_positions(mask: Tensor, shape: Sequence[int]) -> list[Any]:
    if mask.shape != shape:
        raise BoundsError(f"a mask of shape {mask.shape} does not fit axes of sizes {shape}")
    return unravel(ops.nonzero(mask), shape) if shape else [_OnNewAxis(ops.nonzero(mask))]


def unravel(flat: Tensor, shape: Sequence[int]) -> list[Tensor]:
    """Flat positions in an array of `shape`, as one array of positions per axis."""
    positions = []
    for size in shape[:0:-1]:
        divisor = ops.scalar_like(flat, size)
        positions.append(ops.remainder(flat, divisor))
        flat = ops.floor_divide(flat, divisor)
    return [flat, *reversed(positions)]
