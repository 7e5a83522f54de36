"""`mx.nd._internal` for symbols."""

from .._mxnet.symbol.functions import mirror as _mirror
from ..ndarray import _internal as _source

__getattr__ = _mirror(globals(), _source)
