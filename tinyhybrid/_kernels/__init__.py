"""The CPU back end. Files named as in `_ops` bind primitives to the kernels in `_cython`."""

from . import backend, elementwise, source

__all__ = ["backend", "elementwise", "source"]
