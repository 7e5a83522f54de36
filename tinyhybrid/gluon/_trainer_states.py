"""The file of `Trainer.save_states`: an array file, with a JSON description as one more array.

Version 2 describes the optimiser's attributes, the random state, and each parameter's path, name,
factors, count and state. Version 1 has only numeric settings, and knows parameters by position.
"""

from __future__ import annotations

import copy
import itertools
import json
import operator
import os
from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import random
from .._core.errors import Error
from .._core.state import using
from .._core.tensor import from_numpy
from .._core.tree import flatten
from .._files.arrays import load_arrays, save_arrays
from .._files.reader import parse_json
from .._mxnet.frontend.all_or_nothing import uninterrupted
from .._mxnet.frontend.handle import Handle
from .._parallel import ranks
from ..optimizer import Optimizer
from ..optimizer._states import refitted
from ._plain_data import Reader, Writer

if TYPE_CHECKING:
    from .trainer import Trainer

_VERSION = 2
_DESCRIPTION = "trainer.json"
_FACTORS = "lr_mult", "wd_mult"
_NOT_SETTINGS = {"_progress", "_programs", "_served", "_notes", "idx2name", *_FACTORS}


class _Loaded(NamedTuple):
    """All that a load is going to change."""

    attributes: list[tuple[Any, dict[str, Any]]]  # objects, and their new attributes
    states: dict[int, tuple[Any, bool]]


def save(path: str | os.PathLike[str], trainer: Trainer) -> None:
    optimizer, writer = trainer.optimizer, Writer()
    settings = {name: each for name, each in vars(optimizer).items() if name not in _NOT_SETTINGS}
    description = {
        "version": _VERSION,
        "optimizer": type(optimizer).__name__,
        "settings": {name: writer.write(value) for name, value in settings.items()},
        "num_update": int(optimizer.num_update),
        "by_name": trainer._by_name,
        "parameters": [_describe(trainer, i, writer) for i in range(len(trainer._params))],
        "random": random.get_state(),
        "rank": _rank(),
    }
    text = np.frombuffer(json.dumps(description).encode(), np.uint8)
    save_arrays(path, {_DESCRIPTION: text, **writer.arrays})


def _describe(trainer: Trainer, index: int, writer: Writer) -> dict[str, Any]:
    optimizer, parameter = trainer.optimizer, trainer._params[index]
    entry: dict[str, Any] = {"path": trainer._paths[index], "name": parameter.name}
    keys = [index, optimizer.idx2name.get(index), *trainer._progress.names[index]]
    for name in _FACTORS:  # the parameter's own, and the optimiser's for it
        table = getattr(optimizer, name)
        listed = next((float(table[key]) for key in keys if key in table), None)
        entry[name] = float(getattr(parameter, name)), listed
    if index in trainer._progress.counts:
        entry["count"] = int(trainer._progress.counts[index])
    if index in trainer._states:
        weight = parameter._wrap(parameter._tensors()[0])
        state = refitted(optimizer, index, weight, *trainer._states[index])
        entry["shape"], entry["state"] = weight.shape, writer.write(state, whole=True)
        entry["has_copy"] = bool(optimizer._keeps_copy(weight._tensor))
    return entry


def load(path: str | os.PathLike[str], trainer: Trainer, restore_random: bool) -> None:
    arrays: Any = load_arrays(path)
    try:
        if not isinstance(arrays, dict) or _DESCRIPTION not in arrays:
            raise ValueError("it was not written by Trainer.save_states")
        saved = parse_json(arrays.pop(_DESCRIPTION).tobytes())
        if saved["version"] > _VERSION:
            raise ValueError("it was written by a newer tinyhybrid")
        if saved["optimizer"] != (own := type(trainer.optimizer).__name__):
            raise ValueError(f"it is for {saved['optimizer']}, but this Trainer has {own}")
        with using(recording=False):
            loaded = (_read if saved["version"] > 1 else _read_version_1)(saved, arrays, trainer)
        if restore_random:
            _check_random_state(saved)
        with uninterrupted():
            if restore_random:
                random.set_state(saved["random"])  # first, as it alone can still fail
            for owner, attributes in loaded.attributes:
                vars(owner).update(attributes)
            trainer._states, trainer._plan = loaded.states, None
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        cause = getattr(error, "message", error)
        raise Error(f"cannot load trainer states from {os.fspath(path)}: {cause}") from None


def _read(saved: dict[str, Any], arrays: dict[str, Any], trainer: Trainer) -> _Loaded:
    optimizer, reader = trainer.optimizer, Reader(arrays)
    given = {name: each for name, each in saved["settings"].items() if name not in _NOT_SETTINGS}
    settings = reader.attributes(given, optimizer, "")
    loaded, states, counts = _with(optimizer, settings), {}, {}
    tables = {name: _for_other_trainers(getattr(optimizer, name), trainer) for name in _FACTORS}
    names = Counter(parameter.name for parameter in trainer._params)
    for index, entry in enumerate(_in_our_order(saved, trainer)):
        parameter = trainer._params[index]
        reader.pending.append((parameter, {name: float(entry[name][0]) for name in _FACTORS}))
        for name, table in tables.items():
            if entry[name][1] is not None:
                table[parameter.name if names[parameter.name] == 1 else index] = float(
                    entry[name][1]
                )
        if "count" in entry:
            counts[index] = int(entry["count"])
        if "state" in entry:
            states[index] = _read_state(entry, reader, loaded, index, trainer)
    progress = {"counts": counts, "num_update": int(saved["num_update"]), "rate": None}
    changes = [(optimizer, settings | tables), (trainer._progress, progress)]
    return _Loaded(reader.pending + changes, states)


def _read_state(
    entry: dict[str, Any], reader: Reader, optimizer: Optimizer, index: int, trainer: Trainer
) -> tuple[Any, bool]:
    parameter, what = trainer._params[index], f"the state of {trainer._paths[index]!r}"
    weight = parameter._wrap(parameter._tensors()[0])
    if tuple(entry["shape"]) != weight.shape:
        raise ValueError(f"{what} is for the shape {tuple(entry['shape'])}, not {weight.shape}")

    def wrap(values: Any) -> Any:
        return parameter._wrap(from_numpy(values.copy(), weight._tensor.device))

    fresh = optimizer.create_state_multi_precision(index, weight)
    state, has_copy = reader.read(entry["state"], fresh, what, wrap), bool(entry["has_copy"])
    shapes = [array.shape for array in flatten(state, Handle)[0]]
    if optimizer._steps_by_rule() and shapes != [weight.shape] * (
        optimizer._state_size() + has_copy
    ):
        raise ValueError(f"{what} is not what {type(optimizer).__name__} keeps")
    return refitted(optimizer, index, weight, state, has_copy), optimizer._keeps_copy(
        weight._tensor
    )


def _with(optimizer: Optimizer, settings: dict[str, Any]) -> Optimizer:
    """A copy of the optimiser as it will be, which shows that the settings can be used."""
    for name, value in settings.items():
        old = vars(optimizer).get(name)
        if (
            isinstance(old, Real)
            and not isinstance(value, Real | None)
            and optimizer._steps_by_rule()
        ):
            raise ValueError(f"its setting {name} is not a number")
    trial = copy.copy(optimizer)
    vars(trial).update(settings)
    if trial.lr_scheduler is not None and not callable(trial.lr_scheduler):
        raise ValueError("its lr_scheduler is damaged")
    operator.index(trial.begin_num_update)
    if trial._steps_by_rule():
        trial._form(), [float(each) for each in trial._numbers(1, trial.lr, trial.wd).values()]
    return trial


def _for_other_trainers(table: dict[Any, float], trainer: Trainer) -> dict[Any, float]:
    ours = {key for index, names in trainer._progress.names.items() for key in (index, *names)}
    return {key: factor for key, factor in table.items() if key not in ours}


def _in_our_order(saved: dict[str, Any], trainer: Trainer) -> list[dict[str, Any]]:
    """The entry of each parameter: by path, else by name. Only a mere list goes by position."""
    entries, names = saved["parameters"], [parameter.name for parameter in trainer._params]
    theirs, ours = _labels([entry["path"] for entry in entries]), _labels(trainer._paths)
    for there, here in (theirs, ours), (_labels([e["name"] for e in entries]), _labels(names)):
        if set(there) == set(here):
            by_label = dict(zip(there, entries, strict=True))
            return [by_label[label] for label in here]
    if len(entries) == len(ours) and not (saved["by_name"] and trainer._by_name):
        return entries
    missing = [
        path for path, label in zip(trainer._paths, ours, strict=True) if label not in theirs
    ]
    extra = [e["path"] for e, label in zip(entries, theirs, strict=True) if label not in ours]
    raise ValueError(
        f"it is for other parameters. Only this Trainer has {missing[:6] or 'none'}, and only the "
        f"file has {extra[:6] or 'none'}"
    )


def _labels(paths: Sequence[str]) -> list[tuple[str, int]]:
    """Paths without the blocks that hold them all, and numbered where several are equal."""
    parts = [path.split(".") for path in paths]
    levels = zip(*[each[:-1] for each in parts], strict=False)
    outer = len(list(itertools.takewhile(lambda keys: len(set(keys)) == 1, levels)))
    seen: Counter[str] = Counter()
    labels = []
    for path in (".".join(each[outer:]) for each in parts):
        labels.append((path, seen[path]))
        seen[path] += 1
    return labels


def _rank() -> int:
    world = ranks.others()
    return 0 if world is None else world.rank


def _check_random_state(saved: dict[str, Any]) -> None:
    if "random" not in saved:
        raise ValueError("it is of version 1, which holds no random state")
    if saved["rank"] != _rank():
        raise ValueError(
            f"its random state is rank {saved['rank']}'s, whose numbers rank {_rank()} would "
            "repeat. Save one file on each rank"
        )


def _read_version_1(saved: dict[str, Any], arrays: dict[str, Any], trainer: Trainer) -> _Loaded:
    optimizer, parameters = trainer.optimizer, trainer._params
    if saved["parameters"] != len(parameters):
        raise ValueError(f"it is for {saved['parameters']} parameters, not {len(parameters)}")
    numeric = {name for name, value in vars(optimizer).items() if isinstance(value, Real | None)}
    settings = {name: value for name, value in saved["settings"].items() if name in numeric}
    loaded, states = _with(optimizer, settings), {}
    for index in saved["states"]:
        weight = parameters[index]._wrap(parameters[index]._tensors()[0])
        state = loaded.create_state_multi_precision(index, weight)
        for number, array in enumerate(flatten(state, Handle)[0]):
            values = arrays.pop(f"{index}.{number}", None)
            if values is None or values.shape != array.shape:
                name = parameters[index].name
                raise ValueError(f"it has no state of shape {array.shape} for {name!r}")
            array[...] = values
        states[index] = state, loaded._keeps_copy(weight._tensor)
    if arrays:
        raise ValueError("it holds more state than this optimiser keeps")
    counts = {int(index): int(count) for index, count in saved["counts"]}
    progress = {"counts": counts, "num_update": int(saved["settings"]["num_update"]), "rate": None}
    return _Loaded([(optimizer, settings), (trainer._progress, progress)], states)
