"""`mx.nd.contrib`: operators that MXNet counts as experimental."""

from .._mxnet.frontend.binder import kind_of_first, namespace, prefixed
from .._mxnet.frontend.control import cond, foreach, while_loop
from ._adamw import adamw_update, mp_adamw_update, multi_adamw_update, multi_mp_adamw_update

__all__ = [
    "adamw_update",
    "cond",
    "foreach",
    "mp_adamw_update",
    "multi_adamw_update",
    "multi_mp_adamw_update",
    "while_loop",
]
__getattr__ = namespace(globals(), prefixed("_contrib_"), kind_of_first)
