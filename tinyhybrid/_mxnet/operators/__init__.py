"""MXNet's operators, each a composite of primitives. MXNet's quirks live here and no lower."""

from . import control, custom, image, indexing, legacy, numpy, sparse
from .registry import OPERATORS, Operator
