"""Ways to make a batch from a list of samples, for a DataLoader's `batchify_fn`.

`use_shared_mem` is accepted and never changes a result: workers send their batches by themselves.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._core.errors import ArgumentError, ShapeError
from ..._mxnet.frontend.checks import count
from ._stacking import as_batch, columns_of, default_batchify_fn, values_of

__all__ = ["Append", "AsList", "Group", "Pad", "Stack"]
__dir__ = __all__.copy


class Stack:
    """Stack samples of one shape along a new first axis. This is the default."""

    def __init__(self, use_shared_mem: bool = False) -> None:
        pass

    def __call__(self, data: Sequence[Any]) -> Any:
        return default_batchify_fn(data)


class Pad:
    """Stack samples after padding the end of each axis with `val`, which is 0 by default.

    With `round_to`, the sizes that differ between samples are rounded up to a multiple of it.
    """

    def __init__(
        self,
        val: float | None = None,
        dtype: Any = None,
        round_to: int | None = None,
        use_shared_mem: bool = False,
    ) -> None:
        self._value, self._dtype = val or 0, dtype
        self._multiple = 1 if round_to is None else count("round_to", round_to)

    def __call__(self, data: Sequence[Any]) -> Any:
        arrays = list(map(values_of, data))
        if len({each.ndim for each in arrays}) != 1:
            shapes = list(dict.fromkeys(each.shape for each in arrays))
            raise ShapeError(f"can only pad samples with one number of axes, not {shapes[:4]}")
        shape = [
            max(sizes) + (-max(sizes) % self._multiple if min(sizes) < max(sizes) else 0)
            for sizes in zip(*(each.shape for each in arrays), strict=True)
        ]
        dtypes = {each.dtype for each in arrays if each.size} or {arrays[0].dtype}
        dtype = np.dtype(self._dtype or np.result_type(*dtypes))
        with np.errstate(invalid="ignore"):
            value = np.array(self._value).astype(dtype)
        if dtype.kind != "f" and value.item() != self._value:
            raise ArgumentError(f"{dtype} cannot hold the padding {self._value}", "Pass a dtype.")
        batch = np.full((len(arrays), *shape), value)
        for row, array in enumerate(arrays):
            corner: Any = (row, *map(slice, array.shape))
            batch[corner] = array
        return as_batch(batch, data[0])


class Append:
    """A list with an array for each sample. With `expand`, each gets a batch axis of size 1."""

    def __init__(
        self, expand: bool = True, batch_axis: int = 0, use_shared_mem: bool = False
    ) -> None:
        self._axes = (batch_axis,) if expand else ()

    def __call__(self, data: Sequence[Any]) -> list[Any]:
        return [as_batch(np.expand_dims(values_of(each), self._axes).copy(), each) for each in data]


class Group:
    """Use one function for each part of the samples: `Group(Pad(), Stack())`."""

    def __init__(self, fn: Any, *args: Callable[..., Any]) -> None:
        self._functions = (*fn, *args) if isinstance(fn, (list, tuple)) else (fn, *args)
        if not all(map(callable, self._functions)):
            raise ArgumentError(f"Group needs functions, not {self._functions}")

    def __call__(self, data: Sequence[Any]) -> tuple[Any, ...]:
        columns = columns_of(data, len(self._functions))
        return tuple(fn(column) for fn, column in zip(self._functions, columns, strict=True))


class AsList:
    """Leave the samples as they are, in a list. This suits text."""

    def __call__(self, data: Sequence[Any]) -> list[Any]:
        return list(data)
