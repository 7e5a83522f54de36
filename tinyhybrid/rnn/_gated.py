"""The cells that have weights. Their gates are those of Gluon's cells."""

from __future__ import annotations

from functools import partial
from typing import Any

from .._core.errors import ArgumentError
from .._mxnet.frontend.checks import count, counts
from .._mxnet.frontend.names import NameManager, Prefix, current_names
from ..gluon import rnn as blocks
from ..initializer import LSTMBias
from ..initializer._fused import GATE_NAMES
from ._cell import BaseRNNCell, RNNParams, sym

_WEIGHTS = "i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias"


class _GatedCell(BaseRNNCell):
    _block: Any  # the class of Gluon's cell
    _gate_names: tuple[str, ...] = ("",)

    def __init__(
        self, num_hidden: int, activation: Any, prefix: str, params: Any, *inits: Any
    ) -> None:
        super().__init__(prefix, params)
        self._num_hidden = count("num_hidden", num_hidden)
        self._gates = self._block(num_hidden, prefix=prefix)
        vars(self._gates).update(_activation=activation, _step_name=str)
        inits = inits or (None,) * len(_WEIGHTS)
        weights = [self.params.get(x, init=init) for x, init in zip(_WEIGHTS, inits, strict=True)]
        self._weights = {"i2h": weights[::2], "h2h": weights[1::2]}
        self._state = {"shape": (0, num_hidden), "__layout__": "NC"}

    @property
    def state_info(self) -> list[dict[str, Any]]:
        """For each state, its "shape", with 0 for the batch size, and its "__layout__"."""
        return [dict(self._state) for _ in self._gates.state_info()]

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        self._counter += 1
        with Prefix(current_names().get(f"{self._prefix}t{self._counter}_", "")):
            i2h, h2h = self._project("i2h", inputs), self._project("h2h", states[0])
            states = self._gates._advance(sym, i2h, h2h, states)
        return states[0], states

    def _project(self, role: str, x: Any) -> Any:
        rows = self._num_hidden * len(self._gate_names)
        return sym.FullyConnected(x, *self._weights[role], num_hidden=rows, name=role)


class RNNCell(_GatedCell):
    """Elman's cell: `h = activation(W x + b + U h + c)`."""

    _block = blocks.RNNCell

    def __init__(
        self,
        num_hidden: int,
        activation: Any = "tanh",
        prefix: str = "rnn_",
        params: RNNParams | None = None,
    ) -> None:
        super().__init__(num_hidden, activation, prefix, params)


class LSTMCell(_GatedCell):
    """As `gluon.rnn.LSTMCell`. The bias of its forget gate starts at `forget_bias`."""

    _block, _gate_names = blocks.LSTMCell, GATE_NAMES["lstm"]

    def __init__(
        self,
        num_hidden: int,
        prefix: str = "lstm_",
        params: RNNParams | None = None,
        forget_bias: float = 1.0,
    ) -> None:
        inits = None, None, LSTMBias(forget_bias), None
        super().__init__(num_hidden, "tanh", prefix, params, *inits)


class GRUCell(_GatedCell):
    """As `gluon.rnn.GRUCell`."""

    _block, _gate_names = blocks.GRUCell, GATE_NAMES["gru"]

    def __init__(
        self, num_hidden: int, prefix: str = "gru_", params: RNNParams | None = None
    ) -> None:
        super().__init__(num_hidden, "tanh", prefix, params)


class _ConvolutionalCell(_GatedCell):
    def __init__(
        self,
        input_shape: Any,
        num_hidden: int,
        h2h_kernel: Any = (3, 3),
        h2h_dilate: Any = (1, 1),
        i2h_kernel: Any = (3, 3),
        i2h_stride: Any = (1, 1),
        i2h_pad: Any = (1, 1),
        i2h_dilate: Any = (1, 1),
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        activation: Any = None,
        prefix: str | None = None,
        params: RNNParams | None = None,
        conv_layout: str = "NCHW",
    ) -> None:
        """`input_shape` is that of a batch. The activation is by default a leaky ReLU of 0.2."""
        activation = activation or partial(sym.LeakyReLU, act_type="leaky", slope=0.2)
        prefix = f"Conv{self._block.__name__.removesuffix('Cell')}_" if prefix is None else prefix
        weights = i2h_weight_initializer, h2h_weight_initializer
        biases = i2h_bias_initializer, h2h_bias_initializer
        super().__init__(num_hidden, activation, prefix, params, *weights, *biases)
        kernel, dilate = counts("h2h_kernel", h2h_kernel, 2), counts("h2h_dilate", h2h_dilate, 2)
        if not all(size % 2 for size in kernel):
            raise ArgumentError(f"h2h_kernel must be odd, not {h2h_kernel}")
        same = tuple(gap * (size // 2) for size, gap in zip(kernel, dilate, strict=True))
        self._windows = {
            "i2h": dict(kernel=i2h_kernel, stride=i2h_stride, pad=i2h_pad, dilate=i2h_dilate),
            "h2h": dict(kernel=kernel, pad=same, dilate=dilate),
        }
        self._gates._state_layout = conv_layout
        window = self._windows["i2h"] | {"num_filter": num_hidden, "layout": conv_layout}
        with NameManager():  # this one is only asked for its shape
            shape = sym.Convolution(sym.var("x"), **window).infer_shape(x=input_shape)[1][0]
        self._state = {"shape": (0, *shape[1:]), "__layout__": conv_layout}

    def _project(self, role: str, x: Any) -> Any:
        rows, layout = self._num_hidden * len(self._gate_names), self._gates._state_layout
        window = self._windows[role] | {"num_filter": rows, "layout": layout}
        return sym.Convolution(x, *self._weights[role], **window, name=role)


class ConvRNNCell(_ConvolutionalCell):
    """An `RNNCell` with convolutions in place of its dense layers."""

    _block = blocks.RNNCell


class ConvLSTMCell(_ConvolutionalCell):
    """An `LSTMCell` with convolutions in place of its dense layers."""

    _block, _gate_names = blocks.LSTMCell, GATE_NAMES["lstm"]


class ConvGRUCell(_ConvolutionalCell):
    """A `GRUCell` with convolutions in place of its dense layers."""

    _block, _gate_names = blocks.GRUCell, GATE_NAMES["gru"]
