"""Einstein summation, as a chain of batched matrix products."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...._core import ops
from ...._core.errors import ArgumentError, ShapeError
from ...._core.tensor import Tensor
from ..registry import operator
from .arithmetic import promote
from .products import grouped
from .rearrange import diagonal

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")
#: A letter; or for an axis under "...", its place counted from the last of those.
Label = str | int


class Term(NamedTuple):
    tensor: Tensor
    labels: list[Label]


@operator("_npi_einsum")
def einsum(*operands: Tensor, subscripts: str, optimize: Any = False) -> Tensor:
    """Multiply the operands, and sum over each letter that is not in the result: "ij,jk->ik"."""
    labelled, output = _parse(subscripts, operands)
    sizes: dict[Label, int] = {}
    for operand, labels in zip(operands, labelled, strict=True):
        for label, size in zip(labels, operand.shape, strict=True):
            if sizes.get(label, 1) not in (1, size) and size != 1:
                name = f"{label!r}" if isinstance(label, str) else "an axis under '...'"
                raise ShapeError(
                    f"{name} has the sizes {sizes[label]} and {size} in {subscripts!r}"
                )
            sizes[label] = sizes.get(label, 1) if size == 1 else size
    terms = [_plain(*pair, sizes) for pair in zip(promote(*operands), labelled, strict=True)]

    def needed_after(pair: tuple[int, int]) -> set[Label]:
        rest = [label for i, term in enumerate(terms) if i not in pair for label in term.labels]
        return {*output, *rest} & {*terms[pair[0]].labels, *terms[pair[1]].labels}

    while len(terms) > 1:  # always the product with the smallest result next
        pairs = itertools.combinations(range(len(terms)), 2)
        i, j = min(pairs, key=lambda pair: math.prod(sizes[x] for x in needed_after(pair)))
        needed = needed_after((i, j))
        terms[i] = _product(terms[i], terms.pop(j), needed, sizes)
    tensor, labels = _summed(terms[0], set(output))
    return ops.transpose(tensor, axes=tuple(map(labels.index, output)))


def _parse(subscripts: str, operands: Sequence[Tensor]) -> tuple[list[list[Label]], list[Label]]:
    """The labels of each operand's axes, and those of the result's."""
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    found = [_TERM.fullmatch(text) for text in (*left.split(","), right)]
    *terms, result = [match.groups() for match in found if match] or [("", "", "")]
    if not all(found) or len(terms) != len(operands):
        raise ArgumentError(f"{subscripts!r} does not describe {len(operands)} operand(s)")
    labelled: list[list[Label]] = []
    for (before, dots, after), operand in zip(terms, operands, strict=True):
        spare = operand.ndim - len(before + after)
        if spare < 0 or (spare and not dots):
            raise ShapeError(f"{before + after!r} does not label the axes of {operand.shape}")
        labelled.append([*before, *range(-spare, 0), *after])
    used = [label for labels in labelled for label in labels]
    batch = sorted({label for label in used if isinstance(label, int)})
    if not arrow:
        once = sorted(x for x in used if isinstance(x, str) and used.count(x) == 1)
        return labelled, [*batch, *once]
    output: list[Label] = [*result[0], *batch, *result[2]]
    if len(set(output) & set(used)) != len(output) or (batch and not result[1]):
        raise ArgumentError(
            f"the result in {subscripts!r} may use each letter of the operands once, "
            "and must keep their '...'"
        )
    return labelled, output


def _plain(x: Tensor, labels: list[Label], sizes: dict[Label, int]) -> Term:
    """With each label once, and at its full size."""
    for i, j in itertools.combinations(range(len(labels)), 2):
        if labels[i] == labels[j]:
            if x.shape[i] != x.shape[j]:
                raise ShapeError(f"a diagonal needs axes of one size, unlike those of {x.shape}")
            others = [label for axis, label in enumerate(labels) if axis not in (i, j)]
            return _plain(diagonal.function(x, axis1=i, axis2=j), [*others, labels[i]], sizes)
    return Term(ops.broadcasted(x, [sizes[label] for label in labels]), labels)


def _summed(term: Term, needed: set[Label]) -> Term:
    axes = tuple(axis for axis, label in enumerate(term.labels) if label not in needed)
    kept = [label for label in term.labels if label in needed]
    return Term(ops.sum_(term.tensor, axes=axes), kept) if axes else term


def _product(a: Term, b: Term, needed: set[Label], sizes: dict[Label, int]) -> Term:
    a, b = _summed(a, {*needed, *b.labels}), _summed(b, {*needed, *a.labels})
    shared = [label for label in a.labels if label in b.labels]
    batch, inner = [x for x in shared if x in needed], [x for x in shared if x not in needed]
    rows, columns = ([x for x in term.labels if x not in shared] for term in (a, b))

    def matrices(term: Term, *groups: list[Label]) -> Tensor:
        return grouped(term.tensor, *[list(map(term.labels.index, group)) for group in groups])

    product = ops.matmul(matrices(a, batch, rows, inner), matrices(b, batch, inner, columns))
    labels = batch + rows + columns
    return Term(ops.reshaped(product, [sizes[label] for label in labels]), labels)
