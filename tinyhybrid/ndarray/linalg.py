"""`mx.nd.linalg`: linear algebra on matrices, or batches of them."""

from .._mxnet.frontend.binder import namespace, prefixed
from .._mxnet.frontend.legacy import kind_of_first

__getattr__ = namespace(globals(), prefixed("_linalg_"), kind_of_first)
