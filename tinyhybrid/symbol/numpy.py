"""`mx.np` for symbols."""

from .._frontend.symbol_functions import mirror as _mirror
from .. import numpy as _source

_mirror(globals(), _source)
