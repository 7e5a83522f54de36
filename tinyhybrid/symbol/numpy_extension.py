"""`mx.npx` for symbols."""

from .. import numpy_extension as _source
from .._mxnet.symbol.functions import mirror as _mirror

__getattr__ = _mirror(globals(), _source)
