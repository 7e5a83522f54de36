"""Each ONNX operator that can be loaded, as a function of our own operators."""

from . import (
    arithmetic,
    attention,
    control,
    indexing,
    normalization,
    recurrent,
    reductions,
    sampling,
    shapes,
    windows,
)
from .table import RULES
