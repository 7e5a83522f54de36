import math

import numpy
from attempts import right, wrong

from tinyhybrid import np, npx
from tinyhybrid import widgets as w

name = "language.perplexity"
right(name, lambda p: np.exp(-np.log(p).mean()), lambda p: 2 ** -numpy.log2(p).mean())
right(name, lambda p: math.prod(float(each) ** (-1 / len(p)) for each in p))
wrong(name, "That is the loss", lambda p: -np.log(p).mean())
wrong(name, "1 over", lambda p: np.exp(np.log(p).mean()))
wrong(name, "not their sum", lambda p: np.exp(-np.log(p).sum()))
wrong(name, "logarithms first", lambda p: np.exp(-np.log(p.mean())))
wrong(name, "base 2", lambda p: np.exp(-np.log2(p).mean()))
wrong(name, "too small for a float", lambda p: p.prod() ** (-1 / len(p)))
wrong(name, "one number", lambda p: 1 / p)


def top(logits, k):
    return logits >= np.sort(logits)[-k]


def sampling(logits, t, k):
    return npx.softmax(np.where(top(logits, k), logits / t, -np.inf))


def renormalised(logits, t, k):
    kept = npx.softmax(logits / t) * top(logits, k)
    return kept / kept.sum()


def in_numpy(logits, t, k):
    best, result = numpy.argsort(-logits)[:k], numpy.zeros(len(logits))
    result[best] = numpy.exp((logits[best] - logits.max()) / t)
    return result / result.sum()


def overflowing(logits, t, k):
    powers = np.exp(logits / t) * top(logits, k)
    return powers / powers.sum()


name = "language.sampling"
right(name, sampling, renormalised, in_numpy)
wrong(name, "You multiply", lambda z, t, k: sampling(z, 1 / t, k))
wrong(name, "temperature has no effect", lambda z, t, k: sampling(z, 1, k))
wrong(name, "`k` has no effect", lambda z, t, k: npx.softmax(z / t))
wrong(name, "only 2", lambda z, t, k: sampling(z, t, k - 1))
wrong(name, "least likely", lambda z, t, k: npx.softmax(np.where(top(-z, k), z / t, -np.inf)))
wrong(name, "no longer adds up", lambda z, t, k: npx.softmax(z / t) * top(z, k))
wrong(name, "logit of 0", lambda z, t, k: npx.softmax(z / t * top(z, k)))
wrong(name, "overflows", overflowing)


def writer(unread=lambda text: text[-1:], position=-1, cached=True, fresh=False, whole=False):
    def write(net, prompt, count):
        cache, text, new = net.new_cache(1, 32) if cached else None, list(prompt), prompt
        for _ in range(count):
            logits = net(np.array([new]), cache=net.new_cache(1, 32) if fresh else cache)
            text.append(int(logits[0, position].argmax()))
            new = unread(text)[-6:]
        return text if whole else text[len(prompt) :]

    return write


def one_at_a_time(net, prompt, count):
    cache, start = net.new_cache(1, len(prompt) + count), len(prompt)
    for i in range(start + count):
        logits = net(np.array([[prompt[i]]], dtype="int64"), cache=cache, last_only=True)
        if i + 1 >= start:
            prompt.append(logits.asnumpy().argmax())
    return numpy.array(prompt[start:-1])


def as_arrays(net, prompt, count):
    cache, written = net.new_cache(1, 32), [np.array([prompt])]
    for _ in range(count):
        written.append(net(written[-1], cache=cache)[:, -1:].argmax(axis=-1))
    return written[1:]


name = "language.write"
right(name, writer(), one_at_a_time, as_arrays)
wrong(name, "without a cache", writer(unread=list, cached=False))
wrong(name, "new, empty cache", writer(fresh=True))
wrong(name, "only the newest", writer(unread=list))
wrong(name, "without the prompt", writer(whole=True))
wrong(name, "last position", writer(position=0))
wrong(name, "The model read [7, 7", writer(unread=lambda text: text[-2:-1]))
wrong(name, "whole prompt", lambda net, prompt, count: writer()(net, prompt[-1:], count))
wrong(name, "without `generate`", lambda net, prompt, count: net.generate(prompt, count))


def search(back, prompt=(*range(10),) * 2, layers=3):
    def find_head(net):
        look = w.attention(net, list(prompt))
        stripes = [numpy.diagonal(look.weights(i), -back, 1, 2)[:, 1:] for i in range(layers)]
        return divmod(int(numpy.mean(stripes, axis=2).argmax()), 3)

    return find_head


name = "language.find_head"
right(name, search(9), search(3, [5, 2, 8, 1] * 2))
right(name, lambda net: w.attention(net, [4, 7, 1, 9, 3, 7]).strongest(query=5, key=2)[0][:2])
wrong(name, "copies of itself", search(10))
wrong(name, "just before it", search(1))
wrong(name, "everywhere alike", search(9, layers=2), lambda net: (0, 1))
wrong(name, "swapped", lambda net: search(9)(net)[::-1])
wrong(name, "a layer and a head", lambda net: 7)
