"""The variables that stand for parameters in a graph of Symbols."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

from .._core.tensor import Tensor
from .._files.codes import STYPES
from .._mxnet.symbol_format import nodes
from .._mxnet.symbol_format.nodes import node_of

if TYPE_CHECKING:
    from ._parameter import Parameter

_variables: weakref.WeakKeyDictionary[Parameter, Tensor] = weakref.WeakKeyDictionary()


def hints_for(parameter: Parameter) -> dict[str, str]:
    """What the variable of a parameter says about it."""
    storage = str(STYPES.index(parameter._stype))
    notes = {"__dtype__": nodes.dtype_note(parameter._dtype), "__storage_type__": storage}
    notes.update(__lr_mult__=str(parameter.lr_mult), __wd_mult__=str(parameter.wd_mult))
    if parameter._shape is not None:
        notes["__shape__"] = str(tuple(max(size, 0) for size in parameter._shape))
    return notes


def variable_of(parameter: Parameter) -> Tensor:
    """The one variable that stands for a parameter in every graph."""
    if parameter not in _variables:
        _variables[parameter] = nodes.variable(parameter.name)
    node_of(_variables[parameter]).notes.update(hints_for(parameter))
    return _variables[parameter]
