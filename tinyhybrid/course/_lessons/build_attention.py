"""Lesson 21: attention, its heads and its cache, as parts of a real GPT."""

from __future__ import annotations

import warnings
from typing import Any

import numpy

from ... import initializer
from ... import numpy as np
from ... import numpy_extension as npx
from ... import widgets as w
from ..._core.errors import AutogradError
from ...gluon import nn
from ...gluon.model_zoo.language import GPT2
from .._any_arrays import softmax
from .._compiled import Hybridized, value_and_gradients
from .._exercise import Mistake, Prediction, call, close, compare, exercise, numbers, require

more_heads = Prediction(
    (1, 4),
    "The four dense layers are the same however their results are cut up. But each head has a "
    "weight for every pair of tokens, so four times the heads make four times the weights.",
)
plain_reshape = Prediction(
    (0, 0, 1, 1),
    "The shape is right, so nothing complains. But a reshape keeps the order of the numbers: head "
    "0 gets both halves of tokens 0 and 1, and never meets tokens 2 and 3.",
)
visible_places = Prediction(
    18,
    "The new tokens stand at positions 4, 5 and 6. Each sees itself and all before: 5 + 6 + 7. "
    "The capacity only adds columns of False.",
)
_OFF_THE_TAPE = (
    "The values are right, but {}, so the network could not learn. Stay with `np` and `npx`: "
    "`asnumpy` and `detach` leave the tape."
)


def _normal(*shape: int) -> Any:
    return numpy.random.default_rng(shape).normal(size=shape).astype("float32")


def _require_gradients(function: Any, reference: Any, **inputs: Any) -> None:
    """It must also compile, as it will inside `generate`."""

    def arrays() -> list[Any]:
        return [np.array(x) for x in inputs.values()]

    result = function(*arrays())
    require(hasattr(result, "backward"), _OFF_THE_TAPE.format("it is not a tinyhybrid array"))
    weights = np.array(_normal(*result.shape))
    try:
        found = value_and_gradients(function, *arrays(), weights=weights)[1:]
    except AutogradError as error:
        raise Mistake(
            f"The values are right, but it has no gradient: {error.message}. Stay with `np` and "
            "`npx`, and make new arrays: do not write into one."
        ) from None
    expected = value_and_gradients(reference, *arrays(), weights=weights)[1:]
    for name, ours, theirs in zip(inputs, found, expected, strict=True):
        fault = f"the gradient of `{name}` is not"
        require(close(ours, theirs, 1e-3, 1e-3), _OFF_THE_TAPE.format(fault))
    Hybridized(function)(*arrays())


@exercise
def attend(function: Any) -> str:
    # Equal sizes first, so that a wrong axis gives a value to recognise, and not an error.
    for batch, heads, queries, keys, size in [(2, 3, 5, 5, 4), (1, 2, 3, 7, 6)]:
        q = _normal(batch, heads, queries, size)
        k, v = _normal(2, batch, heads, keys, size)
        visible = numpy.tri(queries, keys, 1, dtype=bool)
        visible[1:, 0] = False  # so that every row hides something
        mask, products = np.array(visible, dtype="bool"), q @ k.mT
        scores = products / size**0.5

        def masked(scores: Any, visible: Any = visible, axis: int = -1) -> Any:
            return softmax(numpy.where(visible, scores, -1e9), axis)

        wrong = {
            "`visible` has no effect.": softmax(scores),
            "You use a triangle of your own. Use `visible`, which can be any mask.": (
                masked(scores, numpy.tri(queries, keys))
            ),
            "The mask is the wrong way round: True means that a key is seen.": (
                masked(scores, ~visible)
            ),
            "A score of 0 still gets weight, since exp(0) is 1. Hidden scores must be far below "
            "all others.": softmax(scores * visible),
            "You mask after the softmax, so a row no longer adds up to 1.": softmax(scores)
            * visible,
            "The scores are not scaled. Divide them by the square root of `size`.": masked(
                products
            ),
            "You scale by the number of heads. `size` is the last axis.": masked(
                products / heads**0.5
            ),
            "Take the softmax along the last axis, that of the keys.": masked(scores, axis=-2),
        }
        result = call(function, *map(np.array, (q, k, v)), mask.copy())
        require(not close(result, masked(scores)), "Those are the weights. Multiply them by `v`.")
        hints = {hint: each @ v for hint, each in wrong.items()}
        compare(result, masked(scores) @ v, f"the result for q {q.shape} and k {k.shape}", hints)

    def ours(q: Any, k: Any, v: Any) -> Any:
        return function(q, k, v, mask)

    _require_gradients(ours, lambda *x: npx.scaled_dot_product_attention(*x, mask), q=q, k=k, v=v)
    nodes = w.graph(ours, *map(np.array, (q, k, v))).nodes.values()
    require(
        not any("attention" in node.op for node in nodes),
        "That is the built-in operator. Make it from `@` and `npx.softmax`.",
    )
    return "Its values and its gradients are those of the built-in operator."


def _filled(net: Any) -> Any:
    """Random weights that leave `mx.random` as it was."""
    net.initialize(initializer.Zero())
    random = numpy.random.default_rng(0)
    for parameter in net.collect_params().values():
        parameter.set_data(np.array(random.normal(0, 0.4, parameter.shape), dtype="float32"))
    return net


def _causally(q: Any, k: Any, v: Any) -> Any:
    return npx.scaled_dot_product_attention(q, k, v, causal=True)


def _require_split(layer: Any, x: Any, *given: Any) -> None:
    batch, tokens, _ = x.shape
    heads, size = layer.num_heads, layer.head_size

    def split(y: Any) -> Any:
        return y.reshape(batch, tokens, heads, size).swapaxes(1, 2)

    made = {name: getattr(layer, name)(np.array(x)).asnumpy() for name in ("query", "key", "value")}
    for (name, y), part in zip(made.items(), given, strict=True):
        hints = {
            f"`{name[0]}` is made by `layer.{other}`, and not by `layer.{name}`.": split(
                made[other]
            )
            for other in made
        } | {
            f"`{name[0]}` is `x` itself. It must go through `layer.{name}` first.": split(x),
            "You reshape straight to (batch, heads, tokens, size), which mixes up the tokens. Cut "
            "the last axis in two, and then swap axes.": y.reshape(batch, heads, tokens, size),
            "The axes are (batch, tokens, heads, size). Swap the middle two.": split(y).swapaxes(
                1, 2
            ),
            "You deal the numbers out to the heads in turn. Head 0 takes the first `size`.": (
                y.reshape(batch, tokens, size, heads).transpose(0, 3, 1, 2)
            ),
        }
        compare(part, split(y), f"the `{name[0]}` that you give to `gather`", hints)


@exercise
def multi_head(function: Any) -> str:
    for batch, tokens, width, heads in [(2, 5, 12, 3), (1, 3, 10, 2)]:
        layer = _filled(nn.MultiHeadAttention(width, heads, causal=True, in_units=width))
        x, gathered = _normal(batch, tokens, width), list[Any]()

        def watched(q: Any, k: Any, v: Any, case: Any = (layer, x, gathered)) -> Any:
            _require_split(*case[:2], q, k, v)
            case[2].append(_causally(q, k, v))
            return case[2][-1].copy()

        result = call(function, layer, np.array(x), watched)
        require(len(gathered) == 1, f"Call `gather` once, not {len(gathered)} times.")
        hints = {
            "The heads are merged, but `layer.output` is missing.": (
                gathered[0].swapaxes(1, 2).reshape(x.shape)
            ),
            "You merge by a plain reshape, which mixes up the tokens. Swap the axes back first.": (
                layer.output(gathered[0].reshape(x.shape))
            ),
            "Do not add `x`: the layer around this one does that.": layer(np.array(x))
            + np.array(x),
        }
        compare(result, layer(np.array(x)), "the result", hints)
    _require_gradients(lambda x: function(layer, x, _causally), layer, x=x)
    return "With the same weights, it gives what `nn.MultiHeadAttention` gives."


class _Unfinished(nn.KeyValueCache):
    def append(self, *_: Any, **__: Any) -> Any:
        raise Mistake("`cache.append` is the built-in one, which yours is to replace.")


def _require_appends(function: Any) -> None:
    cache, start = _Unfinished((2, 3, 8, 4)), 0
    keys, values = _normal(2, 2, 3, 8, 4)
    for count in (2, 1, 3, 2):
        end = start + count
        mask = call(function, cache, *[np.array(x[:, :, start:end]) for x in (keys, values)])
        case = f"With {start} tokens in the cache and {count} more"
        for name, whole in [("keys", keys), ("values", values)]:
            stored = numbers(getattr(cache, name))
            require(
                stored.shape == whole.shape,
                f"{case}, `cache.{name}` has shape {stored.shape}. It must keep {whole.shape}.",
            )
            require(stored.any(), f"Nothing is stored in `cache.{name}`.")
            require(
                close(stored[:, :, :start], whole[:, :, :start]),
                f"{case}, earlier {name} are overwritten. The new ones start at `cache.length`.",
            )
            require(
                close(stored[:, :, start:end], whole[:, :, start:end]),
                f"{case}, the new {name} are not at positions {list(range(start, end))}.",
            )
        length = numbers(cache.length).ravel()
        require(close(length, [end]), f"{case}, `cache.length` becomes {length[0]:g}, not {end}.")
        mask, expected = numbers(mask, "the mask"), numpy.tri(count, 8, start)
        mask = mask.reshape(mask.shape[-2:]) if set(mask.shape[:-2]) == {1} else mask
        hints = {
            "A token does not see itself.": numpy.tri(count, 8, start - 1),
            "The mask counts from 0, as if the cache were empty.": numpy.tri(count, 8),
            "The mask is the wrong way round: True means that a place is seen.": 1 - expected,
            "A new token sees the later new ones too. Each needs a row of its own.": (
                expected[-1:].repeat(count, axis=0)
            ),
            "The mask is made from the length after it has grown.": numpy.tri(count, 8, end),
        }
        compare(mask, expected, f"{case}, the mask", hints)
        start = end


@exercise
def append(function: Any) -> str:
    _require_appends(function)

    class Cache(nn.KeyValueCache):
        def append(self, keys: Any, values: Any, causal: bool = True) -> Any:
            return function(self, keys, values).astype("bool")

    net = _filled(GPT2(10, context_length=8, width=8, layers=1, heads=2))
    net.new_cache = lambda batch, capacity: [Cache((batch, 2, capacity, 4))]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        net.generate([1], 4, temperature=0)
    for each in (str(each.message) for each in caught if "cannot be compiled" in str(each.message)):
        require(
            "reads the values" not in each,
            "It is right, but cannot be compiled, since Python reads a value. `int` does that, and "
            "so does a slice. Index with an array of positions instead.",
        )
        raise Mistake(f"It is right, but {each[each.index('cannot be compiled') :]}")
    return "It stores and masks as the built-in cache does, and it can be compiled."
