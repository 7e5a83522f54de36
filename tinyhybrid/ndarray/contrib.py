"""`mx.nd.contrib`: operators that MXNet counts as experimental."""

from .._mxnet.frontend.binder import kind_of_first, namespace, prefixed
from .._mxnet.frontend.control import cond, foreach, while_loop

__all__ = ["cond", "foreach", "while_loop"]
__getattr__ = namespace(globals(), prefixed("_contrib_"), kind_of_first)
