"""Convolutions that learn where to look, as well as what to look for."""

from __future__ import annotations

import math
from typing import Any

from ..._mxnet.frontend.checks import count, counts, one_of, size_or_unknown
from ..._mxnet.operators.legacy.network.convolution import weight_shape
from ..._mxnet.operators.legacy.network.layout import check_axes
from ..block import HybridBlock
from ..nn._activations import activation_of

__all__ = ["DeformableConvolution", "ModulatedDeformableConvolution"]
__dir__ = __all__.copy


class DeformableConvolution(HybridBlock):
    """A `Conv2D` whose taps are moved by offsets, which a second convolution finds in the input.

    Parameters
    ----------
    num_deformable_group : int
        Split the input channels into this many groups, each with offsets of its own.
    offset_weight_initializer, offset_bias_initializer, offset_use_bias
        For the second convolution. From zeros, the layer starts as an ordinary `Conv2D`.

    The other arguments are those of `Conv2D`.
    """

    _numbers_per_tap = 2

    def __init__(
        self,
        channels: int,
        kernel_size: Any = (1, 1),
        strides: Any = (1, 1),
        padding: Any = (0, 0),
        dilation: Any = (1, 1),
        groups: int = 1,
        num_deformable_group: int = 1,
        layout: str = "NCHW",
        use_bias: bool = True,
        in_channels: int = 0,
        activation: str | None = None,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        offset_weight_initializer: Any = "zeros",
        offset_bias_initializer: Any = "zeros",
        offset_use_bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        one_of("the layout", layout, "NCHW")
        self._window: dict[str, Any] = {
            "kernel": counts("kernel_size", kernel_size, 2),
            "stride": counts("strides", strides, 2),
            "dilate": counts("dilation", dilation, 2),
            "pad": counts("padding", padding, 2, least=0),
            "num_group": count("groups", groups),
        }
        self._channels = count("channels", channels)
        self._deformable_groups = count("num_deformable_group", num_deformable_group)
        self._taps = self._deformable_groups * math.prod(self._window["kernel"])
        self._offset_channels = self._numbers_per_tap * self._taps
        inputs = size_or_unknown("in_channels", in_channels)
        self.offset_weight, self.offset_bias = self._declare_filters(
            "offset",
            self._weight_shape(inputs, self._offset_channels),
            offset_use_bias,
            (offset_weight_initializer, offset_bias_initializer),
        )
        self.deformable_conv_weight, self.deformable_conv_bias = self._declare_filters(
            "deformable_conv",
            self._weight_shape(inputs, self._channels),
            use_bias,
            (weight_initializer, bias_initializer),
        )
        self.act = activation_of(self, activation)

    def _alias(self) -> str:
        return "deformable_conv"

    def _declare_filters(self, name: str, shape: Any, use_bias: bool, inits: Any) -> Any:
        weight = self._declare(f"{name}_weight", shape=shape, init=inits[0])
        bias = self._declare(f"{name}_bias", shape=shape[:1], init=inits[1]) if use_bias else None
        return weight, bias

    def _weight_shape(self, inputs: int, outputs: int) -> tuple[int, ...]:
        kernel, groups = self._window["kernel"], self._window["num_group"]
        return weight_shape(inputs, outputs, kernel, groups, last=False, transposed=False)

    def infer_shape(self, x: Any) -> None:
        check_axes(x.shape, "NCHW", 2)
        self.offset_weight.shape = self._weight_shape(x.shape[1], self._offset_channels)
        self.deformable_conv_weight.shape = self._weight_shape(x.shape[1], self._channels)

    def hybrid_forward(
        self,
        F: Any,
        x: Any,
        offset_weight: Any,
        deformable_conv_weight: Any,
        offset_bias: Any = None,
        deformable_conv_bias: Any = None,
    ) -> Any:
        sizes = {"num_filter": self._offset_channels, "no_bias": offset_bias is None}
        offsets = F.Convolution(x, offset_weight, offset_bias, **sizes, **self._window)
        y = self._convolve(
            F,
            x,
            offsets,
            weight=deformable_conv_weight,
            bias=deformable_conv_bias,
            no_bias=deformable_conv_bias is None,
            num_filter=self._channels,
            num_deformable_group=self._deformable_groups,
            name="fwd",
            **self._window,
        )
        return y if self.act is None else self.act(y)

    def _convolve(self, F: Any, x: Any, offsets: Any, **arguments: Any) -> Any:
        return F.contrib.DeformableConvolution(x, offsets, **arguments)

    def __repr__(self) -> str:
        window = self._window
        inputs = max(self.offset_weight.shape[1], 0) * window["num_group"]
        sizes = f"kernel_size={window['kernel']}, stride={window['stride']}"
        return f"{type(self).__name__}({inputs or None} -> {self._channels}, {sizes})"


class ModulatedDeformableConvolution(DeformableConvolution):
    """A `DeformableConvolution` that also learns a factor between 0 and 2 for each tap."""

    _numbers_per_tap = 3

    def _alias(self) -> str:
        return "modulated_deformable_conv"

    def _convolve(self, F: Any, x: Any, offsets: Any, **arguments: Any) -> Any:
        steps = F.slice_axis(offsets, axis=1, begin=0, end=2 * self._taps)
        factors = F.sigmoid(F.slice_axis(offsets, axis=1, begin=2 * self._taps, end=None)) * 2
        return F.contrib.ModulatedDeformableConvolution(x, steps, factors, **arguments)
