import math

import numpy as np
from attempts import Several, right, wrong

from tinyhybrid import nd

right(
    "backward.slope",
    lambda f, x, h: (f(x + h) - f(x - h)) / (2 * h),
    lambda f, x, h: ((f(x + h) - f(x)) / h + (f(x) - f(x - h)) / h) / 2,
    lambda f, x, h: np.polyfit([x - h, x + h], [f(x - h), f(x + h)], 1)[0],
    lambda f, x, h: nd.array([f(x + h) - f(x - h)]) / h / 2,
)
for phrase, attempt in {
    "`2 * h` apart": lambda f, x, h: (f(x + h) - f(x - h)) / h,
    "multiplies by `h`": lambda f, x, h: (f(x + h) - f(x - h)) / 2 * h,
    "only upward": lambda f, x, h: (f(x + h) - f(x)) / h,
    "only downward": lambda f, x, h: (f(x) - f(x - h)) / h,
    "sign is wrong": lambda f, x, h: (f(x - h) - f(x + h)) / 2 / h,
    "brackets": lambda f, x, h: f(x + h) - f(x - h) / (2 * h),
    "the rise": lambda f, x, h: f(x + h) - f(x - h),
    "`f = cube`, `x = 2`, `h = 0.5`, the result is `12`, and should be `12.25`": (
        lambda f, x, h: 3 * x**2
    ),
}.items():
    wrong("backward.slope", phrase, attempt)


def in_place(dy):
    for j in reversed(range(len(dy) - 1)):
        dy[j] += dy[j + 1]
    return dy


right(
    "backward.running_total",
    lambda dy: np.cumsum(dy[::-1])[::-1],
    lambda dy: [sum(dy[j:]) for j in range(len(dy))],
    lambda dy: dy @ np.tril(np.ones((len(dy), len(dy)))),
    lambda dy: nd.array(dy.sum() - dy.cumsum() + dy),
    in_place,
)
for phrase, attempt in {
    "forward pass again": lambda dy: np.tril(np.ones((len(dy), len(dy)))) @ dy,
    "as it is": lambda dy: dy,
    "reverse order": lambda dy: np.cumsum(dy[::-1]),
    "include `dy[j]`": lambda dy: [sum(dy[j + 1 :]) for j in range(len(dy))],
    "only counts": lambda dy: np.arange(len(dy), 0, -1),
    "its own `dy`": lambda dy: dy * np.arange(len(dy), 0, -1),
    "is `[111, 11, 1]`, and should be `[111, 110, 100]`": lambda dy: np.cumsum(dy)[::-1],
    "is `[[1, 0, 0], ": lambda dy: dy * np.tril(np.ones((len(dy), len(dy)))),
}.items():
    wrong("backward.running_total", phrase, attempt)


def rows(reduce, x):
    return reduce(x, axis=1, keepdims=True)


def shifted(x, shift):
    return x - shift - np.log(rows(np.sum, np.exp(x - shift)))


def softmax(x):
    return np.exp(x) / rows(np.sum, np.exp(x))


def forward(x):
    return shifted(x, rows(np.max, x))


def backward(dy, y):
    return dy - np.exp(y) * rows(np.sum, dy)


def forward_in_place(x):
    for row in x:
        row -= max(row)
        row -= math.log(sum(map(math.exp, row)))
    return x


def by_jacobian(dy, y):
    return [a @ (np.eye(len(b)) - np.exp(b)) for a, b in zip(dy, y, strict=True)]


def in_float32(x):
    x = nd.array(x)
    top = x.max(axis=1, keepdims=True)
    return x - (top + nd.log(nd.exp(x - top).sum(axis=1, keepdims=True)))


right(
    "backward.log_softmax",
    Several(forward, backward),
    Several(forward_in_place, by_jacobian),
    Several(lambda x: x - rows(np.logaddexp.reduce, x), lambda dy, y: nd.array(backward(dy, y))),
    Several(in_float32, backward),
)
for phrase, attempt in {
    "gives softmax": lambda x: softmax(x - rows(np.max, x)),
    "never above 0": lambda x: -forward(x),
    "down the batch": lambda x: forward(x.T).T,
    "all the rows at once": lambda x: x - x.max() - np.log(np.exp(x - x.max()).sum()),
    "`exp(1000)` overflows": lambda x: shifted(x, 0),
    "log of the sum alone": lambda x: np.log(softmax(x)),
    "its own largest": lambda x: shifted(x, x.max()),
    "row's mean": lambda x: shifted(x, rows(np.mean, x)),
    "row's smallest": lambda x: shifted(x, rows(np.min, x)),
    "not the `x` in front": lambda x: x - np.log(rows(np.sum, np.exp(x - rows(np.max, x)))),
    "tiny probability": lambda x: np.log(softmax(x - rows(np.max, x))),
    "should be `[-1.3133, -901.31": lambda x: np.log(softmax(x - rows(np.max, x)) + 1e-12),
    "For `x = [[1000, 1001": lambda x: shifted(x.clip(-80, 80), 0),
}.items():
    wrong("backward.log_softmax", phrase, Several(attempt, backward))
for phrase, attempt in {
    "diagonal": lambda dy, y: dy - np.exp(y) * dy,
    "`backward` has the wrong sign": lambda dy, y: -backward(dy, y),
    "`dy` down the batch": lambda dy, y: dy - np.exp(y) * dy.sum(0),
    "`dy` over all the rows": lambda dy, y: dy - np.exp(y) * dy.sum(),
    "holds logarithms": lambda dy, y: dy - y * rows(np.sum, dy),
    "transposed": lambda dy, y: dy - rows(np.sum, np.exp(y) * dy),
    "multiplied by the sum": lambda dy, y: dy - np.exp(y),
    "For `dy = ": lambda dy, y: 1 - np.exp(y),
    "`forward` is right": lambda dy, y: ...,
}.items():
    wrong("backward.log_softmax", phrase, Several(forward, attempt))
