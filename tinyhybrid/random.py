"""The random state, which `mx.nd`, `mx.np`, initialisers and dropout all draw from.

The distributions of `mx.nd.random` are here too.
"""

from __future__ import annotations

import json
import numbers
import operator
import random as pythons
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._core.assign import overwrite
from ._core.errors import ArgumentError
from ._core.ops import random as ours
from ._core.tensor import from_numpy
from ._mxnet.frontend import legacy_random as _distributions
from ._mxnet.frontend.all_or_nothing import uninterrupted
from ._mxnet.frontend.carried import get_carried, set_carried
from ._mxnet.frontend.context import Context, device_of
from ._mxnet.frontend.legacy_random import *  # noqa: F403

__all__ = ["get_state", "seed", "set_state"]
__all__ += _distributions.__all__
__dir__ = __all__.copy


def seed(seed_state: int, ctx: Any = "all", device: Any = None) -> None:
    """Restart the random numbers of every device, or of one. Each process starts from seed 0."""
    if not isinstance(seed_state, numbers.Integral):
        raise ArgumentError(f"the seed must be an integer, not {seed_state!r}")
    chosen = ctx if device is None else device
    ours.seed(int(seed_state), None if chosen == "all" else device_of(chosen))


def get_state() -> dict[str, Any]:
    """Where our random numbers stand, and those of `numpy.random` and `random`, as JSON data.

    It includes what samplers carry between epochs: samples that roll over, and a shard's `epoch`.
    """
    numpys = np.random.get_state(legacy=False)
    with ours.draw_lock:
        counts = [[d.kind, d.index, count.numpy().item()] for d, count in ours._counters.items()]
    version, words, spare = pythons.getstate()
    return {
        "seed": ours._default_seed,
        "devices": counts,
        "numpy": json.loads(json.dumps(numpys, default=lambda array: array.tolist())),
        "python": [version, list(words), spare],
        "samplers": get_carried(),
    }


def set_state(state: Mapping[str, Any]) -> None:
    """Go on from where `get_state` was called, in this process or another."""
    try:  # on spare generators first, so that a bad state changes nothing
        version, words, spare = state["python"]
        pythons.Random().setstate((version, tuple(words), spare))
        kind = getattr(np.random, np.random.get_state(legacy=False)["bit_generator"])
        np.random.RandomState(kind()).set_state(state["numpy"])
        first_seed = operator.index(state["seed"])
        carried = [[label, value] for label, value in state.get("samplers", [])]
        counts = [
            from_numpy(np.array([count], np.int64), device_of(Context(kind, index)))
            for kind, index, count in state["devices"]
        ]
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise ArgumentError(f"this is not a state from get_state(): {error!r:.120}") from None
    with uninterrupted(), ours.draw_lock:
        ours.seed(first_seed)  # for the devices that had drawn nothing yet
        for count in counts:
            overwrite(ours.counter(count.device), count)
        set_carried(carried)
        np.random.set_state(state["numpy"])
        pythons.setstate((version, tuple(words), spare))
