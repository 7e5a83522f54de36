"""Embeddings, dropout and flattening."""

from __future__ import annotations

from typing import Any

from ..._mxnet.frontend.checks import count, probability
from ..block import HybridBlock


class Embedding(HybridBlock):
    """A table of `input_dim` learned vectors of size `output_dim`. Each index picks its row."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: Any = "float32",
        weight_initializer: Any = None,
        sparse_grad: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        shape = count("input_dim", input_dim), count("output_dim", output_dim)
        self._kwargs = {"input_dim": shape[0], "output_dim": shape[1], "sparse_grad": sparse_grad}
        self.weight = self._declare(
            "weight",
            shape=shape,
            init=weight_initializer,
            dtype=dtype,
            grad_stype="row_sparse" if sparse_grad else "default",
        )

    def hybrid_forward(self, F: Any, x: Any, weight: Any) -> Any:
        return F.Embedding(x, weight, dtype=self.weight.dtype, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        rows, size = self.weight.shape
        return f"{type(self).__name__}({rows} -> {size}, {self.weight.dtype.__name__})"


class Dropout(HybridBlock):
    """In training, zero each input with probability `rate`, and scale up the rest to make up.

    One draw is shared along each of `axes`. In prediction the input passes unchanged.
    """

    def __init__(self, rate: float, axes: Any = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._rate, self._axes = probability("the rate", rate), axes

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Dropout(x, p=self._rate, axes=self._axes, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p = {self._rate}, axes={self._axes})"


class Flatten(HybridBlock):
    """Keep the batch axis and merge all the others."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Flatten(x)

    def __repr__(self) -> str:
        return type(self).__name__
