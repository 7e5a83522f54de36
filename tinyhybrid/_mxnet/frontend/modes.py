"""MXNet's per-thread switches. They are out of reach of the operators and the compiler."""

from __future__ import annotations

from typing import Any

from ..._core.state import SETTINGS, PerThread


class Modes(PerThread):
    np_array = False  # which kind of array to make where no input can decide
    np_shape = False  # whether an unknown size is reported as -1 or as 0
    traced_symbols = True  # in a trace, Gluon 1's code gets `mx.sym` and Symbols, as in MXNet
    on_symbols = False  # a block was called on Symbols, so parameters are variables
    stand_in: Any = None  # gives the symbolic tensor that takes a parameter's place, if any does
    look: Any = None  # while a view runs the user's code: the twins that take the blocks' places
    probing = False  # a block's code is running only to reveal the shapes of its parameters
    name_hint = ""  # what the next automatic name of a symbol begins with
    names: Any = None  # the current NameManager
    attributes: Any = None  # the current AttrScope
    block_scope: Any = None  # the `name_scope()` that is open

    _unguarded = frozenset({"names", "attributes", "block_scope", "name_hint"})  # by `jit`


modes = Modes()
SETTINGS.append(modes)
