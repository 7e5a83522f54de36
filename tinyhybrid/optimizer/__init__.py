"""Optimisers: rules that turn a gradient into a step."""

from .._mxnet.frontend.old_names import also_importable_as as _also_importable_as
from ._adam import FTML, LAMB, AdaBelief, Adam, Adamax, AdamW, Nadam
from ._adaptive import AdaDelta, AdaGrad, Ftrl, RMSProp
from ._base import Optimizer, create, register
from ._sgd import NAG, SGD
from ._sgd_variants import DCASGD, LARS, LBSGD, SGLD, Signum
from ._updater import Updater, get_updater

__all__ = [
    "DCASGD",
    "FTML",
    "LAMB",
    "LARS",
    "LBSGD",
    "NAG",
    "SGD",
    "SGLD",
    "AdaBelief",
    "AdaDelta",
    "AdaGrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Ftrl",
    "Nadam",
    "Optimizer",
    "RMSProp",
    "Signum",
    "Updater",
    "create",
    "get_updater",
    "register",
]
__dir__ = __all__.copy
_also_importable_as(__name__, "optimizer")
