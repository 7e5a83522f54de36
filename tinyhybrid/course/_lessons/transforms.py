"""Lesson 8b: when a trace may be replayed, and functions that make functions."""

from __future__ import annotations

from typing import Any

import numpy

from ... import numpy as np
from .._compiled import loops_in_python
from .._exercise import Mistake, Prediction, call, compare_cases, exercise, require, written

while_training = Prediction(
    2,
    "One trace predicts, and one trains and is recorded. Both are kept. The weights are arrays, "
    "so their new numbers are just new inputs of the same graph.",
)
same_noise = Prediction(
    False,
    "A graph would have kept the first random number for ever. That would change the meaning, so "
    "the block runs eagerly. With `np.random` it compiles, and still draws afresh at each call.",
)
mapped_shape = Prediction(
    (3, 4),
    "`in_axes` picks axis 1 of the first argument, so the examples are its 3 columns. Each gives "
    "a vector of 4, and those are stacked along a new first axis.",
)


@exercise
def key(function: Any) -> str:
    kept = []  # so that no two arrays have the same `id`

    def key_of(shape: Any = (6, 4), dtype: str = "float32", value: int = 1, t: float = 2.0) -> Any:
        kept.append(np.full(shape, value, dtype=dtype))
        return call(function, kept[-1], t)

    def same(**changes: Any) -> bool:
        first, second = key_of(), key_of(**changes)
        try:
            return bool(first == second)
        except ValueError:
            raise Mistake(
                "Two of your keys cannot be compared with `==`, as happens if they hold arrays. "
                "Put in facts about `x`, and not `x` itself."
            ) from None

    require(
        same(),
        "Two equal calls get different keys. A new array of the same kind should replay the trace.",
    )
    require(
        same(value=3),
        "Your key depends on the numbers in `x`. Those are inputs of the graph, and need no guard.",
    )
    for shape in ((5, 4), (6, 3), (4, 6), (6, 4, 1)):
        require(
            not same(shape=shape),
            f"The shapes (6, 4) and {shape} get the same key. A trace serves exactly one shape.",
        )
    for dtype in ("float64", "int32"):
        require(
            not same(dtype=dtype),
            f"float32 and {dtype} get the same key. A kernel is made for one dtype.",
        )
    require(
        not same(t=2.25),
        "The temperatures 2.0 and 2.25 get the same key. A Python number is a constant of the "
        "graph, so another number needs another graph.",
    )
    return "Your key changes exactly when a guard would fail."


def _score(u: Any, v: Any) -> Any:
    """It is not symmetric, so the order of its arguments shows."""
    require(
        u.shape == v.shape == (2,),
        f"`f` takes one row of `a` and one row of `b`, each of shape (2,). It was given the "
        f"shapes {u.shape} and {v.shape}. Each `vmap` takes away one axis.",
    )
    return (u * u * v).sum()


@exercise
def all_pairs(function: Any) -> str:
    a, b = numpy.array([[1, 2], [3, -1], [0, 2]]), numpy.array([[1, 0], [2, 5], [-1, 1]])
    example = f"`f(u, v) = (u * u * v).sum()`, `a = {written(a)}` and `b = {written(b)}`"

    def attempt(case: Any) -> Any:
        return call(function, _score, *[np.array(each, dtype="float32") for each in case])

    def right(case: Any) -> Any:
        return case[0] ** 2 @ case[1].T

    mistakes = {
        "Your table is transposed. The outer `vmap` makes the first axis.": lambda c: right(c).T,
        "You call `f(b[j], a[i])`. The row of `a` comes first.": lambda c: right(c[::-1]).T,
        "`a` and `b` have changed places.": lambda c: right(c[::-1]),
        "That pairs row `i` only with row `i`. Map over `a` and over `b` separately.": (
            lambda c: right(c).diagonal()
        ),
    }
    compare_cases(attempt, right, {example: (a, b)}, mistakes)
    compare_cases(attempt, right, {"the first 2 rows of `b`, and 3 of `a`": (a, b[:2])}, {})
    require(
        not loops_in_python(lambda size: attempt([numpy.ones((size, 2))] * 2)),
        "The numbers are right, but more rows take more operators, so Python loops over rows. "
        "Let `vmap` do both loops.",
    )
    return "Every pair, from a function of one pair, with no loop."


def _squared_error(parameters: Any, x: Any, y: Any) -> Any:
    require(
        x.shape == (3,) and y.shape == (2,),
        f"`loss` takes one example and its label, here of shapes (3,) and (2,). It was given the "
        f"shapes {x.shape} and {y.shape}. Map over both with `vmap`.",
    )
    return (((parameters["weight"] * x).sum(axis=1) + parameters["bias"] - y) ** 2).sum()


@exercise
def gradient_norms(function: Any) -> str:
    weight, bias = numpy.array([[1, -2, 0.5], [0, 1, 3]]), numpy.array([0.5, -1])
    xs, ys = numpy.split(numpy.random.default_rng(0).normal(size=(43, 5)), [3], axis=1)

    def attempt(size: int) -> Any:
        w, b, x, y = (np.array(a, dtype="float32") for a in (weight, bias, xs[:size], ys[:size]))
        result = call(function, _squared_error, {"weight": w, "bias": b}, x, y)
        require(not isinstance(result, dict), "Return one array for all the parameters together.")
        return result

    errors = (xs @ weight.T + bias - ys)[:4]
    of_bias = 2 * errors
    of_weight = (of_bias[:, :, None] * xs[:4, None]).reshape(4, -1)
    whole, norm = numpy.hstack([of_weight, of_bias]), numpy.linalg.norm
    norms, parts = norm(whole, axis=1), [norm(of_weight, axis=1), norm(of_bias, axis=1)]
    wrong = {
        "That is the sum of squares. Take its square root.": norms**2,
        "You added the norms of the parameters. Add their squares, then take one root.": sum(parts),
        "That is the weight's gradient alone. Use every parameter.": parts[0],
        "That is the bias's gradient alone. Use every parameter.": parts[1],
        "You also summed over the examples. Keep axis 0.": norm(whole),
        "That is the norm of the whole batch's gradient. Keep the examples apart.": (
            norm(whole.sum(axis=0))
        ),
        "That is the gradient of the input. Differentiate by the parameters.": (
            norm(of_bias @ weight, axis=1)
        ),
        "Those are the losses, not their gradients.": (errors**2).sum(axis=1),
    }
    mistakes = {hint: lambda _, value=value: value for hint, value in wrong.items()}
    cases = {"4 examples, a weight of shape (2, 3) and a bias of shape (2,)": 4}
    compare_cases(attempt, lambda _: norms, cases, mistakes)
    require(
        not loops_in_python(attempt),
        "The numbers are right, but more examples take more operators, so Python loops over "
        "them. Let `vmap` do that loop.",
    )
    return "One norm for each example, from one batched backward pass."
