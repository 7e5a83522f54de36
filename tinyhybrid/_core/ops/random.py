"""Random numbers as a pure function of a counter.

Drawing advances the counter, which to a graph is one more update. So no compiler pass needs to
know about chance, and eager and compiled code draw the very same numbers.
"""

from __future__ import annotations

import math
import threading

import numpy as np

from ..assign import assign, overwrite
from ..device import Device
from ..errors import ArgumentError
from ..op import primitive
from ..spec import FLOAT16, FLOAT32, FLOAT64, INT64, DType, Shape, Spec
from ..state import state
from ..tensor import Tensor, from_numpy
from . import checks
from .elementwise import astype
from .source import Array, copy, full
from .transcendental import cos, log, sqrt

_GOLDEN = 0x9E3779B97F4A7C15
_counters: dict[Device, Tensor] = {}
_default_seed = 0
#: Held from reading a counter to advancing it, so that two threads never draw the same numbers.
draw_lock = threading.RLock()


def _mix(bits: Array) -> Array:
    """The output function of Steele, Lea and Flood's SplitMix64 generator."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@primitive
def uniform_from(key: Array, *, shape: Shape, dtype: DType = FLOAT32) -> Array:
    """Numbers in [0, 1): element `i` is the top bits of `mix(mix(key) + (i + 1) * golden)`."""
    steps = np.arange(1, math.prod(shape) + 1, dtype=np.uint64) * np.uint64(_GOLDEN)
    bits = _mix(_mix(key.view(np.uint64)) + steps)
    digits = np.finfo(dtype).nmant + 1
    return ((bits >> np.uint64(64 - digits)) * 2.0**-digits).reshape(shape)


@uniform_from.infer
def _(key: Spec, *, shape: Shape, dtype: DType) -> Spec:
    checks.index_dtype(key)
    checks.has_shape("the key", key, (1,))
    checks.valid_shape(shape)
    checks.floating(Spec(shape, dtype))
    return Spec(shape, dtype)


@primitive
def sample_from(
    key: Array, *parameters: Array, method: str, shape: Shape, dtype: DType, event_axes: int = 0
) -> Array:
    """What a method of NumPy's `Generator` draws, once the key has seeded it."""
    generator = np.random.default_rng(key.view(np.uint64))
    try:
        return getattr(generator, method)(*parameters, size=shape[: len(shape) - event_axes])
    except (ValueError, TypeError, OverflowError) as error:
        raise ArgumentError(f"cannot draw from {method} with these parameters: {error}") from None


@sample_from.infer
def _(key: Spec, *parameters: Spec, method: str, shape: Shape, dtype: DType, **_: int) -> Spec:
    checks.index_dtype(key)
    checks.valid_shape(shape)
    return Spec(shape, dtype)


@primitive
def find_quantile(weights: Array, fractions: Array) -> Array:
    """For each row, the first positions where the running total passes fractions of the whole."""
    totals = np.cumsum(weights, axis=1, dtype=np.float64)
    if not ((weights >= 0).all() and np.isfinite(totals).all() and (totals[:, -1] > 0).all()):
        raise ArgumentError("probabilities must be finite, not negative, and not all zero")
    found = np.empty(fractions.shape, INT64)
    for result, total, fraction in zip(found, totals, fractions, strict=True):
        result[:] = np.searchsorted(total / total[-1], fraction, side="right")
    return found


find_quantile.infer(lambda weights, fractions: fractions.with_dtype(INT64))


def _first_count(seed: int, device: Device) -> Tensor:
    start = _mix(np.array([(seed + device.index * _GOLDEN) % 2**64], np.uint64))
    return from_numpy(start.view(INT64), device)


def counter(device: Device) -> Tensor:
    """The whole random state of a device."""
    with draw_lock:
        if device not in _counters:
            _counters[device] = _first_count(_default_seed, device)
        return _counters[device]


def seed(value: int, device: Device | None = None) -> None:
    """Restart one device's numbers, or those of all. In place, since graphs hold the counters."""
    global _default_seed
    with draw_lock:
        if device is None:
            _default_seed = value
        for each in [device] if device else list(_counters):
            overwrite(counter(each), _first_count(value, each))


def next_key() -> Tensor:
    """A key that no other draw on the current device will get."""
    with draw_lock:
        count = counter(state.device)
        key = copy(count)
        assign(count, key + 1)
    return key


def uniform(shape: Shape, dtype: DType = FLOAT32) -> Tensor:
    """Draw from [0, 1)."""
    return uniform_from(next_key(), shape=shape, dtype=dtype)


def normal(shape: Shape, dtype: DType = FLOAT32) -> Tensor:
    """Draw from the standard normal distribution, by the Box-Muller transform."""
    wide = FLOAT32 if dtype == FLOAT16 else dtype
    radius = sqrt(-2 * log(1 - uniform(shape, wide)))
    return astype(radius * cos(2 * math.pi * uniform(shape, wide)), dtype)


def sample(
    method: str,
    *parameters: Tensor | float,
    shape: Shape,
    dtype: DType = FLOAT32,
    event_axes: int = 0,
) -> Tensor:
    """Draw with a method of `numpy.random.Generator`, such as "gamma". There is no gradient.

    The parameters broadcast to `shape`. Where one draw is a vector, as for "multinomial", that is
    the last axis of `shape`, and `event_axes` is 1.
    """
    arrays = [
        each
        if isinstance(each, Tensor)
        else full(shape=(), value=each, dtype=INT64 if isinstance(each, int) else FLOAT64)
        for each in parameters
    ]
    return sample_from(
        next_key(), *arrays, method=method, shape=shape, dtype=dtype, event_axes=event_axes
    )


def categorical(weights: Tensor, count: int) -> Tensor:
    """Draw `count` positions from each row, with chances in proportion to its weights."""
    return find_quantile(weights, uniform((weights.shape[0], count), FLOAT64))
