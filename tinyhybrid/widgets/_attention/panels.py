"""What the panels of the attention view show, for its script and for its static picture."""

from __future__ import annotations

import base64
import math
from typing import Any

import numpy as np

from ..._files.progress import tracked
from .._drawing.arrays import Array, pooled
from .experiment import Experiment, index
from .tokens import legible

HIDDEN = -1  # in place of the weight of a key that the mask hides
_THUMBNAIL = 32  # cells


def percent(share: float) -> str:
    """Two digits, or more where it would otherwise round to 100%."""
    if not math.isfinite(share):
        return "NaN"
    if 0.995 <= share < 1:
        return f"{min(100 * share, 99.9):.1f}%"
    return "<0.01%" if 0 < share < 1e-4 else f"{float(f'{100 * share:.2g}'):g}%"


def likeliest(probabilities: Array, count: int = 5) -> list[int]:
    return np.argsort(-probabilities, kind="stable")[:count].tolist()


def marked_weights(now: Experiment, layer: int) -> Array:
    attention = now.attention(layer)
    return np.where(attention.visible(now.example), attention.weights(now.example), HIDDEN)


def shrunk(weights: Array, side: int) -> Array:
    """At most `side` cells each way. The largest weight wins, and `HIDDEN` loses even to 0."""
    return pooled(weights - HIDDEN, side, side) + HIDDEN


def thumbnails(now: Experiment) -> list[Array]:
    """For each layer, its heads as shares of their largest weights."""
    if now.after.thumbnails:
        return now.after.thumbnails
    found = []
    for layer in tracked(range(len(now.after.attentions)), "weighing"):
        small = shrunk(marked_weights(now, layer), _THUMBNAIL)
        largest = np.fmax.reduce(small, axis=(1, 2), keepdims=True, initial=1e-9)
        found.append(np.where(small < 0, HIDDEN, small / largest))
    now.after.thumbnails = found
    return found


def switched_off(now: Experiment, layer: int) -> list[int | None]:
    return [edit.head for edit in now.edits if edit.layer == layer and edit.donor is None]


def strongest(now: Experiment, query: int, key: int, like: int | None = None) -> list[Any]:
    """Of the layers that have the same tokens on their axes as the layer `like`, or the first."""

    def axes(layer: int) -> Any:
        attention = now.attention(layer)
        return [now.tokens.axis(attention.node, i, attention.shape[2 + i]) for i in (0, 1)]

    _, _, queries, keys = now.attention(like or 0).shape
    query, key, found = index("query", query, queries), index("key", key, keys), []
    for layer, attention in enumerate(now.after.attentions):
        if axes(layer) == axes(like or 0):
            weights = attention.weights(now.example, slice(query, query + 1))[:, 0, key]
            found += [(layer, head, float(weight)) for head, weight in enumerate(weights)]
    return sorted(found, key=lambda each: -np.nan_to_num(each[2]))


def axis_names(now: Experiment, layer: int) -> list[list[str]]:
    """Of the queries, and of the keys."""
    attention = now.attention(layer)
    names = (now.tokens.names(attention.node, i, attention.shape[2 + i]) for i in (0, 1))
    return [list(map(legible, each)) for each in names]


def forecast(now: Experiment, layer: int, position: int) -> dict[str, Any] | None:
    """The likeliest tokens after `position`, and the likeliest after each layer."""
    if not now.predicts or now.attention(layer).shape[2] != len(now.tokens.first):
        return None
    after, before = (now.probabilities(position, r)[now.example] for r in (now.after, now.before))
    if np.isnan(after).any():
        return None

    def name(token: int) -> str:
        return legible(now.tokens.text(token))

    ids = dict.fromkeys([*likeliest(after), int(before.argmax())])
    lens: list[Array] = list(now.lens(position)) if now.has_lens else []
    best = after.argmax()
    return {
        "next": [
            [i, name(i), after[i], percent(after[i]), percent(before[i]) if now.edits else ""]
            for i in ids
        ],
        "lens": [
            [name(int(row.argmax())), percent(row.max()), row[best], percent(row[best])]
            for row in lens
        ],
    }


def overview(now: Experiment) -> dict[str, Any]:
    layers, pairs = [], zip(now.after.attentions, thumbnails(now), strict=True)
    for layer, (attention, shares) in enumerate(pairs):
        levels = np.where(shares < 0, 254, np.nan_to_num(np.rint(shares * 253), nan=255))
        source, iteration = attention.node.source, attention.place[1]
        layers.append(
            {
                "node": attention.node.id,
                "iteration": iteration,
                "source": source and [source.place, source.code],
                "queries": attention.shape[2],
                "shape": shares.shape,
                "levels": _text(levels.astype(np.uint8)),
                "off": switched_off(now, layer),
            }
        )
    abilities = {"predicts": now.predicts, "has_tokenizer": now.tokens.tokenizer is not None}
    return {"layers": layers, "edited": bool(now.edits), **abilities}


def chosen(
    now: Experiment, layer: int, head: int, position: int, most_cells: float = math.inf
) -> dict[str, Any]:
    """One head, and what follows one token. With too many cells, the script has to ask again."""
    found = {"layer": layer, "head": head, "position": position}
    if math.prod(now.attention(layer).shape[2:]) > most_cells:
        return found
    queries, keys = axis_names(now, layer)
    weights = _text(marked_weights(now, layer)[head].astype("<f4"))
    after = forecast(now, layer, position)
    return {**found, "queries": queries, "keys": keys, "weights": weights, "forecast": after}


def _text(array: Array) -> str:
    return base64.b64encode(array.tobytes()).decode()
