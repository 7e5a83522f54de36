"""`mx.npx.random`: seeding, and the draws that NumPy has no name for."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.errors import ArgumentError
from .._core.ops.checks import broadcast_shapes
from .._mxnet.frontend.numpy_binder import as_handle, call, function_named
from .._mxnet.frontend.signatures import forwards
from ..numpy.random import binomial
from ..random import seed

__all__ = ["bernoulli", "normal_n", "seed", "uniform_n"]
__dir__ = __all__.copy


@forwards(device=None)
def bernoulli(
    prob: Any = None,
    logit: Any = None,
    size: Any = None,
    dtype: Any = None,
    ctx: Any = None,
    out: Any = None,
    **options: Any,
) -> Any:
    """Draw 1 with the chance `prob`, or `sigmoid(logit)`, and otherwise 0."""
    if (prob is None) == (logit is None):
        raise ArgumentError("bernoulli needs either prob or logit")
    if prob is None:
        prob = call("sigmoid", function_named("multiply")(as_handle(logit), 1.0))
    return binomial(1, prob, size, dtype=dtype, ctx=ctx, out=out, **options)


def _batched(batch_shape: Any, *parameters: Any) -> tuple[int, ...]:
    batch = () if batch_shape is None else np.atleast_1d(batch_shape).tolist()
    return (*batch, *broadcast_shapes(*[as_handle(each).shape for each in parameters]))


@forwards("dtype", "ctx", "out", device=None)
def uniform_n(
    low: Any = 0.0, high: Any = 1.0, batch_shape: Any = None, *more: Any, **options: Any
) -> Any:
    """As `np.random.uniform`, with `batch_shape` in front of the shape of the parameters."""
    size = _batched(batch_shape, low, high)
    return function_named("random.uniform")(low, high, size, *more, **options)


@forwards("dtype", "ctx", "out", device=None)
def normal_n(
    loc: Any = 0.0, scale: Any = 1.0, batch_shape: Any = None, *more: Any, **options: Any
) -> Any:
    """As `np.random.normal`, with `batch_shape` in front of the shape of the parameters."""
    size = _batched(batch_shape, loc, scale)
    return function_named("random.normal")(loc, scale, size, *more, **options)
