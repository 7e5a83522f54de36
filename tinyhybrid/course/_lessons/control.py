"""Lesson 9: loops inside a graph, and the gradients that go through them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy

from ... import datasets
from ... import numpy as np
from ... import numpy_extension as npx
from .._compiled import Hybridized, loops_in_python, value_and_gradients
from .._exercise import Prediction, call, close, compare_cases, exercise, numbers, require, written

far_gradient = Prediction(
    1024,
    "The first input enters the state as it is, and each of the 10 later steps doubles it. The "
    "last input has a gradient of just 1.",
)
clipped_step = Prediction(
    0.2,
    "The gradient is shortened from 500 to 2, and SGD moves by 0.1 times that. With clipping, no "
    "SGD step is longer than the learning rate times the limit.",
    within=1e-3,
)
cut_short = Prediction(
    "it counts 5",
    "The loop stops at `max_iterations` with no complaint, though `n` is still 8. If that "
    "matters, test the condition again on the final state.",
    choices=("it counts 5", "it counts 8", "it raises an error"),
)


@exercise
def running_max(function: Any) -> str:
    block, best = Hybridized(function), numpy.maximum.accumulate

    def attempt(x: Any) -> Any:
        result = block(np.array(x, dtype="float32"))
        require(
            not isinstance(result, tuple | list),
            "Return one array. `foreach` gives a pair: the stacked outputs, and the last state.",
        )
        return result

    inputs = [[[2, -3], [5, -4], [1, -1], [4, -2]], [[7, -2, 1], [3, -6, 4]]]
    mistakes = {
        "You start from 0, which beats every negative number. Start from `x[0]`.": (
            lambda x: best(x).clip(0)
        ),
        "That is only the last state. Return the outputs of all the steps.": lambda x: x.max(0),
        "Your outputs are the inputs. Give out the new state.": lambda x: x,
        "Your outputs are one step late. Give out the new state, not the old.": (
            lambda x: numpy.vstack([x[:1], best(x)[:-1]])
        ),
        "You remember only the step before. Pass the largest so far on as the state.": (
            lambda x: numpy.maximum(x, numpy.vstack([x[:1], x[:-1]]))
        ),
        "Your state never changes. Pass the largest so far on to the next step.": (
            lambda x: numpy.maximum(x, x[0])
        ),
        "That is the smallest so far.": numpy.minimum.accumulate,
    }
    compare_cases(attempt, best, {f"`{x}`": numpy.array(x) for x in inputs}, mistakes)
    require(
        not loops_in_python(lambda steps: attempt(numpy.ones((steps, 2)))),
        "The numbers are right, but the graph grows with the sequence, as a Python loop makes it "
        "do. Use `npx.foreach`.",
    )
    return "One loop in the graph, however long the sequence."


def _squared_error(x: Any, y: Any, read: Any, recall: Any, bias: Any, answer: Any) -> Any:
    def step(year: Any, state: Any) -> Any:
        return [], np.tanh(year * read + state @ recall + bias)

    _, last = npx.foreach(step, x, np.zeros((x.shape[1], 8)))
    return ((last @ answer - y) ** 2).mean()


def _error_after_training(clipped: Callable[[Any, float], Any]) -> float:
    """The forecaster's squared error on its training years, as a share of persistence's."""
    windows = numpy.lib.stride_tricks.sliding_window_view(datasets.sunspots()[1] / 100, 9)
    x, y = np.array(windows[:, :8].T[:, :, None]), np.array(windows[:, 8:])
    random, shapes = numpy.random.default_rng(0), [(1, 8), (8, 8), (8,), (8, 1)]
    weights = [np.array(random.normal(0, 0.3, shape), dtype="float32") for shape in shapes]
    loss = Hybridized(lambda *weights: _squared_error(x, y, *weights))
    for _ in range(150):  # at this learning rate, 1, unclipped gradients end in NaN
        steps = clipped(value_and_gradients(loss, *weights)[1:], 0.05)
        weights = [a - np.array(b, dtype="float32") for a, b in zip(weights, steps, strict=True)]
    return float(loss(*weights) / ((x[-1] - y) ** 2).mean())


@exercise
def clip(function: Any) -> str:
    def clipped(gradients: Any, limit: float) -> list[Any]:
        result = call(function, [np.array(each, dtype="float32") for each in gradients], limit)
        count, shapes = len(gradients), [each.shape for each in gradients]
        require(
            isinstance(result, list | tuple) and len(result) == count,
            f"For {count} gradients, return a list of {count} arrays.",
        )
        arrays = [numbers(each, "each gradient") for each in result]
        found = [each.shape for each in arrays]
        require(found == shapes, f"The gradients have the shapes {shapes}, and yours {found}.")
        return arrays

    g = numpy.array([3.0, -4, 12])

    def attempt(limit: float) -> Any:
        return numpy.concatenate(clipped([g[:2], g[2:].reshape(1, 1)], limit), axis=None)

    def as_if(norm: Any) -> Callable[[float], Any]:
        return lambda limit: g * numpy.minimum(1, limit / norm)

    def where_too_long(new: Callable[[float], Any]) -> Callable[[float], Any]:
        return lambda limit: new(limit) if limit < 13 else g

    mistakes = {
        "Nothing is ever shortened.": lambda limit: g,
        "You clipped each element, which turns the gradient.": lambda limit: g.clip(-limit, limit),
        "You clipped each array alone. Use one norm for all.": as_if(numpy.array([5, 5, 12])),
        "You added the arrays' norms. Add their squares, then take one root.": as_if(17),
        "You used the sum of squares as the norm. Take its square root.": as_if(169),
        "You added the sizes of the elements. Add their squares, then take the root.": as_if(19),
        "Leave a gradient alone if it is already short enough.": lambda limit: g * limit / 13,
        "You lengthen a short gradient, and leave a long one alone.": (
            lambda limit: g * max(1, limit / 13)
        ),
        "You shorten it to a norm of 1, whatever the limit.": where_too_long(lambda limit: g / 13),
        "The factor is upside down: it should be the limit over the norm.": (
            lambda limit: g * min(1, 13 / limit)
        ),
    }
    pair = "the gradients `[3, -4]` and `[[12]]`, whose norm is 13, and a limit of"
    cases = {f"{pair} {limit}": limit for limit in (2.6, 20, 14, 12.35)}
    compare_cases(attempt, as_if(13), cases, mistakes, "the result, laid end to end,")
    many = [numpy.full(shape, 0.01) for shape in ((2, 3), (4,), (1, 5), (1,))]
    require(
        all(close(new, old / 4) for new, old in zip(clipped(many, 0.01), many, strict=True)),
        "For four gradients whose norm is 0.04, and a limit of 0.01, each should be divided by 4.",
    )
    require(_error_after_training(clipped) < 1, "Trained with it, the forecaster does not learn.")
    return "Trained with your clipping, the forecaster beats persistence."


def _improved(a: float, steps: float) -> float:
    root = a
    for _ in range(int(steps)):
        root = (root + a / root) / 2
    return root


def _newton(a: float, too_far: Callable[[float], bool] = lambda gap: abs(gap) > 0.01) -> list[Any]:
    steps = next(n for n in range(50) if not too_far(_improved(a, n) ** 2 - a))
    return [_improved(a, steps), steps]


@exercise
def square_root(function: Any) -> str:
    block = Hybridized(function)

    def attempt(a: float) -> list[float]:
        result = block(np.array(a, dtype="float32"))
        require(
            isinstance(result, tuple | list)
            and len(result) == 2
            and all(not isinstance(x, tuple | list) and numbers(x).size == 1 for x in result),
            "Return two numbers, `root, steps`. `while_loop` gives its outputs first, and then "
            "the list of final states.",
        )
        return [numbers(each).item() for each in result]

    cases = {f"`a = {a}`": a for a in (4, 0.25, 1, 5000)}
    (root, steps), needed = attempt(5000), _newton(5000)[1]
    require(
        not (2 < steps < needed and close(root, _improved(5000, steps))),
        f"For `a = 5000`, your loop stops after {written(steps)} steps, with `r` still at "
        f"{written(root)}. Is `max_iterations` large enough?",
    )
    mistakes: dict[str, Any] = {
        "Your loop stops whenever `r * r` is below `a`. Take the size of the gap.": (
            partial(_newton, too_far=lambda gap: gap > 0.01)
        ),
        "Return the root first, and then the count.": lambda a: _newton(a)[::-1],
        "The root is right, and the count is 1 too high.": lambda a: numpy.add(_newton(a), [0, 1]),
        "The root is right, but the count stays at 0.": lambda a: [_newton(a)[0], 0],
    }
    require(
        attempt(4) != [4, 0],
        "For `a = 4`, your loop takes no step. The condition says when to go on, not when to stop.",
    )
    compare_cases(attempt, _newton, cases, mistakes, "the pair")
    return "One graph, and the data decides how many steps count."
