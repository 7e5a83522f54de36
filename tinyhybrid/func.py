"""Transforms: functions that make a new function from a function or a block. They compose.

>>> per_example = func.vmap(func.grad(loss), in_axes=(None, 0, 0))
>>> gradients = per_example(parameters, images, labels)
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ._core.errors import ArgumentError, ShapeError
from ._core.jit import Jit
from ._core.state import state
from ._core.transforms.checkpoint import checkpoint
from ._core.transforms.derivatives import grad, hessian, jacobian, jvp, value_and_grad, vjp
from ._core.transforms.staging import named
from ._core.transforms.vmap import vmap
from ._mxnet.frontend.array import Array
from ._mxnet.frontend.modes import modes
from .gluon import Block, Parameter, _naming

__all__ = [
    "checkpoint",
    "functional_call",
    "grad",
    "hessian",
    "jacobian",
    "jit",
    "jvp",
    "value_and_grad",
    "vjp",
    "vmap",
]
__dir__ = __all__.copy


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, compiled as `hybridize()` compiles a block: with the same results and effects."""
    cache = Jit(function)

    def compiled(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs) if state.trace is not None else cache.call(args, kwargs)

    compiled._jit = cache  # type: ignore[attr-defined]
    return named(compiled, "jit", function)


def functional_call(net: Block, parameters: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
    """`net(*args, **kwargs)`, with these arrays in place of the parameters of these names.

    The block is not changed, and any parameter that is not named keeps its own values.
    """
    if not isinstance(net, Block) or not isinstance(parameters, Mapping):
        raise ArgumentError("functional_call needs a block, and then a dict from name to array")
    known = {key: each for *keys, each in _naming.named_parameters(net) for key in keys}
    given: dict[Parameter, Array] = {}
    for name, array in parameters.items():
        if name not in known:
            hint = f"It has {', '.join(list(net.collect_params())[:8]) or 'none'}."
            raise ArgumentError(f"{type(net).__name__} has no parameter {name!r}", hint)
        if not isinstance(array, Array):
            hint = "Write {name: p.data() for name, p in net.collect_params().items()}."
            raise ArgumentError(f"{name!r} must be an array, not a {type(array).__name__}", hint)
        if known[name]._shape_is_known and array.shape != known[name]._shape:
            raise ShapeError(f"{name!r} has the shape {known[name].shape}, not {array.shape}")
        if given.setdefault(known[name], array)._tensor is not array._tensor:
            raise ArgumentError(f"{name!r} is a shared parameter, and was given two arrays")
    outer = modes.stand_in

    def stand_in(parameter: Parameter) -> Any:
        return given[parameter]._tensor if parameter in given else outer and outer(parameter)

    with modes.using(stand_in=stand_in):
        return net(*args, **kwargs)
