"""A network on one input: as it is, and with some heads switched off or values patched in."""

from __future__ import annotations

import copy
import numbers
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..._core.errors import ArgumentError, Error
from ..._core.tensor import from_numpy
from .._drawing.arrays import Array
from .._network import engine
from .._network.arguments import as_arrays, own_copies
from .._network.model import Model, block_behind
from .._network.run import replaying
from .reading import Attention, Change, Place, Reading, read, with_heads
from .tokens import Tokens, require_few


def index(name: str, value: Any, count: int) -> int:
    """From 0 up. A negative one counts from the end."""
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_whole or not -count <= value < count:
        raise ArgumentError(f"{name} must be a number from 0 to {count - 1}, not {value!r:.60}")
    return int(value) % count


def softmax(logits: Array) -> Array:
    logits = logits.astype(np.promote_types(logits.dtype, np.float32), copy=False)
    with np.errstate(all="ignore"):
        powers = np.exp(logits - logits.max(-1, keepdims=True))
        return powers / powers.sum(-1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Edit:
    """With no `donor`, a head gives zeros. With one, a head or a whole layer gives its values."""

    layer: int
    head: int | None
    donor: Experiment | None = None
    tokens: Any = None  # a position or a slice, here and in the donor
    donors_tokens: Any = None
    words: str = ""


class Experiment:
    """It is never changed, so an edit or a step that fails leaves the view as it was."""

    def __init__(self, model: Model, example: int, names: Any = None) -> None:
        self.model, self.edits, self._names = model, list[Edit](), names
        self.before = self.after = read(model)  # without the edits, and with them
        for attention in self.before.attentions:
            require_few(max(attention.shape[2:]))
            if 0 in attention.shape:
                raise ArgumentError(f"{attention.node.id} has nothing to show: an axis is empty")
        batches = [attention.shape[0] for attention in self.before.attentions]
        self.example = index("example", example, min(batches)) if batches else 0
        self.tokens = Tokens(model, self.example, names)

    def attention(self, layer: Any) -> Attention:
        return self.after.attentions[index("layer", layer, len(self.after.attentions))]

    # Predictions

    @cached_property
    def predicts(self) -> bool:
        """Does it score every word of its vocabulary at each token, and never look ahead?"""
        ids, output = self.tokens.ids, self.before.output
        if ids is None or output is None or output.shape[:-1] != ids.shape:
            return False
        return output.shape[-1] in self.tokens.vocabularies and not any(
            np.triu(each.visible(self.example), 1 + each.shape[3] - each.shape[2]).any()
            for each in self.before.attentions
        )

    @cached_property
    def has_lens(self) -> bool:
        """Does its `predict` turn the result of its last layer into its output?"""
        if not (self.predicts and self.before.layers):
            return False
        try:
            last = self._predicted(self.before, -1)[-1]
            return np.allclose(last, self.probabilities(-1, self.before)[self.example], 0.1, 1e-3)
        except Exception:  # it has no such method, or one that is for something else
            return False

    def probabilities(self, position: Any, reading: Reading | None = None) -> Array:
        """Of the token that follows `position`, in every example."""
        if not self.predicts:
            raise Error(
                f"{self.model.name} does not predict a next token",
                "That takes ids (batch, tokens), causal attention, and a score for each word at "
                "each token. Its result is in .output.",
            )
        output: Any = (reading or self.after).output
        return self._normalised(output[:, index("position", position, output.shape[1])])

    def _normalised(self, scores: Array) -> Array:
        output = self.model.of[self.model.graph.outputs[0].node]
        is_done = output.op.lower().endswith("softmax") and "log" not in output.op
        return scores.copy() if is_done else softmax(scores)

    def lens(self, position: Any) -> Array:
        """(layers, vocabulary)"""
        self.probabilities(position)
        if not self.has_lens:
            raise Error(
                f"{self.model.name} has no logit lens",
                "That takes `layers`, and a method `predict` from their result to the output.",
            )
        return self._predicted(self.after, position)

    def _predicted(self, reading: Reading, position: int) -> Array:
        model = self.model
        twin: Any = block_behind(model.twin)
        rows = np.stack([reading.values[at][self.example, position] for _, at in reading.layers])
        x = model.arrays()[0]._wrap(from_numpy(rows[:, None].copy(), model.device))
        with replaying(model, model.device, model.draws, recording=False):
            scores = twin.predict(x)._tensor.numpy()[:, 0]
        return self._normalised(scores)

    # Other experiments

    def edited(self, edits: Sequence[Edit]) -> Experiment:
        if edits and self._reads_values:
            raise Error(
                f"{self.model.name} reads a value in Python, and an edit would not reach that code",
                "Keep its numbers in arrays: write np.where for an `if`, and leave out float().",
            )
        changes: dict[Place, list[Change]] = defaultdict(list)
        for edit in edits:
            changes[self.place_of(edit)].append(partial(self._apply, edit))
        new = copy.copy(self)
        new.edits, new.after = list(edits), read(self.model, changes) if edits else self.before
        return new

    @cached_property
    def _reads_values(self) -> bool:
        model = self.model
        with replaying(model, model.device, model.draws, recording=False):
            return model.eager_only and engine.reads_values(*model.given())

    def place_of(self, edit: Edit) -> Place:
        attention = self.before.attentions[index("layer", edit.layer, len(self.before.attentions))]
        whole = edit.donor is not None and edit.head is None
        return self.before.result_around(attention) if whole else attention.place

    def _apply(self, edit: Edit, value: Array) -> None:
        heads = slice(None) if edit.head is None else index("head", edit.head, value.shape[1])
        if (donor := edit.donor) is None:
            value[:, heads] = 0
        else:
            theirs = with_heads(donor.before.values[donor.place_of(edit)])[donor.example]
            value[self.example, heads, edit.tokens] = theirs[heads, edit.donors_tokens]

    def on(self, inputs: Sequence[Any]) -> Experiment:
        """Unedited, with others for its first inputs."""
        arrays, real = as_arrays(self.model.subject, inputs, like=self.model.arrays())
        if not real:
            raise ArgumentError("a patch needs numbers, and not only a shape")
        model = self.model.again(inputs=[*own_copies(arrays), *self.model.inputs[len(arrays) :]])
        if model.error is not None:
            raise model.error.exception
        return Experiment(model, min(self.example, len(model.arrays()[0]) - 1))

    def with_token(self, token: int | None) -> Experiment:
        """One more in every example: the likeliest, or in the one on show, `token`."""
        probabilities = self.probabilities(-1)
        if token is None and np.isnan(probabilities[self.example]).any():
            raise Error("the prediction is NaN, so no token is the likeliest")
        new, model = probabilities.argmax(-1), self.model
        if token is not None:
            new[self.example] = index("token", token, probabilities.shape[1])
        ids: Any = self.tokens.ids
        require_few(ids.shape[1] + 1)
        longer = from_numpy(np.column_stack([ids, new]).astype(ids.dtype), model.device)
        again = model.again(inputs=[model.arrays()[0]._wrap(longer), *model.inputs[1:]])
        if again.error is not None:
            raise again.error.exception
        names = self._names and [*self.tokens.first, self.tokens.text(int(new[self.example]))]
        return Experiment(again, self.example, names).edited(self.edits)

    def renewed(self, model: Model) -> Experiment:
        """The same edits, with the network as it is now."""
        new = Experiment(model, self.example, self._names)
        donors = {e.donor: new.on(e.donor.model.inputs) for e in self.edits if e.donor is not None}
        return new.edited([replace(e, donor=e.donor and donors[e.donor]) for e in self.edits])
