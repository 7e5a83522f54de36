"""Lesson 11: attention's weights, its mask, and a head that is set by hand."""

from __future__ import annotations

from typing import Any

import numpy

from .._any_arrays import result_of, softmax
from .._exercise import Mistake, Prediction, call, close, compare, exercise, numbers, require

empty_query = Prediction(
    20,
    "A query of zeros gives every key the score 0, so each weight is 1/3. The output is the plain "
    "mean of the values. Attention cannot return nothing: its weights always add up to 1.",
    within=0.01,
)
shuffled = Prediction(
    False,
    "Each key stays with its value, so the same products are added up, only in another order. "
    "To this head, what came before is a heap of tokens, and not a sequence.",
)
no_mask = Prediction(
    "lower",
    "Be suspicious of a result this good. Its heads look just above the diagonal, and copy the "
    "answer from the next position. A validation set cannot catch this leak, since the answer is "
    "in the input there too. When it writes there is no future to copy, so the low loss is no use.",
    choices=("lower", "about the same", "higher"),
)

_Q, _K = numpy.array([[1, 0], [0, 2], [1, 1]]), numpy.array([[2, 1], [0, -1], [1, 3]])
_V = numpy.array([[1, 0], [2, 4], [8, -2]])


def _wrong_scores(q: Any, k: Any) -> dict[str, Any]:
    products, d = q @ k.T, q.shape[1]
    return {
        "The scores are not scaled. Divide them by the square root of d.": products,
        "You divide the scores by d. Divide by its square root.": products / d,
        "You multiply the scores by the square root of d. Divide by it.": products * d**0.5,
        "d is the size of one query, `q.shape[1]`, and not the number of keys or queries.": (
            products / len(k) ** 0.5
        ),
    }


@exercise
def weights(function: Any) -> str:
    random = numpy.random.default_rng(0)
    cases = [(_Q[:2], _K), (random.normal(size=(5, 7)), random.normal(size=(5, 7)))]
    for q, k in cases:
        scores, root = q @ k.T / q.shape[1] ** 0.5, q.shape[1] ** 0.5
        hints = {hint: softmax(wrong) for hint, wrong in _wrong_scores(q, k).items()} | {
            "Those are the scores. A softmax turns them into weights.": scores,
            "Your columns add up to 1. Take the softmax along each row.": softmax(scores, 0),
            "The whole matrix adds up to 1, but each row should.": (
                softmax(scores.ravel()).reshape(scores.shape)
            ),
            "Divide by the square root of d before the softmax, not after.": softmax(q @ k.T)
            / root,
            "Queries and keys are swapped. A row belongs to a query.": softmax(scores.T),
        }
        given = f"q = {q.tolist()} and k = {k.tolist()}" if q.size < 9 else f"shapes {q.shape}"
        compare(result_of(function, q, k), softmax(scores), f"the result for {given}", hints)
    return "Each row is one query's weights, and adds up to 1."


def _masked(scores: Any, visible: Any = None, axis: int = -1) -> Any:
    visible = numpy.tri(len(scores)) if visible is None else visible
    return softmax(numpy.where(visible, scores, -1e9), axis)


@exercise
def causal(function: Any) -> str:
    cases: list[Any] = [(_Q, _K, _V), numpy.random.default_rng(0).normal(size=(3, 6, 4))]
    for q, k, v in cases:
        result, earlier = result_of(function, q, k, v), numpy.tri(len(q))
        scores = q @ k.T / q.shape[1] ** 0.5
        require(not close(result, _masked(scores)), "Those are the weights. Multiply them by `v`.")
        without_itself = _masked(scores, numpy.tri(len(q), k=-1)) @ v
        require(
            result.shape != v.shape or not close(result[1:], without_itself[1:]),
            "The mask hides the diagonal too. A position may look at itself.",
        )
        require(
            not numpy.isnan(result).any(),
            "The result holds NaN. That comes from 0 times infinity, or from a row of scores that "
            "are all minus infinity. Print your mask.",
        )
        wrong = {hint: _masked(each) for hint, each in _wrong_scores(q, k).items()} | {
            "Every position sees the future: nothing is masked.": softmax(scores),
            "You mask after the softmax, so a row no longer adds up to 1. Mask the scores.": (
                earlier * softmax(scores)
            ),
            "A score of 0 still gets weight, since exp(0) is 1. Hidden scores must be far below "
            "all others.": softmax(earlier * scores),
            "The mask raises the scores of the future. It must be negative.": (
                softmax((scores + 1e9 * (1 - earlier)).astype("float32"))
            ),
            "The mask is the wrong way round: it hides the past.": _masked(scores, earlier.T),
            "Queries and keys are swapped. A row belongs to a query.": _masked(scores.T),
            "Your columns add up to 1. Take the softmax along each row.": _masked(scores, axis=0),
        }
        given = f"shapes {q.shape}"
        if q is _Q:
            given = f"q = {q.tolist()}, k = {k.tolist()} and v = {v.tolist()}"
        hints = {hint: each @ v for hint, each in wrong.items()}
        compare(result, _masked(scores) @ v, f"the result for {given}", hints)
    return "The values are right, and no position sees a later one."


@exercise
def look_back(function: Any) -> str:
    for length in (5, 16):
        pair = call(function, length)
        is_pair = isinstance(pair, list | tuple) and len(pair) == 2
        require(is_pair, "Return two arrays: the queries and the keys.")
        q, k = numbers(pair[0], "q"), numbers(pair[1], "k")
        require(
            q.shape == k.shape == (length, 2),
            f"Both arrays should have shape {(length, 2)}, not {q.shape} and {k.shape}.",
        )
        require(numpy.isfinite([q, k]).all(), "Your arrays hold NaN or infinity.")
        scores = q @ k.T / 2**0.5
        found = softmax(numpy.where(numpy.tri(length), scores, -numpy.inf))
        shares = numpy.diagonal(found, -1)
        if shares.min() < 0.9:
            i = 1 + int(shares.argmin())
            raise Mistake(
                f"With a length of {length}, position {i} gives {found[i, i - 1]:.3f} of its "
                f"weight to position {i - 1}. {_why_not(scores, i)}"
            )
    return "That is a previous-token head. Trained transformers often grow one."


def _why_not(scores: Any, i: int) -> str:
    if (scores[:-1].argmax(axis=1) == numpy.arange(1, len(scores))).all():
        return "Each query matches the next position best, and the mask hides that. Turn it round."
    rival = max((j for j in range(i + 1) if j != i - 1), key=lambda j: scores[i, j])
    name = "itself" if rival == i else f"position {rival}"
    if close(scores[i, rival], scores[i, i - 1]):
        return f"It gives the same score to {name}, so it cannot tell the two apart."
    if scores[i, rival] > scores[i, i - 1]:
        return f"It gives a higher score to {name}."
    return "That one has the highest score, but not by enough. What makes a softmax sharper?"
