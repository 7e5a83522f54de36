import heapq
from functools import partial

import numpy as np
from attempts import right, wrong

import tinyhybrid as mx
from tinyhybrid import autograd, gluon
from tinyhybrid.gluon import nn


def one_at_a_time(scores, k):
    best = []
    for _ in range(k):
        best.append(int(scores.argmax()))
        scores[best[-1]] = -np.inf
    return tuple(best)


right(
    "models.best_classes",
    lambda scores, k: np.argsort(scores)[::-1][:k],
    lambda scores, k: heapq.nlargest(k, range(len(scores)), key=scores.__getitem__),
    lambda scores, k: mx.nd.topk(mx.nd.array(scores), k=k),
    one_at_a_time,
)
for phrase, attempt in {
    "worst classes": lambda scores, k: np.argsort(scores)[:k],
    "best one first": lambda scores, k: np.argsort(scores)[-k:],
    "best scores": lambda scores, k: sorted(scores, reverse=True)[:k],
    "only the first `k`": lambda scores, k: np.argsort(-scores),
    "order of number": lambda scores, k: np.flatnonzero(scores >= np.sort(scores)[-k]),
    "is `3`, and should be `[3, 1, 4]`": lambda scores, k: scores.argmax(),
    "is `[3, 2, 1]`": lambda scores, k: np.argsort(-abs(scores))[:k],
}.items():
    wrong("models.best_classes", phrase, attempt)


def area(box):
    return (box[2] - box[0]) * (box[3] - box[1])


def sides(a, b):
    return [min(a[i + 2], b[i + 2]) - max(a[i], b[i]) for i in (0, 1)]


def shared(a, b):
    return np.prod([max(0, side) for side in sides(a, b)])


def ratio(common, a, b):
    return common / (area(a) + area(b) - common)


def by_counting(*boxes):
    """The check's edges are all multiples of a half."""
    a, b = (
        {(x, y) for x in range(left, end) for y in range(top, bottom)}
        for left, top, end, bottom in (2 * np.array(boxes)).astype(int)
    )
    return len(a & b) / len(a | b)


def round_both(a, b):
    return area([min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])])


right(
    "models.overlap",
    lambda a, b: ratio(shared(a, b), a, b),
    by_counting,
    lambda a, b: mx.nd.contrib.box_iou(mx.nd.array([a]), mx.nd.array([b])),
)
for phrase, attempt in {
    "do not touch": lambda a, b: ratio(np.prod(sides(a, b)), a, b),
    "two negative sides": lambda a, b: ratio(max(0, np.prod(sides(a, b))), a, b),
    "shared part twice": lambda a, b: shared(a, b) / (area(a) + area(b)),
    "the shared area": shared,
    "area of `a`": lambda a, b: shared(a, b) / area(a),
    "round both": lambda a, b: shared(a, b) / round_both(a, b),
    "same centre": lambda a, b: ratio(np.minimum(a[2:] - a[:2], b[2:] - b[:2]).prod(), a, b),
    "`b = [6, 1, 9, 2]`": lambda a, b: ratio(abs(np.prod(sides(a, b))), a, b),
}.items():
    wrong("models.overlap", phrase, attempt)


def tuned(net, x, y, steps=60, optimiser="adam", rate=0.02, units=3, whole=False, freeze=False):
    net.output = nn.Dense(units)
    net.output.initialize("zeros")
    if freeze:
        net.features.collect_params().setattr("grad_req", "null")
        net.hybridize()
    parameters = (net if whole else net.output).collect_params()
    trainer = gluon.Trainer(parameters, optimiser, {"learning_rate": rate})
    for _ in range(steps):
        with autograd.record():
            losses = gluon.loss.SoftmaxCrossEntropyLoss()(net(x), y)
        losses.backward()
        trainer.step(len(x))
    return net


def by_least_squares(net, x, y):
    features = net.features(x).asnumpy()
    weight = np.linalg.solve(
        features.T @ features + np.eye(64), features.T @ np.eye(3)[y.asnumpy().astype(int)]
    )
    net.output = nn.Dense(3, use_bias=False, in_units=64)
    net.output.initialize(mx.init.Constant(mx.nd.array(weight.T)))
    return net


def from_scratch(net, x, y):
    net.initialize(mx.init.Xavier(), force_reinit=True)
    return tuned(net, x, y, steps=1)


right(
    "models.fine_tune",
    tuned,
    partial(tuned, optimiser="sgd", rate=0.1, whole=True, freeze=True),
    by_least_squares,
)
wrong("models.fine_tune", "7 scores", lambda net, x, y: net)
wrong("models.fine_tune", "10 scores", partial(tuned, steps=1, units=10))
wrong("models.fine_tune", "features changed", partial(tuned, steps=2, whole=True), from_scratch)
wrong("models.fine_tune", "Return the network", lambda net, x, y: tuned(net, x, y, 1).output)
wrong("models.fine_tune", "diverged", partial(tuned, steps=3, optimiser="sgd", rate=1e38))
wrong(
    "models.fine_tune",
    "has not learnt them",
    partial(tuned, steps=0),
    partial(tuned, steps=5, rate=-0.02),
    lambda net, x, y: tuned(net, x[:2], y[:2], steps=10),
)
