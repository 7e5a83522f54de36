"""The file of `Trainer.save_states`: an array file, with a JSON description as one more array."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from .._core.errors import Error
from .._core.spec import FLOAT16
from .._core.state import using
from .._core.tensor import Tensor, from_numpy
from .._core.tree import flatten, unflatten
from .._formats.arrays import load_arrays, save_arrays
from .._formats.reader import parse_json
from .._frontend.handle import Handle
from ..optimizer import Updater
from ._parameter import Parameter

_VERSION = 1
_DESCRIPTION = "trainer.json"


def save(path: str | os.PathLike[str], updater: Updater, parameters: Sequence[Parameter]) -> None:
    optimizer = updater.optimizer
    settings = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in vars(optimizer).items()
        if isinstance(value, Real) and not name.startswith("_") and name != "rescale_grad"
    }
    description = {
        "version": _VERSION,
        "optimizer": type(optimizer).__name__,
        "parameters": len(parameters),
        "settings": settings,
        "counts": list(optimizer._index_update_count.items()),
        "states": list(updater.states),
    }
    arrays = {_DESCRIPTION: np.frombuffer(json.dumps(description).encode(), np.uint8)}
    for index, state in updater.states.items():
        for number, array in enumerate(flatten(state, Handle)[0]):
            arrays[f"{index}.{number}"] = array.asnumpy()
    save_arrays(path, arrays)


def load(path: str | os.PathLike[str], updater: Updater, parameters: Sequence[Parameter]) -> None:
    arrays: Any = load_arrays(path)
    optimizer = updater.optimizer
    try:
        if not isinstance(arrays, dict) or _DESCRIPTION not in arrays:
            raise ValueError("it was not written by Trainer.save_states")
        described = parse_json(arrays.pop(_DESCRIPTION).tobytes())
        if described["version"] > _VERSION:
            raise ValueError("it was written by a newer tinyhybrid")
        saved = described["optimizer"], described["parameters"]
        if saved != (type(optimizer).__name__, len(parameters)):
            raise ValueError(f"it is for {saved[0]} on {saved[1]} parameters, unlike this trainer")
        known = {name for name, value in vars(optimizer).items() if isinstance(value, Real)}
        settings = {name: value for name, value in described["settings"].items() if name in known}
        if not all(isinstance(value, Real) for value in settings.values()):
            raise ValueError("one of its settings is not a number")
        counts = {int(index): int(count) for index, count in described["counts"]}
        indices = dict.fromkeys(described["states"])
        states = {i: _restored(i, parameters[i], updater, arrays) for i in indices}
        if arrays:
            raise ValueError("it holds more state than this optimiser keeps")
    except (ValueError, KeyError, TypeError, IndexError, AttributeError, RecursionError) as error:
        cause = getattr(error, "message", error)
        raise Error(f"cannot load trainer states from {os.fspath(path)}: {cause}") from None
    vars(optimizer).update(settings, _index_update_count=counts)
    updater.states = states


def _restored(index: int, parameter: Parameter, updater: Updater, arrays: dict[str, Any]) -> Any:
    """A fresh state gives the nesting and the shapes, and the file gives the numbers."""
    with using(recording=False):
        state = updater.optimizer.create_state_multi_precision(index, parameter.list_data()[0])
        for number, array in enumerate(flatten(state, Handle)[0]):
            values = arrays.pop(f"{index}.{number}", None)
            if values is None or values.shape != array.shape:
                raise ValueError(f"it has no state of shape {array.shape} for {parameter.name!r}")
            array[...] = values
    return state


def moved_beside(state: Any, weight: Tensor) -> Any:
    """An optimiser's state, after its parameter has changed its device or dtype."""
    arrays, structure = flatten(state, Handle)
    for position, array in enumerate(arrays):
        old = array._tensor
        dtype = old.dtype if weight.dtype == FLOAT16 or old.dtype.kind != "f" else weight.dtype
        if (old.device, old.dtype) != (weight.device, dtype):
            arrays[position] = array._wrap(from_numpy(old.numpy().astype(dtype), weight.device))
    return unflatten(structure, arrays)
