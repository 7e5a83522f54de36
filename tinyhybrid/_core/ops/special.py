"""Special functions, computed by SciPy."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..op import Primitive
from ..spec import Spec
from ..tensor import Tensor
from . import checks
from .source import Array
from .transcendental import exp


def _spec(x: Spec, **attrs: int) -> Spec:
    checks.floating(x)
    return x


def _special(name: str, slope: Callable[..., Tensor]) -> Primitive:
    """`slope(y, x, **attrs)` is the derivative. Any attributes come first in SciPy's call."""

    def reference(x: Array, **attrs: Any) -> Array:
        function = getattr(importlib.import_module("scipy.special"), name)  # slow to import
        return function(*attrs.values(), x.astype(np.float64))

    op = Primitive(name, reference)
    op.infer(_spec)
    op.grad(lambda dy, y, x, **attrs: [lambda: dy * slope(y, x, **attrs)])
    return op


polygamma: Primitive = _special("polygamma", lambda y, x, order: polygamma(x, order=order + 1))
gammaln = _special("gammaln", lambda y, x: polygamma(x, order=0))
gamma = _special("gamma", lambda y, x: y * polygamma(x, order=0))
erfinv = _special("erfinv", lambda y, x: exp(y * y) * (math.sqrt(math.pi) / 2))
