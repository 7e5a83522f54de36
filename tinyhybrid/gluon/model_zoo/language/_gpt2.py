"""GPT-2: "Language Models are Unsupervised Multitask Learners" (Radford et al., 2019)."""

from __future__ import annotations

import re
from typing import Any

from ... import nn
from ._checkpoint import Source
from ._config import Config
from ._model import LanguageModel, output_layer


class GPT2Layer(nn.HybridBlock):
    """Tokens gather from earlier ones, and then each is worked on by itself. Both steps add."""

    def __init__(
        self, width: int, heads: int, hidden: int, gelu: str, dropout: float, epsilon: float
    ) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(epsilon=epsilon, in_channels=width)
        self.attention = nn.MultiHeadAttention(
            width, heads, causal=True, dropout=dropout, in_units=width
        )
        self.mlp_norm = nn.LayerNorm(epsilon=epsilon, in_channels=width)
        self.up = nn.Dense(hidden, flatten=False, in_units=width)
        self.act = nn.GELU(approximation=gelu)
        self.down = nn.Dense(width, flatten=False, in_units=hidden)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Any, **context: Any) -> Any:
        x = x + self.dropout(self.attention(self.attention_norm(x), **context))
        return x + self.dropout(self.down(self.act(self.up(self.mlp_norm(x)))))


class GPT2(LanguageModel):
    """A transformer that learns a vector for each position. `hidden` is by default `4 * width`."""

    def __init__(
        self,
        vocab_size: int,
        context_length: int,
        width: int,
        layers: int,
        heads: int,
        *,
        hidden: int | None = None,
        gelu: str = "tanh",
        dropout: float = 0.0,
        epsilon: float = 1e-5,
        tied: bool = True,
    ) -> None:
        super().__init__(context_length)
        self.tokens = nn.Embedding(vocab_size, width)
        self.positions = nn.Embedding(context_length, width)
        self.dropout = nn.Dropout(dropout)
        for _ in range(layers):
            self.layers.add(GPT2Layer(width, heads, hidden or 4 * width, gelu, dropout, epsilon))
        self.norm = nn.LayerNorm(epsilon=epsilon, in_channels=width)
        self.output = output_layer(self.tokens, tied)

    def embed(self, ids: Any, positions: Any) -> Any:
        return self.dropout(self.tokens(ids) + self.positions(positions))

    def predict(self, x: Any) -> Any:
        return self.output(self.norm(x))

    # How transformers stores it

    @classmethod
    def _from_config(cls, config: Config) -> GPT2:
        config.choice("add_cross_attention", False)
        config.choice("scale_attn_weights", True)
        config.choice("scale_attn_by_inverse_layer_idx", False)
        gelu = config.choice("activation_function", "gelu_new", "gelu_pytorch_tanh", "gelu")
        model = cls(
            config.size("vocab_size"),
            config.size("n_positions"),
            width := config.size("n_embd"),
            config.layers("n_layer"),
            config.size("n_head"),
            hidden=config.size("n_inner", 4 * width),
            gelu="erf" if gelu == "gelu" else "tanh",
            dropout=config.number("resid_pdrop", 0.1),
            epsilon=config.number("layer_norm_epsilon", 1e-5),
            tied=config.choice("tie_word_embeddings", True, False),
        )
        model.dropout = nn.Dropout(config.number("embd_pdrop", 0.1))
        for layer in model.layers:
            layer.attention.dropout = config.number("attn_pdrop", 0.1)
        return model

    @staticmethod
    def _source_of(layer: str, kind: str) -> Source:
        """Its dense layers are stored transposed, and query, key and value side by side."""
        if found := re.fullmatch(r"layers\.(\d+)\.(.*)", layer):
            name, *part = _IN_A_LAYER[found[2]]
            return Source(f"h.{found[1]}.{name}.{kind}", True, *part)
        return Source(f"{_AT_THE_ENDS[layer]}.{kind}")


_AT_THE_ENDS = {"tokens": "wte", "positions": "wpe", "norm": "ln_f", "output": "lm_head"}
_IN_A_LAYER: dict[str, Any] = {
    "attention_norm": ["ln_1"],
    "attention.query": ["attn.c_attn", 0, 3],
    "attention.key": ["attn.c_attn", 1, 3],
    "attention.value": ["attn.c_attn", 2, 3],
    "attention.output": ["attn.c_proj"],
    "mlp_norm": ["ln_2"],
    "up": ["mlp.c_fc"],
    "down": ["mlp.c_proj"],
}
