"""The CPU back end. Files named as in `_core/ops` bind primitives to the kernels in `_cython`."""

from . import (
    backend,
    conv,
    elementwise,
    index,
    linalg,
    norm,
    pool,
    random,
    reduce,
    shape,
    softmax,
    source,
)

__all__ = [
    "backend",
    "conv",
    "elementwise",
    "index",
    "linalg",
    "norm",
    "pool",
    "random",
    "reduce",
    "shape",
    "softmax",
    "source",
]
