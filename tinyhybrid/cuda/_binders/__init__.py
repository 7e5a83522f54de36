"""For each primitive, which kernels to launch. The files are named as those in `kernels/`."""

from . import boxes, elementwise, index, lines, move, product
from .bind import bind_kernels
from .plan import NoKernel
