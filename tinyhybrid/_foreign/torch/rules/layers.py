"""Linear layers and attention."""

from __future__ import annotations

import math

from ...._core import ops
from ...._core.errors import ShapeError
from ...._core.tensor import Tensor
from ...._mxnet.operators.rules import is_equal, positions
from ..table import rule
from .arithmetic import einsum, matmul
from .common import where
from .creation import dropout
from .shape import repeat_interleave, transpose


def check_features(x: Tensor, weight: Tensor, setting: str = "in_features") -> None:
    if x.shape[-1:] != weight.shape[-1:]:
        given = f"{x.shape[-1]} features" if x.ndim else "a single number"
        raise ShapeError(f"got {given}, but {setting}={weight.shape[-1]}")


@rule()
def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    check_features(x, weight)
    rows = ops.reshaped(x, (math.prod(x.shape[:-1]), x.shape[-1]))
    matrix = weight if weight.ndim > 1 else ops.reshape(weight, shape=(1, weight.size))
    y = ops.reshaped(ops.matmul(rows, matrix, transpose_b=True), x.shape[:-1] + weight.shape[:-1])
    return y if bias is None else y + bias


@rule()
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    y = einsum([input1, weight, input2], "...i,oij,...j->...o")
    return y if bias is None else y + bias


@rule()
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Tensor:
    if enable_gqa:
        key, value = (
            repeat_interleave(x, query.shape[-3] // x.shape[-3], -3) for x in (key, value)
        )
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    scores = matmul(query, transpose(key, -1, -2)) * scale
    if is_causal:
        is_past = positions(key.shape[-2], 1, 2) <= positions(query.shape[-2], 0, 2)
        scores = where(is_past, scores, -math.inf)
    last = scores.ndim - 1
    if attn_mask is None:
        weights = ops.softmax(scores, axis=last)
    else:
        is_added = attn_mask.dtype.kind == "f"
        scores = (
            scores + ops.astype(attn_mask, scores.dtype)
            if is_added
            else where(attn_mask, scores, -math.inf)
        )
        # A query that may see no key gives zeros.
        sees_none = is_equal(ops.max_(scores, axes=(last,), keepdims=True), -math.inf)
        weights = where(sees_none, 0, ops.softmax(where(sees_none, 0, scores), axis=last))
    return matmul(dropout(weights, dropout_p, True), value)
