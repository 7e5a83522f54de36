"""The last operators of Symbol networks, from before losses were blocks.

Each returns a prediction, but its backward pass gives the gradient of a loss, whatever flows in.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal

from ....._core import ops
from ....._core.errors import ShapeError
from ....._core.spec import INT64
from ....._core.state import state
from ....._core.tensor import Tensor
from ...attrs import Shape
from ...registry import Operator, operator
from ...rules import positions
from .losses import class_positions, label_like


def _one_hot(label: Tensor, like: Tensor, axis: int) -> Tensor:
    """`label` has size 1 on `axis`. Only training uses labels, so only then are they checked."""
    size = like.shape[axis]
    label = (
        ops.checked_indices(label, size, "label") if state.training else ops.astype(label, INT64)
    )
    return ops.astype(ops.equal(positions(size, axis, like.ndim), label), like.dtype)


def _count(condition: Tensor, like: Tensor) -> Tensor:
    """How many are true, but at least 1, to divide by."""
    total = ops.sum_(ops.astype(condition, INT64), axes=tuple(range(condition.ndim)))
    return ops.astype(ops.maximum(total, ops.scalar_like(total, 1)), like.dtype)


@operator("SoftmaxOutput", "Softmax")
def softmax_output(
    data: Tensor,
    label: Tensor,
    *,
    grad_scale: float = 1.0,
    ignore_label: float = -1.0,
    multi_output: bool = False,
    use_ignore: bool = False,
    preserve_shape: bool = False,
    normalization: Literal["null", "batch", "valid"] = "null",
    out_grad: bool = False,
    smooth_alpha: float = 0.0,
) -> Tensor:
    """Softmax, with the gradient of its cross-entropy with `label`, times `grad_scale`.

    The classes are on axis 1 with `multi_output`, on the last axis with `preserve_shape`, and
    otherwise on all axes but the first. Labels are class numbers, or probabilities.

    `use_ignore` gives no gradient where the label is `ignore_label`. `normalization` divides the
    gradient by the "batch" size, or by the number of "valid" labels. `smooth_alpha` moves that
    much of the target to the wrong classes. `out_grad` multiplies by the gradient that flows in.
    """
    if data.ndim < 2:
        raise ShapeError(f"the scores must be (batch, classes), not {data.shape}")
    shape, rest = data.shape, math.prod(data.shape[2:])
    if multi_output:
        lines = (shape[0], shape[1], rest)
    elif preserve_shape:
        lines = (math.prod(shape[:-1]), shape[-1], 1)
    else:
        lines = (shape[0], shape[1] * rest, 1)
    p = ops.softmax(ops.reshape(data, shape=lines), axis=1)
    if label.shape == shape:
        dx = p - label_like.function(label, p)
    else:
        label = class_positions(label, lines, 1)
        valid = ops.not_equal(ops.astype(label, p.dtype), ops.scalar_like(p, ignore_label))
        target = _one_hot(ops.keep(valid, label) if use_ignore else label, p, 1)
        if smooth_alpha:
            target = target * (1 - smooth_alpha) + (1 - target) * (smooth_alpha / (lines[1] - 1))
        dx = ops.keep(valid, p - target) if use_ignore else p - target
        if normalization == "valid":
            dx = dx / _count(valid, p)
        else:
            dx = dx / (lines[2] * (lines[0] if normalization == "batch" else 1))
    p, dx = ops.reshape(p, shape=shape), ops.reshape(dx * grad_scale, shape=shape)
    if not out_grad:
        return ops.inject_grad(p, data, dx)
    zero = data - ops.stop_gradient(data)  # whose slope is 1
    return ops.stop_gradient(p) + zero * ops.stop_gradient(dx)


@softmax_output.relate
def _(data: Shape, *, multi_output: bool, preserve_shape: bool, **_: Any) -> dict[str, Shape]:
    if multi_output:
        return {"label": data[:1] + data[2:]}
    return {"label": data[:-1] if preserve_shape else data[:1]}


def _define_regression(
    name: str, doc: str, predict: Callable[..., Tensor], slope: Callable[..., Tensor]
) -> None:
    def regression(data: Tensor, label: Tensor, *, grad_scale: float = 1.0) -> Tensor:
        y = predict(data)
        dx = slope(y - label_like.function(label, y))
        return ops.inject_grad(y, data, dx * (grad_scale / (math.prod(data.shape[1:]) or 1)))

    regression.__doc__ = f"{doc}\n\nIt is averaged within each example, and times `grad_scale`."
    Operator(name, regression).relate(
        lambda data, **_: {"label": data[:1] if data[1:] == (1,) else data}
    )


def _same(x: Tensor) -> Tensor:
    return x


_define_regression(
    "LinearRegressionOutput", "`data`, with the gradient of half the squared error.", _same, _same
)
_define_regression(
    "MAERegressionOutput", "`data`, with the gradient of the absolute error.", _same, ops.sign
)
_define_regression(
    "LogisticRegressionOutput",
    "`sigmoid(data)`, with the gradient of the binary cross-entropy.",
    ops.sigmoid,
    _same,
)


@operator("SVMOutput")
def svm_output(
    data: Tensor,
    label: Tensor,
    *,
    margin: float = 1.0,
    regularization_coefficient: float = 1.0,
    use_linear: bool = False,
) -> Tensor:
    """`data`, with the gradient of a one-against-all hinge loss, squared unless `use_linear`."""
    axis = ops.checks.normalize_axis(-1, data.ndim)
    side = _one_hot(class_positions(label, data.shape, axis), data, axis) * 2 - 1
    shortfall = ops.relu(margin - side * data)
    slope = ops.sign(shortfall) if use_linear else shortfall * 2
    return ops.inject_grad(data, data, side * slope * -regularization_coefficient)


svm_output.relate(lambda data, **_: {"label": data[:-1]})


@operator("MakeLoss", "make_loss")
def make_loss(
    data: Tensor,
    *,
    grad_scale: float = 1.0,
    valid_thresh: float = 0.0,
    normalization: Literal["null", "batch", "valid"] = "null",
) -> Tensor:
    """`data`, marked as a loss: its gradient is `grad_scale`.

    `normalization` divides that by the "batch" size, or by the number of "valid" elements, which
    are those above `valid_thresh`.
    """
    batch = max(data.shape[0], 1) if normalization == "batch" else 1
    dx = ops.full_like(data, grad_scale / batch)
    if normalization == "valid":
        dx = dx / _count(data > valid_thresh, data)
    return ops.inject_grad(data, data, dx)
