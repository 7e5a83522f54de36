"""`mx.nd.contrib`: operators that MXNet counts as experimental."""

from .._frontend.binder import namespace, prefixed
from .._frontend.legacy import kind_of_first

namespace(globals(), prefixed("_contrib_"), kind_of_first)
