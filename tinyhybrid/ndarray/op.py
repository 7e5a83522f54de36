"""`mx.nd.op`: a function for each operator."""

from .._mxnet.frontend.binder import kind_of_first, namespace, prefixed

__getattr__ = namespace(globals(), prefixed(""), kind_of_first)
