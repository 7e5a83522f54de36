"""`mx.nd.contrib` for symbols."""

from .._mxnet.symbol.functions import mirror as _mirror
from ..ndarray import contrib as _source

__getattr__ = _mirror(globals(), _source, [name for name in _source.__all__ if "adamw" in name])
# GluonCV looks for these two in the module's `__dict__`, so they cannot wait for their first use.
box_encode, box_decode = map(__getattr__, ("box_encode", "box_decode"))
