"""Lesson 6: initialisation."""

from __future__ import annotations

from typing import Any

import numpy as np

from ... import autograd, datasets
from ... import ndarray as nd
from .._exercise import call, exercise, numbers, require


def _surviving_share(width: int, sigma: float) -> float:
    """The gradient's length before 20 leaky layers, over its length after them."""
    random = np.random.default_rng(0)
    x = nd.array(datasets.digits()[0][:32].reshape(32, 64) @ random.normal(size=(64, width)))
    x.attach_grad()
    with autograd.record():
        y = x
        for weight in random.normal(0, sigma, (20, width, width)):
            y = nd.LeakyReLU(nd.dot(y, nd.array(weight)), slope=0.6)
    dy = random.normal(size=y.shape)
    y.backward(nd.array(dy))
    return float(np.linalg.norm(numbers(x.grad)) / np.linalg.norm(dy))


@exercise
def rescue(sigma_for: Any) -> str:
    for width in (64, 256):
        sigma = numbers(call(sigma_for, width), "sigma")
        require(sigma.size == 1 and sigma.item() > 0, "Return one positive number.")
        share = _surviving_share(width, sigma.item())
        change, fault = ("shrinks", "small") if share < 1 else ("grows", "large")
        require(
            0.4 < share < 2.5,
            f"With {width} units the gradient {change} by a factor of {share:.2g} over 20 layers, "
            f"so sigma is too {fault}. Each layer gives r = {share ** (1 / 20):.2f}; aim for 1.",
        )
    return "At both widths, the gradient arrives at about the size that it set out with."
