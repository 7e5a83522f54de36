import numpy as np
from attempts import right, wrong

import tinyhybrid as mx
from tinyhybrid import nd
from tinyhybrid.gluon.utils import split_data


def gathered(parts):
    return sum(part.as_in_context(parts[0].context) for part in parts)


def handed_out(total, parts):
    return [total.as_in_context(part.context) for part in parts]


def along_a_chain(parts, back=True):
    for i in range(1, len(parts)):
        parts[i] += parts[i - 1].as_in_context(parts[i].context)
    for part in parts[:-1] if back else []:
        parts[-1].copyto(part)
    return parts


def through_numpy(parts):
    total = np.sum([part.asnumpy() for part in parts], axis=0)
    return tuple(mx.np.array(total, ctx=part.context) for part in parts)


right(
    "devices.all_reduce",
    lambda parts: handed_out(gathered(parts), parts),
    along_a_chain,
    through_numpy,
)
for phrase, attempt in {
    "the mean": lambda parts: handed_out(gathered(parts) / len(parts), parts),
    "its own part": lambda parts: parts,
    "counted twice": lambda parts: handed_out(parts[0] + gathered(parts), parts),
    "sum so far": lambda parts: along_a_chain(parts, back=False),
    "one array for each device": gathered,
    "for cpu(1) is right, but it is on cpu(0)": lambda parts: [gathered(parts)] * len(parts),
    "for cpu(3) is right": lambda p: [gathered(p).copyto(mx.cpu(i)) for i in range(len(p))],
    "an `nd` array": lambda parts: [gathered(parts).asnumpy()] * len(parts),
    "should get `[111, -178]`": lambda parts: handed_out(gathered(parts[1:]), parts),
}.items():
    wrong("devices.all_reduce", phrase, attempt)


def weighted(weight):
    def attempt(gradient, x, y, count):
        xs, ys = (split_data(each, count, even_split=False) for each in (x, y))
        pairs = zip(xs, ys, strict=True)
        return sum(weight(len(a), len(x), count) * gradient(a, b) for a, b in pairs)

    return attempt


def dealt_like_cards(gradient, x, y, count):
    means = [gradient(x[i::count], y[i::count]).asnumpy() for i in range(count)]
    return np.average(means, axis=0, weights=[len(x[i::count]) for i in range(count)])


def running_mean(gradient, x, y, count):
    mean, seen = 0, 0
    for rows in np.array_split(np.arange(len(x))[::-1], count):
        seen += len(rows)
        mean += (gradient(x.asnumpy()[rows], y.asnumpy()[rows]) - mean) * len(rows) / seen
    return mean


def without_the_rest(gradient, x, y, count):
    n = len(x) // count
    return sum(gradient(x[i * n : i * n + n], y[i * n : i * n + n]) for i in range(count)) / count


def with_the_first_labels(gradient, x, y, count):
    xs = split_data(x, count, even_split=False)
    return sum(len(a) * gradient(a, y[: len(a)]) for a in xs) / len(x)


right("devices.split", weighted(lambda n, whole, count: n / whole), dealt_like_cards, running_mean)
for phrase, attempt in {
    "by its size": weighted(lambda n, whole, count: 1 / count),
    "added up means": weighted(lambda n, whole, count: 1),
    "a mean already": weighted(lambda n, whole, count: 1 / whole),
    "summed loss": weighted(lambda n, whole, count: n),
    "not of parts": weighted(lambda n, whole, count: n / count),
    "once for each": lambda gradient, x, y, count: gradient(x, y),
    "hold 40 examples": lambda g, x, y, count: sum(g(x, y) for _ in range(count)) / count,
    "hold 8 examples": without_the_rest,
    "its own label": with_the_first_labels,
    "3 examples and 10 labels": lambda gradient, x, y, count: gradient(x[:3], y),
}.items():
    wrong("devices.split", phrase, attempt)


def by_squares(n, m, v):
    mean = n @ m / n.sum()
    return mean, n @ (v + m**2) / n.sum() - mean**2


def two_at_a_time(counts, means, variances):
    count = mean = squares = 0
    for n, m, v in zip(counts, means, variances, strict=True):
        squares += n * v + (m - mean) ** 2 * count * n / (count + n)
        count += n
        mean += (m - mean) * n / count
    return [mean, squares / count]


def by_stand_ins(n, m, v):
    values = np.concatenate([np.repeat(m + sign * v**0.5, n) for sign in (1, -1)])
    return np.array([values.mean(), values.var()])


def in_nd(*given):
    n, m, v = map(nd.array, given)
    mean = (n * m).sum() / n.sum()
    return mean, (n * (v + (m - mean) ** 2)).sum() / n.sum()


right("devices.statistics", by_squares, two_at_a_time, by_stand_ins, in_nd)
for phrase, attempt in {
    "by its count": lambda n, m, v: (m.mean(), v.mean() + m.var()),
    "plain averages": lambda n, m, v: (m.mean(), v.mean()),
    "lacks a term": lambda n, m, v: (n @ m / n.sum(), n @ v / n.sum()),
    "by the counts, too": lambda n, m, v: (n @ m / n.sum(), v.mean()),
    "within each part": lambda n, m, v: (np.repeat(m, n).mean(), np.repeat(m, n).var()),
    "mean of the squares": lambda n, m, v: (n @ m / n.sum(), n @ (v + m**2) / n.sum()),
    "the deviation": lambda n, m, v: by_squares(n, m, v) ** np.array([1, 0.5]),
    "mean first": lambda n, m, v: by_squares(n, m, v)[::-1],
    "should be `[4, 5.5]`": lambda n, m, v: by_squares(n, m, v**2),
}.items():
    wrong("devices.statistics", phrase, attempt)
