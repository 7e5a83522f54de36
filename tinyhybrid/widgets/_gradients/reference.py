"""The eager backward pass that every column is compared with."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._core.autodiff.reverse import vjp
from ..._core.graph import Graph, Tensors
from ..._core.node import GraphNode, ancestors
from ..._core.state import using
from ..._core.tensor import Tensor
from ..._core.trace import placeholder
from .._drawing.arrays import Array, norm
from .._network.look import copied
from .._network.model import Model
from .._network.nodes import bodies_of
from .._network.run import MaybeTensors, Run, Step, carry_back, leaf, replaying, wanted_inputs
from .comparison import Comparison, compare
from .projection import HUGE, LARGE, condensed

Runner = Callable[[Tensors], Tensors]
Results = tuple[list[Array], list[Array]]  # the outputs, and the gradient of each input
_MOST_KEPT = 1 << 24  # elements of gradients. Of more, only projections are kept.
_ITERATIONS = 3  # of each operator in a loop: the last, the first, and one between


def largest(arrays: Sequence[Array]) -> float:
    return max((float(np.abs(a[np.isfinite(a)]).max(initial=0)) for a in arrays), default=0.0)


def alone(step: Step) -> Graph:
    """A graph of this one step."""
    node, symbols = step.node, tuple(placeholder(tensor.spec) for tensor in step.inputs)
    fields = node.op, symbols, node.attrs, node.specs, node.device, node.origin
    only = GraphNode(*fields, training=node.training)
    return Graph(symbols, (only,), only.outputs)


def is_users(node: GraphNode) -> bool:
    """Does it run Python code of the user's?"""
    inside = (each for body in bodies_of(node).values() for each in body.nodes)
    return (node.op.opaque and bool(node.specs)) or any(map(is_users, inside))


class Reference(Run):
    """`entries` are the inputs and parameters that get a gradient, and `gradient` has it."""

    def __init__(self, model: Model, projected: bool) -> None:
        sizes = zip(model.arguments, wanted_inputs(model), strict=True)
        self._condenses = sum(tensor.size for tensor, wanted in sizes if wanted) > _MOST_KEPT
        self._projected: dict[Any, tuple[float, Array]] = {}  # by leaf: a norm, a projection
        self.model = model
        self.release(model.arguments)
        super().__init__(model, projected=projected)
        self.entries = [step for step in self.steps[: len(self.arguments)] if step.outputs[0].node]
        self.norms: dict[Step, float | None] = {}
        self.gradient: dict[Step, Array] = {}
        self._random: dict[Step, bool] = {}
        if self.failure is not None:
            return
        for step in self.steps:
            found = [norm(grad.numpy()) for grad in step.grads if grad is not None]
            self.norms[step] = math.hypot(*found) if found else None
        for step in self.entries:
            if step.outputs[0].node in self._projected:
                self.norms[step], self.gradient[step] = self._projected[step.outputs[0].node]
            else:
                self.gradient[step], step.grads = self.kept(step.grads, step.outputs)[0], [None]
        self.release(self.arguments)
        self.floor = 1e-5 * largest(list(self.gradient.values()))  # what rounding may leave

    def _carry_back(self, values: Sequence[Tensor]) -> MaybeTensors:
        """A large gradient is projected once its last part has arrived, so they never pile up."""
        large = {t.node for t in self.arguments if t.node and self._is_condensed(t)}
        large -= {each.node for each in self.outputs}
        uses = Counter(t.node for node in ancestors(self.outputs) for t in node.inputs)
        sums: dict[Any, Array] = {}

        def settle(source: Any) -> None:
            self._projected[source] = norm(sums[source]), condensed(sums.pop(source))

        def step(node: Any, wanted: Sequence[bool], dys: MaybeTensors) -> MaybeTensors:
            self.release(node.inputs)
            grads = list(vjp(node, wanted, dys))
            for position, source in enumerate([each.node for each in node.inputs][: len(grads)]):
                if source in large and (grad := grads[position]) is not None:
                    grads[position], uses[source] = None, uses[source] - 1
                    if source in sums:
                        sums[source] += grad.numpy()
                    else:
                        sums[source] = grad.numpy().copy() if uses[source] else grad.numpy()
                    if not uses[source]:
                        settle(source)
            return grads

        found = carry_back(self.outputs, self.seeds, values, step if large else None)
        for source in list(sums):  # no gradient came by way of some of its uses
            settle(source)
        return found

    def groups(self, wanted: Sequence[bool]) -> list[list[bool]]:
        """`wanted` in parts, for an engine that finds all the gradients of a call at once."""
        sizes = [each.size * want for each, want in zip(self.arguments, wanted, strict=True)]
        room = sum(sizes) // 2 if self._condenses else sum(sizes)
        groups, filled = [[False] * len(sizes)], 0
        for position in sorted(range(len(sizes)), key=sizes.__getitem__):
            is_apart = self._condenses and sizes[position] > room // 2
            if filled and (is_apart or filled + sizes[position] > room):
                groups, filled = [*groups, [False] * len(sizes)], 0
            groups[-1][position], filled = wanted[position], filled + sizes[position]
        return groups

    def _is_condensed(self, array: Any) -> bool:
        return self._condenses and bool(array.size > LARGE)

    def kept(self, grads: MaybeTensors, like: Sequence[Tensor]) -> list[Array]:
        """Gradients, as far as memory allows. No gradient is a gradient of zero."""
        pairs = zip(grads, like, strict=True)
        return [
            self.brief(np.zeros(x.shape, x.dtype) if g is None else g.numpy()) for g, x in pairs
        ]

    def brief(self, array: Array) -> Array:
        return condensed(array) if self._is_condensed(array) else array

    def release(self, like: Sequence[Tensor]) -> None:
        """Huge gradients have been dropped. The pool would keep their memory beside the next."""
        if self._condenses and sum(each.size for each in like) > HUGE:
            self.model.device.backend.empty_cache()

    def compare(
        self, like: Tensor, ours: Array, theirs: Array, tolerance: float, floor: float
    ) -> Comparison:
        """Two `kept` gradients of `like`."""
        cell = compare(ours, theirs, tolerance, floor)
        if ours.shape == like.shape or theirs.shape == like.shape:
            return cell
        note = cell.note or "it is compared through a random projection of each row"
        return replace(cell, worst_index=None, note=note)

    def operators(self) -> list[Step]:
        """The steps that a gradient passes through, last first."""
        by_id: dict[str, list[Step]] = {}
        for step in self.steps:
            if self.norms[step] is not None and any(tensor.node for tensor in step.inputs):
                by_id.setdefault(step.id, []).append(step)
        chosen = {
            steps[int(index)]
            for steps in by_id.values()
            for index in np.linspace(0, len(steps) - 1, _ITERATIONS)
        }
        steps = [step for step in reversed(self.steps) if step in chosen]
        return sorted(steps, key=lambda step: bool(bodies_of(step.node)))  # a body before its loop

    def again(
        self, step: Step, runner: Runner, inputs: Sequence[Tensor], wanted: Sequence[bool] = ()
    ) -> tuple[Tensors, Tensors]:
        """Run one step in its own mode and random state. Returns its inputs and its outputs."""
        self.release(inputs)
        flags = wanted or [False] * len(inputs)
        # An operator may write to running statistics, and the user's code to anything.
        safe = not is_users(step.node)
        shared = [(safe and old.node is not None) or old.size > HUGE for old in step.inputs]
        leaves = tuple(
            leaf(tensor if share else copied(tensor), flag)
            for tensor, share, flag in zip(inputs, shared, flags, strict=True)
        )
        training = self.model.training if step.node.training is None else step.node.training
        with replaying(self.model, inputs[0].device, step.draws), using(training=training):
            return leaves, runner(leaves)

    def locally(
        self, step: Step, runner: Runner, inputs: Sequence[Tensor], seeds: MaybeTensors
    ) -> Results:
        """Run one step again, forward and back."""
        wanted = [old.node is not None for old in step.inputs]
        leaves, outputs = self.again(step, runner, inputs, wanted)
        with replaying(self.model, inputs[0].device, step.draws):
            grads = carry_back(outputs, seeds, leaves)
        return [out.numpy() for out in outputs], self.kept(grads, leaves)

    def _values_again(self, step: Step) -> Tensors:
        return self.again(step, alone(step).evaluate, step.inputs)[1]

    def repeats(self, step: Step) -> bool:
        """Run alone, does the step give the values that it gave in the network?"""
        return not self.is_random(step) and _same(step.outputs, self._values_again(step))

    def is_random(self, step: Step) -> bool:
        """Does each call give other values, as with a generator that we cannot rewind?"""
        if is_users(step.node) and step not in self._random:
            first = self._values_again(step)
            # A single coin, as in stochastic depth, may well fall the same way several times.
            self._random[step] = not all(_same(first, self._values_again(step)) for _ in range(24))
        return self._random.get(step, False)


def _same(first: Tensors, second: Tensors) -> bool:
    pairs = zip(first, second, strict=True)
    return all(np.array_equal(a.numpy(), b.numpy(), equal_nan=True) for a, b in pairs)
