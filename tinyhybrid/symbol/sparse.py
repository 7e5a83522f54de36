"""`mx.nd.sparse` for symbols."""

from .._mxnet.symbol.functions import mirror as _mirror
from ..ndarray import sparse as _source

_FOR_ARRAYS = (
    "BaseSparseNDArray CSRNDArray RowSparseNDArray array csr_matrix empty row_sparse_array"
)
__getattr__ = _mirror(globals(), _source, unlisted=_FOR_ARRAYS.split())
