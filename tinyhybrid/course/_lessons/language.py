"""Lesson 16: drawing a token, scoring a head, and finding one."""

from __future__ import annotations

from typing import Any

import numpy

from ... import initializer
from ... import numpy as np
from ... import widgets as w
from ...gluon.model_zoo.language import GPT2
from .._exercise import call, compare, exercise, numbers, require


def _softmax(x: Any) -> Any:
    powers = numpy.exp(x - x.max())
    return powers / powers.sum()


@exercise
def temperature(function: Any) -> str:
    logits = numpy.array([2, -1, 0.5, 3, 0], "float32")
    for heat in (0.5, 2.0):
        result = numbers(call(function, np.array(logits), heat))
        total = result.sum()
        require(abs(total - 1) < 1e-3, f"Probabilities add up to 1, but these to {total:.3g}.")
        hints = {
            "Divide the logits by the temperature.": _softmax(logits * heat),
            "The temperature has no effect.": _softmax(logits),
        }
        compare(result, _softmax(logits / heat), "the result", hints)
    cold = numbers(call(function, np.array(10 * logits), 0.01))
    require(numpy.isfinite(cold).all(), "At a temperature of 0.01, `exp` overflows. See lesson 5.")
    compare(cold, [0, 0, 0, 1, 0], "the result at a temperature of 0.01")
    return "Near a temperature of 0, the likeliest token takes it all."


def _stripe(weights: Any, period: int, back: int) -> float:
    rows = numpy.arange(period, len(weights))
    return weights[rows, rows - back].mean()


@exercise
def induction_score(function: Any) -> str:
    for tokens, period in ((8, 4), (9, 5), (12, 6)):
        weights = numpy.tril(numpy.random.default_rng(tokens).random((tokens, tokens)))
        weights /= weights.sum(axis=1, keepdims=True)
        hints = {
            "That is the earlier copy. Take the one after it.": _stripe(weights, period, period),
            "Token `period - 1` is not a repeat yet.": numpy.diagonal(weights, 1 - period).mean(),
            "Those cells are in the future. A row is the token that looks.": 0,
        }
        result = numbers(call(function, weights.copy(), period)).squeeze()
        compare(result, _stripe(weights, period, period - 1), "the score", hints)
    return "With it, you can rank all the heads of a model."


def _planted(distances: dict[tuple[int, int], int]) -> GPT2:
    """Each of these heads looks so many tokens back. The others look everywhere alike."""
    net = GPT2(10, context_length=32, width=96, layers=3, heads=3, hidden=1)
    net.initialize(initializer.Zero())
    net.positions.weight.set_data(np.array(numpy.eye(32, 96)))
    for (layer, head), distance in distances.items():
        attention, rows = net.layers[layer].attention, slice(32 * head, 32 * head + 32)
        attention.query.weight.data()[rows] = np.array(numpy.eye(32, 96, distance))
        attention.key.weight.data()[rows] = np.array(numpy.eye(32, 96))
    return net


def _search(back: int, layers: int = 3) -> Any:
    def search(net: Any) -> tuple[int, int]:
        look = w.attention(net, list(range(10)))
        scores = [numpy.diagonal(look.weights(i), -back, 1, 2).mean(1) for i in range(layers)]
        return divmod(int(numpy.argmax(scores)), 3)

    return search


@exercise
def previous_token(function: Any) -> str:
    for wanted, itself, further in (((2, 1), (2, 0), (2, 2)), ((0, 2), (1, 1), (0, 0))):
        found = numbers(call(function, _planted({wanted: 1, itself: 0, further: 2})))
        is_pair = found.shape == (2,) and set(found.tolist()) <= {0, 1, 2}
        require(is_pair, "Return a layer and a head, each from 0 to 2.")
        pair = int(found[0]), int(found[1])
        require(pair != wanted[::-1], "The layer and the head are swapped.")
        where = {itself: "at itself", further: "two tokens back"}.get(pair, "everywhere alike")
        require(pair == wanted, f"In layer {pair[0]}, head {pair[1]} each token looks {where}.")
    return "You found it in both networks."
