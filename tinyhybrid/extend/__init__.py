"""Add an operator, a kernel or a compiler pass of your own, from a script or a notebook cell.

Defining something again replaces it, and hybridized blocks compile afresh at their next call.
"""

from ._changes import remove, temporarily
from ._kernels import cpu_kernel, cuda_kernel, kernels_off
from ._operators import gradient, operator
from ._passes import Node, compiler_pass, passes, passes_off

__all__ = [
    "Node",
    "compiler_pass",
    "cpu_kernel",
    "cuda_kernel",
    "gradient",
    "kernels_off",
    "operator",
    "passes",
    "passes_off",
    "remove",
    "temporarily",
]
