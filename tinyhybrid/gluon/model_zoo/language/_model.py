"""What every language model here is: an embedding, a stack of layers, and a prediction."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .... import numpy as np
from ...._core.errors import ShapeError
from ... import nn
from ._generation import Generation


class LanguageModel(Generation):
    """From token ids (batch, tokens) to logits (batch, tokens, vocabulary) for each next token.

    A subclass defines `embed` and `predict`, and adds to `layers`. Each layer is called as
    `layer(x, **context)`, and passes that on to its `attention`, an `nn.MultiHeadAttention`.
    `context_length` is the most tokens that it can take.
    """

    def __init__(self, context_length: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.context_length = context_length
        self.layers = nn.HybridSequential()

    def embed(self, ids: Any, positions: Any) -> Any:
        """The vector with which each token enters the first layer."""
        raise NotImplementedError(f"{type(self).__name__} must define embed")

    def predict(self, x: Any) -> Any:
        """Logits, from the vectors that leave a layer."""
        raise NotImplementedError(f"{type(self).__name__} must define predict")

    def forward(
        self,
        ids: Any,
        *,
        cache: Sequence[nn.KeyValueCache] | None = None,
        padding: Any = None,
        last_only: bool = False,
    ) -> Any:
        """With a `cache` from `new_cache`, the tokens follow those of earlier calls.

        `padding` (batch,) counts the filler at the start of each sequence. With `last_only`,
        only the last token gets logits.
        """
        if ids.ndim != 2:
            raise ShapeError(f"ids must be (batch, tokens), not {ids.shape}", "Try ids[None].")
        tokens = ids.shape[1]
        if tokens > self.context_length:
            raise ShapeError(f"got {tokens} tokens, but the model takes {self.context_length}")
        places = np.arange(cache[0].capacity if cache else tokens, dtype="int64", device=ids.device)
        positions, key_mask = cache[0].next_positions(tokens) if cache else places, None
        if padding is not None:
            positions = np.maximum(positions - padding[:, None], 0)
            key_mask = places >= padding[:, None]
        x = self.embed(ids, positions)
        caches: Sequence[Any] = cache or [None] * len(self.layers)
        for layer, own in zip(self.layers, caches, strict=True):
            x = layer(x, positions=positions, key_mask=key_mask, cache=own)
        return self.predict(x[:, -1:] if last_only else x)

    def new_cache(self, batch_size: int, capacity: int) -> list[nn.KeyValueCache]:
        """An empty cache for each layer, with room for `capacity` tokens of each sequence."""
        return [layer.attention.new_cache(batch_size, capacity) for layer in self.layers]


def output_layer(embedding: nn.Embedding, tied: bool) -> nn.Dense:
    """From a vector to a logit for each token. If `tied`, its weight is the embedding's."""
    vocab_size, width = embedding.weight.shape
    layer = nn.Dense(vocab_size, use_bias=False, flatten=False, in_units=width)
    if tied:
        layer.weight = embedding.weight
    return layer
