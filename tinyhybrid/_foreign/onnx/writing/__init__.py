"""Exporting a block.

`tracing` gives its graph of primitives, `expansions` leaves only those that have one of the
`writers`, and `outline` makes plain data of that. Our graphs hold every size as a number, so
`free_axes` traces at several sizes, to learn the `sizes` as formulas. `builder` makes the nodes.
"""

from .model import export
