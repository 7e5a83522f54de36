"""The store that holds a model's values and gradients."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import numpy as np

from ..._core.errors import ArgumentError, Error
from ..._core.graph import reapply
from ..._core.node import ancestors
from ..._core.state import using
from ..._core.tensor import Tensor
from .._drawing.arrays import MOST_BYTES, Array, norm
from .failure import failure_of
from .look import copied, rewind
from .model import Model
from .nodes import ENTRIES, Node
from .run import MaybeTensors, Run, Step, replaying

_COSTLY = ("convolution", "connected", "dot", "matmul", "rnn", "foreach", "loop")


class Values:
    """Computed when first asked for, and again once the parameters have changed.

    Above `MOST_BYTES` only some values are kept, from which the others are computed again.
    """

    def __init__(self, model: Model, seeds: MaybeTensors | None = None) -> None:
        self.model, self._seeds = model, seeds  # the gradients of the outputs, unless they are ones
        self._steps: dict[str, list[Step]] | None = None
        self._checkpoints: _Checkpoints | None = None
        self._has_grads = False
        self._version: Any = None
        self._sizes: dict[bool, dict[str, Any]] = {}
        self.failure: tuple[str, str] | None = None  # where a run failed, and how

    def steps(self, grads: bool) -> dict[str, list[Step]]:
        if self.model.no_values:
            raise Error(self.model.no_values)
        self._forget_if_changed()
        if self._steps is not None and (self._has_grads or not grads):
            return self._steps
        run, steps = Run(self.model, backward=grads, seeds=self._seeds), defaultdict(list)
        for step in run.steps:
            steps[step.id].append(step)
        self.failure = run.failure and (run.failure[0], failure_of(run.failure[1], "").message)
        made = [t.spec.nbytes for step in run.steps if step.inputs for t in step.outputs]
        if sum(made) * (1 + grads) <= MOST_BYTES:
            self._steps, self._has_grads = dict(steps), grads
        elif run.failure is None:
            self._checkpoints = _Checkpoints(run)
        return dict(steps)

    def gives(self, results: list[Tensor]) -> bool:
        """Are these the model's outputs, but for rounding?"""
        model = self.model
        if model.error is not None or [t.shape for t in results] != [
            symbol.shape for symbol in model.graph.outputs
        ]:
            return False
        for symbol, result in zip(model.graph.outputs, map(Tensor.numpy, results), strict=True):
            ours: Any = self.array(model.of[symbol.node].id, False, output=symbol.index)
            scale = np.abs(result[np.isfinite(result)].astype(float)).max(initial=0)
            if not np.allclose(ours, result, 1e-2, 1e-3 * scale, equal_nan=True):
                return False
        return True

    def _forget_if_changed(self) -> None:
        version = [tensor.written[0] for tensor in self.model.arguments if tensor is not None]
        if version != self._version:
            self._version, self._steps, self._checkpoints, self._sizes = version, None, None, {}

    def array(self, name: str, grads: bool, iteration: Any = None, output: int = 0) -> Array | None:
        """A node's value or gradient. In a loop, that of the last iteration unless told."""
        node = self.model.nodes[name]
        self._forget_if_changed()
        step = None if grads or not self._checkpoints else self._checkpoints.step(node)
        steps = [step] if step else self.steps(grads).get(node.id, [])
        if self.failure is not None and (grads or not steps):
            raise Error(f"{self.failure[0]} raised {self.failure[1]}")
        if not steps:
            raise Error(f"{node.id} did not run for this input")
        chosen = at_iteration(steps, iteration)
        if not chosen:
            ran = f"ran {len(steps)} times" if steps[0].iteration else "is not in a loop"
            raise ArgumentError(f"there is no iteration {iteration!r}: {node.id} {ran}")
        tensors = chosen[-1].grads if grads else chosen[-1].outputs
        if output not in range(len(tensors)):
            raise ArgumentError(f"{node.id} has {len(tensors)} outputs, so none is number {output}")
        tensor = tensors[output]
        return None if tensor is None else tensor.numpy()

    def sizes(self, grads: bool) -> dict[str, list[tuple[tuple[int, ...], float | None]]]:
        """For each node and iteration: the norm of its gradient, or the RMS of its value."""
        self._forget_if_changed()
        if grads not in self._sizes:
            self._sizes[grads] = {
                name: [(step.iteration, _size(step, grads)) for step in steps]
                for name, steps in self.steps(grads).items()
            }
        return self._sizes[grads]


class _Checkpoints:
    """As many values as may be kept, starting with those that cost most to compute."""

    def __init__(self, run: Run) -> None:
        self._model, outermost = run.model, set(run.model.graph.nodes)
        steps = [step for step in run.steps if step.node in outermost]
        self._draws = {step.node: step.draws for step in steps}
        self._kept = dict(zip(run.model.graph.inputs, run.model.arguments, strict=True))
        room = MOST_BYTES
        for step in sorted(steps, key=lambda step: not step.node.op.name.lower().endswith(_COSTLY)):
            if (size := sum(tensor.spec.nbytes for tensor in step.outputs)) <= room:
                self._kept.update(
                    zip(step.node.outputs, map(Tensor.detached, step.outputs), strict=True)
                )
                room -= size

    def step(self, node: Node) -> Step | None:
        """None for what lies in a loop."""
        if node._node not in self._draws and node._node.outputs[0] not in self._kept:
            return None
        model, values, wanted = self._model, dict(self._kept), node._node.outputs
        with replaying(model, model.device, model.draws, recording=False):
            for each in ancestors(wanted, stop_at=self._kept):
                rewind(model.device, self._draws[each])
                given = [
                    copied(values[t]) if model.of[t.node].op in ENTRIES else values[t]
                    for t in each.inputs
                ]
                with using(training=bool(each.training)):
                    values.update(zip(each.outputs, reapply(each, tuple(given)), strict=True))
        return Step(node.id, node._node, (), tuple(values[tensor] for tensor in wanted))


def at_iteration(steps: list[Step], iteration: Any) -> list[Step]:
    if iteration is None:
        return steps
    wanted = tuple(iteration) if isinstance(iteration, (list, tuple)) else (iteration,)
    return [step for step in steps if step.iteration[: len(wanted)] == wanted]


def _size(step: Step, grads: bool) -> float | None:
    arrays = [t.numpy() for t in (step.grads if grads else step.outputs) if t is not None]
    if not arrays:
        return None
    total = math.hypot(*map(norm, arrays))
    return total if grads else total / math.sqrt(max(sum(each.size for each in arrays), 1))
