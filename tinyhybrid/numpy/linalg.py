"""`mx.np.linalg`: inverses, factorisations and norms, for matrices or batches of them."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .._core.errors import ArgumentError
from .._mxnet.frontend.numpy_binder import call, finish, function_named, numpy_namespace
from .._mxnet.frontend.numpy_fallback import fallback

__all__ = ["LinAlgError", "matrix_norm", "multi_dot", "vector_norm"]

LinAlgError = np.linalg.LinAlgError


def multi_dot(arrays: Any, *, out: Any = None) -> Any:
    """The product of a chain of matrices, from left to right. The ends may be vectors."""
    if len(arrays) < 2:
        raise ArgumentError("multi_dot needs at least two arrays")
    return finish(functools.reduce(function_named("dot"), arrays), out)


def matrix_norm(x: Any, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    """The norm of the matrices in the last two axes."""
    return function_named("linalg.norm")(x, ord, (-2, -1), keepdims)


def vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    """The norm of the vectors that the given axes, or all of them, make together."""
    return call("_npi_vector_norm", x, ord=ord, axis=axis, keepdims=keepdims)


_FROM_NUMPY = dict.fromkeys(
    ["eig", "eigvals", "tensorsolve"], lambda name: fallback(name, np.linalg)
)
__getattr__ = numpy_namespace(globals(), "linalg.", _FROM_NUMPY)
