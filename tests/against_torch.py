"""A random program's outputs and gradients according to PyTorch, which computes in float64."""

import re
from types import SimpleNamespace

import numpy
import torch
from five_ways import assert_agree, head_gradient, hybridized, observe, tally

#: Spellings that PyTorch's tensors lack.
REWRITES = {
    r"\[::-1\]": ".flip(0)",
    r"\.astype\('\w+'\)|\.copy\(\)": ".clone()",
    r"(\w+)\.T\b": r"\1.permute(tuple(range(\1.ndim))[::-1])",
    r"(\w+)\.max\(": r"F.largest(\1, ",
}


def dot(a, b):
    if 0 in (a.ndim, b.ndim):
        return a * b
    return torch.tensordot(a, b, ([a.ndim - 1], [max(b.ndim - 2, 0)]))


def largest(a, axis):
    """PyTorch shares the gradient among ties. MXNet gives each all of it, and so do we."""
    ties = a == a.amax(axis, keepdim=True)
    return a.detach().amax(axis) + ((a - a.detach()) * ties).sum(axis)


def stacked(rows, like, length):
    padding = [torch.zeros_like(like)] * (length - len(rows))
    return torch.stack(rows + padding) if length else like.new_zeros((0, *like.shape))


def foreach(body, data, state):
    like, rows = body(data.new_zeros(data.shape[1:]), state)[0], []
    for item in data:
        row, state = body(item, state)
        rows.append(row)
    return stacked(rows, like, len(data)), state


def while_loop(test, body, state, limit):
    like, rows = body(state)[0], []
    while len(rows) < limit and test(state):
        row, state = body(state)
        rows.append(row)
    return stacked(rows, like, limit), state


F = SimpleNamespace(**{name: getattr(torch, name) for name in torch.__all__ if name.islower()})
vars(F).update(
    dot=dot,
    largest=largest,
    minimum=lambda a, number: a.clamp(max=number),
    expand_dims=torch.unsqueeze,
    repeat=lambda a, count, axis: torch.atleast_1d(a).repeat_interleave(count, axis),
    flip=lambda a, axis: a.flip(axis),
    sort=lambda a, axis: a.sort(dim=axis, stable=True).values,
    split=lambda a, count, axis: a.tensor_split(count, axis),
    cumsum=lambda a, axis: torch.atleast_1d(a).cumsum(axis),
    roll=lambda a, shift, axis: a.roll(shift, axis),
    tril=lambda a: (a.expand(len(a), -1) if a.ndim == 1 else a).tril(),
    var=lambda a, axis: ((a - a.mean(axis, keepdim=True)) ** 2).mean(axis),
    outer=lambda a, b: torch.outer(a.ravel(), b.ravel()),
)


def according_to_torch(program):
    leaves = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in program.values(0)]
    *inputs, w, weight, bias = leaves
    lines = program.lines
    for pattern, replacement in REWRITES.items():
        lines = [re.sub(pattern, replacement, line) for line in lines]
    names = {"F": F, "N": torch, "w": w, "foreach": foreach, "while_loop": while_loop}
    names["dense"] = lambda x: torch.nn.functional.linear(x, weight, bias)
    names["cond"] = lambda test, then, otherwise: then() if test else otherwise()
    outputs = program._replace(lines=lines).run(names, inputs)
    seen = {f"output {i}": y.detach().numpy() for i, y in enumerate(outputs)}
    seeds = [torch.tensor(head_gradient(y, i)) for i, y in enumerate(seen.values())]
    total = sum((y * seed).sum() for y, seed in zip(outputs, seeds, strict=True))
    if total.requires_grad:
        total.backward()
    labels = [f"x{i}" for i in range(len(inputs))] + [f"weight {i}" for i in range(3)]
    for label, x in zip(labels, leaves, strict=True):
        seen[f"gradient of {label}"] = numpy.zeros(x.shape) if x.grad is None else x.grad.numpy()
    return seen


def check(program):
    try:
        expected = according_to_torch(program)
    except (RuntimeError, IndexError) as error:
        tally[f"PyTorch refused: {re.sub('[0-9]+', 'N', str(error))[:60]}"] += 1
        return
    got = observe(*hybridized(program, None), program, 0, True)
    assert_agree(program, "PyTorch", got, expected, dtypes=False)
    tally["compared with PyTorch"] += 1
