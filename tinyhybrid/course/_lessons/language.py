"""Lesson 16: perplexity, sampling, writing with a cache, and finding a head."""

from __future__ import annotations

from typing import Any

import numpy

from ... import initializer
from ... import numpy as np
from ...gluon.model_zoo.language import GPT2
from .._any_arrays import result_of, softmax
from .._exercise import Mistake, Prediction, call, close, compare, exercise, numbers, require

one_surprise = Prediction(
    10,
    "The product is 1/10,000, and the fourth root of 10,000 is 10. Three perfect answers do not "
    "make up for one that was nearly ruled out. A probability of 0 would make it infinite.",
    within=0.01,
)
hot_but_narrow = Prediction(
    True,
    "A temperature changes the gaps between the logits, but never their order. With only the "
    "likeliest token left, there is nothing to draw.",
)
changed_token = Prediction(
    (1, 4),
    "In the first layer, a key is made from its own token alone. By the last, every token has "
    "looked at those before it, so the change has reached all the later ones. It never reaches an "
    "earlier one, which is why a cache may keep them.",
)
late_patch = Prediction(
    "q",
    "Only attention moves anything between tokens, and after the last layer there is no more of "
    "it. The answer had been fetched already.",
    choices=("q", "x", "neither"),
)


@exercise
def perplexity(function: Any) -> str:
    for p in (numpy.array([0.5, 0.1, 0.8]), numpy.array([0.25, 0.01])):
        loss = -numpy.log(p).mean()
        hints = {
            "That is the loss. The perplexity is `exp` of it.": loss,
            "That is 1 over the perplexity. The loss is minus the logarithm.": numpy.exp(-loss),
            "Take the mean of the losses, not their sum.": 1 / p.prod(),
            "Take the logarithms first, and then their mean.": 1 / p.mean(),
            "Take the mean of the losses first, and `exp` last.": (1 / p).mean(),
            "`exp` undoes the natural logarithm, not that to base 2.": numpy.exp(
                loss / numpy.log(2)
            ),
            "Take a plain mean of the losses: do not weight them by the probabilities.": (
                numpy.exp(-(p * numpy.log(p)).sum())
            ),
        }
        result = result_of(function, p).squeeze()
        require(not result.ndim, f"Return one number, not an array of shape {result.shape}.")
        for hint, wrong in hints.items():
            require(not close(result, wrong), hint)
        expected = numpy.exp(loss)
        require(
            close(result, expected),
            f"For {p.tolist()} you get {result:.4g}, and it should be {expected:.4g}.",
        )
    require(
        close(result_of(function, numpy.full(1000, 0.1)).squeeze(), 10, rtol=1e-3),
        "It fails for 1,000 probabilities of 0.1. Their product is too small for a float: add up "
        "logarithms instead.",
    )
    return "Lower is better, and 1 is perfect."


@exercise
def sampling(function: Any) -> str:
    logits = numpy.array([-2, -4, 0.5, 1, -1])
    for heat, k in [(0.5, 3), (2.0, 2), (4.0, 5), (1.0, 1)]:
        ranks = (-logits).argsort().argsort()

        def among(kept: Any, scores: Any = logits / heat) -> Any:
            return softmax(numpy.where(kept, scores, -numpy.inf))

        hints = {
            "You multiply the logits by the temperature. Divide.": among(ranks < k, logits * heat),
            "The temperature has no effect.": among(ranks < k, logits),
            "`k` has no effect: every token can still be drawn.": among(True),
            f"You keep {k + 1} tokens when k is {k}.": among(ranks <= k),
            "You keep the least likely tokens.": among(ranks >= len(logits) - k),
            "What is left no longer adds up to 1. Divide by its sum.": among(True) * (ranks < k),
            "A logit of 0 still gets a probability. Give the others minus infinity.": (
                among(True, logits / heat * (ranks < k))
            ),
            "The probabilities are sorted. Each must stay at its token's id.": (
                numpy.sort(among(ranks < k))[::-1]
            ),
        }
        if k > 1:
            hints[f"You keep only {k - 1} of the tokens when k is {k}."] = among(ranks < k - 1)
        what = f"the result for logits {logits.tolist()}, temperature {heat} and k = {k}"
        compare(result_of(function, logits, heat, k), among(ranks < k), what, hints)
    cold = result_of(function, 10 * logits, 0.01, 3)
    require(numpy.isfinite(cold).all(), "At a temperature of 0.01, `exp` overflows. See lesson 5.")
    compare(cold, [0, 0, 0, 1, 0], "the result at a temperature of 0.01")
    return "Those are the probabilities from which `generate` draws."


class _Watched(GPT2):
    """It notes what it is given. Its weights are large, so that every token of a text matters."""

    def __init__(self) -> None:
        super().__init__(20, context_length=32, width=16, layers=1, heads=2, tied=False)
        self.calls: list[tuple[list[int], Any]] = []
        self.initialize(initializer.Zero())
        random = numpy.random.default_rng(1)
        for name, parameter in self.collect_params().items():
            if name.endswith("weight"):
                parameter.set_data(np.array(random.normal(size=parameter.shape), dtype="float32"))

    def forward(self, ids: Any, *, cache: Any = None, **others: Any) -> Any:
        self.calls.append((numbers(ids).astype(int).ravel().tolist(), cache))
        return super().forward(ids, cache=cache, **others)

    def hybridize(self, *_: Any, **__: Any) -> None:
        """A trace would hide the ids."""

    def generate(self, *_: Any, **__: Any) -> Any:
        raise Mistake("Write the loop yourself, without `generate`.")


@exercise
def write(function: Any) -> str:
    net = _Watched()
    for prompt, count in [([3, 1, 4], 5), ([7], 9), ([2, 7, 1, 8, 2, 8], 1)]:
        text = list(prompt)
        for _ in range(count):
            text.append(int(net(np.array([text]))[0, -1].argmax()))
        net.calls, expected = [], text[len(prompt) :]
        found = call(function, net, list(prompt), count)
        found = [numbers(each) for each in found] if isinstance(found, list | tuple) else found
        found = numbers(found).astype(int).ravel().tolist()
        read = [token for ids, _ in net.calls for token in ids]
        caches = [cache for _, cache in net.calls]
        require(all(caches), "The model is called without a cache. Pass `cache=` to every call.")
        require(
            len({id(cache[0]) for cache in caches}) < 2,
            "Each call gets a new, empty cache. Make one before the loop, and keep it.",
        )
        require(read[: len(prompt)] == prompt, "The model must first read the whole prompt.")
        require(found != text, "Return only the new ids, without the prompt.")
        require(len(found) == count, f"You return {len(found)} ids when `count` is {count}.")
        require(
            len(read) <= len(text),
            f"The model reads {len(read)} tokens, but the text has only {len(text)}. The cache "
            "holds the earlier ones, so give it only the newest.",
        )
        require(
            found[0] == expected[0],
            f"After {prompt} the likeliest id is {expected[0]}, not {found[0]}. It is where the "
            "logits of the last position are largest.",
        )
        require(
            found == expected,
            f"After {prompt} you write {found}, not {expected}. The model read {read}.",
        )
    return "The same ids as without a cache, and no token was read twice."


def _planted(previous: tuple[int, int], induction: tuple[int, int], copy: tuple[int, int]) -> GPT2:
    """Its vectors have three parts, each a single 1: the position, the id, and the id before."""
    net = GPT2(10, context_length=32, width=96, layers=3, heads=3, hidden=1)
    net.initialize(initializer.Zero())
    position, own = numpy.eye(32, 96), numpy.eye(32, 96, 32)
    net.positions.weight.set_data(np.array(position, dtype="float32"))
    net.tokens.weight.set_data(np.array(own[:10], dtype="float32"))

    def plant(place: tuple[int, int], **weights: Any) -> None:
        attention, part = net.layers[place[0]].attention, slice(32 * place[1], 32 * place[1] + 32)
        for name, weight in weights.items():
            where = (slice(None), part) if name == "output" else part
            getattr(attention, name).weight.data()[where] = np.array(weight, dtype="float32")

    before = numpy.eye(32, 96, 64)
    plant(previous, query=numpy.eye(32, 96, 1), key=position, value=own, output=before.T / 7)
    before[:10, 0] = -1  # the first token has none before it
    plant(induction, query=2 * own, key=before)
    plant(copy, query=2 * own, key=own)
    return net


@exercise
def find_head(function: Any) -> str:
    for previous, wanted, copy in [((0, 0), (2, 1), (1, 1)), ((0, 2), (1, 0), (2, 2))]:
        found = call(function, _planted(previous, wanted, copy))
        found = numbers([numbers(each) for each in found] if isinstance(found, tuple) else found)
        is_pair = found.shape == (2,) and set(found.tolist()) <= {0, 1, 2}
        require(is_pair, "Return a layer and a head, each from 0 to 2.")
        pair = int(found[0]), int(found[1])
        require(pair != wanted[::-1], f"You return {pair}: the layer and the head are swapped.")
        where = {
            previous: "at the token just before it. An induction head needs that one's help",
            copy: "at the copies of itself. You want the token after the earlier copy",
        }.get(pair, "everywhere alike. Does your prompt repeat, and do you search every layer?")
        end = "" if where.endswith("?") else "."
        require(pair == wanted, f"In layer {pair[0]}, head {pair[1]}, a token looks {where}{end}")
    return "You found it in both networks."
