"""`FullyConnected` and `Embedding`, for weights that are stored as codes: see `ops/codes.py`.

If there are `scales`, each row of codes is multiplied by its own.
"""

from __future__ import annotations

import math

from ..._core import ops
from ..._core.tensor import Tensor
from .legacy.network.dense import features_of, misfit
from .registry import operator


@operator("_compact_dense")
def compact_dense(
    data: Tensor, codes: Tensor, scales: Tensor | None = None, *, flatten: bool = True
) -> Tensor:
    """`data @ weight.T`."""
    features, units = features_of(data.shape, flatten), codes.shape[0]
    if codes.shape != (units, features):
        raise misfit(data.shape, features, codes.shape, units)
    batch = data.shape[:1] if flatten else data.shape[:-1]
    rows = ops.reshaped(data, (math.prod(batch), features))
    y = ops.reshaped(ops.matmul_narrow(rows, codes, transpose_b=True), (*batch, units))
    return y if scales is None else y * scales


@operator("_compact_embedding")
def compact_embedding(data: Tensor, codes: Tensor, scales: Tensor | None = None) -> Tensor:
    """The rows of the weight that `data` numbers."""
    rows = ops.checked_indices(data, codes.shape[0], "index")
    y = ops.widen(ops.take(codes, rows))
    return y if scales is None else y * ops.reshape(ops.take(scales, rows), shape=(*rows.shape, 1))
