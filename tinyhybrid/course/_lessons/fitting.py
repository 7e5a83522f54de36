"""Lesson 3: losses and optimisers."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from ... import ndarray as nd
from .._exercise import (
    Mistake,
    Prediction,
    call,
    close,
    compare,
    compare_number,
    exercise,
    numbers,
    require,
)

rate_of_one = Prediction(
    "stays level",
    "The factor is 1 - 2 = -1. Each step jumps across the parabola, to the same height on the "
    "other side. With any larger rate the loss grows for ever.",
    choices=("falls", "stays level", "grows"),
)
updates = Prediction(
    12, "Each epoch has three batches of 100, and a last one of 42. That is 4 updates, 3 times."
)
top_speed = Prediction(
    1,
    "The length s of a step stops growing when s = 0.9s + 0.1. That is ten times the step "
    "without momentum.",
    within=0.02,
)
first_step = Prediction(
    0.1,
    "The gradient is divided by its own size, so its scale cancels. Adam's first step is as long "
    "as the learning rate, unless the gradient is as tiny as ε.",
    within=0.005,
)


def _has(result: Any, count: int) -> bool:
    return isinstance(result, tuple | list) and len(result) == count


@exercise
def absolute_error(function: Any) -> str:
    for predicted, y in (([3, 1, 9], [4, 6, 6]), ([-2, 0, 7, 1], [1, -6, 7, 3])):
        errors, pairs = np.subtract(predicted, y), np.subtract.outer(predicted, y)
        hints = {
            "Broadcasting compared every prediction with every `y`. Give both the same shape "
            "before you subtract.": abs(pairs).mean(),
            "That is the mean of the squared errors. Take their sizes, with `abs`.": (
                (errors**2).mean()
            ),
            "That is the sum of the errors' sizes. Take their mean.": abs(errors).sum(),
            "Positive and negative errors cancelled. Take `abs` of each before the mean.": (
                errors.mean()
            ),
            "The errors cancelled first. Take `abs` before the mean.": abs(errors.mean()),
        }
        result = call(function, nd.array(predicted).reshape((-1, 1)), nd.array(y))
        compare_number(result, abs(errors).mean(), f"the loss for {predicted} and {y}", hints)
    return "One wild example sways this loss less than it sways the squared error."


@exercise
def line_gradient(function: Any) -> str:
    for k, b, xs, ys in (
        (2.0, 1.0, [1, 2, 4], [1, 8, 2]),
        (-1.0, 3.0, [0, -2, 5, 1], [2, 1, 4, 9]),
    ):
        result = call(function, k, b, nd.array(xs), nd.array(ys))
        result = list(numbers(result).flat) if hasattr(result, "shape") else result
        require(_has(result, 2), "Return two numbers: the gradient of k, and that of b.")
        x, errors = np.array(xs), k * np.array(xs) + b - ys
        right = {"k": 2 * (errors * x).mean(), "b": 2 * errors.mean()}
        for (name, expected), got in zip(right.items(), result, strict=True):
            other = right["b" if name == "k" else "k"]
            hints = {
                f"The gradient of {name} is half of what it should be. The slope of e² is 2e.": (
                    expected / 2
                ),
                f"The gradient of {name} is a sum over the examples, but the loss is a mean.": (
                    expected * len(x)
                ),
                f"The gradient of {name} has the wrong sign. The error is kx + b - y.": -expected,
                f"What you gave for {name} is the gradient of the other parameter. Return k's "
                "first. Only that one has a factor x.": other,
            }
            what = f"for k = {k:g}, b = {b:g}, x = {xs} and y = {ys}, the gradient of {name}"
            compare_number(got, expected, what, hints)
    return "These are the two numbers that `backward` finds for `Dense(1)`."


def _adam_moves(m: Any, v: Any, t: int, beta1: float, beta2: float, epsilon: float) -> tuple:
    """For a rate of 1: Adam's move, the paper's shorter form of it, and faulty ones by hint."""
    filled1, filled2 = 1 - beta1**t, 1 - beta2**t
    m_hat, v_hat = m / filled1, v / filled2

    def move(top: Any, square: Any) -> Any:
        return -top / (np.sqrt(square) + epsilon)

    right = move(m_hat, v_hat)
    faults = {
        "m and v start too small: correct them before the update.": move(m, v),
        "theta has not moved. Return the new one, and make it from the new m and v.": 0 * m,
        "You corrected m but not v.": move(m_hat, v),
        "You corrected v but not m.": move(m, v_hat),
        "The corrections need the power t.": move(m / (1 - beta1), v / (1 - beta2)),
        "Divide by the square root of the corrected v.": move(m_hat, v_hat**2),
        "Your ε is inside the square root. Add it after.": -m_hat / np.sqrt(v_hat + epsilon),
        "Your ε is missing from the denominator. Add it to the square root, within parentheses, "
        "or a gradient of 0 gives 0 / 0.": -m_hat / np.sqrt(v_hat),
    }
    return right, move(m, v) * np.sqrt(filled2) / filled1, faults


def _follow_adam(function: Any, scale: float, settings: dict[str, float]) -> None:
    """Three steps, with gradients of about this `scale`."""
    beta1, beta2, epsilon = ({"beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8} | settings).values()
    theta, m, v, rate = np.array([0.5, -1, 2]), np.zeros(3), np.zeros(3), 0.3
    for t, g in enumerate(scale * np.array([[2, -4, 0.5], [-3, -1, 5], [1, 6, 2]]), start=1):
        result = call(function, *map(nd.array, (theta, g, m, v)), t, rate, **settings)
        require(_has(result, 3), "Return three arrays: the new theta, m and v.")
        at = f"at step {t}, with g = {[float(f'{each:.3g}') for each in g]}"
        at += "".join(f", {name} = {value}" for name, value in settings.items()) + ","
        means = {"m": (m, g, beta1, scale), "v": (v, g**2, beta2, scale**2)}
        for (name, (old, new, beta, size)), got in zip(means.items(), result[1:], strict=True):
            expected = beta * old + (1 - beta) * new
            hints = {
                f"The new {name} is too large. Its new term needs the factor 1 - β, and you should "
                "return it as it is before its correction.": expected / (1 - beta**t),
                f"In {name}, β and 1 - β have changed places.": (1 - beta) * old + beta * new,
                f"You returned the old {name}.": old,
            }
            if name == "v":
                hints["v averages the square of the gradient."] = beta * old + (1 - beta) * g
            compare(got, expected, f"the new {name} {at}", hints, atol=1e-7 * size)
        m, v = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g**2
        right, shorter, faults = _adam_moves(m, v, t, beta1, beta2, epsilon)
        got = numbers(result[0], "the new theta")
        require(got.shape == (3,), f"The new theta has shape {got.shape}, but theta has (3,).")
        if not close(got - theta, rate * shorter):  # which is how `gluon.Trainer` does it
            hints = {sentence: rate * move for sentence, move in faults.items()}
            compare(got - theta, rate * right, f"the change of theta {at}", hints)
        theta = theta + rate * right


@exercise
def adam(function: Any) -> str:
    _follow_adam(function, 1, {})
    _follow_adam(function, 1e-8, {})  # only a gradient as small as ε shows where ε stands
    settings = {"beta1": 0.6, "beta2": 0.8, "epsilon": 0.25}
    if settings.keys() <= inspect.signature(function).parameters.keys():
        try:
            _follow_adam(function, 1, settings)
        except Mistake:
            raise Mistake(
                "It is right for the default settings only. Use the arguments `beta1`, `beta2` "
                "and `epsilon` everywhere, in place of their usual values."
            ) from None
    return "It follows Adam step by step, for large gradients and for tiny ones."
