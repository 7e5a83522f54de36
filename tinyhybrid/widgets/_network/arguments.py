"""The arguments that views share: what to look at, and what to feed it."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._core.device import Device
from ..._core.errors import ArgumentError
from ..._core.spec import FLOAT32, Spec
from ..._core.state import state
from ..._core.tensor import from_numpy
from ..._core.tree import unflatten
from ..._mxnet.frontend.handle import Handle
from ..._mxnet.frontend.legacy import NDArray
from ..._mxnet.frontend.numpy_array import default_kind
from ...gluon import Block, HybridBlock, Parameter, _naming
from .foreign import is_torch_module, is_torch_tensor, pytorch
from .model import Model, block_behind
from .nests import arrays_in, map_arrays
from .twins import copied, made_up_numbers

MADE_UP = "Only shapes were given, so the input is made-up numbers from 0 to 1."
_MOST_MADE_UP = 1 << 22  # elements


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
    if spec.size > _MOST_MADE_UP:  # zeros cost nothing until they are read
        return kind._wrap(from_numpy(np.zeros(spec.shape, spec.dtype), device))
    return kind._wrap(from_numpy(made_up_numbers(spec), device))


def as_label(array: Any) -> Any:
    """Made-up numbers as zeros and ones, which are valid as classes and as probabilities."""
    tensor = array._tensor
    return array._wrap(from_numpy(np.asarray(tensor.numpy().round()), tensor.device))


def with_numbers(nest: Any, labels: Any = ()) -> Any:
    """Fill in the large arrays that `made_up` left as zeros, for code that is going to run."""

    def filled(array: Any) -> Any:
        tensor = array._tensor
        if tensor.size <= _MOST_MADE_UP:
            return array
        new = array._wrap(from_numpy(made_up_numbers(tensor.spec), tensor.device))
        return as_label(new) if any(array is each for each in arrays_in(labels)) else new

    return map_arrays(filled, nest)


def fill_in_numbers(model: Model) -> None:
    """Let a model that was given only shapes be run."""
    if model.no_values:
        numbers = [array._tensor for array in with_numbers(model.arrays(), model.labels)]
        model.arguments[: len(numbers)] = numbers


def own_copies(nest: Any, real: bool = True) -> Any:
    """The arrays as they are now, and without their tape. Large made-up ones stay unread."""

    def own(array: Any) -> Any:
        tensor = array._tensor
        if tensor.spec.stype != "default":
            return NDArray._wrap(copied(tensor))
        unread = not real and tensor.size > _MOST_MADE_UP
        return array._wrap(tensor.detached() if unread else copied(tensor))

    return map_arrays(own, nest)


def home_of(subject: Any) -> tuple[Device, Any]:
    """The device and the dtype of a block's first parameter."""
    if (block := block_behind(subject)) is not None:
        for *_, parameter in _naming.named_parameters(block):
            places = parameter._deferred_init[1] if parameter._deferred_init else parameter._copies
            dtype = parameter._dtype if parameter._dtype.kind == "f" else FLOAT32
            return next(iter(places), state.device), dtype
    return state.device, FLOAT32


def as_arrays(
    subject: Any, given: Sequence[Any], like: Sequence[Any] = (), what: str = "the input"
) -> tuple[list[Any], bool]:
    """Shapes and NumPy arrays made into arrays. Also says whether all the numbers are real.

    Beside real arrays, a tuple of numbers is an ordinary argument, such as a size to reshape to.
    """
    device, dtype = home_of(subject)
    handles = [each for each in arrays_in(list(given)) if isinstance(each, NDArray)]
    kind = getattr(subject, "_kind", None) or default_kind()
    if examples := [*handles, *like]:
        kind = type(examples[0]) if examples[0]._tensor.spec.stype == "default" else NDArray
    arrays = []
    for each in given:
        if is_shape(each) and not (handles and len(given) > 1):
            each = made_up(Spec(tuple(map(int, each)), dtype), kind, device)
        elif isinstance(each, np.ndarray) or is_torch_tensor(each):
            each = as_numpy(each, what)
            each = kind._wrap(
                from_numpy(np.array(each, dtype if each.dtype.kind == "f" else None), device)
            )
        arrays.append(each)
    found = arrays_in(arrays)
    if given and (not found or any(each._tensor.data is None for each in found)):
        raise ArgumentError(
            f"{what} must be an array, or a shape such as (8, 3, 32, 32), not {given[0]!r:.60}"
        )
    return arrays, bool(handles) or not any(map(is_shape, given))


def last_call(block: Any) -> tuple[list[Any], dict[str, Any]]:
    """The arguments and keywords of a block's latest call, with made-up arrays. Or none."""
    structure, seen = getattr(block, "_last_call", None) or (None, [])
    if any(spec is None for _, spec in seen):  # it was called on Symbols
        return [], {}
    arrays = [made_up(spec, kind, home_of(block)[0]) for kind, spec in seen]
    args, keywords = unflatten(structure, arrays) if structure else (arrays, {})
    return list(args), keywords


def _is_network(value: Any) -> bool:
    return isinstance(value, Block) or is_torch_module(value)


def _signature(function: Any) -> list[inspect.Parameter] | None:
    """The parameters through which a block or a function takes its inputs, if it tells."""
    skip, own = 0, getattr(function, "_reg_params", {})
    if isinstance(function, partial) and _is_network(function.func):
        listed, given = _signature(function.func), function.keywords
        return listed and [each for each in listed[len(function.args) :] if each.name not in given]
    if isinstance(function, HybridBlock) and type(function).forward is HybridBlock.forward:
        function, skip = function.hybrid_forward, 1
    elif _is_network(function):
        function = function.forward
    try:
        listed = list(inspect.signature(function).parameters.values())[skip:]
    except (TypeError, ValueError):
        return None
    return [each for each in listed if each.name not in own]


def positional(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return [each for each in _signature(function) or () if each.kind <= each.POSITIONAL_OR_KEYWORD]


def require_keywords(subject: Any, keywords: Mapping[str, Any], name: str) -> None:
    """A keyword that the view does not know is the network's. But it may just be misspelt."""
    listed = _signature(subject)
    if listed is not None and all(each.kind != each.VAR_KEYWORD for each in listed):
        for keyword in keywords.keys() - {each.name for each in listed}:
            raise ArgumentError(f"neither this view nor {name} has an argument {keyword!r}")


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
    if loss is not None and y is None and len(inputs) > 1:
        needed = max(required(subject), 1)
        if required(loss) > 1:
            count = max(min(required(loss) - 1, len(inputs) - needed), 1)
        else:  # the label is optional, or the loss does not say
            count = len(positional(loss)) != 1 and len(inputs) > needed
        inputs, labels = inputs[: len(inputs) - count], list(inputs[len(inputs) - count :])
    if loss is not None and not labels and required(loss) > 1:
        raise ArgumentError(
            "the loss needs a label", "Pass it after the input: (net, x, y, loss=...)."
        )
    packed = len(inputs) == 1 and type(inputs[0]) in (tuple, list) and not is_shape(inputs[0])
    if packed and callable(subject) and required(subject) > 1:
        inputs = inputs[0]
    return inputs, labels


def input_names(subject: Any, inputs: Sequence[Any], keywords: Mapping[str, Any]) -> list[str]:
    """A name for each array of a call, from the signature of `forward`."""
    declared = [each.name for each in positional(subject)]
    declared += [f"x{position or ''}" for position in range(len(declared), len(inputs))]
    names = []
    for name, given in [*zip(declared, inputs, strict=False), *keywords.items()]:
        count = len(arrays_in(given))
        names += [name] if isinstance(given, Handle) else [f"{name}[{i}]" for i in range(count)]
    return names


def as_numpy(value: Any, name: str) -> np.ndarray:
    """The numbers in anything like an array. They are not copied."""
    if isinstance(value, Parameter):
        value = value.list_data()[0]
    if isinstance(value, Handle):
        return value._tensor.numpy()
    if is_torch_tensor(value):
        return pytorch().numbers_of(value)
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        array = np.asarray(None)
    if array.dtype.kind not in "fiub":
        raise ArgumentError(f"{name} must be an array of real numbers, not {value!r:.60}")
    return array
