"""`mx.nd.contrib` for symbols."""

from .._mxnet.symbol.functions import mirror as _mirror
from ..ndarray import contrib as _source

__getattr__ = _mirror(globals(), _source, [name for name in _source.__all__ if "adamw" in name])
