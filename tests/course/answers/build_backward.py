import functools
import graphlib
from collections import Counter

import numpy
from attempts import Several, right, wrong

from tinyhybrid import np


def unbroadcast(gradient, shape, reduce=np.sum, keepdims=True):
    while gradient.ndim > len(shape):
        gradient = reduce(gradient, axis=0)
    for axis in reversed(range(len(shape))):
        if shape[axis] == 1:
            gradient = reduce(gradient, axis=axis, keepdims=keepdims)
    return gradient


def at_once(gradient, shape):
    padded = (1,) * (gradient.ndim - len(shape)) + shape
    return gradient.sum(axis=tuple(i for i, n in enumerate(padded) if n == 1)).reshape(shape)


def by_counting(gradient, shape):
    places = numpy.arange(numpy.prod(shape, dtype=int)).reshape(shape)
    owners = numpy.broadcast_to(places, gradient.shape).ravel()
    return numpy.bincount(owners, gradient.asnumpy().ravel()).reshape(shape)


def first_copy(gradient, axis, keepdims=False):
    return np.take(gradient, np.array([0] if keepdims else 0, "int64"), axis=axis)


name = "build_backward.unbroadcast"
right(name, unbroadcast, at_once, by_counting)
wrong(name, "took the mean", functools.partial(unbroadcast, reduce=np.mean))
wrong(name, "first copy", functools.partial(unbroadcast, reduce=first_copy))
wrong(name, "only a `reshape`", functools.partial(unbroadcast, keepdims=False))
wrong(name, "added in front", lambda gradient, shape: gradient)
wrong(name, "added in front", lambda g, s: at_once(g, s) if g.ndim == len(s) else g.sum(axis=0))
wrong(name, "size 1 in `shape`", lambda g, s: g.sum(axis=tuple(range(g.ndim - len(s)))))
wrong(name, "`shape=(3,)`", lambda gradient, shape: gradient.reshape(shape))


def rules(
    add=lambda dy, y, a, b: (unbroadcast(dy, a.shape), unbroadcast(dy, b.shape)),
    tanh=lambda dy, y, x: dy * (1 - y**2),
    matmul=lambda dy, y, a, b: (dy @ b.T, a.T @ dy),
):
    return Several(add, tanh, matmul)


def in_place(dy, y, x):
    dy *= 1 - y * y
    return dy


name = "build_backward.rules"
right(
    name,
    rules(),
    rules(
        add=lambda dy, y, *inputs: [at_once(dy, each.shape) for each in inputs],
        tanh=lambda dy, y, x: (dy / np.cosh(x) ** 2,),
    ),
    rules(matmul=lambda dy, y, a, b: [np.einsum("ij,kj->ik", dy, b), np.dot(dy.T, a).T]),
)
wrong(name, "Undo the broadcasting", rules(add=lambda dy, y, a, b: (dy, dy)))
wrong(name, "2 gradient(s)", rules(add=lambda dy, y, a, b: dy))
wrong(name, "only the slope", rules(tanh=lambda dy, y, x: 1 - y * y))
wrong(name, "squares `x`", rules(tanh=lambda dy, y, x: dy * (1 - x * x)))
wrong(name, "in place", rules(tanh=in_place))
wrong(name, "Stay with `np`", rules(tanh=lambda dy, y, x: dy.asnumpy() * (1 - y.asnumpy() ** 2)))
wrong(name, "`b` transposed", rules(matmul=lambda dy, y, a, b: (dy @ b, a @ dy)))
wrong(name, "Exchange the two", rules(matmul=lambda dy, y, a, b: (a.T @ dy, dy @ b.T)))
wrong(name, "on the right", rules(matmul=lambda dy, y, a, b: (dy @ b.T, dy @ a.T)))


def breadth_first(loss):
    nodes = [loss]
    for node in nodes:
        nodes += [each for each in dict.fromkeys(node.inputs) if each not in nodes]
    return nodes


def by_readers(loss):
    readers = Counter(each for node in breadth_first(loss) for each in node.inputs)
    ready = [loss]
    for node in ready:
        for each in node.inputs:
            readers[each] -= 1
            ready += [each] * (not readers[each])
    return ready


def inputs_first(node, done=None):
    done = [] if done is None else done
    if node not in done:
        for each in node.inputs:
            inputs_first(each, done)
        done.append(node)
    return done


def with_repeats(node):
    return [node, *[each for child in node.inputs for each in with_repeats(child)]]


def from_the_library(loss):
    sorter = graphlib.TopologicalSorter({node: node.inputs for node in breadth_first(loss)})
    return tuple(sorter.static_order())[::-1]


name = "build_backward.order"
right(name, by_readers, lambda loss: reversed(inputs_first(loss)), from_the_library)
wrong(name, "wait for all", breadth_first, lambda loss: [*dict.fromkeys(with_repeats(loss))])
wrong(name, "Reverse it", inputs_first)
wrong(name, "more than once", with_repeats)
wrong(name, "is missing", lambda loss: [node for node in by_readers(loss) if node.inputs])
wrong(name, "nodes themselves", lambda loss: [node.op for node in by_readers(loss)])
wrong(name, "an earlier call", lambda loss, done=[]: inputs_first(loss, done)[::-1])


def walk(loss, seed, order=by_readers, add=lambda total, new: total + new):
    totals = {loss: seed}
    for node in order(loss):
        for each, new in zip(node.inputs, node.backward(totals[node]), strict=True):
            totals[each] = add(totals[each], new) if each in totals else new
    return totals


def in_place_from_zeros(loss, seed):
    totals = {node: np.zeros(node.shape) for node in by_readers(loss)}
    totals[loss] += seed
    for node in filter(lambda node: node.inputs, totals):
        for position, new in enumerate(node.backward(totals[node])):
            totals[node.inputs[position]] += new
    return {node: total for node, total in totals.items() if not node.inputs}


def by_asking_the_readers(loss, seed):
    nodes = breadth_first(loss)
    sent = functools.cache(lambda node: node.backward(total(node)))

    def total(node):
        places = [(n, i) for n in nodes for i, each in enumerate(n.inputs) if each is node]
        return sum(sent(reader)[i] for reader, i in places) if places else seed

    return {node: total(node) for node in nodes}


def by_paths(loss, seed):
    found, pending = {}, [(loss, seed)]
    for node, dy in pending:
        pending += zip(node.inputs, node.backward(dy), strict=True)
        found[node] = found.get(node, 0) + dy
    return found


name = "build_backward.walk"
right(name, walk, in_place_from_zeros, by_asking_the_readers)
wrong(name, "only one of its 2 paths", functools.partial(walk, add=lambda total, new: new))
wrong(name, "only one of its 2 paths", functools.partial(walk, order=breadth_first))
wrong(name, "Start from `seed`", lambda loss, seed: walk(loss, np.ones_like(seed)))
wrong(name, "2 times. Call it once", by_paths)
wrong(name, "Return a dict", lambda loss, seed: list(walk(loss, seed).values()))
wrong(name, "among the keys", lambda *given: {n.op: g for n, g in walk(*given).items()})
