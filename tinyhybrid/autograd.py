"""Record what is computed, and differentiate it.

>>> x.attach_grad()
>>> with autograd.record():
...     y = x * x
>>> y.backward()  # x.grad is now 2 * x
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ._core.errors import ArgumentError
from ._core.node import ancestors
from ._core.ops import checks, inject_grad, unshared, zeros_like
from ._core.state import state, using
from ._core.tensor import Tensor
from ._mxnet.frontend.array import Array
from ._mxnet.frontend.autograd import (
    attach_leaf,
    gradients_of,
    pause,
    predict_mode,
    record,
    train_mode,
    walk,
)
from ._mxnet.frontend.custom import Function
from ._mxnet.frontend.legacy import NDArray
from ._mxnet.symbol import Symbol

__all__ = [
    "Function",
    "NDArray",  # programs that say `from mxnet.autograd import *` count on these two classes
    "Symbol",
    "backward",
    "get_symbol",
    "grad",
    "is_recording",
    "is_training",
    "mark_variables",
    "pause",
    "predict_mode",
    "record",
    "set_recording",
    "set_training",
    "train_mode",
]
__dir__ = __all__.copy

_Arrays = Array | Sequence[Array]


def is_recording() -> bool:
    """Are operations going on the tape?"""
    return state.recording


def is_training() -> bool:
    """Are Dropout and BatchNorm in their training mode?"""
    return state.training


def set_recording(is_recording: bool) -> bool:
    """Switch recording on or off, and return what it was."""
    before, state.recording = state.recording, bool(is_recording)
    return before


def set_training(train_mode: bool) -> bool:
    """Switch training mode on or off, and return what it was."""
    before, state.training = state.training, bool(train_mode)
    return before


def mark_variables(
    variables: _Arrays, gradients: _Arrays, grad_reqs: str | Sequence[str] = "write"
) -> None:
    """As `attach_grad`, but the gradients go into arrays of your own."""
    arrays, buffers = _listed(variables, "variables"), _listed(gradients, "gradients")
    requests = [grad_reqs] * len(arrays) if isinstance(grad_reqs, str) else grad_reqs
    if not len(arrays) == len(buffers) == len(requests):
        raise ArgumentError("each variable needs one gradient array and one grad_req")
    for array, buffer, request in zip(arrays, buffers, requests, strict=True):
        checks.has_shape("a gradient array", buffer._tensor.spec, array.shape)
        checks.same_dtype(array._tensor.spec, buffer._tensor.spec)
        array.attach_grad("null")
        attach_leaf(array._tensor, request, buffer._tensor)


def backward(
    heads: _Arrays, head_grads: Any = None, retain_graph: bool = False, train_mode: bool = True
) -> None:
    """Run one backward pass from several arrays at once. See `NDArray.backward`."""
    with using(training=train_mode):
        walk.backward(*_heads(heads, head_grads), retain_graph)


def grad(
    heads: _Arrays,
    variables: _Arrays,
    head_grads: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    train_mode: bool = True,
) -> Any:
    """Return the gradients of `heads` with respect to `variables`, leaving each `.grad` alone.

    With `create_graph` the gradients are recorded too, so that they can be differentiated again.
    `retain_graph` defaults to the same. The result is a list, even for one variable.
    """
    arrays, (tensors, seeds) = _listed(variables, "variables"), _heads(heads, head_grads)
    retain = create_graph if retain_graph is None else retain_graph
    sources = [array._tensor for array in arrays]
    with using(training=train_mode, recording=create_graph):
        found = gradients_of(tensors, seeds, sources, retain, create_graph)
        own = unshared(found, [seed for seed in seeds if seed is not None])
        if create_graph:
            own = tuple(map(_depending_on, own, sources))
    return [array._wrap(tensor) for array, tensor in zip(arrays, own, strict=True)]


def _depending_on(grad: Tensor, variable: Tensor) -> Tensor:
    """A linear function's gradient is not computed from its variable. Its own gradient is 0."""
    is_plain = grad.spec == variable.spec and grad.spec.stype == "default"
    if not is_plain or variable.node in ancestors([grad]):
        return grad
    zeros = zeros_like(grad.detached())
    return grad + inject_grad(zeros, variable, zeros)


def get_symbol(x: Array) -> Symbol:
    """The recorded history of an array, as a graph of primitives for the recorded shapes.

    Its variables are var0, var1, ... for the arrays that asked for a gradient, and null0, null1,
    ... for the others.
    """
    from ._mxnet.symbol.recorded import symbol_behind

    return Symbol._wrap(symbol_behind(_listed([x], "the arguments")[0]._tensor))


def _listed(arrays: Any, name: str, allow_none: bool = False) -> list[Any]:
    listed = list(arrays) if isinstance(arrays, (list, tuple)) else [arrays]
    for each in listed:
        if not isinstance(each, Array) and not (allow_none and each is None):
            raise ArgumentError(f"{name} must be arrays, not {type(each).__name__}")
    return listed


def _heads(heads: Any, head_grads: Any) -> tuple[list[Tensor], list[Tensor | None]]:
    tensors = [head._tensor for head in _listed(heads, "heads")]
    given = [None] * len(tensors) if head_grads is None else _listed(head_grads, "head_grads", True)
    if len(given) != len(tensors):
        raise ArgumentError(f"there are {len(tensors)} heads but {len(given)} head gradients")
    return tensors, [None if each is None else each._tensor for each in given]
