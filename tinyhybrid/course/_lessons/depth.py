"""Lesson 6: what depth does to a gradient, and the cures."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from .._exercise import Prediction, call, close, compare_calls, exercise, numbers, require

wider = Prediction(
    2,
    "Four times the units make n sigma² / 2 four times as large, and r is its square root. "
    "Twenty such layers multiply the gradient by a million, so sigma must follow the width.",
    within=0.2,
)
larger_weights = Prediction(
    0.1,
    "The output is unchanged. But a given nudge is now a tenth as large beside the weights, so "
    "it does a tenth as much. Before a BatchNorm, large weights learn slowly.",
    within=0.02,
)
shortcut_and_he = Prediction(
    "grows",
    "The shortcut keeps the whole squared norm, and with He's weights f adds as much again. "
    "So each layer multiplies the norm by about √2. A residual layer needs a small f. "
    "(The view flags only a factor of 10,000 or more.)",
    choices=("shrinks", "stays level", "grows"),
)


@exercise
def survival(function: Any) -> str:
    def right(n: Any, sigma: Any, depth: Any) -> Any:
        return (n * sigma**2 / 2) ** (depth / 2)

    cases = [
        {"n": 8, "sigma": 0.25, "depth": 3},
        {"n": 100, "sigma": 0.2, "depth": 7},
        {"n": 64, "sigma": 0.03, "depth": 20},
    ]
    mistakes = {
        "That is the factor of the squared norm. Take its square root.": (
            lambda n, sigma, depth: right(n, sigma, 2 * depth)
        ),
        "That is r, for one layer. Each of the `depth` layers multiplies by it.": (
            lambda n, sigma, depth: right(n, sigma, 1)
        ),
        "The layers' factors multiply, so it is r to the power of `depth`, not r times `depth`.": (
            lambda n, sigma, depth: depth * right(n, sigma, 1)
        ),
        "ReLU blocks half of the units, so halve n sigma² before the square root.": (
            lambda n, sigma, depth: right(2 * n, sigma, depth)
        ),
        "The division by 2 belongs inside the square root.": (
            lambda n, sigma, depth: right(n / 2, sigma, depth)
        ),
        "`sigma` is the weights' deviation. Square it.": (
            lambda n, sigma, depth: right(n, sigma**0.5, depth)
        ),
    }
    compare_calls(function, right, cases, mistakes, atol=0)
    return "A small error in r becomes a huge one in its power."


def _scaled(z: Any, gamma: Any, beta: Any, spread: Any, axis: Any = 0) -> Any:
    return gamma * (z - z.mean(axis, keepdims=True)) / spread + beta


def _normalised(z: Any, gamma: Any, beta: Any, epsilon: Any, axis: Any = 0, ddof: int = 0) -> Any:
    return _scaled(z, gamma, beta, (z.var(axis, ddof=ddof, keepdims=True) + epsilon) ** 0.5, axis)


@exercise
def batch_norm(function: Any) -> str:
    cases = [
        {"z": np.array(z, float), "gamma": np.array(gamma), "beta": np.array(beta), "epsilon": e}
        for z, gamma, beta, e in [
            ([[1, 0], [1, 3], [4, 9]], [2.0, 3.0], [10.0, -1.0], 2.0),
            ([[-2, 5, 0.5], [4, 5, 0]], [0.5, 2.0, -1.0], [0.0, 1.0, 3.0], 0.1),
        ]
    ]
    mistakes: dict[str, Any] = {
        "That standardises each example. Take each unit's mean and variance down axis 0.": (
            partial(_normalised, axis=1)
        ),
        "That uses one mean and variance for all the units. Give `axis=0`.": (
            partial(_normalised, axis=None)
        ),
        "That variance divides by one less than the batch size. Use the plain mean of squares.": (
            partial(_normalised, ddof=1)
        ),
        "`epsilon` belongs inside the square root, added to the variance.": (
            lambda z, gamma, beta, e: _scaled(z, gamma, beta, z.std(0) + e)
        ),
        "That divides by the variance plus `epsilon`. Take the square root of it.": (
            lambda z, gamma, beta, e: _scaled(z, gamma, beta, z.var(0) + e)
        ),
        "Under the root is the deviation. It should be the variance, which is its square.": (
            lambda z, gamma, beta, e: _scaled(z, gamma, beta, (z.std(0) + e) ** 0.5)
        ),
        "Add `epsilon` to the variance. Without it, a constant unit divides 0 by 0.": (
            lambda z, gamma, beta, e: _normalised(z, gamma, beta, 0)
        ),
        "It is standardised. Now multiply by `gamma`, and add `beta`.": (
            lambda z, gamma, beta, e: _normalised(z, 1, 0, e)
        ),
        "Multiply by `gamma` first, and add `beta` after that.": (
            lambda z, gamma, beta, e: _normalised(z, gamma, gamma * beta, e)
        ),
    }
    compare_calls(function, _normalised, cases, mistakes)
    return "That is what `nn.BatchNorm` computes in training."


_KEPT = (1 + 0.6**2) / 2  # the share of a squared norm that the leaky units pass on
_MISTAKEN_SHARES = {
    "That is the sigma for ReLU. But the negative half of the units now passes some on too.": 1 / 2,
    "That suits units that all pass the whole gradient. Half of ours multiply it by 0.6.": 1,
    "A unit that multiplies the gradient by 0.6 multiplies its square by 0.6², not by 0.6.": 0.8,
    "That averages 1 and 0.6, and then squares. Square first.": 0.8**2,
    "That counts only the negative half of the units. The others pass all of it.": 0.6**2 / 2,
    "That treats every unit as negative. Half of them pass the gradient whole.": 0.6**2,
    "Each kind of unit is half of the layer: take the mean of 1 and 0.6², not their sum.": 1.36,
}


@exercise
def rescue(sigma_for: Any) -> str:
    widths = np.array([64, 256, 10])
    found = [numbers(call(sigma_for, n), "sigma") for n in widths.tolist()]
    require(all(each.size == 1 and each > 0 for each in found), "Return one positive number.")
    sigmas = np.array([each.item() for each in found])
    for sentence, kept in _MISTAKEN_SHARES.items():
        require(not close(sigmas, (widths * kept) ** -0.5, rtol=0.005), sentence)
    require(not close(sigmas, 1 / (widths * _KEPT)), "That is the variance. Take its square root.")
    for n, sigma in zip(widths, sigmas, strict=True):
        r = sigma * (n * _KEPT) ** 0.5
        require(
            0.98 < r < 1.02,  # 1.02 ** 20 is 1.5
            f"With {n} units, sigma = {sigma:.3g} is too {'small' if r < 1 else 'large'}: "
            f"each layer multiplies the gradient by r = {r:.3g}. Aim for 1.",
        )
    return "At each width r is close to 1, so the gradient arrives at about its own size."
