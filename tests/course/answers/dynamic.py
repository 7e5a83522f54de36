import numpy
from attempts import right, wrong

from tinyhybrid import nd, np

keep = nd.contrib.boolean_mask

name = "dynamic.wrong_rows"
right(
    name,
    lambda x, guesses, labels: keep(x, guesses != labels),
    lambda x, guesses, labels: keep(x, guesses - labels),
    lambda x, guesses, labels: x.asnumpy()[guesses.asnumpy() != labels.asnumpy()],
    lambda x, g, y: nd.stack(*[x[i] for i in range(len(x)) if g[i] != y[i]]),
    lambda x, guesses, labels: x[guesses != labels],
)
wrong(name, "gets right", lambda x, guesses, labels: keep(x, guesses == labels))
wrong(name, "rows of zeros", lambda x, guesses, labels: x * (guesses != labels).reshape(-1, 1))
wrong(name, "That is the mask", lambda x, guesses, labels: guesses != labels)
wrong(name, "positions", lambda x, guesses, labels: keep(nd.arange(len(x)), guesses != labels))
wrong(name, "too low", lambda x, guesses, labels: keep(x, guesses > labels))
wrong(name, "by number", lambda x, guesses, labels: nd.take(x, guesses != labels))
wrong(name, "should be `[[5, 6], [7, 8]]`", lambda x, g, labels: keep(labels, g != labels))

name = "dynamic.hard_mean"
right(
    name,
    lambda x: keep(x, x > x.mean()).mean(),
    lambda x: (x * (x > x.mean())).sum() / (x > x.mean()).sum(),
    lambda x: x.as_np_ndarray()[x.as_np_ndarray() > x.as_np_ndarray().mean()].mean(),
    lambda x: x[x > x.mean()].mean(),
    lambda x: nd.relu(x - x.mean()).sum() / (x > x.mean()).sum() + x.mean(),
)
wrong(name, "easy examples", lambda x: keep(x, x < x.mean()).mean())
wrong(name, "not hard", lambda x: keep(x, x <= x.mean()).mean())
wrong(name, "equals the mean", lambda x: keep(x, x >= x.mean()).mean())
wrong(name, "compared with 1", lambda x: keep(x, x > 1).mean())
wrong(name, "median", lambda x: keep(x, x > x.sort()[2]).mean())
wrong(name, "whole batch", lambda x: (x * (x > x.mean())).mean())
wrong(name, "their sum", lambda x: keep(x, x > x.mean()).sum())
wrong(name, "one number", lambda x: keep(x, x > x.mean()))
wrong(name, "Do not subtract", lambda x: keep(x - x.mean(), x > x.mean()).mean())
wrong(name, "Python reads", lambda x: keep(x, x > x.mean().asscalar()).mean())
wrong(name, "no gradient", lambda x: keep(x.detach(), x > x.mean()).mean())
wrong(name, "cannot be compiled", lambda x: (hard := keep(x, x > x.mean())).sum() / len(hard))


def by_product(ids, dy):
    rows = np.unique(ids)
    return rows, (rows[:, None] == ids).astype("float32") @ dy


def by_dict(ids, dy):
    sums = {}
    for row, gradient in zip(ids.tolist(), dy, strict=True):
        sums[row] = sums.get(row, 0) + gradient
    return list(sums), list(sums.values())


def scattered(add):
    def sparse_gradient(ids, dy):
        rows, places = numpy.unique(ids.asnumpy(), return_inverse=True)
        values = numpy.zeros((len(rows), dy.shape[1]))
        add(values, places, dy.asnumpy())
        return rows, values

    return sparse_gradient


def plus_equals(values, places, dy):
    values[places] += dy


def each_row(combine):
    return lambda ids, dy: (np.unique(ids), [combine(dy[ids == row]) for row in np.unique(ids)])


def whole_table(ids, dy):
    return np.unique(ids), (np.arange(1000)[:, None] == ids).astype("float32") @ dy


name = "dynamic.sparse_gradient"
right(name, by_product, by_dict, scattered(numpy.add.at), each_row(lambda g: g.sum(axis=0)))
wrong(name, "there once", lambda ids, dy: (ids, dy))
wrong(name, "last use", scattered(plus_equals))
wrong(name, "first use", each_row(lambda g: g[0]))
wrong(name, "Gradients add", each_row(lambda g: g.mean(axis=0)))
wrong(name, "ignored `dy`", lambda ids, dy: by_product(ids, np.ones_like(dy)))
wrong(name, "order of your rows", lambda ids, dy: (np.unique(ids), by_dict(ids, dy)[1]))
wrong(name, "a vector of rows", lambda ids, dy: by_product(ids, dy)[::-1], each_row(np.sum))
wrong(name, "shape (1000, 2)", whole_table)
wrong(name, "a pair", lambda ids, dy: by_product(ids, dy)[1])
