"""The operators of `mx.nd` and `mx.sym`, by family."""

from . import arithmetic, creation, lookup, products, reductions, sampling, shape, slices, unary
