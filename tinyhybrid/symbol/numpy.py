"""`mx.np` for symbols."""

from .. import numpy as _source
from .._mxnet.symbol.functions import mirror as _mirror

__getattr__ = _mirror(globals(), _source)
