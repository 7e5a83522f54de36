"""`mx.nd.random`: arrays of random numbers. `mx.random.seed` restarts them."""

from .._frontend.legacy import kind_of_first as _kind_of_first
from .._frontend.legacy_random import RandomFunctions as _RandomFunctions

__all__: list[str] = []
_RandomFunctions(_kind_of_first).export(globals())
