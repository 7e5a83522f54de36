"""One operator as a function of one of its inputs, in float64 or in the type that it ran in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._core.graph import Graph, Tensors, reapply
from ..._core.node import GraphNode
from ..._core.observe import Observer, observing
from ..._core.ops import astype, inject_grad, stop_gradient
from ..._core.spec import FLOAT64
from ..._core.tensor import Tensor, from_numpy
from .._drawing.arrays import Array
from .._network.look import draws_so_far
from .._network.nodes import bodies_of
from .._network.run import Step, carry_back, cuts_history, replaying
from .reference import Reference, alone
from .slopes import Weights


def widened(tensor: Tensor) -> Tensor:
    array = tensor.numpy()
    return from_numpy(array.astype(FLOAT64) if array.dtype.kind == "f" else array.copy())


def in_float64(node: GraphNode, inputs: Tensors) -> Tensors:
    """Apply a node, whatever floating-point type it was written for."""
    attrs: dict[str, Any] = {key: _Wide(**vars(body)) for key, body in bodies_of(node).items()}
    if getattr(node.attrs.get("dtype"), "kind", "") == "f" and (
        inputs or "random" not in node.op.name
    ):
        attrs["dtype"] = FLOAT64
    if attrs:
        node = GraphNode(
            node.op, node.inputs, {**node.attrs, **attrs}, node.specs, node.device, node.origin
        )
    return tuple(astype(y, FLOAT64) if y.dtype.kind == "f" else y for y in reapply(node, inputs))


class _Wide(Graph):
    def evaluate(self, inputs: Sequence[Tensor], rule: Any = in_float64) -> Tensors:
        return super().evaluate(inputs, rule)


class StepOperand(Observer):
    """The input at `position`. `overridden` says if the step cuts or replaces a gradient."""

    def __init__(
        self, run: Reference, step: Step, inputs: Sequence[Tensor], position: int, wide: bool
    ) -> None:
        self._run, self._step, self._inputs, self._position = run, step, inputs, position
        self._graph = _Wide(**vars(alone(step))) if wide else alone(step)
        self.x, self.overridden = inputs[position].numpy(), _is_own_loss(step.node)

    def values(self, x: Array) -> list[Array]:
        given = list(self._inputs)
        given[self._position] = from_numpy(np.asarray(x), given[self._position].device)
        return [y.numpy() for y in self._run.again(self._step, self._graph.evaluate, given)[1]]

    def record(self) -> tuple[list[Array], Callable[[Weights], Array]]:
        wanted = [position == self._position for position in range(len(self._inputs))]
        device, draws = self._inputs[0].device, []

        def watched(inputs: Tensors) -> Tensors:
            with observing(self):
                outputs = self._graph.evaluate(inputs)
            draws.append(draws_so_far(device))
            return outputs

        leaves, outputs = self._run.again(self._step, watched, self._inputs, wanted)

        def pull(weights: Weights) -> Array:
            seeds = [
                None if each is None else from_numpy(np.array(each, y.dtype), y.device)
                for each, y in zip(weights, outputs, strict=True)
            ]
            # A backward pass that draws a mask of its own must not be handed the forward's again.
            with replaying(self._run.model, device, draws[0]):
                (grad,) = carry_back(outputs, seeds, [leaves[self._position]])
            return np.zeros(self.x.shape, self.x.dtype) if grad is None else grad.numpy()

        return [y.numpy() for y in outputs], pull

    def release(self) -> None:
        self._run.release([self._inputs[self._position]])

    def op(self, op: Any, inputs: Sequence[Tensor], attrs: Any, outputs: Any) -> None:
        overrides = op in (stop_gradient, inject_grad) or cuts_history(op)
        self.overridden |= overrides and any(t.node for t in inputs)


def _is_own_loss(node: GraphNode) -> bool:
    """A custom operator may declare that it ignores the incoming gradient."""
    if node.op.name != "Custom":
        return False
    described = node.op.describe(node.attrs)  # type: ignore[attr-defined]
    return not getattr(getattr(described, "prop", described), "need_top_grad_", True)
