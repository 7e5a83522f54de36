"""Lesson 2: the chain rule."""

from __future__ import annotations

from typing import Any

from ... import autograd
from ... import ndarray as nd
from .._exercise import Prediction, compare, exercise, require

shared_offset = Prediction(
    342, "`b` was used once for each penguin, and each use sent back a gradient of 1."
)


@exercise
def diamond(gradients: Any) -> str:
    require(
        isinstance(gradients, dict) and set(gradients) == set("abcd"),
        'Hand in a dict with the keys "a", "b", "c" and "d".',
    )
    a, b = nd.array([3]), nd.array([2])
    a.attach_grad()
    b.attach_grad()
    with autograd.record():
        c = a * b
        d = c + a
        loss = c * d
    found = autograd.grad(loss, [d, c, b, a])
    right = {name: each.asscalar() for name, each in zip("dcba", found, strict=True)}
    twice = "is used twice, and you followed only one path. Add the other."
    hints = {
        "d": {"For d: a product sends each factor the value of the other factor.": 9},
        "c": {f"c {twice}": 9, f"The value c {twice}": 6},
        "b": {"For b: multiply the local slope by the gradient that reached c.": 3},
        "a": {f"a {twice}": 30, f"The value a {twice}": 6},
    }
    for name in right:
        compare(gradients[name], right[name], f"the gradient of {name}", hints[name])
    return "All four agree with autograd."
