"""A whole stack of layers as the one operator `RNN`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from .. import ndarray
from .._core.errors import ShapeError
from .._mxnet.frontend.checks import one_of
from .._mxnet.operators.legacy.network.recurrent import Stack
from ..gluon.rnn._sequences import Steps
from ..initializer._fused import GATE_NAMES, FusedRNN, pieces_of
from ._cell import BaseRNNCell, RNNParams, sym, taken
from ._containers import BidirectionalCell, DropoutCell, SequentialRNNCell
from ._gated import GRUCell, LSTMCell, RNNCell

_CELLS: dict[str, Any] = {"lstm": LSTMCell, "gru": GRUCell, "rnn_tanh": RNNCell}
_CELLS["rnn_relu"] = partial(RNNCell, activation="relu")
_SETTINGS = "state_size", "num_layers", "mode", "bidirectional", "p", "state_outputs"


class FusedRNNCell(BaseRNNCell):
    """Layers of the `mode` "lstm", "gru", "rnn_tanh" or "rnn_relu", with all weights in one vector.

    It can only `unroll`, which gives the final states only with `get_next_state`.
    """

    def __init__(
        self,
        num_hidden: int,
        num_layers: int = 1,
        mode: str = "lstm",
        bidirectional: bool = False,
        dropout: float = 0.0,
        get_next_state: bool = False,
        forget_bias: float = 1.0,
        prefix: str | None = None,
        params: RNNParams | None = None,
    ) -> None:
        one_of("mode", mode, *_CELLS)
        super().__init__(f"{mode}_" if prefix is None else prefix, params)
        sizes = num_hidden, num_layers, mode, bool(bidirectional)
        self._stack = Stack(*sizes, dropout, bool(get_next_state))
        self._parameter = self.params.get("parameters", init=FusedRNN(None, *sizes, forget_bias))

    @property
    def state_info(self) -> list[dict[str, Any]]:
        """The states of all the layers, as (layers and directions, batch, hidden)."""
        return [{"shape": shape, "__layout__": "LNC"} for shape in self._stack.state_shapes(0)]

    def unpack_weights(self, args: Mapping[str, Any]) -> dict[str, Any]:
        found = dict(args)
        pieces = pieces_of(taken(found, self._parameter.name), self._stack, self._prefix)
        return found | {name: piece.copy() for name, piece in pieces.items()}

    def pack_weights(self, args: Mapping[str, Any]) -> dict[str, Any]:
        found, gate = dict(args), GATE_NAMES.get(self._stack.mode, ("",))[0]
        first = taken(dict(args), f"{self._prefix}l0_i2h{gate}_weight")
        size = self._stack.parameter_count(first.shape[1])
        vector = ndarray.zeros(size, first.context, first.dtype)
        for name, piece in pieces_of(vector, self._stack, self._prefix).items():
            if (value := taken(found, name)).shape != piece.shape:
                raise ShapeError(f"{name!r} must have the shape {piece.shape}, not {value.shape}")
            piece[...] = value
        return found | {self._parameter.name: vector}

    def _unroll(self, steps: Steps, inputs: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        def by_time(x: Any) -> Any:  # or back again
            return sym.swapaxes(x, dim1=0, dim2=1) if steps.axis else x

        settings = {name: getattr(self._stack, name) for name in _SETTINGS}
        arguments = by_time(steps.merge(inputs)), self._parameter, *states
        outputs, *after = sym.RNN(*arguments, **settings, name=f"{self._prefix}rnn")
        return by_time(outputs), after

    def unfuse(self) -> SequentialRNNCell:
        """The same layers as cells that can take single steps."""
        stack, layers = self._stack, SequentialRNNCell()
        for layer in range(stack.num_layers):
            prefixes = [f"{self._prefix}{way}{layer}_" for way in stack.directions]
            cells = [_CELLS[stack.mode](stack.state_size, prefix=each) for each in prefixes]
            if stack.bidirectional:
                name = f"{self._prefix}bi_l{layer}_"
                cells = [BidirectionalCell(cells[0], cells[1], output_prefix=name)]
            layers.add(cells[0])
            if stack.p and layer < stack.num_layers - 1:
                layers.add(DropoutCell(stack.p))
        return layers
