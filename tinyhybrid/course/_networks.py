"""For the checks that are handed a whole network."""

from __future__ import annotations

from typing import Any

from ..gluon import Block
from ._exercise import require


def scores_of(net: Any, images: Any) -> Any:
    """The network's output, which must be ten scores for each image."""
    require(isinstance(net, Block), f"Hand in a network, not {type(net).__name__}.")
    scores, wanted = net(images), (len(images), 10)
    require(
        scores.shape == wanted,
        f"For {len(images)} images the output has shape {scores.shape}, not {wanted}.",
    )
    return scores


def parameter_count(net: Block) -> int:
    """A parameter that several layers share counts once."""
    return sum(each.data().size for each in set(net.collect_params().values()))
