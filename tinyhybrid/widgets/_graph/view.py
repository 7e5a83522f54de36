"""The graph inspector: a network's operators, folded by block, with values and compiler passes."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ..._core.errors import ArgumentError, Error
from ...gluon import Block
from .._diagram.boxes import Diagram
from .._diagram.folding import OPENING_BOXES
from .._drawing import svg
from .._drawing.arrays import Array, position, summary
from .._drawing.text import TIMES, aligned, counted, op_title, shape_text
from .._network import engine
from .._network.arguments import require_flags
from .._network.capture import capture
from .._network.model import DELETED, Model, block_behind
from .._network.nodes import Nodes
from .._network.values import Values
from .._turns import in_turn
from .inspector import Inspector
from .kernels import Kernel
from .live import Follower
from .passes import Pass
from .search import FirstNan, first_nan, matching, not_finite


def graph(
    net: Any,
    *inputs: Any,
    y: Any = None,
    loss: Any = None,
    training: bool | None = None,
    live: bool = False,
    **keywords: Any,
) -> GraphReport:
    """Draw a network. Click a node for its settings, source, value and gradient.

    Parameters
    ----------
    net
        A block, a PyTorch module, a function of arrays or tensors, a Symbol, an ONNX model, or the
        path of a `-symbol.json` or `.onnx` file.
    inputs, keywords
        The network's arguments: arrays or shapes. Without any, a block is shown as it was last
        called. A Symbol takes them in the order of its inputs, or as one dict by name.
    y, loss
        Add `loss(output, y)` to the graph. Gradients are then those of a training step on it.
    training
        The mode of Dropout and BatchNorm. By default training with a loss, else the present one.
        A PyTorch module is by default in its own mode.
    live
        Follow later calls of the block and their gradients, until `.close()` or another view does.
    """
    require_flags(live=live)
    if live and not isinstance(net, Block):
        raise ArgumentError(f"live=True follows the calls of a block, not of {net!r:.60}")
    if live and loss is not None:
        raise ArgumentError("live=True cannot take a loss, since later calls bring no labels")
    model = capture(net, inputs, y=y, loss=loss, training=training, keywords=keywords)
    report = GraphReport()
    report._load(model)
    if live:
        report._follower, report._is_live = Follower(report, net), True
    return report


@dataclass(repr=False, eq=False)
class GraphReport(Inspector):
    """What `graph` returns: a network's `nodes` by id, their values, and how they compile.

    A node has `op`, `attrs`, `inputs`, `shape`, `dtype`, `block`, `source` and `subgraphs`.
    While it is live, `retraces` gets the reason for each new trace. `first_nan` is where a NaN is
    first made, if one is, and `execution` is how it runs after `hybridize()` or `func.jit`.
    """

    nodes: Nodes = field(default_factory=Nodes)
    retraces: list[str] = field(default_factory=list)
    first_nan: FirstNan | None = None
    _follower: Follower | None = field(default=None, init=False)
    _is_live: bool = field(default=False, init=False)
    _shows_numbers: bool = field(default=False, init=False)  # has the script been sent any?
    _computed_fields: ClassVar = ("passes", "execution")

    def __getattribute__(self, name: str) -> Any:
        """A live report is drawn only now and then, but these are always of the latest call."""
        if name in ("nodes", "verdict", "first_nan", "error") and vars(self).get("_is_live"):
            follower = self._follower
            if follower is not None and follower.latest is not follower.drawn:
                self._catch_up()
        return super().__getattribute__(name)

    @property
    def execution(self) -> engine.Execution | None:
        """Whether it is `compiled`, and its `guards`; or the `reason` why it runs eagerly."""
        subject = self._model.subject
        return engine.execution_of(block_behind(subject) or subject, self._model.why_eager)

    @property
    def passes(self) -> list[Pass]:
        """The compiler's steps, each with its `name` and what it `removed`, `added` and `fused`."""
        return self._compilation.passes

    @property
    def backward(self) -> Nodes:
        """The operators of the backward pass."""
        return self._compilation.backward

    @in_turn
    def value(self, id: str, iteration: Any = None, output: int = 0) -> Array:
        """What a node computes, from the parameters as they are now.

        Inside a loop it is that of the last iteration, or of the given one, counted from 0.
        `output` chooses among the results of an operator that has several.
        """
        self._catch_up()
        found = self._values.array(id, False, iteration, output)
        assert found is not None
        return found.copy()

    @in_turn
    def grad(self, id: str, iteration: Any = None, output: int = 0) -> Array | None:
        """The gradient at a node, or None if none reaches it. The arguments are `value`'s.

        With a loss it is that loss's. In a live view it is what the latest training step had.
        Otherwise a parameter's is its `.grad()`, once a backward pass has written that, and any
        other is that of the output's sum.
        """
        found = self._gradient(id, iteration, output)[0]
        return None if found is None else found.copy()

    @in_turn
    def kernels(self, id: str) -> list[Kernel]:
        """The primitives of a node, each with the kernel that runs it when it is not fused."""
        self._catch_up()
        return self._on_kernels(id)

    @in_turn
    def find(self, query: str) -> list[str]:
        """The ids that match every word: part of a name or class, `op:conv`, `shape:*x32x*`, `nan`.

        `nan` finds values that are NaN or infinite, or else such gradients, the first one first.
        """
        if not isinstance(query, str):
            raise ArgumentError(f"find needs text such as 'op:conv', not {query!r}")
        self._catch_up()
        found = list(self.nodes.values())
        for word in query.lower().replace(TIMES, "x").split():
            if word == "nan":
                bad = not_finite(self._values, False) or not_finite(self._gradients(), True)
                kept = {node.id: node for node in found}
                found = [kept[name] for name in bad if name in kept]
            else:
                found = matching(found, word, self._model.name)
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
        self._stop_following()
        super().close()

    def _stop_following(self) -> None:
        """The last call and the last step stay on show."""
        if self._is_live and self._follower is not None:
            self._follower.detach()
            self._is_live = False
            self._catch_up()
            self._refresh_picture()

    # Keeping up with the network

    def _load(self, model: Model) -> None:
        self._inspect(model)
        self.nodes, self.first_nan = model.nodes, first_nan(model)
        sizes = [counted(len(model.nodes.ops()), "op"), counted(model.parameter_count, "parameter")]
        if model.error is not None:
            self.verdict = model.where_it_stops(model.error)
        elif not model.graph.inputs and not model.graph.nodes:
            self.verdict = f"{model.name}: {counted(len(model.nodes), 'layer')}. {model.no_values}"
        else:
            unsized = any(n.op == "parameter" and n.shape is None for n in model.nodes.values())
            kernels = self._compilation.kernels
            compiled = "" if kernels is None else f"; {counted(kernels, 'kernel')} once compiled"
            self.verdict = f"{model.name}: {', '.join(sizes[: 2 - unsized])}{compiled}."
        if self.first_nan is not None:
            self.verdict += f" {self.first_nan.sentence}"

    @in_turn
    def _catch_up(self) -> bool:
        """Capture the network again if it has changed, or been called. Says whether it had."""
        old, follower = self._model, self._follower
        call = follower.latest if follower else None
        if old.is_deleted or not (old.changed() or (follower and call is not follower.drawn)):
            return False
        if follower is not None:
            follower.drawn = call
        new = call.repeated(old) if call else old.again()
        if _picture_of(new) != _picture_of(old) or new.saw_nan or old.saw_nan:
            self._load(new)
            if self._widget is not None:
                self._widget._redraw()
        else:
            self._inspect(new)
            self.nodes = new.nodes
            self._send_numbers()
        return True

    def _renew(self) -> None:
        self._catch_up()

    def _follow(self) -> None:
        """While a cell runs, the script cannot ask for anything. So all is sent to it."""
        if self._widget is not None:
            try:
                self._catch_up()
            except Exception as error:  # a fault in a view must not end the user's training
                self._widget._outdated = f"it could not be redrawn ({error})"

    def _send_numbers(self) -> None:
        if self._widget is not None:
            self._shows_numbers = False
            self._widget._push("numbers", self._numbers())

    def _numbers(self) -> dict[str, Any]:
        """What the script needs anew whenever the network's numbers change."""
        colours = {}
        if self._is_live and not self._model.no_values:
            colours["value"] = self._values.sizes(grads=False)
            with suppress(Error):  # the script will ask for them, and be told why not
                colours["gradient"] = self._gradients().sizes(grads=True)
        about = {"value": self._about_values(), "gradient": self._about_gradients()}
        return {"colours": colours, "about": about, "execution": self.execution}

    def _cell_ended(self) -> None:
        if self._is_live and self._catch_up():
            self._refresh_picture()
        if self._widget is not None:  # hybridize() changes no number, and no node
            self._widget._push("execution", self.execution)
        super()._cell_ended()

    def _outdated(self) -> str:
        model = self._model
        reason = model.outdated(numbers=self._shows_numbers or model.saw_nan)
        if reason == DELETED:
            self._values, self._follower, self._is_live = Values(model), None, False
        return "" if self._is_live else reason

    # Which numbers it shows

    def _gradients(self) -> Values:
        follower = self._follower
        return follower.step_values(step) if follower and (step := follower.step) else self._values

    def _gradient(self, id: str, iteration: Any, output: int) -> tuple[Array | None, str]:
        self._catch_up()
        model, step = self._model, self._follower and self._follower.step
        stored = model.stored_gradient(model.nodes[id].id) if model.loss is None else None
        # After `zero_grad()`, a live view can still work out what the step had.
        if stored is not None and not model.no_values and (not step or stored.numpy().any()):
            place = ".grad" if model.framework else ".grad()"
            return stored.numpy(), f"as your latest backward pass left it in {place}"
        return self._gradients().array(id, True, iteration, output), self._about_gradients()

    def _about_values(self) -> str:
        model, call = self._model, self._follower and self._follower.drawn
        originals = filter(None, map(model.twins.original_of, model.parameters.values()))
        waiting = any(not parameter._copies for parameter in originals)
        words = "with trial weights (it has none yet)" if waiting else "with the present weights"
        words += ", training" if model.training else ", predicting"
        return f"for the input of call {call.number}, {words}" if call else words

    def _about_gradients(self) -> str:
        if step := self._follower and self._follower.step:
            return f"of your latest training step, in call {step.number}"
        mode = "training" if self._model.training else "predicting"
        return f"of the {'loss' if self._model.loss else 'sum of the output'}, {mode}"

    # Text, picture and requests

    def _status(self) -> str:
        return super()._status() or ("warn" if self.first_nan else "")

    def _payload(self) -> dict[str, Any]:
        self._shows_numbers = False
        own = {"notes": self._notes(), "live": self._is_live, "first_nan": self.first_nan}
        return {**super()._payload(), **self._numbers(), **own}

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
        return svg.stacked(
            svg.notes(self._notes()), Diagram(self._tree, self._tree.opening()).draw()
        )

    def _files(self) -> dict[str, Any]:
        return {**super()._files(), ".dot": lambda: self.dot.source}

    def _on_numbers(self) -> None:
        if not self._catch_up():
            self._send_numbers()

    def _on_value(self, id: str, grads: bool, iteration: Any, output: int = 0) -> Any:
        if grads:
            array, about = self._gradient(id, iteration or None, output)
        else:
            array, about = self.value(id, iteration or None, output), self._about_values()
        self._shows_numbers = True
        if array is None:
            return None
        found = {**summary(array), "about": about}
        kind = "nan" if found["nan"] else "inf"
        return {**found, "first_bad": position(array, kind) if found[kind] else None}

    def _on_colours(self, colour: str) -> dict[str, Any]:
        self._catch_up()
        self._shows_numbers |= colour in ("value", "gradient")
        if colour == "gradient":
            return self._gradients().sizes(grads=True)
        return super()._on_colours(colour)

    def _on_search(self, query: str) -> dict[str, Any]:
        """Parameters have no box, so their hits go to the operators that read them."""
        hits = self.find(query)
        readers: dict[str, list[str]] = {name: [] for name in hits if name not in self._tree.boxes}
        for node in self.nodes.values():
            for name in readers.keys() & node.inputs:
                readers[name].append(node.id)
        return {"hits": list(dict.fromkeys(n for name in hits for n in readers.get(name, [name])))}


def _picture_of(model: Model) -> Any:
    """All that is drawn, but for the numbers."""
    nodes = [
        (node.id, node.inputs, node.shapes, node.dtype, node.source, str(node.attrs))
        for node in model.nodes.values()
    ]
    words = model.notes, model.no_values, str(model.error), str(model.why_eager)
    return nodes, words, model.training, model.parameter_count
