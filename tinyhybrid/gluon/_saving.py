"""Saving and loading parameters. A load checks everything before it changes anything."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._core.assign import overwrite
from .._core.device import CPU, Device
from .._core.errors import Error, TraceError
from .._core.state import state, using
from .._core.tensor import Tensor, from_numpy
from .._files.arrays import load_arrays, save_arrays
from .._files.atomic import PathLike, expand
from .._mxnet.frontend.all_or_nothing import uninterrupted
from .._mxnet.frontend.checks import one_of
from .._mxnet.frontend.convert import tensor_from
from .._mxnet.frontend.modes import modes
from ._parameter import Parameter
from ._parameter_values import devices_of

Saved = dict[str, Any]  # NumPy arrays by name
Names = dict[str, Parameter]


class LoadError(Error, ValueError, AssertionError):
    """Saved arrays that do not fit the parameters. (MXNet raises an AssertionError.)"""


@dataclass
class Options:
    """The arguments that every way of loading takes."""

    ctx: Any
    device: Any
    allow_missing: bool
    ignore_extra: bool
    cast_dtype: bool
    dtype_source: str


def save(filename: PathLike, parameters: Names, deduplicate: bool = False) -> None:
    if deduplicate:
        first_names = {parameter: name for name, parameter in reversed(parameters.items())}
        parameters = {name: p for name, p in parameters.items() if first_names[p] == name}
    values = {name: parameter._tensors()[0].numpy() for name, parameter in parameters.items()}
    save_arrays(filename, values, modes.np_shape)


def read(source: Any) -> tuple[Saved, str]:
    """The arrays of a file or a dict without their `arg:` and `aux:`, and what to call it."""
    if isinstance(source, Mapping):
        if "params" in source and isinstance(source["params"], Mapping):  # MXNet 2's wrapping
            return read(source["params"])[0], str(source.get("filename") or "the dict")
        label = "the dict"
        found = {name: tensor_from(value, None, CPU).data for name, value in source.items()}
    else:
        label, found = expand(source), load_arrays(source, keep_sparse=False)
    if isinstance(found, list) and found:
        raise LoadError(f"cannot load {label}: its arrays have no names")
    saved = {}
    for name in found:
        key = name[4:] if name.startswith(("arg:", "aux:")) else name
        if key in saved:
            raise LoadError(f"cannot load {label}: it has two arrays for {key!r}")
        saved[key] = found[name]
    return saved, label


def load(names: Names, saved: Saved, label: str, options: Options) -> None:
    if state.trace is not None:
        raise TraceError("loading parameters cannot be part of a traced graph")
    one_of("dtype_source", options.dtype_source, "current", "saved")
    chosen = _match(names, saved, label, options)
    anywhere = options.ctx is None and options.device is None
    devices = devices_of(options.ctx, options.device)
    plans = []
    for parameter, key in chosen.items():
        value = _fitted(parameter, saved[key], f"cannot load {label}: {key!r}", options)
        places = (_present_devices(parameter) if anywhere else None) or devices
        plans.append((parameter, {device: from_numpy(value, device) for device in places}))
    with using(recording=False, observers=()):
        commits = [_prepared(parameter, copies) for parameter, copies in plans]
        with uninterrupted():
            for commit in commits:
                commit()


def _match(names: Names, saved: Saved, label: str, options: Options) -> dict[Parameter, str]:
    """The key from which each parameter is to be loaded."""
    chosen: dict[Parameter, str] = {}
    for key in filter(saved.__contains__, names):
        earlier, chosen[names[key]] = chosen.get(names[key]), key
        if earlier is None or options.ignore_extra:
            continue
        if not np.array_equal(saved[earlier], saved[key], equal_nan=True):
            raise LoadError(
                f"cannot load {label}: its {earlier!r} and {key!r} differ, but are tied here",
                hint=f"Pass ignore_extra=True to use {key!r} for both.",
            )
    missing = [key for key, parameter in names.items() if parameter not in chosen]
    extra = [key for key in saved if key not in names]
    if missing and not options.allow_missing:
        raise LoadError(
            f"cannot load {label}: it is missing {_some(missing)}",
            hint=f"It holds {_some(extra or saved)}.\n"
            "Pass allow_missing=True to leave the missing parameters as they are.",
        )
    if extra and not options.ignore_extra:
        raise LoadError(
            f"cannot load {label}: there is no parameter for its {_some(extra)}",
            hint=f"The parameters are {_some(names)}.\nPass ignore_extra=True to skip the others.",
        )
    if saved and names and not chosen:
        raise LoadError(
            f"nothing would be loaded: {label} holds {_some(saved)}, not {_some(names)}"
        )
    return chosen


def _fitted(parameter: Parameter, value: Any, context: str, options: Options) -> Any:
    shape = parameter._shape
    if shape is not None and (
        len(shape) != value.ndim
        or any(size not in (-1, given) for size, given in zip(shape, value.shape, strict=True))
    ):
        raise LoadError(f"{context} has shape {value.shape}, but {parameter.shape} is needed")
    if value.dtype != parameter._dtype and not options.cast_dtype:
        raise LoadError(
            f"{context} has dtype {value.dtype}, but {parameter._dtype} is needed",
            hint="Pass cast_dtype=True, and dtype_source='saved' to keep the saved dtype.",
        )
    return value if options.dtype_source == "saved" else value.astype(parameter._dtype, copy=False)


def _present_devices(parameter: Parameter) -> list[Device]:
    return parameter._deferred_init[1] if parameter._deferred_init else list(parameter._copies)


def _prepared(parameter: Parameter, copies: dict[Device, Tensor]) -> Callable[[], None]:
    """Take the memory that is needed, and return the function that stores the values."""
    first = next(iter(copies.values()))
    old = parameter._copies
    if list(old) != list(copies) or old[first.device].spec != first.spec:
        return partial(parameter._adopt, parameter._copies_of(first, list(copies)))

    def store() -> None:
        for device, value in copies.items():  # in place, so that live arrays and graphs follow
            overwrite(old[device], value)
        parameter._deferred_init = None

    return store


def _some(names: Iterable[str]) -> str:
    listed = list(map(repr, names))
    more = f" and {len(listed) - 6} more" if len(listed) > 6 else ""
    return ", ".join(listed[:6]) + more or "nothing"
