"""What all losses share: weights, and the mean over each example."""

from __future__ import annotations

import numbers
from typing import Any

from ..._core.errors import ArgumentError
from ..._mxnet.frontend.binder import for_any_kind
from ..block import HybridBlock

TINY = 1e-12  # keeps logarithms and quotients finite


label_like = for_any_kind("_label_like")
weighted_loss = for_any_kind("_weighted_loss")
class_loss = for_any_kind("_class_loss")
token_loss = for_any_kind("_token_loss")
in_range = for_any_kind("_in_range")
times_or_zero = for_any_kind("_times_or_zero")


def reshape_like(F: Any, x: Any, y: Any) -> Any:
    """`x` in the shape of `y`."""
    return label_like(x, y)


def apply_weighting(F: Any, loss: Any, weight: Any = None, sample_weight: Any = None) -> Any:
    """`loss * weight * sample_weight`, with no mean taken."""
    weight = 1 if weight is None else weight
    return weighted_loss(loss, sample_weight, weight=weight, average=False)


def softplus(F: Any, x: Any) -> Any:
    return F.Activation(x, act_type="softrelu")


class Loss(HybridBlock):
    """The base class of losses. Define `forward` or `hybrid_forward`."""

    def __init__(self, weight: float | None = None, batch_axis: int = 0, **kwargs: Any) -> None:
        """`weight` is a factor on the whole loss, and `batch_axis` runs over the examples.

        A call gives one number for each example. Its arguments are those of `hybrid_forward`
        after `F`: usually `loss(pred, label, sample_weight=None)`.
        """
        super().__init__(**kwargs)
        self._weight, self._batch_axis = weight, batch_axis

    def _factor(self) -> float:
        if not isinstance(self._weight, (numbers.Real, type(None))):
            raise ArgumentError(
                f"the weight of a loss is one number, not a {type(self._weight).__name__}",
                hint="Pass an array of weights with each call, as sample_weight.",
            )
        return 1.0 if self._weight is None else self._weight

    def _labels(self, kind: str, label: Any, pred: Any, sample_weight: Any) -> Any:
        """`label` in the shape of `pred`, after a check that its values are of this kind."""
        label = label_like(label, pred)
        return in_range(label, pred, sample_weight, kind=kind, batch_axis=self._batch_axis)

    def _per_example(self, loss: Any, sample_weight: Any, factor: float = 1) -> Any:
        weight = factor * self._factor()
        return weighted_loss(loss, sample_weight, weight=weight, batch_axis=self._batch_axis)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_axis={self._batch_axis}, w={self._weight})"


class MarginLoss(Loss):
    """A loss that is 0 once a prediction is right by `margin`."""

    def __init__(
        self, margin: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin
