import math
from functools import partial

import numpy as np
from attempts import right, wrong
from numpy.lib.stride_tricks import sliding_window_view

from tinyhybrid import autograd, gluon, nd


def convolve(image, kernel, **settings):
    weight = kernel.reshape(1, 1, *kernel.shape)
    return nd.Convolution(
        image, weight, kernel=kernel.shape, num_filter=1, no_bias=True, **settings
    )


def by_trying(n, k, p, s):
    return convolve(nd.ones((1, 1, n, n)), nd.ones((k, k)), pad=(p, p), stride=(s, s)).shape[2]


right(
    "convolution.output_size",
    lambda n, k, p, s: (n + 2 * p - k) // s + 1,
    lambda n, k, p, s: np.ceil((n + 2 * p - k + 1) / s),
    lambda n, k, p, s: len(range(-p, n + p - k + 1, s)),
    by_trying,
)
for phrase, attempt in {
    "where it starts": lambda n, k, p, s: (n + 2 * p - k) // s,
    "both sides": lambda n, k, p, s: (n + p - k) // s + 1,
    "out the padding": lambda n, k, p, s: (n - k) // s + 1,
    "out the stride": lambda n, k, p, s: n + 2 * p - k + 1,
    "with `//`": lambda n, k, p, s: (n + 2 * p - k) / s + 1,
    "rounds up": lambda n, k, p, s: math.ceil((n + 2 * p - k) / s) + 1,
    "after dividing": lambda n, k, p, s: (n + 2 * p - k + 1) // s,
    "is `5`, and should be `3`": lambda n, k, p, s: n // s,
}.items():
    wrong("convolution.output_size", phrase, attempt)


def loops(image, kernel, stride, last=1, reduce=np.sum):
    (n, m), (a, b) = image.shape, kernel.shape
    return [
        [reduce(image[i : i + a, j : j + b] * kernel) for j in range(0, m - b + last, stride)]
        for i in range(0, n - a + last, stride)
    ]


def weight_by_weight(image, kernel, stride):
    rows, columns = np.subtract(image.shape, kernel.shape) + 1
    return sum(
        weight * image[u : u + rows : stride, v : v + columns : stride]
        for (u, v), weight in np.ndenumerate(kernel)
    )


def moving_by_one(image, kernel, stride):
    rows, columns = np.shape(loops(image, kernel, stride))
    return np.array(loops(image, kernel, 1))[:rows, :columns]


right(
    "convolution.slide",
    loops,
    weight_by_weight,
    lambda image, kernel, s: convolve(nd.array(image[None, None]), nd.array(kernel), stride=(s, s)),
)
for phrase, attempt in {
    "flips the kernel": lambda image, kernel, stride: loops(image, np.flip(kernel), stride),
    "the mean": partial(loops, reduce=np.mean),
    "`stride` unused": lambda image, kernel, stride: loops(image, kernel, 1),
    "moves by 1": moving_by_one,
    "one place early": partial(loops, last=0),
    "swapped": lambda image, kernel, stride: loops(image.T, kernel.T, stride),
    "`stride = 1`, the result is": partial(loops, reduce=np.max),
    "should be `[[9, 2.5, 1], ": lambda image, kernel, stride: loops(
        np.pad(image, 1), kernel, stride
    ),
}.items():
    wrong("convolution.slide", phrase, attempt)


def descent(image, target, steps=50, rate=0.2, loss=lambda d: (d**2).mean(), gradient=False):
    kernel = nd.zeros((3, 3))
    kernel.attach_grad()
    for _ in range(steps):
        with autograd.record():
            error = loss(convolve(image, kernel) - target)
        error.backward()
        kernel -= rate * kernel.grad
    return kernel.grad if gradient else kernel


def with_a_layer(image, target):
    layer = gluon.nn.Conv2D(1, 3, use_bias=False)
    layer.initialize("zeros")
    trainer = gluon.Trainer(layer.collect_params(), "adam", {"learning_rate": 0.2})
    for _ in range(120):
        with autograd.record():
            error = gluon.loss.L2Loss()(layer(image), target)
        error.backward()
        trainer.step(1)
    return layer.weight.data()


def least_squares(image, target):
    windows = sliding_window_view(image.asnumpy()[0, 0], (3, 3)).reshape(-1, 9)
    return np.linalg.lstsq(windows, target.asnumpy().ravel(), rcond=None)[0].reshape(3, 3)


NAME = "convolution.edge_filter"
right(NAME, descent, with_a_layer, least_squares)
wrong(NAME, "all zeros", partial(descent, steps=0), partial(descent, gradient=True))
wrong(NAME, "more steps", *(partial(descent, steps=steps) for steps in (1, 6)))
wrong(NAME, "more steps", partial(descent, rate=0.001))
wrong(
    NAME,
    "further from the answer",
    partial(descent, rate=-0.2),
    partial(descent, rate=2),
    partial(descent, loss=lambda d: (d**2).sum()),
)
wrong(NAME, "the same kernel", partial(descent, loss=nd.mean), lambda image, target: np.eye(3))
wrong(NAME, "transposed", lambda image, target: least_squares(image, target).T)
wrong(NAME, "flipped", lambda image, target: np.flip(least_squares(image, target)))
wrong(NAME, "shape (1, 1, 30, 30)", lambda image, target: convolve(image, descent(image, target)))
wrong(NAME, "For a target made with", lambda image, target: descent(image, 1.5 * target))
