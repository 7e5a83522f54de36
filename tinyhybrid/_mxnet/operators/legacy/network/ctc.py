"""Connectionist temporal classification (Graves et al., 2006).

A label such as "ab" is spread out with blanks, "-a-b-". At each time step a path stays where it
is, moves on by one, or skips a blank between two different letters. `alpha` holds, for each place,
the log-probability of all the paths that have reached it. Autograd supplies the backward half.
"""

from __future__ import annotations

import functools
import math
from typing import Literal

from ....._core import ops
from ....._core.errors import ArgumentError, ShapeError
from ....._core.spec import FLOAT16, FLOAT32, INT64
from ....._core.tensor import Tensor
from ...registry import operator

_NEVER = -1e30  # stands for log(0), whose gradient would be NaN


def _log_sum(*terms: Tensor) -> Tensor:
    largest = ops.stop_gradient(functools.reduce(ops.maximum, terms))
    return largest + ops.log(functools.reduce(ops.add, [ops.exp(x - largest) for x in terms]))


def _shifted(rows: Tensor, by: int, fill: float) -> Tensor:
    front = ops.full(shape=(rows.shape[0], by), value=fill, dtype=rows.dtype)
    return ops.narrow(ops.concat(front, rows, axis=1), 1, 0, rows.shape[1])


def _lengths(name: str, lengths: Tensor, batch: int, most: int) -> Tensor:
    if lengths.size != batch:
        raise ShapeError(f"a batch of {batch} needs as many {name}s, not shape {lengths.shape}")
    return ops.reshape(ops.checked_indices(lengths, most + 1, name), shape=(batch, 1))


@operator(
    "CTCLoss",
    "ctc_loss",
    "_contrib_CTCLoss",
    "_contrib_ctc_loss",
    "_npx_ctc_loss",
    needs={
        "data_lengths": lambda attrs: attrs["use_data_lengths"],
        "label_lengths": lambda attrs: attrs["use_label_lengths"],
    },
)
def ctc_loss(
    data: Tensor,
    label: Tensor,
    data_lengths: Tensor | None = None,
    label_lengths: Tensor | None = None,
    *,
    use_data_lengths: bool = False,
    use_label_lengths: bool = False,
    blank_label: Literal["first", "last"] = "first",
) -> Tensor:
    """Minus the log-probability that the scores (time, batch, classes) spell each row of `label`.

    The blank is the "first" class, and labels are padded with 0; or the "last", and they are
    padded with -1. A label that is too long to be spelled has an infinite loss and no gradient.
    """
    given = [each for each in (data_lengths, label_lengths) if each is not None]
    if len(given) != use_data_lengths + use_label_lengths:
        raise ArgumentError("lengths need use_data_lengths=True or use_label_lengths=True")
    if data.ndim != 3 or label.ndim != 2 or data.shape[1] != label.shape[0]:
        raise ShapeError(
            f"needs scores (time, batch, classes) and labels (batch, length), "
            f"not {data.shape} and {label.shape}"
        )
    (steps, batch, classes), longest = data.shape, label.shape[1]
    blank, padding = (0, 0) if blank_label == "first" else (classes - 1, -1)
    label = ops.astype(label, INT64)
    if use_label_lengths:
        used = ops.iota(size=longest) < _lengths("label length", given[-1], batch, longest)
    else:
        pads = ops.astype(ops.equal(label, ops.scalar_like(label, padding)), INT64)
        used = ops.cumsum(pads, axis=1) < 1
    alphabet = classes if blank_label == "first" else max(classes - 1, 1)  # a blank spells nothing
    letters = ops.checked_indices(ops.keep(used, label), alphabet, "label")

    places = 2 * longest + 1
    blanks = ops.full(shape=(batch, places), value=blank, dtype=INT64)
    spread = ops.update_slice(blanks, letters, starts=(0, 1), steps=(1, 2))
    may_skip = ops.not_equal(spread, _shifted(spread, 2, blank))
    log_p = ops.log_softmax(ops.astype(data, FLOAT32) if data.dtype == FLOAT16 else data, axis=2)
    never = ops.scalar_like(log_p, _NEVER)
    emitted = ops.take_along(log_p, ops.broadcasted(spread, (steps, batch, places)), axis=2)
    emitted = ops.maximum(emitted, never)
    durations = _lengths("data length", given[0], batch, steps) if use_data_lengths else None

    at_start = ops.broadcasted(ops.iota(size=places) < 1, (batch, places))
    alpha = ops.where(at_start, ops.scalar_like(log_p, 0), never)
    for time in range(steps):
        skipping = ops.where(may_skip, _shifted(alpha, 2, _NEVER), never)
        now = ops.reshape(ops.narrow(emitted, 0, time, 1), shape=(batch, places))
        moved = _log_sum(alpha, _shifted(alpha, 1, _NEVER), skipping) + now
        alpha = moved if durations is None else ops.where(durations > time, moved, alpha)

    last_blank = ops.sum_(ops.astype(used, INT64), axes=(1,), keepdims=True) * 2
    ended = _log_sum(alpha, _shifted(alpha, 1, _NEVER))  # on that blank, or on the letter before
    total = ops.reshape(ops.take_along(ended, last_blank, axis=1), shape=(batch,))
    loss = ops.where(total > _NEVER / 2, -total, ops.scalar_like(total, math.inf))
    return ops.astype(loss, data.dtype)
