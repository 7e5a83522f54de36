"""Checkpoints of symbols: `prefix-symbol.json` with `prefix-0003.params`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from . import ndarray, symbol
from ._files.arrays import save_arrays
from ._files.atomic import expand
from ._files.reader import FormatError
from ._mxnet.frontend.checks import count
from ._mxnet.frontend.files import values_of
from ._mxnet.frontend.modes import modes

__all__ = ["BatchEndParam", "load_checkpoint", "load_params", "save_checkpoint"]
__dir__ = __all__.copy

Arrays = dict[str, Any]


class BatchEndParam(NamedTuple):
    """What a callback is told after each batch."""

    epoch: int
    nbatch: int
    eval_metric: Any
    locals: Any


def save_checkpoint(
    prefix: Any,
    epoch: int,
    symbol: symbol.Symbol | None,
    arg_params: Mapping[str, Any],
    aux_params: Mapping[str, Any] | None,
    remove_amp_cast: bool = True,
) -> None:
    """Save a symbol, unless it is None, and its arrays. If that fails, old files stay whole."""
    arrays = {f"arg:{name}": array for name, array in arg_params.items()}
    arrays.update({f"aux:{name}": array for name, array in (aux_params or {}).items()})
    graph = {} if symbol is None else {f"{expand(prefix)}-symbol.json": symbol.tojson()}
    values = values_of(arrays, keep_sparse=True)
    save_arrays(_params_file(prefix, epoch), values, modes.np_shape, beside=graph)


def load_params(prefix: Any, epoch: int) -> tuple[Arrays, Arrays]:
    """The arguments and the auxiliary states of a checkpoint, each by name."""
    name = _params_file(prefix, epoch)
    saved, found = ndarray.load(name), dict[str, Arrays](arg={}, aux={})
    for key in saved:
        if not isinstance(key, str) or not key.startswith(("arg:", "aux:")):
            raise FormatError(
                f"{name} is not a checkpoint: its names do not begin with arg: or aux:",
                hint="A file from save_parameters is read with load_parameters.",
            )
        found[key[:3]][key[4:]] = saved[key]
    return found["arg"], found["aux"]


def load_checkpoint(prefix: Any, epoch: int) -> tuple[symbol.Symbol, Arrays, Arrays]:
    """The symbol, the arguments and the auxiliary states of a checkpoint or an export."""
    return symbol.load(f"{expand(prefix)}-symbol.json"), *load_params(prefix, epoch)


def _params_file(prefix: Any, epoch: int) -> str:
    return f"{expand(prefix)}-{count('the epoch', epoch, least=0):04d}.params"
