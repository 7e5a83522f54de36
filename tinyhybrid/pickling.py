"""The functions that pickles name. They keep their names and their arguments in every release."""

from ._mxnet.frontend import numpy_array as _numpy_array  # noqa: F401  (so that both kinds of array are known)
from ._mxnet.frontend.array import array_from
from ._mxnet.frontend.context import context_from
from ._mxnet.frontend.pickles import class_from, object_from
from ._mxnet.frontend.sparse import sparse_from
from ._mxnet.symbol.handle import symbol_from

__all__ = ["array_from", "class_from", "context_from", "object_from", "sparse_from", "symbol_from"]
__dir__ = __all__.copy
