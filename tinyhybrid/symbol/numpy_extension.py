"""`mx.npx` for symbols."""

from .._frontend.symbol_functions import mirror as _mirror
from .. import numpy_extension as _source

_mirror(globals(), _source)
