"""A table of vectors, looked up by index."""

from __future__ import annotations

from typing import Any

from ....._core import ops
from ....._core.errors import ShapeError
from ....._core.ops.sparse import lookup
from ....._core.spec import FLOAT32
from ....._core.state import state
from ....._core.tensor import Tensor
from ...attrs import DType, Shape
from ...registry import operator


@operator("Embedding", "_npx_embedding")
def embedding(
    data: Tensor,
    weight: Tensor,
    *,
    input_dim: int,
    output_dim: int,
    dtype: DType = FLOAT32,
    sparse_grad: bool = False,
) -> Tensor:
    """Replace each index in `data` by its row of `weight`, which is (input_dim, output_dim).

    The result has the weight's dtype; `dtype` says what that is when the weight is inferred.
    With `sparse_grad`, the gradient of the weight holds only the rows that were read.
    """
    if weight.shape != (input_dim, output_dim):
        raise ShapeError(f"the weight should be {(input_dim, output_dim)}, not {weight.shape}")
    rows = ops.checked_indices(data, input_dim, "index")
    return lookup(weight, rows) if sparse_grad and state.trace is None else ops.take(weight, rows)


@embedding.relate
def _(data: Shape, *, input_dim: int, output_dim: int, **_: Any) -> dict[str, Shape]:
    return {"weight": (input_dim, output_dim)}
