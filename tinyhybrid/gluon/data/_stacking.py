"""Making one array of many samples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._core import ops
from ..._core.device import CPU
from ..._core.errors import ArgumentError, DTypeError, ShapeError
from ..._core.state import state
from ..._core.tensor import from_numpy
from ..._mxnet.frontend.convert import tensor_from
from ..._mxnet.frontend.data_frames import without_index
from ..._mxnet.frontend.legacy import NDArray
from ..._mxnet.frontend.numpy_array import default_kind, ndarray


def _kind_for(sample: Any) -> type[NDArray]:
    return ndarray if isinstance(sample, ndarray) else default_kind()


def as_batch(values: Any, sample: Any = None) -> NDArray:
    """Take over a NumPy array. It becomes an `mx.np` array in NumPy mode, or if `sample` is one."""
    return _kind_for(sample)._wrap(from_numpy(values))


def values_of(sample: Any) -> Any:
    """The numbers of a sample, for reading only."""
    if isinstance(sample, NDArray):
        return sample._tensor.numpy()
    return sample if isinstance(sample, np.ndarray) else tensor_from(sample, None, CPU).data


def default_batchify_fn(data: Sequence[Any]) -> Any:
    """Stack samples along a new first axis. Tuples become a list of batches, one for each part."""
    if not len(data):
        raise ArgumentError("a batch needs at least one sample")
    first = data[0]
    if isinstance(first, tuple) or (isinstance(first, list) and _is_mixed(first)):
        return [default_batchify_fn(column) for column in columns_of(data, len(first))]
    if isinstance(first, Mapping):
        for sample in data:
            if not isinstance(sample, Mapping) or sample.keys() != first.keys():
                raise ShapeError(f"each sample needs the keys {list(first)}, unlike {sample!r:.80}")
        return {key: default_batchify_fn([each[key] for each in data]) for key in first}
    if isinstance(first, NDArray) and (state.recording or first._tensor.device is not CPU):
        return _kind_for(first)._wrap(ops.stack([each._tensor for each in data]))
    parts = [
        each._tensor.numpy() if isinstance(each, NDArray) else without_index(each) for each in data
    ]
    try:
        values = np.array(parts)
    except ValueError:
        shapes = list(dict.fromkeys(values_of(each).shape for each in data))
        raise ShapeError(
            f"cannot stack samples of different shapes, such as {shapes[0]} and {shapes[-1]}",
            hint="Resize them, or pad them with batchify_fn=gluon.data.batchify.Pad().",
        ) from None
    if values.dtype.kind not in "fiub":
        odd = next((each for each in parts if np.asarray(each).dtype.kind not in "fiub"), first)
        raise DTypeError(
            f"cannot make a batch of {type(odd).__name__} samples, such as {odd!r:.60}",
            hint="Turn them into numbers, or give the DataLoader a batchify_fn.",
        )
    return as_batch(values, first)


def _is_mixed(parts: list[Any]) -> bool:
    """Is this list something like [image, label], rather than the rows of one array?"""
    return len({getattr(each, "shape", ()) for each in parts}) > 1


def columns_of(samples: Sequence[Any], count: int) -> list[list[Any]]:
    for sample in samples:
        if not isinstance(sample, (tuple, list)) or len(sample) != count:
            raise ShapeError(f"each sample must have {count} parts, but one is {sample!r:.80}")
    return [list(column) for column in zip(*samples, strict=True)]


def takes_batches(transform: Any) -> bool:
    """Can `on_batch` give a whole batch of images just what it would give each of them?"""
    return hasattr(transform, "_takes_batches") and transform._takes_batches()


def draws_of(transform: Any) -> tuple[str, ...]:
    """Of a transform that takes batches: whose generator each of its random steps draws from."""
    return getattr(transform, "_draws_from", ())


def on_batch(transform: Any, images: NDArray) -> NDArray:
    """A plain call would make one random choice for all the images. This makes one for each."""
    return transform._on_each(images) if draws_of(transform) else transform(images)
