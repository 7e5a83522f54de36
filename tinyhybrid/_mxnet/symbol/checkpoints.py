"""Checkpoints of symbols: `prefix-symbol.json` with `prefix-0003.params`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._files.arrays import save_arrays
from ..._files.atomic import expand
from ..._files.reader import FormatError
from ..frontend.checks import count
from ..frontend.files import load, values_of
from ..frontend.modes import modes
from ..symbol_format.read import load_symbol
from .handle import Symbol, symbol_of

Arrays = dict[str, Any]


def save_checkpoint(
    prefix: Any,
    epoch: int,
    symbol: Symbol | None,
    arg_params: Mapping[str, Any],
    aux_params: Mapping[str, Any] | None,
    remove_amp_cast: bool = True,
) -> None:
    """Save a symbol, unless it is None, and its arrays. If that fails, old files stay whole."""
    graph = {} if symbol is None else {f"{expand(prefix)}-symbol.json": symbol.tojson()}
    values = values_of(tagged(arg_params, aux_params), keep_sparse=True)
    save_arrays(file_of(prefix, epoch), values, modes.np_shape, beside=graph)


def load_params(prefix: Any, epoch: int) -> tuple[Arrays, Arrays]:
    """The arguments and the auxiliary states of a checkpoint, each by name."""
    return read_params(file_of(prefix, epoch))


def load_checkpoint(prefix: Any, epoch: int) -> tuple[Symbol, Arrays, Arrays]:
    """The symbol, the arguments and the auxiliary states of a checkpoint or an export."""
    return symbol_of(load_symbol(f"{expand(prefix)}-symbol.json")), *load_params(prefix, epoch)


def file_of(prefix: Any, epoch: int, ending: str = "params") -> str:
    return f"{expand(prefix)}-{count('the epoch', epoch, least=0):04d}.{ending}"


def tagged(arg_params: Mapping[str, Any], aux_params: Mapping[str, Any] | None) -> Arrays:
    arrays = {f"arg:{name}": array for name, array in arg_params.items()}
    return arrays | {f"aux:{name}": array for name, array in (aux_params or {}).items()}


def read_params(name: Any) -> tuple[Arrays, Arrays]:
    saved, found = load(name), dict[str, Arrays](arg={}, aux={})
    for key in saved:
        if not isinstance(key, str) or not key.startswith(("arg:", "aux:")):
            raise FormatError(
                f"{name} is not a checkpoint: its names do not begin with arg: or aux:",
                hint="A file from save_parameters is read with load_parameters.",
            )
        found[key[:3]][key[4:]] = saved[key]
    return found["arg"], found["aux"]
