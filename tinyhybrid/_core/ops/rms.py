"""RMS normalisation: layer normalisation that leaves the mean in (Zhang and Sennrich, 2019)."""

from __future__ import annotations

import math

import numpy as np

from ..errors import ArgumentError, ShapeError
from ..op import primitive
from ..spec import Spec
from ..tensor import Tensor
from . import checks
from .elementwise import astype
from .reduce import mean, upcast
from .source import Array
from .spread import exact_scale
from .transcendental import sqrt


@primitive
def rms_normalize(x: Array, gamma: Array, *, eps: float) -> Array:
    """`gamma * x / sqrt(mean(x**2) + eps)` along the last axis."""
    x = x.astype(np.float64)
    scale = np.ldexp(0.5, np.frexp(np.abs(x).max(-1, keepdims=True, initial=math.sqrt(eps)))[1])
    x = x / scale  # so that no square overflows. A power of two rounds nothing
    squares = np.square(x).sum(-1, keepdims=True) / x.shape[-1]
    return x / np.sqrt(squares + eps / scale / scale) * gamma


@rms_normalize.infer
def _(x: Spec, gamma: Spec, *, eps: float) -> Spec:
    checks.floating(x, gamma)
    if not eps >= 0:
        raise ArgumentError(f"eps must be 0 or more, not {eps}")
    if not x.shape or gamma.shape != x.shape[-1:]:
        raise ShapeError(f"gamma {gamma.shape} must match the last axis of the input {x.shape}")
    return x


@rms_normalize.expand
def _(x: Tensor, gamma: Tensor, *, eps: float) -> Tensor:
    last, wide = (x.ndim - 1,), upcast(x)
    scale = exact_scale(wide, last, at_least=math.sqrt(eps))
    wide = wide / scale
    rms = sqrt(mean(wide * wide, last, keepdims=True) + eps / scale / scale)
    return astype(wide / rms * upcast(gamma), x.dtype)
