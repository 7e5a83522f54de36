import numpy
from attempts import right, wrong

from tinyhybrid import nd, np, npx


def scores(q, k):
    return q @ k.T / q.shape[1] ** 0.5


def in_numpy(q, k):
    powers = numpy.exp(numpy.array(scores(q, k), "float64"))
    return powers / powers.sum(axis=1, keepdims=True)


name = "attention.weights"
right(name, lambda q, k: npx.softmax(scores(q, k)), in_numpy)
right(name, lambda q, k: (nd.dot(q, k, transpose_b=True) / k.shape[1] ** 0.5).softmax())
right(name, lambda q, k: [npx.softmax(k @ row / np.sqrt(len(row))).tolist() for row in q])
wrong(name, "not scaled", lambda q, k: npx.softmax(q @ k.T))
wrong(name, "by d.", lambda q, k: npx.softmax(q @ k.T / q.shape[1]))
wrong(name, "size of one query", lambda q, k: npx.softmax(q @ k.T / len(q) ** 0.5))
wrong(name, "size of one query", lambda q, k: npx.softmax(q @ k.T / len(k) ** 0.5))
wrong(name, "Those are the scores", scores)
wrong(name, "columns add up", lambda q, k: npx.softmax(scores(q, k), axis=0))
wrong(name, "whole matrix", lambda q, k: np.exp(scores(q, k)) / np.exp(scores(q, k)).sum())
wrong(name, "not after", lambda q, k: npx.softmax(q @ k.T) / q.shape[1] ** 0.5)
wrong(name, "swapped", lambda q, k: npx.softmax(scores(k, q)))
wrong(name, "q = [[1, 0], [0, 2]]", lambda q, k: npx.softmax(q @ k.T / 8))


def mask(q, k=1, value=-1e9):
    return np.triu(np.full((len(q), len(q)), value), k=k)


def row_by_row(q, k, v):
    rows = [npx.softmax(scores(q[i : i + 1], k[: i + 1])) @ v[: i + 1] for i in range(len(q))]
    return np.concatenate(rows)


def renormalised(q, k, v):
    weights = np.tril(npx.softmax(scores(q, k)))
    return weights / weights.sum(axis=1, keepdims=True) @ v


def all_in_numpy(q, k, v):
    powers = numpy.exp(scores(q, k) + numpy.triu(numpy.full((len(q), len(q)), -numpy.inf), 1))
    return powers / powers.sum(axis=1, keepdims=True) @ v


def by_value(q, k, v):
    weights = numpy.tril(numpy.exp(scores(q.asnumpy(), k.asnumpy())))
    return np.array(weights / weights.sum(axis=1)[:, None] @ v.asnumpy())


def in_place(q, k, v):
    q /= q.shape[1] ** 0.5
    products = q @ k.T
    for i in range(len(q)):
        products[i, i + 1 :] = -np.inf
    return npx.softmax(products) @ v


name = "attention.causal"
right(name, lambda q, k, v: npx.softmax(scores(q, k) + mask(q)) @ v, row_by_row, renormalised)
right(name, all_in_numpy, by_value, in_place)
right(name, lambda q, k, v: npx.softmax(scores(q, k) + mask(q, value=-50.0)) @ v)
right(name, lambda q, k, v: npx.scaled_dot_product_attention(q, k, v, causal=True))
wrong(name, "sees the future", lambda q, k, v: npx.softmax(scores(q, k)) @ v)
wrong(name, "after the softmax", lambda q, k, v: np.tril(npx.softmax(scores(q, k))) @ v)
wrong(name, "exp(0) is 1", lambda q, k, v: npx.softmax(np.tril(scores(q, k))) @ v)
wrong(name, "not scaled", lambda q, k, v: npx.softmax(q @ k.T + mask(q)) @ v)
wrong(name, "swapped", lambda q, k, v: npx.softmax(scores(k, q) + mask(q)) @ v)
wrong(name, "Those are the weights", lambda q, k, v: npx.softmax(scores(q, k) + mask(q)))
wrong(name, "diagonal too", lambda q, k, v: npx.softmax(scores(q, k) + mask(q, 0)) @ v)
wrong(name, "diagonal too", lambda q, k, v: npx.softmax(scores(q, k) + mask(q, 0, -np.inf)) @ v)
wrong(name, "be negative", lambda q, k, v: npx.softmax(scores(q, k) - mask(q)) @ v)
wrong(name, "0 times infinity", lambda q, k, v: npx.softmax(scores(q, k) + mask(q) * np.inf) @ v)
wrong(name, "hides the past", lambda q, k, v: npx.softmax(scores(q, k) + mask(q).T) @ v)
wrong(name, "columns add up", lambda q, k, v: npx.softmax(scores(q, k) + mask(q), axis=0) @ v)


def circle(back=1, size=100, turn=None):
    def look_back(length):
        angles = (turn or 2 * numpy.pi / length) * numpy.arange(-back, length + 1 - back)
        points = numpy.stack([numpy.cos(angles), numpy.sin(angles)], axis=1)
        own = angles[:-1] + back * (angles[1] - angles[0])
        return size * points[:-1], numpy.stack([numpy.cos(own), numpy.sin(own)], axis=1)

    return look_back


def parabola(length):
    return [[20 * (i - 1), -10] for i in range(length)], [[j, j * j] for j in range(length)]


name = "attention.look_back"
right(name, circle(), parabola, lambda n: [np.array(x) for x in circle(1, 2000, 0.1)(n)])
wrong(name, "not by enough", circle(size=1))
wrong(name, "higher score to itself", circle(back=0))
wrong(name, "next position", circle(back=-1))
wrong(name, "cannot tell the two apart", circle(turn=numpy.pi / 2))
wrong(name, "shape (5, 2)", lambda n: (100 * numpy.eye(n, k=-1), numpy.eye(n)))
wrong(name, "two arrays", lambda n: numpy.eye(n, k=-1))
