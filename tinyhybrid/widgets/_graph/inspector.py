"""The kernel's half of the graph view: scenes to draw, and answers to clicks."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from ..._core.errors import DeviceError, Error
from ..._core.graph import Tensors
from ..._core.node import GraphNode
from ...cuda import is_simulated
from .._diagram.boxes import Diagram
from .._diagram.folding import MOST_BOXES, Box, Tree
from .._drawing.text import op_title, shape_text, shortened
from .._network.model import Model
from .._network.nodes import Node, Nodes
from .._network.run import Run
from .._network.values import Values
from .._reports.report import NetworkReport
from .kernels import Kernel, kernels_of, source_of
from .passes import Compilation, generated_source


@dataclass(repr=False, eq=False)
class Inspector(NetworkReport):
    """A report that draws a model's graph. The browser remembers what is open, and says so."""

    _script: ClassVar[str] = "graph"

    def _inspect(self, model: Model) -> None:
        self._attach(model)
        self._values = Values(model)
        self._tree = Tree(model.nodes, model.name)
        self._trees: dict[str, Tree] = {"traced": self._tree}
        self._compiled: Compilation | None = None

    @property
    def _compilation(self) -> Compilation:
        if self._compiled is None:
            self._compiled = Compilation(self._model)
        return self._compiled

    def _payload(self) -> dict[str, Any]:
        passes = [
            {
                "name": each.name,
                "reason": each.reason,
                "change": each.change,
                "idle": not (each.removed or each.added or each.fused),
            }
            for each in self._compilation.passes
        ]
        return {"scene": self._on_scene(), "passes": passes, "no_values": self._model.no_values}

    def _tree_of(self, stage: str) -> Tree:
        """A stage is "traced", "backward", or a pass's number and "before" or "after"."""
        if stage not in self._trees:
            if stage == "backward":
                nodes = self._compilation.backward
            else:
                number, side = stage.split()
                nodes = self._compilation.passes[int(number)]._marked()[side == "after"]
            self._trees[stage] = Tree(nodes, self._model.name)
        return self._trees[stage]

    def _on_scene(
        self,
        stage: str = "traced",
        opened: Sequence[str] | None = None,
        top: str | None = None,
        reveal: Sequence[str] = (),
        focus: str = "",
    ) -> dict[str, Any]:
        """A picture and all that a click on it shows.

        `reveal` are boxes to open the way to, and `focus` is the group that was just opened.
        """
        tree = self._tree_of(stage)
        root = tree.boxes.get(top or "", tree.root)
        chosen = tree.opening(root, layers=stage != "traced") if opened is None else set(opened)
        reveal = [self._box_for(tree, name) for name in reveal]
        reveal = [name for name in reveal if name in tree.boxes]
        if reveal and root not in tree.boxes[reveal[0]].above():
            root = tree.root
        for name in reveal[:MOST_BOXES]:
            wider = chosen | tree.way_to([name])
            if name != reveal[0] and len(tree.visible(wider, root)) > MOST_BOXES:
                break
            chosen = wider
        alone = len(tree.visible(chosen, root)) > MOST_BOXES
        if alone:  # too much for one picture, so the block in question gets its own
            root = tree.boxes[reveal[0]].above()[-1] if reveal else tree.boxes.get(focus, root)
            chosen = tree.opening(root)
        diagram = Diagram(tree, chosen, root)
        boxes = diagram.boxes + diagram.groups
        ops = {box.node._node.op for box in boxes if box.node and box.node._node and box.node.is_op}
        return {
            "stage": stage,
            "svg": diagram.draw().svg(),
            "opened": sorted(chosen),
            "top": root.id,
            "alone": alone,
            "above": [[box.id, box.title] for box in (*root.above(), root)],
            "boxes": {box.id: _details(box, diagram) for box in boxes},
            "sources": {op.name: source_of(op) for op in ops},
        }

    def _on_kernels(self, id: str, stage: str = "traced") -> list[Kernel]:
        node, model = self._tree_of(stage).nodes[id], self._model
        if model.framework:
            raise Error(f"{model.framework} runs this with kernels of its own")
        runs = node.is_op and node._node is not None and node._mark != "failed"
        return kernels_of(node._node, model.device, model.training) if runs else []

    def _box_for(self, tree: Tree, name: str) -> str:
        """A parameter is drawn on the operator that reads it."""
        if name in tree.boxes or name not in tree.nodes:
            return name
        return next((node.id for node in tree.nodes.values() if name in node._drawn_inputs), name)

    def _on_colours(self, colour: str) -> dict[str, Any]:
        """For each node, a number for each iteration in which it ran."""
        nodes = self._model.nodes
        if colour == "memory":
            return {
                node.id: [[(), sum(spec.nbytes for spec in node._node.specs)]]
                for node in nodes.values()
                if node.shape is not None
            }
        if colour == "time":
            if self._model.device.kind == "gpu" and is_simulated():
                raise DeviceError("the GPU simulator is not timed: it says nothing about a card")
            self._values.steps(grads=False)  # choosing kernels is not part of their time
            return {name: [[(), spent]] for name, spent in _Timed(self._model).seconds.items()}
        return self._values.sizes(grads=False)


class _Timed(Run):
    def __init__(self, model: Model) -> None:
        self.seconds: dict[str, float] = {}
        super().__init__(model, backward=False)

    def _step(self, node: GraphNode, inputs: Tensors) -> Tensors:
        start = time.perf_counter()
        outputs = super()._step(node, inputs)
        self.model.device.backend.synchronize()
        if not (described := self.model.of[node]).subgraphs:
            spent = time.perf_counter() - start
            self.seconds[described.id] = self.seconds.get(described.id, 0) + spent
        return outputs


def _details(box: Box, diagram: Diagram) -> dict[str, Any]:
    nodes, last = diagram.tree.nodes, box.results[0]
    inside, parameters = {node.id for node in box.nodes}, diagram.parameters(box)
    hidden = inside.union(node.id for node in parameters)
    reads = dict.fromkeys(
        (name, shape_text(_shape_read(nodes, node, position)))
        for node in box.nodes
        for position, name in enumerate(node.inputs)
        if name not in hidden
    )
    main = next((node for node in box.nodes if node.is_op), last)
    found: dict[str, Any] = {
        "title": box.title,
        "kind": box.kind,
        "role": box.role,
        "path": [[each.id, each.title] for each in box.above()],
        "node": last.id,
        "inputs": [shape for _, shape in reads][:6],
        "shapes": list(map(shape_text, last.shapes))[:32],
        "dtype": last.dtype,
        "parameters": [[node.id, shape_text(node.shape)] for node in parameters[:8]],
        "parameter_count": sum(node._parameter_count for node in parameters),
        "source": main.source and [main.source.place, main.source.code],
        "ops": sum(node.is_op for node in box.nodes),
    }
    if box.role in ("node", "layer"):
        found["attrs"] = {key: shortened(str(value), 200) for key, value in main.attrs.items()}
    if box.node is None and box not in diagram.groups:
        found["members"] = [node.id for node in box.nodes]
    elif box.node is not None:
        found["op"] = last.op
        found["generated"] = generated_source(last) if last.op == "fused" else ""
    if box.role == "body" and "num_states" in last.attrs and op_title(last.op) == box.title:
        found["steps"] = _most_steps(nodes, last)
    return found


def _shape_read(nodes: Nodes, node: Node, position: int) -> Any:
    shapes = nodes[node.inputs[position]].shapes
    return shapes[node._reads[position]] if shapes else None


def _most_steps(nodes: Nodes, loop: Node) -> int:
    if "max_iterations" in loop.attrs:
        return int(loop.attrs["max_iterations"])
    first = _shape_read(nodes, loop, 0) if loop.attrs.get("num_data") else None
    return first[0] if first else 0
