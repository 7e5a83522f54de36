"""Python's `x[...]` and `x[...] = value`, translated into operators."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from ..._core import ops
from ..._core.assign import assign, refuse_recorded_write
from ..._core.errors import BoundsError, ShapeError
from ..._core.node import tick
from ..._core.state import state, using
from ..._core.tensor import Tensor
from ..._core.trace import INPUT, Trace
from ..operators.indexing import ARRAY, Key, fitted, getitem, setitem
from .convert import tensor_from
from .handle import Handle
from .masks import as_index
from .swaps import note_view, store_or_move


def get_item(array: Handle, index: Any, legacy: bool) -> Any:
    key, arrays = _translate(index, array._tensor)
    inputs = [array, *map(Handle._wrap, arrays)]
    part = array._call(getitem, inputs, {"key": key, "legacy": legacy})
    if part._tensor.written is array._tensor.written:
        note_view(part._tensor)
    return part


def set_item(target: Tensor, index: Any, value: Any) -> None:
    key, arrays = _translate(index, target, writing=True)
    source = (
        value._tensor
        if isinstance(value, Handle)
        else tensor_from(value, target.dtype, target.device)
    )
    refuse_recorded_write(target, source)
    if arrays or state.trace is not None or not isinstance(value, Handle):
        _store(target, key, arrays, source)
    else:
        part = partial(getitem, target.detached(), key=key)
        store_or_move(source, target, part, partial(_store, target, key, arrays))


def _store(target: Tensor, key: Key, arrays: list[Tensor], source: Tensor) -> None:
    if source.device is not target.device and state.trace is None:
        source = ops.transfer(source, device=target.device)
    if state.trace is None and isinstance(target.data, np.ndarray):
        _store_with_numpy(target, key, arrays, source)
        return
    with using(device=target.device):
        if state.trace is not None and _is_private_result(target, state.trace):
            state.trace.writes[target] = setitem(target, source, *arrays, key=key)
        elif key in ((...,), ((None, None, None),)):
            assign(target, fitted(ops.astype(source, target.dtype), target.shape))
        else:
            assign(target, setitem(target, source, *arrays, key=key))


def _is_private_result(tensor: Tensor, trace: Trace) -> bool:
    """Did this trace compute it, in memory that nothing shares? Then a write is a new value."""
    node: Any = tensor.node
    is_computed = trace.lift(tensor) is tensor and node.op is not INPUT
    return is_computed and not (trace.aliases.is_shared(tensor) or trace.lowering)


def _store_with_numpy(target: Tensor, key: Key, arrays: list[Tensor], source: Tensor) -> None:
    """Touches only the chosen elements, where the operator makes a whole new array."""
    given = (a if a.dtype == bool else a.astype(np.int64) for a in map(Tensor.numpy, arrays))
    index = [next(given) if k == ARRAY else slice(*k) if type(k) is tuple else k for k in key]
    try:
        with np.errstate(all="ignore"):
            target.data[(*index, *([] if ... in key else [...]))] = source.numpy()
    except IndexError as error:
        raise BoundsError(str(error)) from None
    except (ValueError, TypeError) as error:
        raise ShapeError(
            f"cannot store {source.shape} in part of {target.shape}: {error}"
        ) from None
    target.written[0] = tick()


def _translate(index: Any, indexed: Tensor, writing: bool = False) -> tuple[Key, list[Tensor]]:
    """Split an index into a hashable key and the arrays in it."""
    key: list[Any] = []
    given: dict[int, Any] = {}  # the arrays, by their place in the key
    for item in index if isinstance(index, tuple) else (index,):
        if type(item) is int or item is None or item is ...:
            key.append(item)
        elif isinstance(item, slice):
            key.append((_bound(item.start), _bound(item.stop), _bound(item.step)))
            if key[-1][2] == 0:
                raise BoundsError("the step of a slice cannot be 0")
        elif isinstance(item, np.integer):
            key.append(int(item))
        elif isinstance(item, (Handle, np.ndarray, list, tuple, range, bool, np.bool_)):
            given[len(key)] = item
            key.append(ARRAY)
        else:
            raise BoundsError(f"an index must be an integer, a slice or an array, not {item!r}")
    arrays = [
        as_index(item, indexed, tuple(key), place, writing)
        if isinstance(item, Handle)
        else tensor_from(item, None, indexed.device)
        for place, item in given.items()
    ]
    return tuple(key), arrays


def _bound(value: Any) -> int | None:
    if value is None:
        return None
    try:
        return int(value) if isinstance(value, Handle) else operator.index(value)  # type: ignore[call-overload]
    except TypeError:
        raise BoundsError(f"the bounds of a slice must be integers, not {value!r}") from None
