"""The graph inspector: a network's operators, folded by block, with values and compiler passes."""

from __future__ import annotations

import fnmatch
import math
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ..._core.errors import ArgumentError
from ...gluon import Block
from .._diagram.boxes import Diagram
from .._diagram.folding import OPENING_BOXES
from .._drawing import svg
from .._drawing.arrays import Array
from .._drawing.text import TIMES, aligned, counted, op_title, shape_text
from .._network.arguments import require_flags
from .._network.capture import capture
from .._network.model import Model
from .._network.nodes import Nodes
from .inspector import Inspector
from .live import Follower
from .passes import Pass


def graph(
    net: Any,
    *inputs: Any,
    y: Any = None,
    loss: Any = None,
    training: bool | None = None,
    live: bool = False,
) -> GraphReport:
    """Draw a network. Click a node for its settings, source, value and gradient.

    Parameters
    ----------
    net
        A block, a function of arrays, a Symbol, or the path of a `-symbol.json` file.
    inputs
        Arrays or shapes. Without any, a block is shown as it was last called.
        A Symbol takes them in the order of its inputs, or as one dict by name.
    y, loss
        Add `loss(output, y)` to the graph. Without it, gradients are those of the output's sum.
    training
        The mode of Dropout and BatchNorm. By default, the present one.
    live
        Follow later calls of the block, until `.close()` or until another view does.
    """
    require_flags(live=live)
    if live and not isinstance(net, Block):
        raise ArgumentError(f"live=True follows the calls of a block, not of {net!r:.60}")
    if live and loss is not None:
        raise ArgumentError("live=True cannot take a loss, since later calls bring no labels")
    model = capture(net, inputs, y=y, loss=loss, training=training)
    report = GraphReport()
    report._load(model)
    if live:
        report._follower = Follower(report, net)
    return report


@dataclass(repr=False, eq=False)
class GraphReport(Inspector):
    """What `graph` returns: a network's `nodes` by id, their values, and how they compile.

    A node has `op`, `attrs`, `inputs`, `shape`, `dtype`, `block`, `source` and `subgraphs`.
    While it is live, `retraces` gets the reason for each new trace.
    """

    nodes: Nodes = field(default_factory=Nodes)
    retraces: list[str] = field(default_factory=list)  # while live, why each one happened
    _follower: Follower | None = field(default=None, init=False)
    _computed_fields: ClassVar = ("passes",)

    @property
    def passes(self) -> list[Pass]:
        """The compiler's steps, each with its `name` and what it `removed`, `added` and `fused`."""
        return self._compilation.passes

    @property
    def backward(self) -> Nodes:
        """The operators of the backward pass."""
        return self._compilation.backward

    def value(self, id: str, iteration: Any = None, output: int = 0) -> Array:
        """What a node computes, from the parameters as they are now.

        Inside a loop it is that of the last iteration, or of the given one, counted from 0.
        `output` chooses among the results of an operator that has several.
        """
        found = self._values.array(id, False, iteration, output)
        assert found is not None
        return found.copy()

    def grad(self, id: str, iteration: Any = None, output: int = 0) -> Array | None:
        """The gradient at a node, or None if none reaches it. The arguments are `value`'s."""
        found = self._values.array(id, True, iteration, output)
        return None if found is None else found.copy()

    def find(self, query: str) -> list[str]:
        """The ids that match every word: part of a name, `op:conv`, `shape:*x32x*` or `nan`."""
        if not isinstance(query, str):
            raise ArgumentError(f"find needs text such as 'op:conv', not {query!r}")
        found = list(self.nodes.values())
        for word in query.lower().replace(TIMES, "x").split():
            key, _, pattern = word.partition(":")
            if word == "nan":
                sizes = self._values.sizes(grads=False)
                bad = {n for n in sizes if any(not math.isfinite(s or 0) for _, s in sizes[n])}
                found = [node for node in found if node.id in bad]
            elif key == "shape":
                texts = {n: [shape_text(s).replace(TIMES, "x") for s in n.shapes] for n in found}
                found = [node for node in found if fnmatch.filter(texts[node], pattern)]
            elif key == "op":
                found = [n for n in found if pattern in f"{n.op} {n.attrs.get('act_type')}".lower()]
            else:
                found = [
                    n for n in found if word in f"{n.id} {n.attrs.get('act_type', '')}".lower()
                ]
        return [node.id for node in found]

    @property
    def dot(self) -> Any:
        """The whole graph, unfolded, as a `graphviz.Digraph`."""
        import graphviz

        dot = graphviz.Digraph(node_attr={"shape": "box", "style": "rounded"})
        numbers = {name: f"n{number}" for number, name in enumerate(self.nodes)}
        for name, node in self.nodes.items():
            lines = [graphviz.escape(line) for line in (name, shape_text(node.shape))]
            label = graphviz.nohtml("\\n".join(lines))
            dot.node(numbers[name], label, shape=None if node.is_op else "plaintext")
            dot.edges((numbers[each], numbers[name]) for each in node._drawn_inputs)
        return dot

    def close(self) -> None:
        """Stop following the block, and let go of the widget."""
        if self._follower is not None:
            self._follower.detach()
            self._refresh_picture()
        self._follower = None
        super().close()

    def _load(self, model: Model) -> None:
        self._inspect(model)
        self.nodes = model.nodes
        sizes = [counted(len(model.nodes.ops()), "op"), counted(model.parameter_count, "parameter")]
        if model.error is not None:
            self.verdict = self._where_it_stops(model.error)
        elif not model.graph.inputs and not model.graph.nodes:
            self.verdict = f"{model.name}: {counted(len(model.nodes), 'layer')}. {model.no_values}"
        else:
            unsized = any(n.op == "parameter" and n.shape is None for n in model.nodes.values())
            kernels = self._compilation.kernels
            compiled = "" if kernels is None else f"; {counted(kernels, 'kernel')} once compiled"
            self.verdict = f"{model.name}: {', '.join(sizes[: 2 - unsized])}{compiled}."

    def _notes(self) -> list[str]:
        notes = [*self._model.notes, *filter(None, [self._compilation.note])]
        if self.error is not None:
            notes += self.error._notes()
        if len(self.nodes.ops()) > 5 * OPENING_BOXES:
            shown = len(self._tree.visible(self._tree.opening()))
            notes.append(f"Folded into {shown} {'box' if shown == 1 else 'boxes'}.")
        return notes + [f"Retraced: {reason}." for reason in self.retraces[-1:]]

    def _lines(self) -> list[str]:
        rows = []
        for box in self._tree.visible(self._tree.opening()):
            last = box.results[0]
            kind = box.kind or (op_title(last.op) if box.node else "")
            shapes = ", ".join(map(shape_text, last.shapes))
            rows.append(["", box.id if box.node and not box.kind else box.title, kind, shapes])
        return aligned(rows) + self._notes()

    def _draw(self) -> svg.Drawing:
        notes = svg.paragraph("\n".join(self._notes()), "muted")
        return svg.stacked(notes, Diagram(self._tree, self._tree.opening()).draw())

    def _files(self) -> dict[str, Any]:
        return {**super()._files(), ".dot": lambda: self.dot.source}

    def _changes(self) -> bool:
        return self._follower is not None

    def _on_search(self, query: str) -> dict[str, Any]:
        """Parameters have no box, so their hits go to the operators that read them."""
        hits = set(self.find(query))
        boxless = hits - self._tree.boxes.keys()
        found = [n.id for n in self.nodes.values() if n.id in hits or boxless & {*n.inputs}]
        return {"hits": [name for name in found if name not in boxless]}

    def _on_watch(self, colour: str) -> None:
        if self._follower is not None and colour in ("value", "gradient"):
            self._follower.colour = colour
