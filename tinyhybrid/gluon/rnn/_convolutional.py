"""Cells whose inputs and states are images, with convolutions in place of dense layers."""

from __future__ import annotations

from typing import Any

from ..._core.errors import ArgumentError
from ._gated import GatedCell, GRUCell, LSTMCell, RNNCell

__all__: list[str] = []


class ConvolutionalCell(GatedCell):
    """A recurrent cell with convolutions in place of its dense layers (Shi et al., 2015).

    Parameters
    ----------
    input_shape : tuple of int
        The shape of one step of one example, in the order of `conv_layout`.
    h2h_kernel : int or tuple of int
        Must be odd: it is padded so that the state keeps its shape.
    """

    _rank = 2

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
        **kwargs: Any,
    ) -> None:
        space = "DHW"[-self._rank :]
        self._state_layout = layout = conv_layout or f"NC{space}"
        if layout not in (f"NC{space}", f"N{space}C") or len(input_shape) != len(layout) - 1:
            raise ArgumentError(f"input_shape {input_shape} does not suit the layout {layout!r}")
        kernel, dilate = self._per_axis(h2h_kernel), self._per_axis(h2h_dilate)
        if not all(size % 2 for size in kernel):
            raise ArgumentError(f"h2h_kernel must be odd, not {h2h_kernel}")
        same = tuple(gap * (size // 2) for size, gap in zip(kernel, dilate, strict=True))
        self._windows = {
            "i2h": tuple(map(self._per_axis, (i2h_kernel, i2h_pad, i2h_dilate))),
            "h2h": (kernel, same, dilate),
        }
        self._space = list(input_shape)
        channels = self._space.pop(layout.index("C") - 1)
        weights = i2h_weight_initializer, h2h_weight_initializer
        biases = i2h_bias_initializer, h2h_bias_initializer
        GatedCell.__init__(self, hidden_channels, *weights, *biases, channels, **kwargs)
        self._activation = activation

    def _per_axis(self, value: Any) -> tuple[int, ...]:
        sizes = tuple(value) if isinstance(value, (tuple, list)) else (value,) * self._rank
        if len(sizes) != self._rank:
            raise ArgumentError(f"{self._rank} size(s) are needed, not {value}")
        return sizes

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

    def infer_shape(self, *args: Any, **kwargs: Any) -> None:
        """Its shapes all follow from `input_shape`."""

    def _project(self, F: Any, role: str, x: Any, weight: Any, bias: Any) -> Any:
        window = dict(zip(("kernel", "pad", "dilate"), self._windows[role], strict=True))
        filters, name = self._gates * self._hidden_size, self._step_name(role)
        return F.Convolution(
            x, weight, bias, num_filter=filters, layout=self._state_layout, name=name, **window
        )

    def _alias(self) -> str:
        return f"conv_{super()._alias()}"


for _rank in (1, 2, 3):
    for _cell in (RNNCell, LSTMCell, GRUCell):
        __all__ += [_name := f"Conv{_rank}D{_cell.__name__}"]
        _members = {"_rank": _rank, "__doc__": ConvolutionalCell.__doc__, "__module__": __name__}
        globals()[_name] = type(_name, (ConvolutionalCell, _cell), _members)
