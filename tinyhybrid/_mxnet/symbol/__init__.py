"""Symbols: graphs that are built by hand, or read from a file, and run later.

`handle` is the class, and `functions` and `graph` add nodes. `solver` finds shapes, and `run` and
`executor` compute.
"""

from .handle import NotImplementedForSymbol, NumpySymbol, Symbol, from_json, symbol_of
from .traced import TracedSymbol, is_free, symbol_kind
