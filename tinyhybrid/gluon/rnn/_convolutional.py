"""Cells whose inputs and states are images, with convolutions in place of dense layers."""

from __future__ import annotations

from typing import Any

from ..._core.errors import ArgumentError
from ..._mxnet.frontend.checks import counts
from ._gated import GatedCell, GRUCell, LSTMCell, RNNCell


class ConvolutionalCell(GatedCell):
    """A recurrent cell with convolutions in place of its dense layers (Shi et al., 2015)."""

    _rank: int

    def __init__(
        self,
        input_shape: tuple[int, ...],
        hidden_channels: int,
        i2h_kernel: Any,
        h2h_kernel: Any,
        i2h_pad: Any = 0,
        i2h_dilate: Any = 1,
        h2h_dilate: Any = 1,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        conv_layout: str | None = None,
        activation: Any = "tanh",
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        """
        Parameters
        ----------
        input_shape : tuple of int
            The shape of one step of one example, in the order of `conv_layout`.
        i2h_kernel, i2h_pad, i2h_dilate : int or tuple of int
            The convolution of the input, which decides the size of the states.
        h2h_kernel, h2h_dilate : int or tuple of int
            That of the state. The kernel must be odd: it is padded so that the shape is kept.
        conv_layout : str
            Channels first, as in "NCHW" (the default), or last ("NHWC").
        """
        space = "DHW"[-self._rank :]
        self._state_layout = layout = conv_layout or f"NC{space}"
        if layout not in (f"NC{space}", f"N{space}C") or len(input_shape) != len(layout) - 1:
            raise ArgumentError(f"input_shape {input_shape} does not suit the layout {layout!r}")
        kernel = counts("h2h_kernel", h2h_kernel, self._rank)
        dilate = counts("h2h_dilate", h2h_dilate, self._rank)
        if not all(size % 2 for size in kernel):
            raise ArgumentError(f"h2h_kernel must be odd, not {h2h_kernel}")
        same = tuple(gap * (size // 2) for size, gap in zip(kernel, dilate, strict=True))
        self._windows = {
            "i2h": (
                counts("i2h_kernel", i2h_kernel, self._rank),
                counts("i2h_pad", i2h_pad, self._rank, least=0),
                counts("i2h_dilate", i2h_dilate, self._rank),
            ),
            "h2h": (kernel, same, dilate),
        }
        self._space = list(input_shape)
        channels = self._space.pop(layout.index("C") - 1)
        weights = i2h_weight_initializer, h2h_weight_initializer
        biases = i2h_bias_initializer, h2h_bias_initializer
        GatedCell.__init__(
            self, hidden_channels, *weights, *biases, channels, prefix, params, activation
        )
        self.i2h_weight._layout = self.h2h_weight._layout = "OIK" if layout[1] == "C" else "OKI"

    def _with_channels(self, channels: int, space: Any) -> tuple[int, ...]:
        return (channels, *space) if self._state_layout[1] == "C" else (*space, channels)

    def _weight_tails(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return (
            self._with_channels(self._input_size, self._windows["i2h"][0]),
            self._with_channels(self._hidden_size, self._windows["h2h"][0]),
        )

    def _state_shapes(self) -> list[tuple[int, ...]]:
        axes = zip(self._space, *self._windows["i2h"], strict=True)
        space = [size + 2 * pad - gap * (kernel - 1) for size, kernel, pad, gap in axes]
        return [self._with_channels(self._hidden_size, space)] * len(super()._state_shapes())

    def infer_shape(self, i: Any, x: Any = None, is_bidirect: bool = False) -> None:
        """Its shapes all follow from `input_shape`."""

    def _project(self, F: Any, role: str, x: Any, weight: Any, bias: Any) -> Any:
        window = dict(zip(("kernel", "pad", "dilate"), self._windows[role], strict=True))
        filters, name = self._gates * self._hidden_size, self._step_name(role)
        return F.Convolution(
            x, weight, bias, num_filter=filters, layout=self._state_layout, name=name, **window
        )

    def _alias(self) -> str:
        return f"conv_{super()._alias()}"


class Conv1DRNNCell(ConvolutionalCell, RNNCell):
    """An `RNNCell` that convolves steps of shape (batch, channels, width)."""

    _rank = 1


class Conv1DLSTMCell(ConvolutionalCell, LSTMCell):
    """An `LSTMCell` that convolves steps of shape (batch, channels, width)."""

    _rank = 1


class Conv1DGRUCell(ConvolutionalCell, GRUCell):
    """A `GRUCell` that convolves steps of shape (batch, channels, width)."""

    _rank = 1


class Conv2DRNNCell(ConvolutionalCell, RNNCell):
    """An `RNNCell` that convolves steps of shape (batch, channels, height, width)."""

    _rank = 2


class Conv2DLSTMCell(ConvolutionalCell, LSTMCell):
    """An `LSTMCell` that convolves steps of shape (batch, channels, height, width)."""

    _rank = 2


class Conv2DGRUCell(ConvolutionalCell, GRUCell):
    """A `GRUCell` that convolves steps of shape (batch, channels, height, width)."""

    _rank = 2


class Conv3DRNNCell(ConvolutionalCell, RNNCell):
    """An `RNNCell` that convolves steps of shape (batch, channels, depth, height, width)."""

    _rank = 3


class Conv3DLSTMCell(ConvolutionalCell, LSTMCell):
    """An `LSTMCell` that convolves steps of shape (batch, channels, depth, height, width)."""

    _rank = 3


class Conv3DGRUCell(ConvolutionalCell, GRUCell):
    """A `GRUCell` that convolves steps of shape (batch, channels, depth, height, width)."""

    _rank = 3
