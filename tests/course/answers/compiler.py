import itertools

import numpy
from attempts import right, wrong

from tinyhybrid._core.compiler.schedule import Arena


def is_pair(node):
    return node.op == "negative" and node.producer(0).op == "negative"


def on_pairs(replacement, test=is_pair):
    return lambda node: replacement(node) if test(node) else None


def inner(node):
    return node.producer(0).inputs[0]


def whole_chain(node):
    value, count = None, 0
    while node.op == "negative":
        value, node, count = node.inputs[0], node.producer(0), count + 1
    return None if count < 2 else -value if count % 2 else value


def redone(node):
    if node.op == "negative":
        return inner(node) if is_pair(node) else -node.inputs[0]


name = "compiler.negations"
right(name, on_pairs(inner), whole_chain, redone, on_pairs(lambda node: inner(node).copy()))
wrong(name, "None for every node", lambda node: None)
wrong(name, "None for every node", on_pairs(inner, lambda node: node.producer(0) == "negative"))
wrong(name, "one node further", on_pairs(lambda node: node.inputs[0]))
wrong(name, "only a pair", on_pairs(lambda n: n.inputs[0], lambda n: n.op == "negative"))
wrong(name, "also replaces `exp`", on_pairs(inner, lambda node: node.producer(0).op == "negative"))
wrong(name, "type `Node`", on_pairs(lambda node: node.producer(0).producer(0)))
wrong(name, "type `bool`", is_pair)
wrong(name, "by another value", on_pairs(lambda node: -inner(node)))
wrong(name, "leaves `multiply", on_pairs(lambda n: n.inputs[0] * -1, lambda n: n.op == "negative"))
wrong(name, "changes its gradient", on_pairs(lambda node: inner(node).detach()))
wrong(name, "is not there", on_pairs(inner, lambda node: node.op == "negative"))


def with_ends(end):
    def peak(steps):
        totals = numpy.zeros(len(steps))
        for made, (name, _, size) in enumerate(steps):
            reads = [t for t, (_, inputs, _) in enumerate(steps) if name in inputs]
            totals[made : end(made, reads) + 1] += size
        return totals.max()

    return peak


def backwards(steps):
    sizes, alive, most = {name: size for name, _, size in steps}, set(), 0
    while steps:
        name, inputs, _ = steps.pop()
        alive |= {name, *inputs}
        most = max(most, sum(sizes.get(each, 0) for each in alive))
        alive.remove(name)
    return most


def looking_ahead(steps):
    return max(
        steps[t][2] + sum(n for a, _, n in steps[:t] if any(a in later[1] for later in steps[t:]))
        for t in range(len(steps))
    )


def neighbours(steps):
    sizes = {name: size for name, _, size in steps}
    return max(size + sum(sizes.get(a, 0) for a in set(inputs)) for _, inputs, size in steps)


name = "compiler.peak"
right(name, with_ends(lambda made, reads: max([made, *reads])), backwards, looking_ahead)
wrong(name, "sum of all", lambda steps: sum(size for _, _, size in steps))
wrong(name, "largest single", lambda steps: max(size for _, _, size in steps))
wrong(name, "one step early", with_ends(lambda made, reads: max([made + 1, *reads]) - 1))
wrong(name, "first read", with_ends(lambda made, reads: reads[0] if reads else made))
wrong(name, "never free", with_ends(lambda made, reads: reads[-1] if reads else 99))
wrong(name, "leave out", with_ends(lambda made, reads: reads[-1] if reads else -1))
wrong(name, "Other values wait", neighbours)
wrong(name, "is `3`, and should be `12`", len)


def lowest(alive=lambda a, b: a[1] <= b[2] and b[1] <= a[2], order=lambda value: 0, need=None):
    def place(values):
        addresses = {}
        for i in sorted(range(len(values)), key=lambda i: order(values[i])):
            taken = [
                (a, a + values[j][0]) for j, a in addresses.items() if alive(values[j], values[i])
            ]
            size = need or values[i][0]
            addresses[i] = next(
                at for at in itertools.count() if all(at + size <= a or b <= at for a, b in taken)
            )
        return [addresses[i] for i in range(len(values))]

    return place


def by_arena(values):
    arena, addresses = Arena(), []
    for size, first, _ in values:
        for at, (old, _, last) in zip(addresses, values, strict=False):
            if last == first - 1:
                arena.give_back(at, 64 * old)
        addresses.append(arena.take(64 * size))
    return numpy.array(addresses) // 64


def in_slots(fits):
    def place(values):
        slots, addresses = [], []  # address, size, and last step of its tenant
        for size, first, last in values:
            slot = next((s for s in slots if s[2] < first and fits(size, s[1])), None)
            if slot is None:
                slots.append(slot := [sum(s[1] for s in slots), size, last])
            slot[2] = last
            addresses.append(slot[0])
        return addresses

    return place


name = "compiler.place"
right(name, lowest(), lowest(order=lambda value: -value[0]), by_arena)
wrong(name, "16 bytes where 8", lambda v: [sum(s for s, _, _ in v[:i]) for i in range(len(v))])
wrong(name, "both use byte 0", lambda values: [0] * len(values))
wrong(name, "both alive at step 1", lowest(alive=lambda old, new: old[2] > new[1]))
wrong(name, "both use byte", lowest(need=1))
wrong(name, "part of a larger gap", in_slots(int.__eq__), in_slots(int.__le__))
wrong(name, "whole addresses", lambda values: 8, lambda values: [(0, 4)] * len(values))
