"""A checkpoint's settings for rotary positions, which may stretch them over a longer text."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ._config import Config


def rotary_settings(config: Config, head_size: int) -> dict[str, Any]:
    """The keywords of `nn.RotaryEmbedding`."""
    rope = config.section(
        "rope_scaling" if config.values.get("rope_scaling") else "rope_parameters"
    )
    kind = rope.choice("rope_type" if "rope_type" in rope.values else "type", *_KINDS)
    for each in config, rope:
        each.choice("partial_rotary_factor", 1)
    base = rope.number("rope_theta", config.number("rope_theta", 10000))
    if kind == "default":
        rope.choice("factor", 1)
        return {"base": base}
    frequencies, factor = base ** (-np.arange(0, head_size, 2) / head_size), rope.number("factor")
    kept: Any = 0  # the share of each frequency that is not slowed down
    if kind == "llama3":  # fast pairs, which tell neighbours apart, stay as they are
        turns = frequencies * rope.size("original_max_position_embeddings") / (2 * math.pi)
        low, high = rope.number("low_freq_factor"), rope.number("high_freq_factor")
        kept = np.interp(turns, [low, high], [0, 1])
    return {"frequencies": (frequencies * (kept + (1 - kept) / factor)).tolist()}


_KINDS = "default", "linear", "llama3"
