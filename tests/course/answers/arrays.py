import numpy
from attempts import right, wrong

from tinyhybrid import nd, np

right(
    "arrays.ranges",
    lambda x: x.max(axis=0) - x.min(axis=0),
    lambda x: numpy.ptp(x.asnumpy(), axis=0),
    lambda x: (x - x.min(axis=0)).max(axis=0),
    lambda x: [float(column.max() - column.min()) for column in x.T],
)
wrong("arrays.ranges", "each row", lambda x: x.max(axis=1) - x.min(axis=1))
wrong("arrays.ranges", "range of the whole table", lambda x: x.max() - x.min())
wrong("arrays.ranges", "Subtract the smallest", lambda x: x.max(axis=0))
wrong("arrays.ranges", "table's minimum", lambda x: x.max(axis=0) - x.min())
wrong("arrays.ranges", "wrong sign", lambda x: x.min(axis=0) - x.max(axis=0))
wrong("arrays.ranges", "not sorted", lambda x: x[-1] - x[0])


def in_place(x):
    x -= x.mean(axis=0)
    x /= np.sqrt((x * x).mean(axis=0)) + 1e-8
    return x


right(
    "arrays.standardise",
    lambda x: (x - x.mean(axis=0)) / x.std(axis=0),
    in_place,
    lambda x: (x - x.mean(axis=0, keepdims=True)) / x.std(axis=0, ddof=1),
    lambda x: (x.asnumpy().astype(float) - x.asnumpy().mean(0)) / x.asnumpy().std(0),
)
wrong("arrays.standardise", "each row", lambda x: ((x.T - x.mean(axis=1)) / x.std(axis=1)).T)
wrong("arrays.standardise", "mean and deviation", lambda x: (x - x.mean()) / x.std())
wrong("arrays.standardise", "table's deviation", lambda x: (x - x.mean(axis=0)) / x.std())
wrong("arrays.standardise", "variance", lambda x: (x - x.mean(axis=0)) / x.var(axis=0))
wrong("arrays.standardise", "Now divide", lambda x: x - x.mean(axis=0))
wrong("arrays.standardise", "Subtract the means", lambda x: x / x.std(axis=0))
wrong("arrays.standardise", "parentheses", lambda x: x - x.mean(axis=0) / x.std(axis=0))
wrong("arrays.standardise", "wrong sign", lambda x: (x.mean(axis=0) - x) / x.std(axis=0))
wrong("arrays.standardise", "cannot broadcast", lambda x: x - x.mean(axis=1))
wrong(
    "arrays.standardise",
    "loops over the rows",
    lambda x: np.stack([(row - x.mean(axis=0)) / x.std(axis=0) for row in x]),
)

right(
    "arrays.weighted_sums",
    lambda x, weights, offsets: x @ weights.T + offsets,
    lambda x, weights, offsets: (x[:, None] * weights).sum(axis=2) + offsets,
    lambda x, weights, offsets: (np.dot(weights, x.T) + offsets[:, None]).T,
    lambda x, w, b: nd.dot(nd.array(x), nd.array(w), transpose_b=True) + nd.array(b),
)
wrong("arrays.weighted_sums", "you used the columns", lambda x, w, b: x @ w + b)
wrong("arrays.weighted_sums", "Now add", lambda x, w, b: x @ w.T)
wrong("arrays.weighted_sums", "before multiplying", lambda x, w, b: (x + b) @ w.T)
wrong("arrays.weighted_sums", "transposed", lambda x, w, b: w @ x.T + b[:, None])
wrong("arrays.weighted_sums", "cannot broadcast", lambda x, w, b: x * w + b)
wrong("arrays.weighted_sums", "loops", lambda x, w, b: np.stack([w @ row + b for row in x]))

right(
    "arrays.distances",
    lambda a, b: np.sqrt(((a[:, None, :] - b) ** 2).sum(axis=2)),
    lambda a, b: ((a * a).sum(axis=1)[:, None] - 2 * a @ b.T + (b * b).sum(axis=1)) ** 0.5,
    lambda a, b: numpy.linalg.norm(a.asnumpy()[:, None] - b.asnumpy()[None], axis=-1),
    lambda a, b: np.sqrt(sum((a[:, k, None] - b[:, k]) ** 2 for k in range(4))),
)
wrong("arrays.distances", "square root", lambda a, b: ((a[:, None] - b) ** 2).sum(axis=2))
wrong("arrays.distances", "transposed", lambda a, b: ((b[:, None] - a) ** 2).sum(axis=2) ** 0.5)
wrong("arrays.distances", "rows of `b`", lambda a, b: ((a[:, None] - b) ** 2).sum(axis=1) ** 0.5)
wrong("arrays.distances", "root last", lambda a, b: np.sqrt((a[:, None] - b) ** 2).sum(axis=2))
wrong("arrays.distances", "Square first", lambda a, b: np.sqrt((a[:, None] - b).sum(axis=2) ** 2))
wrong("arrays.distances", "cannot broadcast", lambda a, b: np.sqrt(((a - b) ** 2).sum(axis=1)))
wrong(
    "arrays.distances",
    "loops over the rows",
    lambda a, b: np.stack([np.sqrt(((row - b) ** 2).sum(axis=1)) for row in a]),
)
