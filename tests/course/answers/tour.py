import functools

import numpy
from attempts import Made, chain, right, wrong

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid.gluon import nn

SIZES = {"conv1": 4704, "pool1": 1176, "conv2": 1600}
right(
    "tour.sizes",
    SIZES,
    {name: float(size) for name, size in reversed(SIZES.items())},
    SIZES | {"conv1": numpy.prod((6, 28, 28)), "conv2": nd.ones((16, 10, 10)).sum()},
)
wrong("tour.sizes", "conv1, 37632 is for all 8", {name: 8 * n for name, n in SIZES.items()})
wrong("tour.sizes", "pool1, 196 is one grid", SIZES | {"pool1": 196})
wrong("tour.sizes", "number of grids", SIZES | {"conv2": 16})
wrong("tour.sizes", "sum of the sizes", SIZES | {"conv1": 62})
wrong("tour.sizes", "to get one number", SIZES | {"conv1": (6, 28, 28)})
wrong("tour.sizes", "conv2, 400 is not right", SIZES | {"conv2": 400})


def count(scores, labels, pick=max):
    return sum(row.index(pick(row)) == label for row, label in zip(scores, labels, strict=True))


def by_search(scores, labels, lowest=-1e9):
    hits = 0
    while scores:
        row, best, place = scores.pop(), lowest, 0
        for i, score in enumerate(row):
            if score > best:
                best, place = score, i
        hits += place == labels[len(scores)]
    return hits / len(labels)


right(
    "tour.fraction_right",
    lambda scores, labels: count(scores, labels) / len(labels),
    by_search,
    lambda scores, labels: (numpy.argmax(scores, axis=1) == labels).mean(),
    lambda scores, labels: (nd.array(scores).argmax(axis=1) == nd.array(labels)).mean(),
)
wrong("tour.fraction_right", "how many", count)
wrong("tour.fraction_right", "percentage", lambda s, y: 100 * count(s, y) / len(y))
wrong("tour.fraction_right", "not the lowest", lambda s, y: count(s, y, min) / len(y))
wrong("tour.fraction_right", "is wrong", lambda s, y: 1 - count(s, y) / len(y))
wrong(
    "tour.fraction_right",
    "place of the highest",
    lambda s, y: sum(max(row) == label for row, label in zip(s, y, strict=True)) / len(y),
)
wrong(
    "tour.fraction_right",
    "should be 0.714286, and yours is",
    lambda s, y: count(s, y) / len(s[0]),
    lambda s, y: count(s[:1], y[:1]) / len(y),
    functools.partial(by_search, lowest=0),
)


@functools.cache
def clothes():
    images, labels = (nd.array(each).astype("float32") for each in mx.datasets.fashion_mnist()[:])
    return images.transpose((0, 3, 1, 2)) / 255, labels


def trained(layers, batches=180, hybridize=True):
    mx.random.seed(0)
    net, (images, labels) = chain(*layers()), clothes()
    net.hybridize(hybridize)
    net(images[:1])
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.005})
    for batch in range(batches):
        rows = slice(batch % 60 * 100, (batch % 60 + 1) * 100)
        with autograd.record():
            loss = gluon.loss.SoftmaxCrossEntropyLoss()(net(images[rows]), labels[rows])
        loss.backward()
        trainer.step(100)
    return net


right(
    "tour.small_network",
    Made(trained, lambda: [nn.Dense(10)], hybridize=False),
    Made(trained, lambda: [nn.Conv2D(8, 5, activation="relu"), nn.MaxPool2D(2), nn.Dense(10)]),
    Made(trained, lambda: [nn.AvgPool2D(2), nn.Dense(64, "relu"), nn.Dropout(0.1), nn.Dense(10)]),
)
wrong("tour.small_network", "25,450 parameters", Made(lambda: chain(nn.Dense(32), nn.Dense(10))))
wrong("tour.small_network", "not seen an image", Made(lambda: chain(nn.Dense(10))))
wrong("tour.small_network", "Has it been trained", Made(trained, lambda: [nn.Dense(10)], 0))
wrong("tour.small_network", "more epochs", Made(trained, lambda: [nn.Dense(2), nn.Dense(10)], 60))
wrong("tour.small_network", "shape (7, 9)", Made(lambda: chain(nn.Dense(9))))
wrong("tour.small_network", "Hand in a network", ([2.3, 0.5], [0.1, 0.8]))
