"""Backward passes over the tape, which begins at leaves: the arrays that asked for a gradient."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._core.assign import overwrite
from .._core.errors import AutogradError, ShapeError, TraceError
from .._core.node import Node, ancestors
from .._core.sparse import as_dense, zeros
from .._core.state import state, using
from .._core.tensor import Tensor
from .._core.trace import INPUT
from .._ops import astype, full, reshaped
from .reverse import gradients, place_of

#: A native copy of `backward`, which `_kernels/shortcut.py` puts here. It may decline.
shortcut: Callable[..., bool] | None = None


class Leaf(Node):
    """Where the tape begins. `backward` writes the gradient into `grad`, or adds it."""

    __slots__ = ("accumulates", "fresh", "grad")

    def __init__(self, tensor: Tensor, grad: Tensor, accumulates: bool) -> None:
        super().__init__(INPUT, (), {}, (tensor.spec,), tensor.device, None)
        self.grad, self.accumulates = grad, accumulates
        self.fresh = False  # has a gradient arrived that no optimiser has used yet?

    def receive(self, grad: Tensor | None) -> None:
        if not self.accumulates:
            overwrite(self.grad, zeros(self.grad.spec, self.device) if grad is None else grad)
        elif grad is not None:
            overwrite(self.grad, self.grad.detached() + grad)
        self.fresh = True


def backward(
    heads: Sequence[Tensor], head_grads: Sequence[Tensor | None], retain: bool = False
) -> None:
    """Give every leaf behind `heads` its gradient. A missing head gradient means ones."""
    if state.before_backward is not None:
        state.before_backward(heads)
    if shortcut is not None and shortcut(heads, head_grads, retain):
        return
    nodes = _recorded_history(heads)
    leaves = [(node, 0) for node in nodes if type(node) is Leaf]
    recording = state.recording
    try:
        state.recording = False
        seeds = list(map(seed_for, heads, head_grads))
        for position, grad in enumerate(gradients(nodes, heads, seeds, leaves, not retain)):
            leaves[position][0].receive(grad)
    finally:
        state.recording = recording


def grad(
    heads: Sequence[Tensor],
    head_grads: Sequence[Tensor | None],
    variables: Sequence[Tensor],
    retain: bool = False,
    create_graph: bool = False,
) -> list[Tensor]:
    """Return gradients instead of storing them. `create_graph` records how they were made."""
    nodes = _recorded_history(heads)
    reached = set(nodes)
    for position, variable in enumerate(variables):
        if variable.node not in reached:
            raise AutogradError(
                f"variable {position} is not among the arrays that the result was computed from",
                hint="Call .attach_grad() on it before `with autograd.record():`.",
            )
    with using(recording=create_graph):
        seeds = list(map(seed_for, heads, head_grads))
        found = gradients(nodes, heads, seeds, list(map(place_of, variables)), free=not retain)
        return [_filled(x, 0) if dx is None else dx for x, dx in zip(variables, found, strict=True)]


def _recorded_history(heads: Sequence[Tensor]) -> list[Any]:
    """The nodes behind `heads`, after checking that they can still be walked."""
    if state.trace is not None:
        raise TraceError("a backward pass cannot be part of a traced graph")
    for head in heads:
        if head.data is None:
            raise head.missing_data()
        if head.node is None:
            raise AutogradError(
                "cannot differentiate an array that was not recorded",
                hint="Compute it inside `with autograd.record():`, from parameters or from "
                "arrays on which you called .attach_grad().",
            )
        if head.node.freed_at:
            raise _freed()
    nodes = ancestors(heads)
    for node in nodes:
        for tensor in node.inputs:
            # A value whose history was already gone when it was used is simply a constant.
            if tensor.node is not None and tensor.node.freed_at > node.time:
                raise _freed()
    return nodes


def _freed() -> AutogradError:
    return AutogradError(
        "an earlier backward pass has already freed this part of the graph",
        hint="Pass retain_graph=True to the earlier one.",
    )


def seed_for(head: Tensor, given: Tensor | None) -> Tensor:
    if given is None:
        return _filled(head, 1)
    if given.shape != head.shape and not given.size == head.size == 1:
        raise ShapeError(f"the head gradient has shape {given.shape}, but the array {head.shape}")
    return astype(reshaped(as_dense(given), head.shape), head.dtype)


def _filled(like: Tensor, value: float) -> Tensor:
    if like.device is not state.device:
        with using(device=like.device):
            return _filled(like, value)
    return full(shape=like.spec.shape, value=value, dtype=like.spec.dtype)
