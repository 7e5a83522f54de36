"""Add an operator, a kernel, a pass, a graph or a backward walk, from a script or a notebook.

Defining something again replaces it, and hybridized blocks compile afresh at their next call.
"""

from ._changes import remove, temporarily
from ._kernels import cpu_kernel, cuda_kernel, kernels_off
from ._listings import Line, Listing, from_listing
from ._operators import gradient, operator
from ._passes import Node, compiler_pass, graph_pass, passes, passes_off
from ._walks import TapeNode, backward_walk, tape_node

__all__ = [
    "Line",
    "Listing",
    "Node",
    "TapeNode",
    "backward_walk",
    "compiler_pass",
    "cpu_kernel",
    "cuda_kernel",
    "from_listing",
    "gradient",
    "graph_pass",
    "kernels_off",
    "operator",
    "passes",
    "passes_off",
    "remove",
    "tape_node",
    "temporarily",
]
