"""Checkpoints with an array for each gate, which fused and unfused cells can both load."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from .._mxnet.symbol.checkpoints import load_checkpoint, save_checkpoint
from ..callback import _every
from ._cell import BaseRNNCell


def _listed(cells: Any) -> Any:
    return [cells] if isinstance(cells, BaseRNNCell) else cells


def save_rnn_checkpoint(
    cells: Any, prefix: Any, epoch: int, symbol: Any, arg_params: Any, aux_params: Any
) -> None:
    """`model.save_checkpoint`, with the weights of a cell, or of a list of cells, unpacked."""
    for cell in _listed(cells):
        arg_params = cell.unpack_weights(arg_params)
    save_checkpoint(prefix, epoch, symbol, arg_params, aux_params)


def load_rnn_checkpoint(cells: Any, prefix: Any, epoch: int) -> tuple[Any, Any, Any]:
    """`model.load_checkpoint`, with the weights packed for these cells."""
    symbol, arg_params, aux_params = load_checkpoint(prefix, epoch)
    for cell in _listed(cells):
        arg_params = cell.pack_weights(arg_params)
    return symbol, arg_params, aux_params


def do_rnn_checkpoint(cells: Any, prefix: Any, period: int = 1) -> Callable[..., None]:
    """For the end of an epoch: `save_rnn_checkpoint` every `period` epochs."""
    return _every(period, partial(save_rnn_checkpoint, cells, prefix))
