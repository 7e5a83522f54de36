"""From a graph of primitives to a program: choose each node's kernel and each value's address."""

from __future__ import annotations

import bisect
from collections import Counter
from typing import Any

import numpy as np

from ..device import Device
from ..graph import Graph
from ..node import GraphNode
from ..ops import copy, put
from ..program import Instruction, Operand, Program
from ..spec import Spec
from ..state import state
from ..tensor import Tensor

_BYTE = np.dtype("uint8")
_ALIGNMENT = 64  # bytes: a cache line, and the widest vector


def schedule(graph: Graph, device: Device, in_place: bool = False) -> Program:
    """Plan `graph`. Its outputs get fresh memory, and its updates are stored last of all.

    `in_place` lets an elementwise node write an update straight into its input. That is only
    right if no two inputs share memory and nothing can fail half way.
    """
    program = _Schedule(graph, device, in_place).program()
    for observer in state.observers:
        observer.program(program)
    return program


class _Schedule:
    def __init__(self, graph: Graph, device: Device, in_place: bool) -> None:
        self.graph, self.device, self.in_place = graph, device, in_place
        self.steps: list[GraphNode] = []  # the nodes that need a kernel
        self.views: dict[Tensor, tuple[Tensor, int]] = {}  # view: (owner, offset in bytes)
        self.last_use: dict[Tensor, int] = {}  # owner: the last step that needs its memory
        self.reads: Counter[Tensor] = Counter()  # owner: how many operands lie in its memory
        self.homes = {tensor: (base, 0) for base, tensor in enumerate(graph.inputs)}
        self.arena, self.arena_base = Arena(), len(graph.inputs) + len(graph.outputs)

        for node in graph.nodes:
            self._add(node)
        for base, tensor in enumerate(graph.outputs, len(graph.inputs)):
            self.homes[self._unclaimed(tensor)] = base, 0
        # An update's value may be another input, so all are read before any is stored.
        values = [self._unclaimed(value) for _, value in graph.updates]
        step_of = {node: step for step, node in enumerate(self.steps)}
        uses = Counter(values)
        for (base, _), value in zip(graph.updates, values, strict=True):
            step = step_of[value.node]  # type: ignore[index]
            target = graph.inputs[base]
            direct = self._only_patches(target, value) or (
                in_place and self._may_overwrite(target, step, value)
            )
            if not (direct and uses[value] == 1):
                value = self._copy(value)
            self.homes[value] = base, 0

    def program(self) -> Program:
        instructions = tuple(self._instruction(*each) for each in enumerate(self.steps))
        inputs = tuple(tensor.spec for tensor in self.graph.inputs)
        outputs = tuple(tensor.spec for tensor in self.graph.outputs)
        return Program(inputs, outputs, self.arena.size, instructions, not self.in_place)

    def _owner(self, tensor: Tensor) -> tuple[Tensor, int]:
        return self.views.get(tensor) or (tensor, 0)

    def _add(self, node: Any) -> None:
        if (offset := node.view_offset) is not None:
            owner, start = self._owner(node.inputs[0])
            self.views[node.outputs[0]] = owner, start + offset * node.specs[0].dtype.itemsize
            return
        for tensor in node.inputs + node.outputs:
            self.last_use[self._owner(tensor)[0]] = len(self.steps)
        self.reads.update([self._owner(tensor)[0] for tensor in node.inputs])
        self.steps.append(node)

    def _copy(self, tensor: Tensor) -> Tensor:
        origin = tensor.node.origin if tensor.node else None
        node = GraphNode(copy, (tensor,), {}, (tensor.spec,), self.device, origin)
        self._add(node)
        return node.outputs[0]

    def _unclaimed(self, tensor: Tensor) -> Tensor:
        """A value with just these bytes and no address yet: the owner if it can be, or a copy."""
        owner, _ = self._owner(tensor)
        if owner in self.homes or owner.spec.nbytes != tensor.spec.nbytes:
            return self._copy(tensor)
        return owner

    def _may_overwrite(self, owner: Tensor, step: int, result: Tensor) -> bool:
        """Can `result`, made at `step`, take the memory of `owner`?"""
        node: Any = self.steps[step]
        read = [tensor for tensor in node.inputs if self._owner(tensor)[0] is owner]
        in_step = node.op.elementwise and all(tensor.spec == result.spec for tensor in read)
        last = self.last_use.get(owner, -1)
        return owner.spec.nbytes == result.spec.nbytes and (
            last < step or (last == step and in_step)
        )

    def _only_patches(self, target: Tensor, value: Tensor) -> bool:
        """Is it `target[indices] = ...`, as into a cache, where nothing reads the old numbers?

        That needs no copy. Should the program fail later, making the same write again is harmless.
        """
        node: Any = value.node
        if node.op is not put or node.inputs[0] is not target:
            return False
        return self.reads[target] == 1

    def _instruction(self, step: int, node: Any) -> Instruction:
        owners = dict.fromkeys(self._owner(tensor)[0] for tensor in node.inputs)
        dying = [owner for owner in owners if self._dies_at(owner, step)]
        for result in node.outputs:
            if result not in self.homes:
                donor = next((t for t in dying if self._may_overwrite(t, step, result)), None)
                if donor is None:
                    self.homes[result] = self.arena_base, self.arena.take(result.spec.nbytes)
                else:
                    self.homes[result] = self.homes[donor]
                    dying.remove(donor)

        specs = [tensor.spec for tensor in node.inputs]
        launch = self.device.backend.bind(node.op, specs, node.attrs, node.specs)
        scratch = None
        if nbytes := getattr(launch, "scratch", 0):
            scratch = Operand(self.arena_base, self.arena.take(nbytes), Spec((nbytes,), _BYTE))
            self.arena.give_back(scratch.offset, nbytes)
        for owner in dying + [result for result in node.outputs if self._dies_at(result, step)]:
            self.arena.give_back(self.homes[owner][1], owner.spec.nbytes)
        inputs, outputs = map(self._operand, node.inputs), map(self._operand, node.outputs)
        return Instruction(launch, tuple(inputs), tuple(outputs), scratch, node)

    def _dies_at(self, owner: Tensor, step: int) -> bool:
        return self.homes[owner][0] == self.arena_base and self.last_use[owner] == step

    def _operand(self, tensor: Tensor) -> Operand:
        owner, offset = self._owner(tensor)
        base, start = self.homes[owner]
        return Operand(base, start + offset, tensor.spec)


class Arena:
    """One block of memory, shared out among values that are never alive at the same time.

    It hands out offsets, and grows only when no gap is large enough.
    """

    def __init__(self) -> None:
        self.size = 0
        self._gaps: list[tuple[int, int]] = []  # (start, end), in order and never touching

    def take(self, nbytes: int) -> int:
        """Use the tightest gap that fits."""
        nbytes = _rounded(nbytes)
        fitting = [
            (end - start, i) for i, (start, end) in enumerate(self._gaps) if end - start >= nbytes
        ]
        if fitting:
            index = min(fitting)[1]
            start, end = self._gaps[index]
            self._gaps[index : index + 1] = [(start + nbytes, end)] if start + nbytes < end else []
            return start
        at_the_top = self._gaps and self._gaps[-1][1] == self.size
        start = self._gaps.pop()[0] if at_the_top else self.size
        self.size = start + nbytes
        return start

    def give_back(self, start: int, nbytes: int) -> None:
        """Open a gap, and join it to its neighbours."""
        end = start + _rounded(nbytes)
        index = bisect.bisect(self._gaps, (start, end))
        if index < len(self._gaps) and self._gaps[index][0] == end:
            end = self._gaps.pop(index)[1]
        if index and self._gaps[index - 1][1] == start:
            index -= 1
            start = self._gaps.pop(index)[0]
        self._gaps.insert(index, (start, end))


def _rounded(nbytes: int) -> int:
    return max(1, -(-nbytes // _ALIGNMENT)) * _ALIGNMENT
