import math

import numpy as np
from attempts import right, wrong

from tinyhybrid import autograd, nd

right(
    "depth.survival",
    lambda n, sigma, depth: math.sqrt(n * sigma**2 / 2) ** depth,
    lambda n, sigma, depth: math.prod([sigma * (n / 2) ** 0.5] * depth),
    lambda n, sigma, depth: np.exp(depth / 2 * np.log(n * sigma * sigma / 2)),
    lambda n, sigma, depth: nd.sqrt(nd.array([n * sigma**2 / 2])) ** depth,
)
for phrase, attempt in {
    "squared norm": lambda n, sigma, depth: (n * sigma**2 / 2) ** depth,
    "for one layer": lambda n, sigma, depth: math.sqrt(n * sigma**2 / 2),
    "not r times": lambda n, sigma, depth: math.sqrt(n * sigma**2 / 2) * depth,
    "blocks half": lambda n, sigma, depth: math.sqrt(n * sigma**2) ** depth,
    "inside the square root": lambda n, sigma, depth: (math.sqrt(n * sigma**2) / 2) ** depth,
    "Square it": lambda n, sigma, depth: math.sqrt(n * sigma / 2) ** depth,
    "should be `0.125`": lambda n, sigma, depth: math.sqrt(n * sigma**2 / 2) ** 20,
    "is `0`": lambda n, sigma, depth: round(math.sqrt(n * sigma**2 / 2) ** depth, 8),
}.items():
    wrong("depth.survival", phrase, attempt)


def standard(z, epsilon, axis=0, ddof=0):
    centred = z - z.mean(axis, keepdims=True)
    return centred / np.sqrt(z.var(axis, ddof=ddof, keepdims=True) + epsilon)


def unit_by_unit(z, gamma, beta, epsilon):
    for unit, column in enumerate(z.T):
        column -= sum(column) / len(column)
        column *= gamma[unit] / math.sqrt(sum(column**2) / len(column) + epsilon)
        column += beta[unit]
    return z


def built_in(z, gamma, beta, epsilon):
    arrays = map(nd.array, (z, gamma, beta, 0 * beta, 0 * beta + 1))
    with autograd.train_mode():
        return nd.BatchNorm(*arrays, eps=epsilon, fix_gamma=False)


right("depth.batch_norm", lambda z, g, b, e: g * standard(z, e) + b, unit_by_unit, built_in)
for phrase, attempt in {
    "each example": lambda z, g, b, e: g * standard(z, e, axis=1) + b,
    "all the units": lambda z, g, b, e: g * standard(z, e, axis=None) + b,
    "one less": lambda z, g, b, e: g * standard(z, e, ddof=1) + b,
    "inside the square root": lambda z, g, b, e: g * (z - z.mean(0)) / (z.std(0) + e) + b,
    "Take the square root": lambda z, g, b, e: g * (z - z.mean(0)) / (z.var(0) + e) + b,
    "is the deviation": lambda z, g, b, e: g * (z - z.mean(0)) / np.sqrt(z.std(0) + e) + b,
    "0 by 0": lambda z, g, b, e: g * (z - z.mean(0)) / z.std(0) + b,
    "Now multiply": lambda z, g, b, e: standard(z, e),
    "`gamma` first": lambda z, g, b, e: g * (standard(z, e) + b),
    "`epsilon = 2`, the result is": lambda z, g, b, e: g * standard(z, 1e-5) + b,
}.items():
    wrong("depth.batch_norm", phrase, attempt)


def by_experiment(n):
    """Send a gradient back through leaky units, and see what share of its square is left."""
    x = nd.array(np.linspace(-1, 1, 1000))
    x.attach_grad()
    with autograd.record():
        y = nd.LeakyReLU(x, slope=0.6)
    y.backward()
    return 1 / nd.sqrt(n * (x.grad**2).mean())


right(
    "depth.rescue",
    lambda n: (1 / (n * (1 + 0.6**2) / 2)) ** 0.5,
    lambda n: np.sqrt(2 / n) / math.hypot(1, 0.6),
    lambda n: 1.21 / math.sqrt(n),
    by_experiment,
)
for phrase, attempt in {
    "for ReLU": lambda n: (2 / n) ** 0.5,
    "whole gradient": lambda n: n**-0.5,
    "not by 0.6": lambda n: (2 / (1.6 * n)) ** 0.5,
    "Square first": lambda n: 1 / (0.8 * n**0.5),
    "only the negative half": lambda n: (2 / (0.36 * n)) ** 0.5,
    "every unit as negative": lambda n: 1 / (0.6 * n**0.5),
    "not their sum": lambda n: (1.36 * n) ** -0.5,
    "the variance": lambda n: 2 / (1.36 * n),
    "With 256 units": lambda n: 0.1516,
    "positive number": lambda n: -1,
    "r = 66": lambda n: 10,
    "r = 6.6e-06": lambda n: 1e-6,
}.items():
    wrong("depth.rescue", phrase, attempt)
