"""The operators of `mx.nd` and `mx.sym`, by family."""

from . import (
    arithmetic,
    creation,
    lookup,
    network,
    products,
    reductions,
    sampling,
    shape,
    slices,
    unary,
)
