from functools import partial

import numpy
from attempts import right, wrong

from tinyhybrid import gluon, nd


def softmax(scores, axis=1, keepdims=True):
    return nd.exp(scores) / nd.exp(scores).sum(axis=axis, keepdims=keepdims)


right(
    "classification.softmax",
    softmax,
    lambda s: softmax(s - s.max(axis=1, keepdims=True)),
    lambda s: [numpy.exp(row) / numpy.exp(row).sum() for row in s.asnumpy()],
    lambda s: 1 / nd.exp(s.expand_dims(1) - s.expand_dims(2)).sum(axis=2),
)
wrong("classification.softmax", "Your columns", partial(softmax, axis=0))
wrong("classification.softmax", "whole table", lambda s: nd.exp(s) / nd.exp(s).sum())
wrong("classification.softmax", "keepdims", partial(softmax, keepdims=False))
wrong("classification.softmax", "Those are the exponentials", nd.exp)
wrong("classification.softmax", "of them first", lambda s: s / s.sum(axis=1, keepdims=True))
wrong("classification.softmax", "not of the scores", lambda s: s.exp() / s.sum(1, keepdims=True))


def chosen(scores, labels, axis=1):
    return nd.pick(nd.softmax(scores, axis=axis), labels)


right(
    "classification.cross_entropy",
    lambda s, y: -nd.log(chosen(s, y)).mean(),
    lambda s, y: (s.exp().sum(axis=1).log() - s[nd.arange(len(y)), y]).mean().asscalar(),
    lambda s, y: -(nd.one_hot(y, s.shape[1]) * nd.log_softmax(s)).sum() / len(y),
    lambda s, y: gluon.loss.SoftmaxCrossEntropyLoss()(s, y).asnumpy().mean(),
)
for phrase, attempt in {
    "wrong sign": lambda s, y: chosen(s, y).log().mean(),
    "the sum": lambda s, y: -chosen(s, y).log().sum(),
    "before the mean": lambda s, y: -chosen(s, y).mean().log(),
    "largest probability": lambda s, y: -nd.softmax(s).max(axis=1).log().mean(),
    "twice": lambda s, y: -chosen(nd.softmax(s), y).log().mean(),
    "down the columns": lambda s, y: -chosen(s, y, axis=0).log().mean(),
    "number of classes": lambda s, y: -(nd.one_hot(y, s.shape[1]) * nd.log_softmax(s)).mean(),
    "one number, but has shape (4,)": lambda s, y: -chosen(s, y).log(),
}.items():
    wrong("classification.cross_entropy", phrase, attempt)


def counting(losses, patience, better=lambda a, b: a < b, reset=True):
    lowest, waited = float("inf"), 0
    for epoch, loss in enumerate(losses):
        if better(loss, lowest):
            lowest, best, waited = loss, epoch, 0 if reset else waited
        else:
            waited += 1
        if waited == patience:
            break
    return best, epoch


def by_prefixes(losses, patience):
    for last in range(len(losses)):
        best = numpy.argmin(losses[: last + 1])
        if last - best >= patience:
            return [best, last]


def by_windows(losses, patience):
    best = 0
    while lower := [i for i, x in enumerate(losses[: best + patience + 1]) if x < losses[best]]:
        best = lower[0]
    return numpy.array([best, min(best + patience, len(losses) - 1)])


def against_the_previous(losses, patience):
    waited = 0
    for epoch in range(1, len(losses)):
        waited = waited + 1 if losses[epoch] >= losses[epoch - 1] else 0
        if waited == patience:
            break
    return numpy.argmin(losses[: epoch + 1]), epoch


right(
    "classification.early_stop",
    counting,
    by_windows,
    lambda losses, n: by_prefixes(losses, n) or (losses.index(min(losses)), len(losses) - 1),
)
for phrase, attempt in {
    "too long": lambda losses, n: counting(losses, n + 1),
    "equals the best": partial(counting, better=lambda a, b: a <= b),
    "from 0 again": partial(counting, reset=False),
    "Count the epochs from 0": lambda losses, n: [each + 1 for each in counting(losses, n)],
    "after training has stopped": lambda losses, n: (numpy.argmin(losses), counting(losses, n)[1]),
    "returns nothing": by_prefixes,
    "should be (1, 4), and yours is (5, 6)": against_the_previous,
}.items():
    wrong("classification.early_stop", phrase, attempt)
