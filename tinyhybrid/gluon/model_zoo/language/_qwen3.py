"""Qwen3: "Qwen3 Technical Report" (Yang et al., 2025)."""

from __future__ import annotations

from typing import Any

from ... import nn
from ._config import Config
from ._llama import Llama


class Qwen3(Llama):
    """A `Llama` that normalises each head's queries and keys, so that scores cannot run away."""

    def __init__(self, *sizes: int, epsilon: float = 1e-6, **settings: Any) -> None:
        super().__init__(*sizes, epsilon=epsilon, **settings)
        for layer in self.layers:
            attention = layer.attention
            attention.query_norm = nn.RMSNorm(epsilon, in_channels=attention.head_size)
            attention.key_norm = nn.RMSNorm(epsilon, in_channels=attention.head_size)

    @classmethod
    def _from_config(cls, config: Config) -> Llama:
        config.choice("use_sliding_window", False)
        config.choice("layer_types", ["full_attention"] * config.layers("num_hidden_layers"))
        return super()._from_config(Config({"head_dim": 128, **config.values}))
