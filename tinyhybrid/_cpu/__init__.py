"""The CPU back end. Its binders attach primitives to the kernels in `_cython`."""

from . import (
    attention,
    backend,
    codes,
    conv,
    elementwise,
    epilogue,
    linalg,
    lines,
    norm,
    pool,
    random,
    shape,
    source,
)

__all__ = [
    "attention",
    "backend",
    "codes",
    "conv",
    "elementwise",
    "epilogue",
    "linalg",
    "lines",
    "norm",
    "pool",
    "random",
    "shape",
    "source",
]
