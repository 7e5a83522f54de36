"""`mx.nd.linalg`: linear algebra on matrices, or batches of them."""

from .._mxnet.frontend.binder import kind_of_first, namespace, prefixed

__getattr__ = namespace(globals(), prefixed("_linalg_"), kind_of_first)
