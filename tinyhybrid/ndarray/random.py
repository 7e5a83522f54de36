"""`mx.nd.random`: arrays of random numbers. `mx.random.seed` restarts them."""

from .._mxnet.frontend import legacy_random as _source
from .._mxnet.frontend.legacy_random import *  # noqa: F403

__all__ = list(_source.__all__)


def __dir__() -> list[str]:
    return __all__
