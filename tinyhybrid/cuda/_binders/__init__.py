"""For each primitive, which kernels to launch. `plan.py` says how a binder is written."""

from . import boxes, elementwise, index, lines, move, product
from .bind import bind_kernels
from .plan import NoKernel
