"""The arguments that views share: what to look at, and what to feed it."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._core.device import Device
from ..._core.errors import ArgumentError
from ..._core.spec import FLOAT32, Spec
from ..._core.state import state
from ..._core.tensor import from_numpy
from ..._core.tree import flatten
from ..._frontend.handle import Handle
from ..._frontend.legacy import NDArray
from ..._frontend.numpy_array import default_kind
from ...gluon import Block, HybridBlock, Parameter, _naming


def require_flags(**flags: Any) -> None:
    """A word such as "no" would otherwise count as True."""
    for name, value in flags.items():
        if not isinstance(value, (int, np.bool_)) or value not in (True, False):
            raise ArgumentError(f"{name} must be True or False, not {value!r:.60}")


def require_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < 1:
        raise ArgumentError(f"{name} must be a whole number from 1 up, not {value!r:.60}")


def is_shape(value: Any) -> bool:
    return type(value) is tuple and all(isinstance(size, (int, np.integer)) for size in value)


def made_up(spec: Spec, kind: Any, device: Device) -> Any:
    """An array that stands for a shape. Its numbers are valid as data and as indices."""
    if any(size < 0 for size in spec.shape):
        raise ArgumentError(f"a shape cannot have a negative size, but this one is {spec.shape}")
    if spec.size > 1 << 22:  # zeros cost nothing until they are read
        return kind._wrap(from_numpy(np.zeros(spec.shape, spec.dtype), device))
    values = np.random.default_rng(0).random(spec.shape)
    return kind._wrap(from_numpy(np.array(values, spec.dtype), device))


def home_of(subject: Any) -> tuple[Device, Any]:
    """The device and the dtype of a block's first parameter."""
    if isinstance(subject, Block):
        for *_, parameter in _naming.named_parameters(subject):
            places = parameter._deferred_init[1] if parameter._deferred_init else parameter._copies
            dtype = parameter._dtype if parameter._dtype.kind == "f" else FLOAT32
            return next(iter(places), state.device), dtype
    return state.device, FLOAT32


def as_arrays(subject: Any, given: Sequence[Any]) -> tuple[list[Any], bool]:
    """Shapes and NumPy arrays made into arrays. Also says whether all the numbers are real."""
    device, dtype = home_of(subject)
    handles = flatten(list(given), NDArray)[0]
    kind = type(handles[0]) if handles else getattr(subject, "_kind", None) or default_kind()
    arrays = []
    for each in given:
        if is_shape(each) and not (handles and len(given) > 1):
            each = made_up(Spec(tuple(map(int, each)), dtype), kind, device)
        elif isinstance(each, np.ndarray):
            each = kind._wrap(
                from_numpy(np.array(each, dtype if each.dtype.kind == "f" else None), device)
            )
        arrays.append(each)
    found = flatten(arrays, Handle)[0]
    if given and (not found or any(each._tensor.data is None for each in found)):
        raise ArgumentError(
            f"the input must be an array, or a shape such as (8, 3, 32, 32), not {given[0]!r:.60}"
        )
    return arrays, bool(handles) or not any(map(is_shape, given))


def last_inputs(block: Any) -> list[Any]:
    """Arrays like those of a block's latest call, or none."""
    seen = getattr(block, "_last_inputs", None)
    if not seen or None in seen:
        return []
    return [made_up(spec, kind, home_of(block)[0]) for kind, spec in seen]


def positional(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """The parameters through which a block or a function takes its inputs."""
    skip, own = 0, getattr(function, "_reg_params", {})
    if isinstance(function, HybridBlock) and type(function).forward is HybridBlock.forward:
        function, skip = function.hybrid_forward, 1
    elif isinstance(function, Block):
        function = function.forward
    try:
        listed = list(inspect.signature(function).parameters.values())[skip:]
    except (TypeError, ValueError):
        return []
    return [p for p in listed if p.kind <= p.POSITIONAL_OR_KEYWORD and p.name not in own]


def split_label(
    subject: Any, inputs: Sequence[Any], y: Any, loss: Any
) -> tuple[Sequence[Any], Sequence[Any]]:
    """With a loss that takes a label, the last input is that label, unless `y` is."""

    def required(function: Any) -> int:
        return sum(each.default is each.empty for each in positional(function))

    if loss is None and y is not None:
        raise ArgumentError("y is the label for a loss, but no loss was given", "Pass loss=...")
    if loss is not None and (not callable(loss) or isinstance(loss, type)):
        raise ArgumentError(
            f"loss must be a function or a loss block, such as L2Loss(), not {loss!r}"
        )
    labels = [] if y is None else [y]
    if loss is not None and y is None and len(inputs) > 1 and len(positional(loss)) != 1:
        inputs, labels = inputs[:-1], [inputs[-1]]
    if loss is not None and not labels and required(loss) > 1:
        raise ArgumentError(
            "the loss needs a label", "Pass it after the input: (net, x, y, loss=...)."
        )
    packed = len(inputs) == 1 and type(inputs[0]) in (tuple, list) and not is_shape(inputs[0])
    if packed and callable(subject) and required(subject) > 1:
        inputs = inputs[0]
    return inputs, labels


def input_names(subject: Any, inputs: Sequence[Any]) -> list[str]:
    """A name for each array in `inputs`, from the signature of `forward`."""
    declared = [each.name for each in positional(subject)]
    names = []
    for position, given in enumerate(inputs):
        name = declared[position] if position < len(declared) else f"x{position or ''}"
        count = len(flatten(given, Handle)[0])
        names += [name] if isinstance(given, Handle) else [f"{name}[{i}]" for i in range(count)]
    return names


def as_numpy(value: Any, name: str) -> np.ndarray:
    """The numbers in anything like an array. They are not copied."""
    if isinstance(value, Parameter):
        value = value.list_data()[0]
    if isinstance(value, Handle):
        return value._tensor.numpy()
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        array = np.asarray(None)
    if array.dtype.kind not in "fiub":
        raise ArgumentError(f"{name} must be an array of real numbers, not {value!r:.60}")
    return array
