"""`mx.np`: NumPy's interface, differentiable, with float32 as the default dtype."""

from .._frontend.numpy_array import ndarray

__all__ = ["ndarray"]
