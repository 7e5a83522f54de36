"""`mx.nd.sparse`: arrays that leave out their zeros, and the operators that keep them so."""

from .._core.sparse import RULES as _RULES
from .._mxnet.frontend.binder import kind_of_first, namespace, prefixed
from .._mxnet.frontend.sparse import BaseSparseNDArray, CSRNDArray, RowSparseNDArray
from .._mxnet.operators import OPERATORS as _ALL
from ._functions import add, divide, multiply, subtract
from ._sparse_creation import array, csr_matrix, empty, row_sparse_array, zeros

__all__ = [
    "BaseSparseNDArray",
    "CSRNDArray",
    "RowSparseNDArray",
    "add",
    "array",
    "csr_matrix",
    "divide",
    "empty",
    "multiply",
    "row_sparse_array",
    "subtract",
    "zeros",
]
_OPERATORS = prefixed("") | prefixed("_sparse_")
# The others are here too, as some are in MXNet, but they work on dense copies.
_DENSE = {name for name, full in _OPERATORS.items() if _ALL[full].name not in _RULES}
__getattr__ = namespace(globals(), _OPERATORS, kind_of_first, unlisted=_DENSE)
