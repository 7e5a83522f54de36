"""MXNet's operators, each a composite of primitives. MXNet's quirks live here and no lower."""

from . import compact, control, custom, image, indexing, legacy, numpy, sparse, transformer
from .registry import OPERATORS, Operator
