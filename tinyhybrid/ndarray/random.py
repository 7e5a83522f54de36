"""`mx.nd.random`: random arrays."""

from .._frontend.binder import namespace, prefixed
from .._frontend.legacy import kind_of_first

namespace(globals(), prefixed("_random_"), kind_of_first)
