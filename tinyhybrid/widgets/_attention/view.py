"""The attention view: every head's weights, the prediction, and experiments on both."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..._core.errors import ArgumentError, Error
from .._drawing import svg
from .._drawing.arrays import Array, norm
from .._drawing.text import aligned, counted, shortened
from .._graph.view import GraphReport
from .._network.arguments import require_count
from .._network.capture import capture
from .._network.model import DELETED, Model
from .._reports.report import NetworkReport
from .._turns import in_turn
from . import panels
from .experiment import Edit, Experiment, index
from .panels import percent
from .picture import picture
from .tokens import as_inputs, is_ids


def attention(
    net: Any,
    *inputs: Any,
    layer: int = 0,
    head: int = 0,
    example: int = 0,
    tokens: Any = None,
    **keywords: Any,
) -> AttentionReport:
    """Show where each token looks, in every layer and head, and what a language model predicts.

    Parameters
    ----------
    net
        A block or a function that uses `nn.MultiHeadAttention`, or the operator behind it.
    inputs, keywords
        Its arguments. The first may be text, if it has a `tokenizer`, or a list of ids.
    layer, head
        The head that is on show at first. Layers are the calls of attention, counted from 0.
    example
        Which one of a batch.
    tokens
        Names for the first input's tokens, or a dict of such lists by the name of the input.
    """
    report = AttentionReport()
    model = capture(net, as_inputs(net, inputs), training=False, keywords=keywords)
    if model.framework or not (model.arrays() or model.no_values):
        raise ArgumentError(
            "w.attention takes a tinyhybrid block or function, not a Symbol or a PyTorch module",
            "A Symbol becomes a block with gluon.SymbolBlock.",
        )
    report._load(model, lambda: Experiment(model, example, tokens))
    report._start = example, tokens
    return report.show(layer, head) if report.layers else report


@dataclass(repr=False, eq=False)
class AttentionReport(NetworkReport):
    """What `attention` returns. Its numbers are those with the `edits`, which stay in this view.

    `layers` has the node id of each call of attention, and `heads` how many each has. `tokens`
    are the input's, and `prediction` has the likeliest next ones, each with its probability.
    """

    tokens: list[str] = field(default_factory=list)
    layers: list[str] = field(default_factory=list)
    heads: list[int] = field(default_factory=list)
    prediction: list[tuple[str, float]] = field(default_factory=list)
    edits: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _experiment: Experiment | None = field(default=None, init=False)
    _start: tuple[int, Any] = field(default=(0, None), init=False)
    _shown: tuple[int, int, int] = field(default=(0, 0, -1), init=False)  # layer, head, position
    _donor: tuple[Any, Experiment] | None = field(default=None, init=False)  # the latest prompt
    _graph: GraphReport | None = field(default=None, init=False)  # the one below the view
    _script: ClassVar[str] = "attention"

    @in_turn
    def weights(self, layer: int, head: int | None = None) -> Array:
        """(queries, keys): a row says where one token looks. With no `head`, a stack of all."""
        now = self._now()
        weights = now.attention(layer).weights(now.example)
        return weights if head is None else weights[index("head", head, len(weights))]

    @in_turn
    def strongest(self, query: int, key: int, count: int = 5) -> list[tuple[int, int, float]]:
        """The (layer, head, weight) of the heads that look most from one token to another."""
        require_count("count", count)
        return panels.strongest(self._now(), query, key)[:count]

    @property
    def output(self) -> Array | None:
        """The network's result, or its first one, for the whole batch."""
        output = self._now().after.output
        return None if output is None else output.copy()

    @in_turn
    def probabilities(self, position: int = -1) -> Array:
        """(vocabulary,): of each token that could follow the one at `position`."""
        now = self._now()
        return now.probabilities(position)[now.example]

    @in_turn
    def lens(self, position: int = -1) -> Array:
        """(layers, vocabulary): the probabilities if the network ended after each layer."""
        return self._now().lens(position)

    @in_turn
    def show(self, layer: int, head: int = 0, position: int = -1) -> AttentionReport:
        """Choose the head and the token that are on show."""
        self._choose(layer, head, position)
        return self._redrawn()

    @in_turn
    def step(self, token: int | None = None) -> AttentionReport:
        """Write one more token: the likeliest, or the one with this id."""
        longer = self._now().with_token(token)
        self._shown = *self._shown[:2], -1
        return self._become(longer)

    @in_turn
    def switch_off(self, layer: int, head: int | None = None) -> AttentionReport:
        """Make a head give zeros, or with no `head` all those of a layer."""
        now, others, chosen = self._without(layer, head)
        edits = [Edit(i, j, words=f"layer {i} head {j} is off") for i, j in chosen]
        return self._become(now.edited(others + edits))

    @in_turn
    def switch_on(self, layer: int, head: int | None = None) -> AttentionReport:
        """Undo `switch_off`."""
        now, others, _ = self._without(layer, head)
        return self._become(now.edited(others))

    @in_turn
    def patch(
        self, *inputs: Any, layer: int, head: int | None = None, position: int | None = None
    ) -> AttentionReport:
        """Put in the value that a head has for another prompt, or with no `head` a whole layer's.

        That is done at every token or just at `position`, where -1 is the last one of each prompt.
        """
        now = self._now()
        if not inputs:
            raise ArgumentError("patch needs the other prompt, as in patch(text, layer=3)")
        _, heads, count, _ = now.attention(layer).shape
        layer = index("layer", layer, len(self.layers))
        head = None if head is None else index("head", head, heads)
        text = inputs[0] if len(inputs) == 1 and isinstance(inputs[0], str) else None
        key = repr(inputs) if text or (len(inputs) == 1 and is_ids(inputs[0])) else None
        if key is None or self._donor is None or self._donor[0] != key:
            self._donor = key, now.on(as_inputs(self._model.subject, inputs))
        donor = self._donor[1]
        theirs = donor.attention(layer).shape[2]
        if position is None and theirs != count:
            raise ArgumentError(
                f"the other prompt has {counted(theirs, 'token')}, and this one {count}",
                "Patch one token, such as the last with position=-1.",
            )
        places: list[Any] = [slice(count)] * 2
        if position is not None:
            places = [index("position", position, each) for each in (count, theirs)]
        what = f"layer {layer}" + ("" if head is None else f" head {head}")
        where = "" if position is None else f" at token {places[0]}"
        source = "another input" if text is None else repr(shortened(text, 40))
        edit = Edit(
            layer, head, donor, places[0], places[1], f"{what}{where} is patched from {source}"
        )
        same = layer, head, places[0]
        others = [each for each in now.edits if (each.layer, each.head, each.tokens) != same]
        return self._become(now.edited([*others, edit]))

    @in_turn
    def reset(self) -> AttentionReport:
        """Undo all the edits. The tokens that were written stay."""
        return self._become(self._now().edited([]))

    @in_turn
    def graph(self, layer: int | None = None) -> GraphReport:
        """`w.graph` of the unedited network, at the attention of this layer or of that on show."""
        node = self._now().attention(self._shown[0] if layer is None else layer).node
        report = GraphReport()
        report._load(self._model)
        report.selected = node.id
        return report

    # Keeping up with the network

    def _catch_up(self) -> None:
        if self._model.changed() and not self._model.is_deleted:
            self._renew()
            self._redrawn()

    def _now(self) -> Experiment:
        self._catch_up()
        if self.error is not None:
            raise self.error.exception
        if self._experiment is None or not self.layers:
            raise Error(self.verdict)
        return self._experiment

    def _renew(self) -> None:
        model, old = self._model.again(), self._experiment
        self._donor = None
        try:
            self._load(
                model, lambda: old.renewed(model) if old else Experiment(model, *self._start)
            )
        except Error as error:  # such as a head that is gone
            self._load(model, lambda: Experiment(model, self._start[0]))
            self.notes.append(f"The edits and names no longer fit: {error.message}.")

    def _outdated(self) -> str:
        if (reason := super()._outdated()) == DELETED:
            self._experiment = self._donor = None  # other prompts have twins of their own
            self.verdict = self._model.no_values
        return reason

    def _without(self, layer: int, head: int | None) -> tuple[Experiment, list[Edit], list[Any]]:
        """The edits that do not switch these heads off, and the heads."""
        now = self._now()
        count, layer = now.attention(layer).shape[1], index("layer", layer, len(self.layers))
        heads = range(count) if head is None else [index("head", head, count)]
        chosen = [(layer, each) for each in heads]
        return now, [e for e in now.edits if e.donor or (e.layer, e.head) not in chosen], chosen

    def _choose(self, layer: int, head: int, position: int) -> None:
        _, heads, queries, _ = self._now().attention(layer).shape
        layer, head = index("layer", layer, len(self.layers)), index("head", head, heads)
        self._shown = layer, head, index("position", position, queries)

    def _become(self, experiment: Experiment) -> AttentionReport:
        self._load(experiment.model, lambda: experiment)
        return self._redrawn()

    def _redrawn(self) -> AttentionReport:
        if self._widget is not None:
            self._widget._redraw()
            self._refresh_picture()
        return self

    def _load(self, model: Model, run: Any) -> None:
        now = None if model.error or model.no_values else run()
        if model is not getattr(self, "_model", None):
            self._close_graph()
        self._attach(model)
        self._experiment = now or self._experiment  # its edits wait for the network to be mended
        calls = now.after.attentions if now else []
        self.layers, self.heads = [c.node.id for c in calls], [c.shape[1] for c in calls]
        self.tokens, self.prediction = now.tokens.first if now else [], []
        self.edits, self.notes = [each.words for each in now.edits] if now else [], [*model.notes]
        if model.error is not None:
            self.verdict, self.notes = model.where_it_stops(model.error), model.error._notes()
        elif now is None:
            self.verdict = f"{model.name}: attention needs numbers. Try w.attention(net, x)."
        elif not calls:
            self.verdict = f"{model.name} has no attention operator in its graph."
            self.notes += ["It shows nn.MultiHeadAttention and npx.scaled_dot_product_attention."]
        else:
            self._describe(now)

    def _describe(self, now: Experiment) -> None:
        layer, head, position = self._shown
        layer = min(layer, len(self.layers) - 1)
        batch, heads, queries, _ = now.attention(layer).shape
        self._shown = layer, min(head, heads - 1), min(position, queries - 1) % queries
        layers, each = counted(len(self.layers), "layer"), counted(max(self.heads), "head")
        sizes = f"{layers} of {'up to ' * (len(set(self.heads)) > 1)}{each}"
        count = counted(len(self.tokens) or now.attention(0).shape[2], "token")
        self.verdict = f"{now.model.name}: {sizes}, on {count}. {self._outcome(now)}".strip()
        if batch > 1:
            self.notes.append(f"This is example {now.example} of a batch of {batch}.")
        if self.edits:
            self.notes.append(f"In this view only, {'; '.join(self.edits)}.")

    def _outcome(self, now: Experiment) -> str:
        if not now.predicts:
            before, after = now.before.output, now.after.output
            if not now.edits or before is None or after is None:
                return ""
            moved = norm(after.astype(float) - before)
            return f"The edits move the output by {moved:.3g}; its norm was {norm(before):.3g}."
        after, before = (now.probabilities(-1, r)[now.example] for r in (now.after, now.before))
        if np.isnan(after).any():
            return "Its prediction is NaN: w.graph finds where that starts."
        self.prediction = [(now.tokens.text(i), float(after[i])) for i in panels.likeliest(after)]
        best, first = int(after.argmax()), int(before.argmax())
        words = f"Next it expects {self.prediction[0][0]!r} ({percent(after[best])})"
        if not now.edits:
            return f"{words}."
        if best == first:
            return f"{words}, which had {percent(before[first])} before the edits."
        change = f"from {percent(before[first])} to {percent(after[first])}"
        return f"{words}. The edits take {now.tokens.text(first)!r} {change}."

    # Text, picture and requests

    def _status(self) -> str:
        is_nan = self.layers and self._experiment and self._experiment.predicts
        is_idle = not self.layers or (is_nan and not self.prediction)
        return super()._status() or ("warn" if is_idle else "")

    def _lines(self) -> list[str]:
        rows = [["", repr(token), percent(share)] for token, share in self.prediction]
        return aligned(rows) + self.notes

    def _draw(self) -> svg.Drawing:
        notes = svg.notes(self.notes)
        if not self.layers or self._experiment is None:
            return notes
        return svg.stacked(notes, picture(self._experiment, *self._shown))

    def _picture(self) -> str:
        self._catch_up()  # or the lens would apply new weights to old values
        return super()._picture()

    def _payload(self) -> dict[str, Any]:
        self._catch_up()
        if not self.layers or (now := self._experiment) is None:
            return {"notes": self.notes}
        found = {**panels.overview(now), "notes": self.notes, "graph": self._graph_id()}
        return {**found, "shown": panels.chosen(now, *self._shown, most_cells=1 << 16)}

    def _on_head(self, layer: int, head: int, position: int) -> dict[str, Any]:
        self._choose(layer, head, position)
        return panels.chosen(self._now(), *self._shown)

    def _on_strongest(self, query: int, key: int) -> list[tuple[int, int, float]]:
        return panels.strongest(self._now(), query, key, like=self._shown[0])[:5]

    def _on_step(self, token: int | None = None) -> None:
        self.step(token)

    def _on_switch(self, layer: int, head: int, off: bool) -> None:
        (self.switch_off if off else self.switch_on)(layer, head)

    def _on_patch(self, text: str, layer: int, head: int | None, position: int | None) -> None:
        prompt: Any = text
        if self._now().tokens.tokenizer is None:
            words = text.replace(",", " ").replace("#", " ").split()
            if not all(word.isdecimal() for word in words):
                raise ArgumentError("it has no tokenizer, so write ids, such as 4 17 2")
            prompt = list(map(int, words))
        self.patch(prompt, layer=layer, head=head, position=position)

    def _on_reset(self) -> None:
        self.reset()

    def _on_graph(self, shown: bool) -> str | None:
        self._close_graph()
        self._graph = self.graph() if shown else None
        return self._graph_id()

    def _graph_id(self) -> str | None:
        return self._graph._own_widget().model_id if self._graph else None

    def _close_graph(self) -> None:
        graph, self._graph = self._graph, None
        if graph is not None:
            graph.close()

    def _drop_widget(self) -> None:
        self._close_graph()
        super()._drop_widget()
