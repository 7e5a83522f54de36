"""Lesson 8: a graph holds operators and no Python, so it cannot branch on a value."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy

from ... import numpy as np
from .._compiled import Hybridized, value_and_gradients
from .._exercise import (
    Mistake,
    Prediction,
    call,
    close,
    compare_cases,
    exercise,
    numbers,
    require,
    written,
)

unrolled = Prediction(
    5,
    "The three turns of the loop leave `sin` and `multiply`, then `tanh`, then `sin` and "
    "`multiply`. The `for` and the `if` ran in Python, and left nothing of their own.",
)
shared_inputs = Prediction(
    4,
    "They are the data, the weight and the bias of `mix`, and the weight of `scores`. A parameter "
    "is one input, however many nodes read it.",
)
branch_on_length = Prediction(
    True,
    "`len(x)` is part of the shape, which the stand-in has. The trace takes one branch, and it "
    "is replayed only for inputs of that shape.",
)

#: A name, an operator and its inputs. A name says nothing about a node's place in the list.
_GRAPH: list[tuple[str, Any, list[str]]] = [
    ("square", np.multiply, ["x", "x"]),
    ("gap", np.subtract, ["square", "x"]),
    ("size", np.abs, ["gap"]),
    ("ratio", np.divide, ["size", "square"]),
]


@exercise
def replay(function: Any) -> str:
    for graph, start in ((_GRAPH, [2, -1, 0.5]), (_GRAPH[:2], [3, -4])):
        values = {"x": np.array(start, dtype="float32")}
        for name, operator, inputs in graph:
            values[name] = operator(*[values[each] for each in inputs])
        nodes = [(node[0], _watched(*node, values), list(node[2])) for node in graph]
        result, last = call(function, nodes, values["x"].copy()), graph[-1][0]
        require(
            not isinstance(result, dict | list | tuple | str),
            f"Return only the array that the last node makes, not a {type(result).__name__}.",
        )
        for name in values.keys() - {last}:
            require(
                not close(result, values[name]),
                f"That is the value of `{name}`. Run every node, and return the last one's result.",
            )
        require(
            close(result, values[last]),
            f"The last node makes `{written(values[last])}`, and you return `{written(result)}`.",
        )
    return "That is a replay: no line of `forward` is needed, only the list."


def _watched(name: str, operator: Any, inputs: list[str], values: Any) -> Callable[..., Any]:
    """The operator, which first says what is wrong with the inputs that it is given."""
    node, expected = f"The node `{name}` reads `{inputs}`", [values[each] for each in inputs]

    def watched(*given: Any) -> Any:
        require(
            all(hasattr(each, "shape") or isinstance(each, str) for each in given),
            f"{node}. Pass each array as an argument of its own: `operator(*arrays)`.",
        )
        require(
            not any(isinstance(each, str) for each in given),
            f"{node}, and was given those names. Look up the value of each name.",
        )
        require(len(given) == len(inputs), f"{node}, but the number of arguments is {len(given)}.")
        if not all(map(close, given, expected)):
            require(not all(map(close, given[::-1], expected)), f"{node}, and got them backwards.")
            found, right = (" and ".join(f"`{written(a)}`" for a in x) for x in (given, expected))
            raise Mistake(f"{node}, so it needs {right}. It was given {found}.")
        return operator(*given)

    return watched


def _result(block: Hybridized, x: Any) -> Any:
    return value_and_gradients(block, np.array(x, dtype="float32"))[0]


def _gradient(block: Hybridized, x: Any) -> Any:
    return value_and_gradients(block, np.array(x, dtype="float32"))[1]


@exercise
def no_branch(function: Any) -> str:
    block, norm = Hybridized(function), numpy.linalg.norm
    direction = numpy.array([[0.2, -0.4], [0.8, 0.4]])
    cases = {f"`{written(n * direction)}`, of norm {n}": n * direction for n in (3, 0.5, 1.1)}

    def along(axis: int) -> Callable[[Any], Any]:
        return lambda x: x / norm(x, axis=axis, keepdims=True).clip(1)

    mistakes = {
        "Nothing is ever shrunk.": lambda x: x,
        "A small input should stay as it is.": lambda x: x / norm(x),
        "You shrink only what is small: the choice is the wrong way round.": (
            lambda x: x / numpy.minimum(norm(x), 1)
        ),
        "You divided by the sum of squares. Take its square root.": (
            lambda x: x / max(norm(x) ** 2, 1)
        ),
        "You took a norm for each row. Take one for the whole array.": along(1),
        "You took a norm for each column. Take one for the whole array.": along(0),
        "You limited each element by itself. Divide them all by one number.": (
            lambda x: x.clip(-1, 1)
        ),
        "You compared each element with 1. Compare the norm.": (
            lambda x: numpy.where(x > 1, x / norm(x), x)
        ),
    }
    compare_cases(partial(_result, block), lambda x: x / max(norm(x), 1), cases, mistakes)

    def gradient(x: Any) -> Any:
        return (1 - direction * direction.sum()) / norm(x) if norm(x) > 1 else 0 * x + 1

    constant = "Your gradient treats the norm as a constant, though it depends on `x`."
    mistakes = {constant: lambda x: numpy.ones_like(x) / max(norm(x), 1)}
    compare_cases(partial(_gradient, block), gradient, cases, mistakes, "the gradient of the sum")
    return "It compiles, with the same values and gradients on both sides of the branch."


@exercise
def soften(function: Any) -> str:
    block = Hybridized(function)
    inputs = numpy.array([[9, 0.25, 0.81, 1.44], [-4, 0, 0.25, 4]])
    cases = {f"`{written(x)}`": x for x in inputs}

    def value(x: Any) -> Any:
        return numpy.where(x < 1, x, 2 * numpy.sqrt(abs(x)) - 1)

    require(
        not close(_result(block, [0.25, 9]), [0, 9]), "The two branches are the wrong way round."
    )
    require(
        not numpy.isnan(numbers(_result(block, [-4]))).any(),
        "For -4, the result is NaN. The root of a negative number is NaN, and that stays NaN "
        "even if you multiply it by 0.",
    )
    mistakes = {"Negative numbers should stay as they are.": lambda x: value(x).clip(0)}
    compare_cases(partial(_result, block), value, cases, mistakes)
    at_negative, at_zero = numpy.isnan(numbers(_gradient(block, [-4, 0])))
    require(
        not at_negative,
        "The values are right, but the gradient at -4 is NaN. The backward pass also goes through "
        "the branch that was not chosen. Give the root a harmless number there.",
    )
    require(
        not at_zero,
        "The values are right, but the gradient at 0 is NaN. The slope of a root is infinite at "
        "0, and 0 times infinity is NaN. Keep the root's input away from 0.",
    )
    slope = partial(_gradient, block)
    compare_cases(slope, lambda x: x.clip(1) ** -0.5, cases, {}, "the gradient")
    return "It compiles, and the branch that is not chosen does no harm."
