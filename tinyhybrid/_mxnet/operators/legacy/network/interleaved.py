"""The two products of multi-head attention, on projections that were made in one piece.

Such an array is (length, batch, heads * parts * size): each head's query, key and value, or its
key and value, lie side by side. Scores are (batch * heads, queries, keys).
"""

from __future__ import annotations

import math

from ....._core import ops
from ....._core.errors import ShapeError
from ....._core.tensor import Tensor
from ...registry import operator
from ...rules import has_axes


def _part(x: Tensor, heads: int, which: int, parts: int) -> Tensor:
    """One of the parts, as (batch * heads, length, size)."""
    length, batch, features = has_axes("the projection", x, "length", "batch", "features")
    if heads < 1 or features % (heads * parts):
        raise ShapeError(f"{features} features do not split into {heads} heads of {parts} part(s)")
    size = features // (heads * parts)
    by_head = ops.reshape(x, shape=(length, batch * heads, parts * size))
    return ops.transpose(ops.narrow(by_head, 2, which * size, size), axes=(1, 0, 2))


def _scores(queries: Tensor, keys: Tensor) -> Tensor:
    return ops.matmul(queries, keys, transpose_b=True) / math.sqrt(queries.shape[2])


def _mixed(attention: Tensor, values: Tensor, heads: int) -> Tensor:
    rows, length, _ = has_axes("attention", attention, "batch * heads", "queries", "keys")
    by_step = ops.transpose(ops.matmul(attention, values), axes=(1, 0, 2))
    return ops.reshape(by_step, shape=(length, rows // heads, heads * values.shape[2]))


@operator("_contrib_interleaved_matmul_selfatt_qk")
def self_scores(queries_keys_values: Tensor, *, heads: int) -> Tensor:
    """`queries @ keys.T / sqrt(size)` for each head, from (length, batch, heads * 3 * size)."""
    return _scores(*[_part(queries_keys_values, heads, which, 3) for which in (0, 1)])


@operator("_contrib_interleaved_matmul_selfatt_valatt")
def self_values(queries_keys_values: Tensor, attention: Tensor, *, heads: int) -> Tensor:
    """`attention @ values` for each head, joined to (length, batch, heads * size)."""
    return _mixed(attention, _part(queries_keys_values, heads, 2, 3), heads)


@operator("_contrib_interleaved_matmul_encdec_qk")
def cross_scores(queries: Tensor, keys_values: Tensor, *, heads: int) -> Tensor:
    """`queries @ keys.T / sqrt(size)`, with the keys from (length, batch, heads * 2 * size)."""
    return _scores(_part(queries, heads, 0, 1), _part(keys_values, heads, 0, 2))


@operator("_contrib_interleaved_matmul_encdec_valatt")
def cross_values(keys_values: Tensor, attention: Tensor, *, heads: int) -> Tensor:
    """`attention @ values` for each head, joined to (queries, batch, heads * size)."""
    return _mixed(attention, _part(keys_values, heads, 1, 2), heads)
