"""Backward passes over the tape, which begins at leaves: the arrays that asked for a gradient."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..assign import overwrite
from ..device import Device
from ..errors import AutogradError, ShapeError, TraceError
from ..node import Node, ancestors, tick
from ..ops import astype, full, reshaped
from ..sparse import as_dense, zeros
from ..spec import Spec
from ..state import state, using
from ..tensor import SHARED, Tensor, from_numpy
from ..trace import INPUT
from .reverse import Totals, gradients, place_of, vjp

_MOST_KEPT_ONES = 1 << 14


class Leaf(Node):
    """Where the tape begins. `backward` writes the gradient into `grad`, or adds it."""

    def __init__(self, tensor: Tensor, grad: Tensor, accumulates: bool) -> None:
        super().__init__(INPUT, (), {}, (tensor.spec,), tensor.device, None)
        self.grad, self.accumulates = grad, accumulates
        self.fresh = False  # has a gradient arrived that no optimiser has used yet?

    def receive(self, grad: Tensor | None) -> None:
        if grad is self.grad and not self.accumulates:  # a kernel has put it there
            self.grad.written[0] = tick()
        elif not self.accumulates:
            overwrite(self.grad, zeros(self.grad.spec, self.device) if grad is None else grad)
        elif grad is not None:
            overwrite(self.grad, self.grad.detached() + grad)
        self.fresh = True


def backward(
    heads: Sequence[Tensor], head_grads: Sequence[Tensor | None], retain: bool = False
) -> None:
    """Give every leaf behind `heads` its gradient. A missing head gradient means ones."""
    now = state.__dict__
    if now["before_backward"] is not None:
        now["before_backward"](heads)
    if state.trace is not None:
        raise in_a_trace()
    nodes = recorded_history(heads)
    leaves = [(node, 0) for node in nodes if type(node) is Leaf]
    recording = now["recording"]
    try:
        now["recording"] = False
        seeds = [seed_for(head, head_grads[position]) for position, head in enumerate(heads)]
        found = gradients(nodes, heads, seeds, leaves, not retain, None, _into_leaves)
        for position, grad in enumerate(found):
            leaf = leaves[position][0]
            leaf.receive(grad)
    finally:
        now["recording"] = recording


def _into_leaves(node: Node, wanted: Any, dys: Any, totals: Totals) -> Any:
    """The last step. A compiled call can write straight into each `.grad`, which saves a copy.

    That needs leaves that get nothing else, and memory that is neither read nor shared.
    """
    call = node.attrs.get("compiled")
    if call is None:
        return vjp(node, wanted, dys)
    homes: list[Tensor | None] = []
    for tensor in node.inputs:
        home = None
        if type(tensor.node) is Leaf and tensor.node in totals:
            leaf = tensor.node
            if not leaf.accumulates and totals[leaf][0] is None:
                home = leaf.grad
                if home.spec is not tensor.spec and home.spec != tensor.spec:
                    home = None
        homes.append(home)
    memories = [home.written for home in homes if home is not None]
    others = [tensor.written for tensor in node.inputs] + [each[1] for each in node.results]  # type: ignore[attr-defined]
    others += [x.written for sums in (dys, *totals.values()) for x in sums if type(x) is Tensor]
    return call.backward(node, dys, homes if _are_apart(memories, others) else None)


def _are_apart(memories: list[Any], others: list[Any]) -> bool:
    """Is each of `memories` there just once, and not among the `others`?"""
    if len(memories) > 16:
        distinct = {id(each) for each in memories}
        return len(distinct) == len(memories) and distinct.isdisjoint([id(x) for x in others])
    for memory in memories:  # for a few, comparing is quicker than hashing
        for other in others:
            if other is memory:
                return False
        others.append(memory)
    return True


def recorded_history(heads: Sequence[Tensor]) -> list[Any]:
    """The nodes behind `heads`, after checking that they can still be walked."""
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
    nodes, forks = ancestors(heads), False
    for node in nodes:
        forks = forks or "behind" in node.attrs
        for tensor in node.inputs:
            # A value whose history was already gone when it was used is simply a constant.
            maker = tensor.node
            if maker is not None and maker.freed_at > node.time:
                raise _freed()
    return _truly_behind(heads, nodes) if forks else nodes


def _truly_behind(heads: Sequence[Tensor], nodes: list[Any]) -> list[Any]:
    """Without what lies only behind the unused outputs of a compiled call, such as other heads."""
    used, kept = set(map(place_of, heads)), []
    for node in reversed(nodes):
        if outputs := [index for index in range(len(node.specs)) if (node, index) in used]:
            kept.append(node)
            behind = node.attrs.get("behind") or [range(len(node.inputs))] * len(node.specs)
            used.update([place_of(node.inputs[i]) for index in outputs for i in behind[index]])
    return kept[::-1]


def in_a_trace() -> TraceError:
    return TraceError("a backward pass cannot be part of a traced graph", "Use func.grad.")


def _freed() -> AutogradError:
    return AutogradError(
        "an earlier backward pass has already freed this part of the graph",
        hint="Pass retain_graph=True to the earlier one.",
    )


def seed_for(head: Tensor, given: Tensor | None) -> Tensor:
    if given is None:
        return (
            _ones(head.spec, head.device)
            if math.prod(head.spec.shape) <= _MOST_KEPT_ONES
            else filled(head, 1)
        )
    if given.shape != head.shape and not given.size == head.size == 1:
        raise ShapeError(f"the head gradient has shape {given.shape}, but the array {head.shape}")
    return astype(reshaped(as_dense(given), head.shape), head.dtype)


@lru_cache(maxsize=16)
def _ones(spec: Spec, device: Device) -> Tensor:
    """The same loss comes at every step, and so does its seed."""
    ones = from_numpy(np.ones(spec.shape, spec.dtype), device)
    ones.written = SHARED
    return ones


def filled(like: Tensor, value: float) -> Tensor:
    if like.device is not state.device:
        with using(device=like.device):
            return filled(like, value)
    return full(shape=like.spec.shape, value=value, dtype=like.spec.dtype)
