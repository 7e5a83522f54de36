"""The layers of a transformer."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..._core.errors import ArgumentError, ShapeError
from ..._mxnet.frontend.binder import for_any_kind
from ..._mxnet.frontend.checks import count, probability
from ..block import HybridBlock
from ._cache import KeyValueCache
from ._dense import Dense
from ._rectifiers import SiLU

_attend = for_any_kind("_npx_scaled_dot_product_attention")
_split_heads, _merge_heads = for_any_kind("_split_heads"), for_any_kind("_merge_heads")


class RotaryEmbedding(HybridBlock):
    """Tell attention where tokens are, by turning queries and keys (Su et al., 2021).

    A score then depends on the distance between two tokens, and not on where they stand.
    The settings and the inputs are those of `npx.rotary_embedding`.
    """

    def __init__(
        self, base: float = 10000.0, frequencies: Sequence[float] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self._base, self._frequencies = base, None if frequencies is None else tuple(frequencies)

    def hybrid_forward(self, F: Any, x: Any, positions: Any = None) -> Any:
        settings = {"base": self._base, "frequencies": self._frequencies}
        return F.contrib.rotary_embedding(x, positions, **settings)


class MultiHeadAttention(HybridBlock):
    """Each token gathers from the others, in several heads side by side (Vaswani et al., 2017).

    It maps (batch, tokens, features) to (batch, tokens, units). A call may also be given:

    - `memory`: other tokens to gather from, as in a decoder's cross-attention;
    - `mask`: true where a query may see a key, broadcast to (batch, heads, queries, keys);
    - `key_mask`: (batch, keys), false for padding;
    - `positions`: for `rotary`, if they do not simply count on;
    - `cache`: from `new_cache`. The tokens then follow, and see, all those of earlier calls.

    Parameters
    ----------
    units, num_heads : int
    num_kv_heads : int, optional
        Fewer heads for keys and values, each shared by a group of the queries' heads.
    head_size : int, optional
        By default `units / num_heads`.
    causal : bool
        If True, no token sees a later one.
    dropout : float
        For the attention weights, in training.
    scale : float, optional
        The factor on the scores. By default `1 / sqrt(head_size)`.
    rotary : RotaryEmbedding, optional
    query_norm, key_norm : HybridBlock, optional
        Applied to each head, before `rotary`.
    """

    def __init__(
        self,
        units: int,
        num_heads: int,
        *,
        num_kv_heads: int | None = None,
        head_size: int | None = None,
        causal: bool = False,
        dropout: float = 0.0,
        use_bias: bool = True,
        scale: float | None = None,
        rotary: RotaryEmbedding | None = None,
        query_norm: HybridBlock | None = None,
        key_norm: HybridBlock | None = None,
        in_units: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        units, heads = count("units", units), count("num_heads", num_heads)
        shared = heads if num_kv_heads is None else count("num_kv_heads", num_kv_heads)
        if head_size is None and units % heads:
            raise ArgumentError(f"{units} units cannot be split evenly into {heads} heads")
        if heads % shared:
            raise ArgumentError(f"{heads} heads cannot share {shared} heads of keys evenly")
        size = units // heads if head_size is None else count("head_size", head_size)
        self.num_heads, self.num_kv_heads, self.head_size = heads, shared, size
        self.causal, self.dropout = causal, probability("dropout", dropout)
        self.scale = 1 / math.sqrt(size) if scale is None else scale
        options: dict[str, Any] = {"use_bias": use_bias, "flatten": False}
        self.query = Dense(heads * size, in_units=in_units, **options)
        self.key = Dense(shared * size, in_units=in_units, **options)
        self.value = Dense(shared * size, in_units=in_units, **options)
        self.query_norm, self.key_norm, self.rotary = query_norm, key_norm, rotary
        self.output = Dense(units, in_units=heads * size, **options)

    def forward(
        self,
        x: Any,
        memory: Any = None,
        mask: Any = None,
        *,
        key_mask: Any = None,
        positions: Any = None,
        cache: KeyValueCache | None = None,
    ) -> Any:
        if memory is not None and (cache is not None or self.rotary is not None):
            raise ArgumentError("a cache and a rotary embedding are for attention without memory")
        source = x if memory is None else memory
        q = _split_heads(self.query(x), heads=self.num_heads)
        k = _split_heads(self.key(source), heads=self.num_kv_heads)
        v = _split_heads(self.value(source), heads=self.num_kv_heads)
        q = q if self.query_norm is None else self.query_norm(q)
        k = k if self.key_norm is None else self.key_norm(k)
        if self.rotary is not None:
            if positions is None and cache is not None:
                positions = cache.next_positions(x.shape[1])
            q, k = self.rotary(q, positions), self.rotary(k, positions)
        if key_mask is not None:
            if key_mask.ndim != 2:
                raise ShapeError(f"key_mask must be (batch, keys), not {key_mask.shape}")
            mask = _both(mask, key_mask[:, None, None, :])
        if cache is not None:
            mask = _both(mask, cache.append(k, v, self.causal))
            k, v = cache.keys, cache.values
        causal = self.causal and cache is None  # the cache's mask has seen to that
        return self.output(_merge_heads(self.attend(q, k, v, mask, causal)))

    def attend(self, q: Any, k: Any, v: Any, mask: Any, causal: bool) -> Any:
        """The step between splitting the heads and merging them, which a subclass may replace.

        The arrays are (batch, heads, tokens, size). `mask` is None, or true where a query may see
        a key. With `causal`, later keys must be hidden as well.
        """
        return _attend(q, k, v, mask, causal=causal, scale=self.scale, dropout=self.dropout)

    def new_cache(self, batch_size: int, capacity: int, device: Any = None) -> KeyValueCache:
        """An empty cache, with room for `capacity` tokens of each sequence."""
        batch_size, capacity = count("batch_size", batch_size), count("capacity", capacity)
        weight = next(iter(self.key._reg_params.values()))
        dtype = weight.dtype if weight._dtype.kind == "f" else "float32"
        shape = batch_size, self.num_kv_heads, capacity, self.head_size
        return KeyValueCache(shape, dtype, device or weight.list_ctx()[0])


def _both(mask: Any, other: Any) -> Any:
    """A mask of floats stays one, so that attention can refuse it in its own words."""
    return other if mask is None else mask * other.astype(mask.dtype, copy=False)


class SwiGLU(HybridBlock):
    """A feed-forward layer with a gate: `down(silu(gate(x)) * up(x))` (Shazeer, 2020).

    It acts on the last axis, and has `hidden` units inside.
    """

    def __init__(
        self, units: int, hidden: int, use_bias: bool = False, in_units: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.gate = Dense(hidden, use_bias=use_bias, flatten=False, in_units=in_units)
        self.act = SiLU()
        self.up = Dense(hidden, use_bias=use_bias, flatten=False, in_units=in_units)
        self.down = Dense(units, use_bias=use_bias, flatten=False, in_units=hidden)

    def forward(self, x: Any) -> Any:
        return self.down(self.act(self.gate(x)) * self.up(x))
