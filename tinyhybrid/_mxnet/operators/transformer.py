"""The operators of transformers. MXNet has none of them, so its graph format does not either."""

from __future__ import annotations

import math

import numpy as np

from ..._core import ops
from ..._core.errors import ArgumentError, DTypeError, ShapeError
from ..._core.ops.attention import attention_spec, attention_weights, visible_keys, weighted_values
from ..._core.spec import BOOL
from ..._core.state import state
from ..._core.tensor import Tensor
from .attrs import Axes, Floats
from .legacy.network.dropout import dropout as drop
from .registry import operator


@operator("_npx_scaled_dot_product_attention", "_contrib_scaled_dot_product_attention")
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    *,
    causal: bool = False,
    scale: float | None = None,
    dropout: float = 0.0,
    additive: bool = False,
) -> Tensor:
    """`softmax(query @ key.T * scale) @ value`, for arrays of (batch, heads, tokens, size).

    Without heads, or without a batch too, they have fewer axes. Keys and values may have fewer
    heads than the queries, which share them in groups. `scale` is `1 / sqrt(size)` by default.

    `mask` is true where a query may see a key, and is broadcast to (batch, heads, queries, keys).
    With `additive` it holds floats instead, which are added to the scores. With `causal`, no query
    sees a later key; if there are fewer queries than keys, they are the last ones. A query that
    sees nothing gives zeros. `dropout` acts on the weights, in training.
    """
    if not 2 <= query.ndim == key.ndim == value.ndim <= 4:
        shapes = f"queries {query.shape}, keys {key.shape} and values {value.shape}"
        raise ShapeError(f"{shapes} must all be (batch, heads, tokens, size), or lack the same")
    if not 0 <= dropout <= 1:
        raise ArgumentError(f"dropout is a probability, from 0 to 1, not {dropout}")
    q, k, v = (_with_heads(x, query.ndim) for x in (query, key, value))
    scale = 1 / math.sqrt(max(q.shape[3], 1)) if scale is None else scale
    masks, bias = [], None
    if mask is not None:
        _check_mask(mask, query.ndim, additive)
        mask = _with_heads(mask, query.ndim)
        bias = mask if additive else None
        shown = ops.not_equal(mask, ops.scalar_like(mask, -math.inf)) if additive else mask
        masks.append(ops.astype(shown, BOOL))
    if bias is None and not (dropout and state.training):
        y = ops.attention(q, k, v, *masks, causal=causal, scale=scale)
    else:
        attention_spec(*[x.spec for x in (q, k, v, *masks)])
        visible = visible_keys(q, k, *masks, causal=causal)
        weights = drop.function(attention_weights(q, k, visible, scale, bias), p=dropout)
        y = weighted_values(weights, v, visible)
    return ops.reshaped(y, (*query.shape[:-1], value.shape[-1]))


def _with_heads(x: Tensor, ndim: int) -> Tensor:
    """Four axes, for an array that goes with queries of `ndim`."""
    shape = (1,) * (max(ndim, 3) - x.ndim) + x.shape
    return ops.reshaped(x, shape if ndim == 4 else (shape[0], 1, *shape[1:]))


def _check_mask(mask: Tensor, ndim: int, additive: bool) -> None:
    if (mask.dtype.kind == "f") != additive:
        raise DTypeError(
            f"the mask is {mask.dtype}, and additive is {additive}",
            hint="A mask of 0 and 1 needs .astype('bool'). One of 0 and -inf needs additive=True.",
        )
    if mask.ndim > ndim or (ndim == 4 and mask.ndim == 3 and mask.shape[0] != 1):
        raise ShapeError(
            f"the mask {mask.shape} has {mask.ndim} axes, and the queries have {ndim}",
            hint="For one mask per example, add an axis for the heads: mask[:, None].",
        )


@operator("_split_heads")
def split_heads(data: Tensor, *, heads: int) -> Tensor:
    """From (batch, tokens, heads * size) to (batch, heads, tokens, size)."""
    if data.ndim != 3 or heads < 1 or data.shape[2] % heads:
        raise ShapeError(f"attention takes (batch, tokens, features), not {data.shape}")
    batch, tokens, features = data.shape
    return ops.move_axis(ops.reshape(data, shape=(batch, tokens, heads, features // heads)), 2, 1)


@operator("_merge_heads")
def merge_heads(data: Tensor) -> Tensor:
    """From (batch, heads, tokens, size) to (batch, tokens, heads * size)."""
    if data.ndim != 4:
        raise ShapeError(f"{data.shape} is not (batch, heads, tokens, size)")
    batch, heads, tokens, size = data.shape
    return ops.reshape(ops.move_axis(data, 1, 2), shape=(batch, tokens, heads * size))


@operator("_npx_rms_norm", "_contrib_rms_norm")
def rms_norm(data: Tensor, gamma: Tensor, *, eps: float = 1e-5) -> Tensor:
    """`gamma * data / sqrt(mean(data**2) + eps)` along the last axis."""
    return ops.rms_normalize(data, gamma, eps=eps)


rms_norm.relate(lambda data, **_: {"gamma": data[-1:]})


@operator("_npx_rotary_embedding", "_contrib_rotary_embedding")
def rotary_embedding(
    data: Tensor,
    positions: Tensor | None = None,
    *,
    base: float = 10000.0,
    frequencies: Floats | None = None,
) -> Tensor:
    """Turn each pair of features through an angle that grows with the token's position.

    `data` is (..., tokens, size). Features `i` and `i + size / 2` are a pair, and turn by
    `position * base**(-2 * i / size)`, or by `position * frequencies[i]`. `positions` is (tokens,)
    or (batch, tokens), and by default counts from 0.
    """
    ops.checks.floating(data.spec)
    if data.ndim < 2 or data.shape[-1] % 2:
        raise ShapeError(f"{data.shape} must end in tokens, and an even number of features")
    *lead, tokens, size = data.shape
    if not base > 0 or (frequencies is not None and len(frequencies) != size // 2):
        raise ArgumentError(f"the base must be positive, and frequencies number {size // 2}")
    positions = ops.iota(size=tokens) if positions is None else positions
    if positions.shape not in [(tokens,), *[(n, tokens) for n in (1, *lead[:1]) if lead]]:
        raise ShapeError(f"the positions {positions.shape} do not fit the input {data.shape}")

    x = ops.upcast(data)
    rates = base ** (-np.arange(0, size, 2) / size) if frequencies is None else frequencies
    batch = positions.shape[:-1] + (1,) * (len(lead) - 1) if positions.ndim == 2 else ()
    places = ops.reshaped(ops.astype(positions, x.dtype), (*batch, tokens, 1))
    # With a minus on the first of each pair, one formula turns both.
    angles = places * ops.literal(np.concatenate([np.negative(rates), rates]).astype(x.dtype))
    partners = ops.flip(ops.reshape(x, shape=(*lead, tokens, 2, size // 2)), x.ndim - 1)
    y = x * ops.cos(angles) + ops.reshape(partners, shape=x.shape) * ops.sin(angles)
    return ops.astype(y, data.dtype)


@operator("_npx_logsumexp", "_contrib_logsumexp")
def logsumexp(data: Tensor, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """`log(sum(exp(data)))` along `axis`, or over everything, computed without overflow."""
    ops.checks.floating(data.spec)
    axes, x = ops.checks.normalize_axes(axis, data.ndim), ops.upcast(data)
    kept = ops.reduced_shape(x.shape, axes, keepdims=True)
    top = ops.full(shape=kept, value=0, dtype=x.dtype)
    if x.size:
        largest = ops.stop_gradient(ops.max_(x, axes=axes, keepdims=True))
        top = ops.keep(ops.absolute(largest) < math.inf, largest)
    y = ops.log(ops.sum_(ops.exp(x - top), axes=axes, keepdims=True)) + top
    return ops.reshaped(ops.astype(y, data.dtype), ops.reduced_shape(x.shape, axes, keepdims))
