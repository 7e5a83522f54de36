"""The loop that writes tokens: read the prompts into a cache, then take one step for each token."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import Any

from .... import numpy as np
from ...._core.errors import ArgumentError
from ...._core.jit import Jit
from ...._core.state import using

_CHUNK = 256  # tokens of a prompt that are read at once, which bounds the memory for that
_SMALLEST_CACHE = 256  # capacities are powers of two, so that few sizes need a trace of their own


def _next_logits(model: Any, ids: Any, cache: Any, padding: Any) -> Any:
    return model(ids, cache=cache, padding=padding, last_only=True)


class Decoder:
    """Holds one model's compiled steps."""

    is_cache = True  # no result depends on it, so `jit` need not guard it

    def __init__(self) -> None:
        self.read = Jit(_next_logits, patience=2)  # most lengths of prompt come only once
        self.step = Jit(_next_logits, patience=0)

    def __reduce__(self) -> Any:
        return Decoder, ()

    def tokens(
        self,
        model: Any,
        prompts: list[list[int]],
        most: int,
        choose: Callable[[Any], int],
        stop: Collection[int],
    ) -> Iterator[list[int | None]]:
        """At each step the new token of every sequence, or None for one that has stopped."""
        longest = max(map(len, prompts))
        if longest + most > model.context_length:
            raise ArgumentError(
                f"a prompt of {longest} tokens and max_new_tokens={most} are more than the "
                f"{model.context_length} tokens that this model takes"
            )
        capacity = max(_SMALLEST_CACHE, 1 << (longest + most - 1).bit_length())
        cache = model.new_cache(len(prompts), min(capacity, model.context_length))
        options = {"dtype": "int64", "device": cache[0].keys.device}
        # Filler goes in front, so that all the sequences grow at the same place in the cache.
        filler = [longest - len(prompt) for prompt in prompts]
        padding = np.array(filler, **options) if any(filler) else None
        rows = [[0] * count + prompt for count, prompt in zip(filler, prompts, strict=True)]
        running = [True] * len(rows)
        for _ in range(most):
            for start in range(0, len(rows[0]), _CHUNK):
                ids = np.array([row[start : start + _CHUNK] for row in rows], **options)
                compiled = self.step if ids.shape[1] == 1 else self.read
                with using(recording=False, training=False):
                    logits = compiled.call((model, ids, cache, padding), {})
            pairs = zip(logits.asnumpy()[:, -1], running, strict=True)
            new = [choose(scores) if runs else None for scores, runs in pairs]
            yield new
            running = [token is not None and token not in stop for token in new]
            if not any(running):
                return
            rows = [[token or 0] for token in new]
