"""Rules for attention and for rotary positions."""

from __future__ import annotations

import math
from typing import Any, Literal

from onnx import TensorProto

from ...._core import ops
from ...._core.errors import ShapeError
from ...._core.spec import BOOL, FLOAT64
from ...._core.tensor import Tensor
from ...._mxnet.operators.rules import as_index, choose, has_axes, positions
from .shapes import padded
from .table import rule


def _by_head(x: Tensor, heads: int) -> Tensor:
    """As (batch, heads, tokens, features), which it may be already."""
    if x.ndim == 4:
        return x
    batch, tokens, width = has_axes("an input", x, "batch", "tokens", "features")
    return ops.move_axis(ops.reshaped(x, (batch, tokens, heads, width // heads)), 2, 1)


def _like(y: Tensor, given: Tensor) -> Tensor:
    """The reverse of `_by_head`."""
    batch, heads, tokens, width = y.shape
    merged = (batch, tokens, heads * width)
    return y if given.ndim == 4 else ops.reshaped(ops.move_axis(y, 1, 2), merged)


def _grouped_product(a: Tensor, b: Tensor, transpose_b: bool) -> Tensor:
    """Several heads of `a` in a row share each head of `b`."""
    batch, heads, tokens, width = a.shape
    if heads % b.shape[1]:
        raise ShapeError(f"{heads} heads of queries cannot share {b.shape[1]} heads of keys")
    rows = ops.reshaped(a, (batch, b.shape[1], heads // b.shape[1] * tokens, width))
    product = ops.matmul(rows, b, transpose_b=transpose_b)
    return ops.reshaped(product, (batch, heads, tokens, product.shape[3]))


def _masked(scores: Tensor, mask: Tensor) -> Tensor:
    """A mask may be too short for the keys, and then hides the rest."""
    before = (0,) * mask.ndim
    after = (*before[1:], scores.shape[3] - mask.shape[-1])
    if mask.dtype == BOOL:
        return choose(padded(mask, before, after), scores, -math.inf)
    scores = scores + padded(ops.astype(mask, scores.dtype), before, after)
    return choose(positions(scores.shape[3], 3, 4) < mask.shape[-1], scores, -math.inf)


@rule("Attention")
def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Any = None,
    lengths: Tensor | None = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int = 0,
    q_num_heads: int = 0,
    left_window_size: int = -1,
    right_window_size: int = -1,
    qk_matmul_output_mode: Literal[0, 1, 2, 3] = 0,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: int = 0,
) -> Any:
    """Gives the result, all the keys and values so far, and the scores at one of four stages."""
    q = ops.upcast(_by_head(query, q_num_heads))
    k, v = _by_head(key, kv_num_heads), _by_head(value, kv_num_heads)
    at = positions(q.shape[2], 2, 4)  # of each query, among the keys
    if past_key is not None:
        k, v = ops.concat(past_key, k, axis=2), ops.concat(past_value, v, axis=2)
        at = at + past_key.shape[2]
    keys, hidden = positions(k.shape[2], 3, 4), []
    if lengths is not None:
        lengths = ops.reshaped(lengths, (q.shape[0], 1, 1, 1))
        at = at + lengths - q.shape[2]
        hidden.append(keys >= lengths)
    if is_causal or right_window_size >= 0:
        hidden.append(keys > at + (0 if is_causal else right_window_size))
    if left_window_size >= 0:
        hidden.append(keys < at - left_window_size)

    scale = 1 / math.sqrt(q.shape[3]) if scale is None else scale
    raw = _grouped_product(q * scale, ops.upcast(k), transpose_b=True)
    capped = softcap * ops.tanh(raw / softcap) if softcap else raw
    scores = capped if mask is None else _masked(capped, mask)
    for each in hidden:
        scores = ops.where(each, ops.scalar_like(scores, -math.inf), scores)
    sees = ops.logical_not(ops.max_(scores, axes=(3,), keepdims=True) <= -math.inf)
    wide = ops.astype(scores, FLOAT64) if softmax_precision == TensorProto.DOUBLE else scores
    weights = ops.astype(ops.keep(sees, ops.softmax(ops.keep(sees, wide), axis=3)), q.dtype)
    y = _like(_grouped_product(weights, ops.astype(v, q.dtype), transpose_b=False), query)
    stage = (raw, capped, scores, weights)[qk_matmul_output_mode]
    return ops.astype(y, query.dtype), k, v, ops.astype(stage, query.dtype)


@rule("RotaryEmbedding")
def _rotary_embedding(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    at: Tensor | None = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    """Turn pairs of features by angles that depend on the token's position."""
    heads = _by_head(x, num_heads)
    turned = rotary_embedding_dim or heads.shape[3]
    half, rest = turned // 2, heads.shape[3] - turned
    cos, sin = (each if at is None else ops.take(each, as_index(at)) for each in (cos, sin))
    cos, sin = (ops.reshaped(t, (t.shape[0], 1, *t.shape[1:])) for t in (cos, sin))
    second, step = (1, 2) if interleaved else (half, 1)
    a, b = ops.narrow(heads, 3, 0, half, step), ops.narrow(heads, 3, second, half, step)
    pairs = ops.stack([a * cos - b * sin, a * sin + b * cos], 4 if interleaved else 3)
    y = ops.reshaped(pairs, (*heads.shape[:3], turned))
    return _like(ops.concat(y, ops.narrow(heads, 3, turned, rest), axis=3) if rest else y, x)
