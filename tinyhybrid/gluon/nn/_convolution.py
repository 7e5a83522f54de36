"""Convolution layers. Those of each kind differ only in their number of spatial axes."""

from __future__ import annotations

from typing import Any

from ..._core.errors import ArgumentError
from ..._mxnet.frontend.checks import count, counts, size_or_unknown
from ..._mxnet.operators.legacy.network.convolution import weight_shape
from ..._mxnet.operators.legacy.network.layout import CHANNELS_FIRST, check_axes, is_channels_last
from ..block import HybridBlock
from ._activations import activation_of


class _Conv(HybridBlock):
    _rank: int
    _op_name = "Convolution"

    def __init__(
        self,
        channels: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        layout: str | None = None,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        """
        Parameters
        ----------
        channels : int
            The number of filters, and so of output channels.
        kernel_size, strides, padding, dilation : int or tuple of int
            One number for all spatial axes, or one for each.
        groups : int
            Split the channels into this many groups, each with filters of its own.
        layout : str
            The order of the axes: channels first, as in "NCHW" (the default), or last ("NHWC").
        activation : str, optional
            As for `Activation`.
        in_channels : int
            The number of input channels. By default it is taken from the first batch.
        """
        super().__init__(**kwargs)
        self._channels = count("channels", channels)
        self._in_channels = size_or_unknown("in_channels", in_channels)
        self._kwargs: dict[str, Any] = {
            "kernel": counts("kernel_size", kernel_size, self._rank),
            "stride": counts("strides", strides, self._rank),
            "dilate": counts("dilation", dilation, self._rank),
            "pad": counts("padding", padding, self._rank, least=0),
            "num_filter": self._channels,
            "num_group": count("groups", groups),
            "no_bias": not use_bias,
            "layout": layout or CHANNELS_FIRST[self._rank],
        }
        self._channel_axis = -1 if is_channels_last(layout, self._rank) else 1
        shape = self._weight_shape(self._in_channels)
        self.weight = self._declare("weight", shape=shape, init=weight_initializer)
        first, second = "IO" if self._op_name == "Deconvolution" else "OI"
        self.weight._layout = (
            f"{first}K{second}" if self._channel_axis == -1 else f"{first}{second}K"
        )
        self.bias = (
            self._declare("bias", shape=(self._channels,), init=bias_initializer)
            if use_bias
            else None
        )
        self.act = activation_of(self, activation)

    def _alias(self) -> str:
        return "conv"

    def _weight_shape(self, inputs: int) -> tuple[int, ...]:
        kernel, groups = self._kwargs["kernel"], self._kwargs["num_group"]
        last, transposed = self._channel_axis == -1, self._op_name == "Deconvolution"
        return weight_shape(inputs, self._channels, kernel, groups, last, transposed)

    def infer_shape(self, x: Any) -> None:
        check_axes(x.shape, self._kwargs["layout"], self._rank)
        self.weight.shape = self._weight_shape(x.shape[self._channel_axis])

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        y = getattr(F, self._op_name)(x, weight, bias, name="fwd", **self._kwargs)
        return y if self.act is None else self.act(y)

    def __repr__(self) -> str:
        settings, groups = self._kwargs, self._kwargs["num_group"]
        transposed = self._op_name == "Deconvolution"
        inputs = self.weight.shape[0 if transposed else self._channel_axis]
        inputs *= groups if inputs > 0 and not transposed else 1
        parts = [
            f"{inputs or None} -> {self._channels}",
            f"kernel_size={settings['kernel']}",
            f"stride={settings['stride']}",
            any(settings["pad"]) and f"padding={settings['pad']}",
            max(settings["dilate"]) > 1 and f"dilation={settings['dilate']}",
            any(settings.get("adj", ())) and f"output_padding={settings['adj']}",
            groups > 1 and f"groups={groups}",
            self.bias is None and "bias=False",
            self.act,
        ]
        return f"{type(self).__name__}({', '.join(str(part) for part in parts if part)})"


class _ConvTranspose(_Conv):
    _op_name = "Deconvolution"

    def __init__(
        self,
        channels: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        layout: str | None = None,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        """The arguments are those of the convolution that this reverses.

        Several input sizes give a strided convolution the same output size. `output_padding`,
        which is less than the stride, chooses among them.
        """
        super().__init__(
            channels,
            kernel_size,
            strides,
            padding,
            dilation,
            groups,
            layout,
            activation,
            use_bias,
            weight_initializer,
            bias_initializer,
            in_channels,
            **kwargs,
        )
        self.outpad = counts("output_padding", output_padding, self._rank, least=0)
        if any(pad >= step for pad, step in zip(self.outpad, self._kwargs["stride"], strict=True)):
            raise ArgumentError(f"output_padding {self.outpad} must be below the strides {strides}")
        self._kwargs["adj"] = self.outpad


class Conv1D(_Conv):
    """Slide learned filters along sequences of shape (batch, channels, width)."""

    _rank = 1


class Conv2D(_Conv):
    """Slide learned filters over images of shape (batch, channels, height, width).

    Each side becomes `(size + 2 * padding - dilation * (kernel_size - 1) - 1) // strides + 1`.
    """

    _rank = 2


class Conv3D(_Conv):
    """Slide learned filters through volumes of shape (batch, channels, depth, height, width)."""

    _rank = 3


class Conv1DTranspose(_ConvTranspose):
    """The transpose of `Conv1D`, which lengthens where that shortens."""

    _rank = 1


class Conv2DTranspose(_ConvTranspose):
    """The transpose of `Conv2D`, which enlarges where that shrinks.

    Each side becomes
    `(size - 1) * strides + dilation * (kernel_size - 1) + 1 - 2 * padding + output_padding`.
    """

    _rank = 2


class Conv3DTranspose(_ConvTranspose):
    """The transpose of `Conv3D`, which enlarges where that shrinks."""

    _rank = 3
