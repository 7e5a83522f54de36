"""From a Trainer's arguments to its parameters and its optimiser."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

from .._core.errors import ArgumentError, UnsupportedError
from ..optimizer import Optimizer, create
from ..optimizer._base import HINTS, Progress
from ._adoption import TRAINED
from ._parameter import Parameter


def paths_of(params: Any) -> dict[Parameter, str]:
    """Each parameter with its place in its network, or failing that with its name."""
    given = list(params.values()) if isinstance(params, Mapping) else params
    if not isinstance(given, (list, tuple)) or not all(isinstance(p, Parameter) for p in given):
        raise ArgumentError(
            "a Trainer needs a dict or a list of Parameters", hint="Pass net.collect_params()."
        )
    collected = getattr(params, "_paths", {})
    paths: dict[Parameter, str] = {}
    keys = list(params) if isinstance(params, Mapping) else [each.name for each in given]
    for key, each in zip(keys, given, strict=True):
        own = (each._path or key) if key == each.name else str(key)
        paths.setdefault(each, collected.get(each, own))
    return paths


def optimizer_for(optimizer: Any, arguments: Any, compression_params: Any) -> Optimizer:
    if not isinstance(arguments, Mapping | None):
        raise ArgumentError(
            f"optimizer_params must be a dict, not {arguments!r:.80}",
            hint='Write {"learning_rate": 0.1}.',
        )
    if compression_params:
        raise UnsupportedError("there is no gradient compression")
    if not isinstance(optimizer, Optimizer):
        return create(optimizer, **(arguments or {}))
    if arguments:
        raise ArgumentError("give either an Optimizer, or a name and optimizer_params")
    _refuse_foreign_settings(optimizer)
    return optimizer


def enrol(optimizer: Optimizer, params: Any, paths: dict[Parameter, str]) -> Progress:
    """Start counting a Trainer's steps: from where the optimiser stands, if it is its first."""
    start = optimizer.begin_num_update if optimizer._served else optimizer.num_update
    progress = Progress(start, dict(enumerate(paths)))
    names: dict[Parameter, list[Any]] = {each: [path, each.name] for each, path in paths.items()}
    for mapping in params if isinstance(params, Mapping) else {}, getattr(params, "_aliases", {}):
        for name, parameter in mapping.items():
            names.get(parameter, []).append(name)
    progress.names = dict(enumerate(names.values()))
    optimizer._served.update(progress.names, *names.values())
    optimizer._progress = progress
    TRAINED.update(paths)
    return progress


def refuse_idle_settings(optimizer: Optimizer) -> None:
    """Raise if something that was set would have no effect."""
    _refuse_foreign_settings(optimizer)
    known = optimizer._served | set(optimizer.idx2name.values())
    for setting in "lr_mult", "wd_mult":
        if unknown := [key for key in getattr(optimizer, setting) if key not in known]:
            some = [names[0] for names in optimizer._progress.names.values()][:6]
            raise ArgumentError(
                f"{setting} has a factor for {unknown[0]!r}, which is none of this Trainer's "
                "parameters",
                hint=f"Use a parameter's .name, or its path: {', '.join(map(repr, some))}.",
            )


def _refuse_foreign_settings(optimizer: Optimizer) -> None:
    """Such as `adam.momentum = 0.9` or `sgd.weight_decay = 0.1`."""
    kind = type(optimizer)
    if not kind.__module__.startswith(Optimizer.__module__.rpartition(".")[0]):
        return  # a user's class may read any attribute
    usual = kind()
    for name, value in vars(optimizer).items():
        if isinstance(value, Real | tuple) and not hasattr(usual, name) and name not in HINTS:
            own = [each for each, x in vars(usual).items() if isinstance(x, Real | None)]
            raise ArgumentError(
                f"{kind.__name__} has no setting {name!r}, so it would be ignored",
                hint=f"Its settings are {', '.join(own)}. Remove this one with `del`.",
            )
