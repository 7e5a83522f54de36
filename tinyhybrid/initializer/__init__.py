"""Ways to give parameters their first values."""

from ._base import InitDesc, Initializer, alias, create, register
from ._by_name import Load, Mixed
from ._fixed import Bilinear, Constant, LSTMBias, One, Zero
from ._fused import FusedRNN
from ._random import MSRAPrelu, Normal, Orthogonal, Uniform, Xavier

__all__ = [
    "Bilinear",
    "Constant",
    "FusedRNN",
    "InitDesc",
    "Initializer",
    "LSTMBias",
    "Load",
    "MSRAPrelu",
    "Mixed",
    "Normal",
    "One",
    "Orthogonal",
    "Uniform",
    "Xavier",
    "Zero",
    "alias",
    "create",
    "register",
]
