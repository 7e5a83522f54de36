"""Layers that Gluon 2 moved to `gluon.nn`, under their Gluon 1 names."""

from typing import Any

from ..nn import (
    Concatenate,
    Embedding,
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
    "SparseEmbedding",
    "SyncBatchNorm",
]
__dir__ = __all__.copy


class Concurrent(Concatenate):
    """Give every child the same input, and join their outputs along `axis`."""


class HybridConcurrent(HybridConcatenate):
    """A `Concurrent` that `hybridize()` compiles as one graph."""


class SparseEmbedding(Embedding):
    """An `Embedding` with a row-sparse gradient, whose weight is read with `row_sparse_data`."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: Any = "float32",
        weight_initializer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(input_dim, output_dim, dtype, weight_initializer, True, **kwargs)
        self.weight._stype = "row_sparse"
