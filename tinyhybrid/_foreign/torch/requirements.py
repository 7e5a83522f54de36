"""What some layers check in Python, as operators, so that the shape trace can find a cause."""

from __future__ import annotations

from typing import Any

from torch import nn

from ..._core.errors import ShapeError
from ..._core.tensor import Tensor
from .rules.layers import check_features
from .table import Translated


def _recurrent_input(x: Tensor, weight: Tensor) -> Tensor:
    check_features(x, weight, "input_size")
    return x


def _attention_input(x: Tensor, weight: Tensor) -> Tensor:
    check_features(x, weight, "embed_dim")
    return x


def _norm_input(x: Tensor, *weight: Tensor, dimensions: tuple[int, ...]) -> Tensor:
    if x.ndim not in dimensions:
        raise ShapeError(f"needs {' or '.join(map(str, dimensions))} dimensions, but got {x.shape}")
    if weight and x.ndim == max(dimensions) and x.shape[1:2] != weight[0].shape:
        raise ShapeError(f"got {x.shape[1]} channels, but num_features={weight[0].size}")
    return x


_RECURRENT = Translated("recurrent_input", _recurrent_input)
_ATTENTION = Translated("attention_input", _attention_input)
_BATCH_NORM = Translated("batch_norm_input", _norm_input)
_INSTANCE_NORM = Translated("instance_norm", _norm_input)
_DIMENSIONS = {nn.BatchNorm1d: (2, 3), nn.BatchNorm2d: (4,), nn.BatchNorm3d: (5,)}
_DIMENSIONS |= {nn.InstanceNorm1d: (2, 3), nn.InstanceNorm2d: (3, 4), nn.InstanceNorm3d: (4, 5)}


def requirement_of(module: Any) -> tuple[Translated, list[Any], dict[str, Any]] | None:
    """The operator, the weights that it takes after the input, and its attributes."""
    if isinstance(module, nn.RNNBase):
        return _RECURRENT, [module.weight_ih_l0], {}
    if isinstance(module, nn.MultiheadAttention):
        weight = module.q_proj_weight if module.in_proj_weight is None else module.in_proj_weight
        return _ATTENTION, [weight], {}
    for kind, dimensions in _DIMENSIONS.items():
        if isinstance(module, kind) and "Batch" in kind.__name__:
            return _BATCH_NORM, [], {"dimensions": dimensions}
        if isinstance(module, kind):
            return _INSTANCE_NORM, [module.weight] * module.affine, {"dimensions": dimensions}
    return None
