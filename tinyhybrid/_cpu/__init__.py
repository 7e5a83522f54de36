"""The CPU back end. Its binders attach primitives to the kernels in `_cython`."""

from . import (
    backend,
    conv,
    elementwise,
    linalg,
    lines,
    norm,
    pool,
    random,
    shape,
    source,
)

__all__ = [
    "backend",
    "conv",
    "elementwise",
    "linalg",
    "lines",
    "norm",
    "pool",
    "random",
    "shape",
    "source",
]
