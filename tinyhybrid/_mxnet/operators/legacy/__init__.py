"""The operators of `mx.nd` and `mx.sym`, by family."""

from . import (
    arithmetic,
    boxes,
    creation,
    densities,
    detection,
    extras,
    linalg,
    lookup,
    network,
    ordering,
    products,
    reductions,
    sampling,
    sequences,
    shape,
    slices,
    unary,
    updates,
    warping,
)
