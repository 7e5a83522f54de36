"""Control flow. Eagerly it is Python's own; in a graph it is an operator that holds subgraphs."""

from .branch import cond
from .callback import call_python
from .repeat import foreach, while_loop
