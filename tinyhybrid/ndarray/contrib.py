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
# GluonCV looks for these two in the module's `__dict__`, so they cannot wait for their first use.
box_encode, box_decode = map(__getattr__, ("box_encode", "box_decode"))
