"""`mx.nd.sparse` for symbols."""

from .._frontend.symbol.functions import mirror as _mirror
from ..ndarray import sparse as _source

_mirror(globals(), _source)
