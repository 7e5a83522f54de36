"""`mx.nd._internal`: the operators whose names start with an underscore."""

from .._mxnet.frontend.binder import kind_of_first, namespace
from .._mxnet.operators import OPERATORS

_NAMES = {name: name for name in OPERATORS if name.startswith("_")}
__getattr__ = namespace(globals(), _NAMES, kind_of_first)
