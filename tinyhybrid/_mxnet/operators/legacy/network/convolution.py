"""Convolution and transposed convolution, in one to three spatial axes."""

from __future__ import annotations

from typing import Any

from ....._core import ops
from ....._core.errors import ArgumentError, ShapeError
from ....._core.tensor import Tensor
from ...attrs import Shape
from ...registry import operator
from .dense import NEEDS_BIAS, with_bias
from .layout import channels_back, channels_first, check_axes, per_axis


def weight_shape(
    inputs: int, outputs: int, kernel: Shape, groups: int, last: bool, transposed: bool
) -> Shape:
    """The shape of the weight that turns `inputs` channels into `outputs`."""
    for count, side in ((inputs, "input"), (outputs, "output")):
        if groups < 1 or count % groups:
            raise ShapeError(f"{count} {side} channels do not split into {groups} equal groups")
    whole, split = (inputs, outputs // groups) if transposed else (outputs, inputs // groups)
    return (whole, *kernel, split) if last else (whole, split, *kernel)


def check_weight(
    data: Shape, weight: Shape, outputs: int, kernel: Shape, groups: int, last: bool, back: bool
) -> None:
    axis = -1 if last else 1
    if len(weight) == len(data):
        expected = weight[0] if back else weight[axis] * groups
        if data[axis] != expected and groups > 0:
            misplaced = not last and data[-1] == expected
            raise ShapeError(
                f"got {data[axis]} input channels, but its weight {weight} expects {expected}",
                hint=f"The input has shape {data}. "
                + (
                    "Its channels seem to come last: transpose them to axis 1."
                    if misplaced
                    else f"Set in_channels={data[axis]}, or leave it out to have it inferred."
                ),
            )
    wanted = weight_shape(data[axis], outputs, kernel, groups, last, back)
    if weight != wanted:
        raise ShapeError(
            f"{outputs} filters of size {kernel} need a weight of shape {wanted}, not {weight}"
        )


def window_of(kernel: Shape, stride: Shape, dilate: Shape, pad: Shape) -> ops.Window:
    rank = len(kernel)
    stride, pad = per_axis("stride", stride, rank, 1), per_axis("pad", pad, rank, 0)
    return ops.Window(kernel, stride, pad, pad, per_axis("dilate", dilate, rank, 1))


@operator("Convolution", "Convolution_v1", "_npx_convolution", needs=NEEDS_BIAS)
def convolution(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    kernel: Shape,
    stride: Shape = (),
    dilate: Shape = (),
    pad: Shape = (),
    num_filter: int,
    num_group: int = 1,
    no_bias: bool = False,
    layout: str | None = None,
) -> Tensor:
    """Slide `num_filter` filters over `data`, which is (batch, channels, *spatial).

    `weight` is (num_filter, channels / num_group, *kernel). Each spatial size becomes
    `(size + 2 * pad - dilate * (kernel - 1) - 1) // stride + 1`. With a `layout` such as "NHWC",
    axis 1 of the data and of the weight comes last instead.
    """
    last = check_axes(data.shape, layout, len(kernel))
    check_weight(data.shape, weight.shape, num_filter, kernel, num_group, last, back=False)
    x, w = channels_first(data, last), channels_first(weight, last)
    y = ops.conv(x, w, window=window_of(kernel, stride, dilate, pad), groups=num_group)
    return channels_back(with_bias(y, bias, no_bias, 1), last)


@operator("Deconvolution", "_npx_deconvolution", needs=NEEDS_BIAS)
def deconvolution(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    kernel: Shape,
    stride: Shape = (),
    dilate: Shape = (),
    pad: Shape = (),
    adj: Shape = (),
    target_shape: Shape = (),
    num_filter: int,
    num_group: int = 1,
    no_bias: bool = True,
    layout: str | None = None,
) -> Tensor:
    """Transposed convolution: each input element stamps a copy of the filters on the output.

    `weight` is (channels, num_filter / num_group, *kernel). Each spatial size becomes
    `(size - 1) * stride + dilate * (kernel - 1) + 1 - 2 * pad + adj`, unless `target_shape` gives
    the sizes, and so takes the place of `pad` and `adj`.
    """
    rank = len(kernel)
    last = check_axes(data.shape, layout, rank)
    check_weight(data.shape, weight.shape, num_filter, kernel, num_group, last, back=True)
    x, w = channels_first(data, last), channels_first(weight, last)
    window, adj = window_of(kernel, stride, dilate, pad), per_axis("adj", adj, rank, 0)
    axes = range(rank)
    whole = tuple((x.shape[2 + i] - 1) * window.stride[i] + window.reach[i] for i in axes)
    if any(target_shape):
        size = per_axis("target_shape", target_shape, rank, 0)
        cut = [whole[i] - size[i] for i in axes]
        if min(cut) < 0:
            raise ShapeError(f"target_shape {size} is larger than the unpadded output {whole}")
        before, after = tuple((n + 1) // 2 for n in cut), tuple(n // 2 for n in cut)
        window = window._replace(before=before, after=after)
    else:
        if not all(0 <= adj[i] < max(window.stride[i], 1) for i in axes):
            raise ArgumentError(f"the output padding {adj} must be below the stride {stride or 1}")
        size = tuple(whole[i] - 2 * window.before[i] + adj[i] for i in axes)
    if min(size) < 1:
        raise ShapeError(f"padding {window.before} leaves nothing of the output {whole}")
    y = ops.conv_data_grad(x, w, size=size, window=window, groups=num_group)
    return channels_back(with_bias(y, bias, no_bias, 1), last)


def related_shapes(data: Shape, attrs: dict[str, Any], transposed: bool) -> dict[str, Shape]:
    kernel, outputs = attrs["kernel"], attrs["num_filter"]
    last = check_axes(data, attrs["layout"], len(kernel))
    inputs = data[-1 if last else 1]
    weight = {"weight": weight_shape(inputs, outputs, kernel, attrs["num_group"], last, transposed)}
    return weight if attrs["no_bias"] else {**weight, "bias": (outputs,)}


convolution.relate(lambda data, **attrs: related_shapes(data, attrs, transposed=False))
deconvolution.relate(lambda data, **attrs: related_shapes(data, attrs, transposed=True))
