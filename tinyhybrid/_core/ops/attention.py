"""Attention, `softmax(q @ k.T * scale) @ v`, as one primitive that need not store its scores.

Arrays are (batch, heads, tokens, size). Keys and values may have fewer heads, and then each
serves that many neighbouring heads of the queries. A boolean mask, if one follows, has four axes
and says which keys each query sees. With `causal`, the last query stands at the last key, and
none sees past itself. What is hidden does not reach the result, even if it is NaN, and a query
that sees nothing gives zeros.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from ..errors import DTypeError, ShapeError
from ..op import Grads, Tensors, primitive
from ..spec import BOOL, Shape, Spec
from ..tensor import Tensor
from . import checks
from .broadcast import broadcasted, sum_
from .constant import iota
from .elementwise import absolute, astype, keep, where
from .linalg import matmul
from .reduce import upcast
from .shape import reshaped
from .softmax import softmax, softmax_grad
from .source import Array, scalar_like, widened


def _by_group(x: Any, k: Any) -> Shape:
    """The shape of `x` in which the heads that share a head of `k` are one tall matrix."""
    batch, heads, tokens, size = x.shape
    return batch, k.shape[1], heads // k.shape[1] * tokens, size


def _weights(q: Array, k: Array, *mask: Array, causal: bool, scale: float) -> tuple[Array, Array]:
    """The weights and where they are visible, by group."""
    queries, keys = q.shape[2], k.shape[2]
    visible = np.tri(queries, keys, keys - queries if causal else keys, dtype=bool)
    visible = np.broadcast_to(visible & (mask[0] if mask else True), (*q.shape[:3], keys))
    visible = visible.reshape(_by_group(visible, k))
    scores = widened(q).reshape(_by_group(q, k)) @ widened(k).mT * scale
    return np.where(
        visible, softmax.function(np.where(visible, scores, -np.inf), axis=3), 0
    ), visible


@primitive
def attention(q: Array, k: Array, v: Array, *mask: Array, causal: bool, scale: float) -> Array:
    """For each query, the average of the values, weighted by how well their keys match it."""
    weights, visible = _weights(q, k, *mask, causal=causal, scale=scale)
    y = weights @ v
    for *group, row in np.argwhere(~np.isfinite(y).all(3)):  # 0 times NaN is NaN
        seen = visible[(*group, row)]
        y[(*group, row)] = weights[(*group, row)][seen] @ v[(*group,)][seen]
    return y.reshape(*q.shape[:3], v.shape[3])


@attention.infer
def attention_spec(q: Spec, k: Spec, v: Spec, *mask: Spec, **attrs: Any) -> Spec:
    checks.floating(q, k, v)
    shapes = f"queries {q.shape}, keys {k.shape} and values {v.shape}"
    if not q.ndim == k.ndim == v.ndim == 4 or q.shape[0] != k.shape[0]:
        raise ShapeError(f"{shapes} must be (batch, heads, tokens, size), with one batch size")
    if k.shape[:3] != v.shape[:3]:
        raise ShapeError(f"every key needs a value, but there are {shapes}")
    if q.shape[3] != k.shape[3]:
        raise ShapeError(f"queries have size {q.shape[3]}, but keys have size {k.shape[3]}")
    if not k.shape[1] or q.shape[1] % k.shape[1]:
        raise ShapeError(f"{q.shape[1]} heads of queries cannot share {k.shape[1]} heads of keys")
    scores = (*q.shape[:3], k.shape[2])
    for each in mask:
        if each.dtype != BOOL:
            raise DTypeError(f"the mask must be boolean, not {each.dtype}")
        pairs = zip(each.shape, scores, strict=False)
        if each.ndim != 4 or any(size not in (1, full) for size, full in pairs):
            raise ShapeError(
                f"the mask {each.shape} does not fit (batch, heads, queries, keys) = {scores}"
            )
    return q.with_shape(*q.shape[:3], v.shape[3])


@attention.grad
def _(dy: Tensor, y: Tensor, *inputs: Tensor, **attrs: Any) -> Grads:
    grads = functools.cache(lambda: attention_grad(dy, *inputs, **attrs))
    return [lambda: grads()[0], lambda: grads()[1], lambda: grads()[2], None][: len(inputs)]


@primitive
def attention_grad(
    dy: Array, q: Array, k: Array, v: Array, *mask: Array, causal: bool, scale: float
) -> tuple[Array, Array, Array]:
    """The gradients of `q`, `k` and `v`. The weights are worked out again."""
    weights, _ = _weights(q, k, *mask, causal=causal, scale=scale)
    dy = widened(dy).reshape(_by_group(dy, k))
    dscores = softmax_grad.function(dy @ v.mT, weights, axis=3) * scale
    return (dscores @ k).reshape(q.shape), dscores.mT @ q.reshape(_by_group(q, k)), weights.mT @ dy


@attention_grad.infer
def _(dy: Spec, *inputs: Spec, **attrs: Any) -> tuple[Spec, ...]:
    checks.same_dtype(dy, inputs[0])
    checks.has_shape("the gradient", dy, attention_spec(*inputs).shape)
    return inputs[:3]


# The same in simpler operators, which do store the scores


def visible_keys(q: Tensor, k: Tensor, *mask: Tensor, causal: bool) -> Tensor | None:
    """Both ways of hiding keys, as one mask. None if nothing is hidden."""
    if not causal:
        return mask[0] if mask else None
    queries, keys = q.shape[2], k.shape[2]
    places = reshaped(iota(size=queries) + (keys - queries), (1, 1, queries, 1))
    earlier = iota(size=keys) <= places
    return earlier & mask[0] if mask else earlier


def attention_weights(
    q: Tensor, k: Tensor, visible: Tensor | None, scale: float, bias: Tensor | None = None
) -> Tensor:
    """(batch, heads, queries, keys), in float32 at least. `bias` is added to the scores."""
    q, k = upcast(q), upcast(k)
    scores = matmul(reshaped(q, _by_group(q, k)), k, transpose_b=True)
    scores = reshaped(scores, (*q.shape[:3], k.shape[2])) * scale
    scores = scores if bias is None else scores + astype(bias, scores.dtype)
    if visible is None:
        return softmax(scores, axis=3)
    sees_any = sum_(astype(visible, q.dtype), axes=(3,), keepdims=True) > 0
    hidden = keep(sees_any, scalar_like(q, -math.inf))  # a row of only -inf would give NaN
    return keep(visible, softmax(where(visible, scores, hidden), axis=3))


def weighted_values(weights: Tensor, v: Tensor, visible: Tensor | None) -> Tensor:
    """`weights @ v`, where a value that is not finite spoils only the queries that see it."""

    def product(left: Tensor, right: Tensor) -> Tensor:
        y = matmul(reshaped(left, _by_group(left, v)), right)
        return reshaped(y, (*left.shape[:3], v.shape[3]))

    if visible is None:
        return astype(product(weights, upcast(v)), v.dtype)
    finite = absolute(v) < math.inf
    seen = astype(broadcasted(visible, weights.shape), weights.dtype)
    spoiled = product(seen, 1 - astype(finite, weights.dtype)) > 0
    y = product(weights, keep(finite, upcast(v)))
    return astype(where(spoiled, scalar_like(y, math.nan), y), v.dtype)


@attention.expand
def _(q: Tensor, k: Tensor, v: Tensor, *mask: Tensor, causal: bool, scale: float) -> Tensor:
    visible = visible_keys(q, k, *mask, causal=causal)
    return weighted_values(attention_weights(q, k, visible, scale), v, visible)


@attention_grad.expand
def _(
    dy: Tensor, q: Tensor, k: Tensor, v: Tensor, *mask: Tensor, causal: bool, scale: float
) -> Tensors:
    weights = attention_weights(q, k, visible_keys(q, k, *mask, causal=causal), scale)
    weights, dy, tall = (reshaped(upcast(x), _by_group(x, k)) for x in (weights, dy, q))
    dscores = softmax_grad(matmul(dy, upcast(v), transpose_b=True), weights, axis=3) * scale
    dq = reshaped(matmul(dscores, upcast(k)), q.shape)
    dk, dv = matmul(dscores, tall, transpose_a=True), matmul(weights, dy, transpose_a=True)
    return tuple(astype(grad, q.dtype) for grad in (dq, dk, dv))
