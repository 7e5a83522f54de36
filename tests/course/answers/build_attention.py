import numpy
from attempts import right, wrong

from tinyhybrid import np, npx


def scores(q, k):
    return q @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5


def attend(q, k, v, visible):
    return npx.softmax(np.where(visible, scores(q, k), -np.inf)) @ v


def by_einsum(q, k, v, visible):
    products = np.einsum("bhqs,bhks->bhqk", q, k) / numpy.sqrt(q.shape[3])
    return np.einsum("bhqk,bhks->bhqs", npx.softmax(products - 1e9 * ~visible), v)


def by_powers(q, k, v, visible):
    powers = np.exp(scores(q, k)) * visible
    return powers @ v / powers.sum(axis=-1, keepdims=True)


def in_place(q, k, v, visible):
    products = scores(q, k)
    products[:, :, ~visible] = -1e9
    return npx.softmax(products) @ v


name = "build_attention.attend"
right(name, attend, by_einsum, by_powers)
wrong(name, "no effect", lambda q, k, v, m: npx.softmax(scores(q, k)) @ v)
wrong(name, "triangle", lambda q, k, v, m: attend(q, k, v, np.tri(len(m), dtype="bool")))
wrong(name, "wrong way round", lambda q, k, v, m: npx.softmax(np.where(m, -1e9, scores(q, k))) @ v)
wrong(name, "wrong way round", lambda q, k, v, m: attend(q, k, v, ~m))
wrong(name, "exp(0) is 1", lambda q, k, v, m: npx.softmax(scores(q, k) * m) @ v)
wrong(name, "after the softmax", lambda q, k, v, m: npx.softmax(scores(q, k)) * m @ v)
wrong(name, "not scaled", lambda q, k, v, m: attend(q * q.shape[-1] ** 0.5, k, v, m))
wrong(name, "not a tinyhybrid array", lambda *given: attend(*given).asnumpy())
wrong(name, "has no gradient", lambda *given: np.array(attend(*given).asnumpy()))
wrong(name, "do not write into one", in_place)
wrong(name, "gradient of `k`", lambda q, k, v, m: attend(q, k.detach(), v, m))
wrong(name, "built-in operator", npx.scaled_dot_product_attention)


def split(y, heads):
    return y.reshape(*y.shape[:2], heads, -1).swapaxes(1, 2)


def merge(y):
    return y.swapaxes(1, 2).reshape(y.shape[0], y.shape[2], -1)


def heads(split=split, merge=merge, names=("query", "key", "value"), output=True):
    def multi_head(layer, x, gather):
        y = merge(gather(*[split(getattr(layer, name)(x), layer.num_heads) for name in names]))
        return layer.output(y) if output else y

    return multi_head


def stacked(y, count):
    return np.stack(np.split(y, count, axis=-1), axis=1)


def joined(y):
    return np.concatenate([y[:, head] for head in range(y.shape[1])], axis=-1)


def by_transposes(y, count):
    return y.transpose(0, 2, 1).reshape(len(y), count, -1, y.shape[1]).transpose(0, 1, 3, 2)


name = "build_attention.multi_head"
right(name, heads(), heads(stacked, joined), heads(by_transposes))
wrong(name, "reshape straight", heads(lambda y, n: y.reshape(len(y), n, y.shape[1], -1)))
wrong(name, "Swap the middle two", heads(lambda y, n: y.reshape(*y.shape[:2], n, -1)))
wrong(name, "in turn", heads(lambda y, n: y.reshape(*y.shape[:2], -1, n).transpose(0, 3, 1, 2)))
wrong(name, "plain reshape", heads(merge=lambda y: y.reshape(len(y), y.shape[2], -1)))
wrong(name, "`k` is made by `layer.query`", heads(names=["query"] * 3))
wrong(name, "`layer.output` is missing", heads(output=False))
wrong(name, "Do not add `x`", lambda layer, x, gather: x + heads()(layer, x, gather))
wrong(name, "Call `gather` once", lambda layer, x, gather: layer(x))


def appender(mask=lambda places, at: places <= at[:, None], start=1, step=None, both=True):
    def append(cache, keys, values):
        positions = start * cache.length + np.arange(keys.shape[2], dtype="int64")
        cache.keys[:, :, positions] = keys
        if both:
            cache.values[:, :, positions] = values
        cache.length += keys.shape[2] if step is None else step
        return mask(np.arange(cache.capacity), positions)

    return append


def by_products(cache, keys, values):
    chosen = np.arange(cache.capacity)[:, None] == cache.next_positions(keys.shape[2])
    cache.keys += chosen.astype("float32") @ keys
    cache.values += chosen.astype("float32") @ values
    cache.length = cache.length + keys.shape[2]
    return 1 - np.cumsum(chosen.T.astype("float32"), axis=1) + chosen.T


def token_by_token(cache, keys, values):
    rows = []
    for n in range(keys.shape[2]):
        cache.keys[:, :, cache.length] = keys[:, :, n : n + 1]
        cache.values[:, :, cache.length] = values[:, :, n : n + 1]
        cache.length[:] = cache.length + 1
        rows.append(np.arange(cache.capacity) < cache.length)
    return np.stack(rows)


def by_slices(cache, keys, values):
    start, count = int(cache.length), keys.shape[2]
    cache.keys[:, :, start : start + count] = keys
    cache.values[:, :, start : start + count] = values
    cache.length += count
    return np.tri(count, cache.capacity, start, dtype="bool")


def growing(cache, keys, values):
    cache.keys = np.concatenate([cache.keys, keys], axis=2)
    return np.ones((keys.shape[2], cache.capacity))


name = "build_attention.append"
right(name, appender(), by_products, token_by_token)
wrong(name, "Python reads a value", by_slices)
wrong(name, "must keep (2, 3, 8, 4)", growing)
wrong(name, "Nothing is stored in `cache.values`", appender(both=False))
wrong(name, "overwritten", appender(start=0))
wrong(name, "becomes 1, not 2", appender(step=1))
wrong(name, "does not see itself", appender(lambda places, at: places < at[:, None]))
wrong(name, "counts from 0", appender(lambda places, at: places <= (at - at[0])[:, None]))
wrong(name, "later new ones", appender(lambda places, at: places <= at[-1] + 0 * at[:, None]))
wrong(name, "built-in", lambda cache, keys, values: cache.append(keys, values))
