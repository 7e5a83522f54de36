"""Layers that Gluon 2 moved to `gluon.nn`, under their Gluon 1 names."""

from ..nn import (
    Concatenate,
    HybridConcatenate,
    Identity,
    PixelShuffle1D,
    PixelShuffle2D,
    PixelShuffle3D,
    SyncBatchNorm,
)

__all__ = [
    "Concurrent",
    "HybridConcurrent",
    "Identity",
    "PixelShuffle1D",
    "PixelShuffle2D",
    "PixelShuffle3D",
    "SyncBatchNorm",
]


class Concurrent(Concatenate):
    """Give every child the same input, and join their outputs along `axis`."""


class HybridConcurrent(HybridConcatenate):
    """A `Concurrent` that `hybridize()` compiles as one graph."""
