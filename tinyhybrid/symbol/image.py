"""`mx.nd.image` for symbols."""

from .._mxnet.symbol.functions import mirror as _mirror
from ..ndarray import image as _source

__getattr__ = _mirror(globals(), _source)
