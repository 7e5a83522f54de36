"""`mx.nd.sparse` for symbols."""

from .._frontend.symbol_functions import mirror as _mirror
from ..ndarray import sparse as _source

_mirror(globals(), _source)
