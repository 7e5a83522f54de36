"""`mx.nd`: MXNet's original arrays, and a function for each operator."""

from .. import numpy as np
from .. import numpy_extension as npx
from .._mxnet.frontend.binder import kind_of_first, namespace, prefixed
from .._mxnet.frontend.context import waitall
from .._mxnet.frontend.custom import bind_custom
from .._mxnet.frontend.dlpack import to_dlpack_for_read, to_dlpack_for_write
from .._mxnet.frontend.files import load, load_frombuffer, save
from .._mxnet.frontend.legacy import NDArray
from .._mxnet.frontend.old_names import also_importable_as as _also_importable_as
from .._mxnet.frontend.sparse import CSRNDArray, RowSparseNDArray
from . import _functions, _internal, contrib, image, linalg, op, random, sparse
from ._creation import array, empty, onehot_encode, reset_arrays, zeros
from ._exchange import from_dlpack, from_numpy
from ._functions import *  # noqa: F403

__all__ = [
    "CSRNDArray",
    "NDArray",
    "RowSparseNDArray",
    "array",
    "contrib",
    "empty",
    "from_dlpack",
    "from_numpy",
    "image",
    "linalg",
    "load",
    "load_frombuffer",
    "np",
    "npx",
    "onehot_encode",
    "op",
    "random",
    "reset_arrays",
    "save",
    "sparse",
    "to_dlpack_for_read",
    "to_dlpack_for_write",
    "waitall",
    "zeros",
]
__all__ += _functions.__all__
Custom = bind_custom(kind_of_first)
__getattr__ = namespace(globals(), prefixed(""), kind_of_first)
_also_importable_as(__name__, "ndarray", "utils")

# Private to MXNet, but imported by programs all the same.
py_slice = slice
_STORAGE_TYPE_STR_TO_ID = {"undefined": -1, "default": 0, "row_sparse": 1, "csr": 2}
