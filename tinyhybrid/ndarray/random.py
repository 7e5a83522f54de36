"""`mx.nd.random`: arrays of random numbers. `mx.random.seed` restarts them."""

from .._mxnet.frontend import legacy_random as _source
from .._mxnet.frontend.legacy_random import *  # noqa: F403

__all__ = list(_source.__all__)
__dir__ = __all__.copy
