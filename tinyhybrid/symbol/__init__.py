"""`mx.sym`: build a graph now, and run it later."""

from .. import numpy as np
from .. import numpy_extension as npx
from .._frontend.binder import namespace, prefixed
from .._frontend.symbol import Symbol, symbol_kind

__all__ = ["Symbol", "np", "npx"]
namespace(globals(), {**prefixed(""), "zeros": "_zeros", "ones": "_ones"}, symbol_kind)
