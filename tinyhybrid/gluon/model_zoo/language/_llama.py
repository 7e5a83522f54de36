"""Llama: "Open and Efficient Foundation Language Models" (Touvron et al., 2023).

Beside GPT-2, it has RMSNorm, rotary positions, a gated feed-forward layer and no biases. Since
Llama 2, heads may share their keys and values.
"""

from __future__ import annotations

import re
from typing import Any

from ... import nn
from ._checkpoint import Source
from ._config import Config
from ._model import LanguageModel, output_layer
from ._rotary import rotary_settings


class LlamaLayer(nn.HybridBlock):
    """Tokens gather from earlier ones, and then each is worked on by itself. Both steps add."""

    def __init__(
        self, attention: nn.MultiHeadAttention, mlp: nn.SwiGLU, width: int, epsilon: float
    ) -> None:
        super().__init__()
        self.attention_norm = nn.RMSNorm(epsilon, in_channels=width)
        self.attention = attention
        self.mlp_norm = nn.RMSNorm(epsilon, in_channels=width)
        self.mlp = mlp

    def forward(self, x: Any, **context: Any) -> Any:
        x = x + self.attention(self.attention_norm(x), **context)
        return x + self.mlp(self.mlp_norm(x))


class Llama(LanguageModel):
    """`hidden` is the width inside `nn.SwiGLU`, and `rotary` has `nn.RotaryEmbedding`'s settings.

    Further keywords, such as `num_kv_heads`, go to `nn.MultiHeadAttention`.
    """

    def __init__(
        self,
        vocab_size: int,
        context_length: int,
        width: int,
        layers: int,
        heads: int,
        hidden: int,
        *,
        rotary: dict[str, Any] | None = None,
        epsilon: float = 1e-6,
        mlp_bias: bool = False,
        tied: bool = False,
        **attention: Any,
    ) -> None:
        super().__init__(context_length)
        self.tokens = nn.Embedding(vocab_size, width)
        attention = {"causal": True, "use_bias": False, "in_units": width, **attention}
        for _ in range(layers):
            turn = nn.RotaryEmbedding(**rotary or {})
            gather = nn.MultiHeadAttention(width, heads, rotary=turn, **attention)
            mlp = nn.SwiGLU(width, hidden, mlp_bias, in_units=width)
            self.layers.add(LlamaLayer(gather, mlp, width, epsilon))
        self.norm = nn.RMSNorm(epsilon, in_channels=width)
        self.output = output_layer(self.tokens, tied)

    def embed(self, ids: Any, positions: Any) -> Any:
        return self.tokens(ids)

    def predict(self, x: Any) -> Any:
        return self.output(self.norm(x))

    # How transformers stores it

    @classmethod
    def _from_config(cls, config: Config) -> Llama:
        config.choice("hidden_act", "silu", "swish")
        width, heads = config.size("hidden_size"), config.size("num_attention_heads")
        head_size = config.size("head_dim", width // heads)
        return cls(
            config.size("vocab_size"),
            config.size("max_position_embeddings"),
            width,
            config.layers("num_hidden_layers"),
            heads,
            config.size("intermediate_size"),
            rotary=rotary_settings(config, head_size),
            epsilon=config.number("rms_norm_eps", 1e-6),
            mlp_bias=config.choice("mlp_bias", False, True),
            tied=config.choice("tie_word_embeddings", False, True),
            num_kv_heads=config.size("num_key_value_heads", heads),
            head_size=head_size,
            use_bias=config.choice("attention_bias", False, True),
            dropout=config.number("attention_dropout", 0),
        )

    @staticmethod
    def _source_of(layer: str, kind: str) -> Source:
        if found := re.fullmatch(r"(layers\.\d+)\.(.*)", layer):
            return Source(f"{found[1]}.{_NAMES[found[2]]}.{kind}")
        return Source(f"{_NAMES[layer]}.{kind}")


_NAMES = {
    "tokens": "embed_tokens",
    "attention_norm": "input_layernorm",
    "attention.query": "self_attn.q_proj",
    "attention.key": "self_attn.k_proj",
    "attention.value": "self_attn.v_proj",
    "attention.output": "self_attn.o_proj",
    "attention.query_norm": "self_attn.q_norm",
    "attention.key_norm": "self_attn.k_norm",
    "mlp_norm": "post_attention_layernorm",
    "mlp.gate": "mlp.gate_proj",
    "mlp.up": "mlp.up_proj",
    "mlp.down": "mlp.down_proj",
    "norm": "norm",
    "output": "lm_head",
}
