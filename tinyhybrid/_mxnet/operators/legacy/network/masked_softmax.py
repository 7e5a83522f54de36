"""Softmax over only the positions that a mask shows."""

from __future__ import annotations

from ....._core import ops
from ....._core.errors import ShapeError
from ....._core.spec import BOOL
from ....._core.tensor import Tensor
from ...registry import Operator
from .activation import scaled_scores, softmax_where


def _define_masked(name: str, doc: str, log: bool) -> None:
    def masked(
        data: Tensor,
        mask: Tensor,
        *,
        axis: int = -1,
        temperature: float | None = None,
        normalize: bool | None = True,
    ) -> Tensor:
        if ops.checks.broadcast_shapes(mask.shape, data.shape) != data.shape:
            raise ShapeError(f"the mask {mask.shape} does not fit the scores {data.shape}")
        axis, mask = ops.checks.normalize_axis(axis, data.ndim), ops.astype(mask, BOOL)
        return softmax_where(scaled_scores(data, temperature, None, axis, mask), mask, axis, log)

    masked.__doc__ = f"{doc}\n\nThe result is computed stably whatever `normalize` says."
    Operator(name, masked, [f"_npx_{name}"])


_define_masked("masked_softmax", "`softmax` where `mask` is true, and 0 elsewhere.", log=False)
_define_masked("masked_log_softmax", "`log_softmax` where `mask` is true, else -inf.", log=True)
