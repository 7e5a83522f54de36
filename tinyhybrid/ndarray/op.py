"""`mx.nd.op`: a function for each operator."""

from .._frontend.binder import namespace, prefixed
from .._frontend.legacy import kind_of_first

__getattr__ = namespace(globals(), prefixed(""), kind_of_first)
