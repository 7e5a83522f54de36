"""`mx.nd.op`: a function for each operator."""

from .._mxnet.frontend.binder import namespace, prefixed
from .._mxnet.frontend.legacy import kind_of_first

__getattr__ = namespace(globals(), prefixed(""), kind_of_first)
