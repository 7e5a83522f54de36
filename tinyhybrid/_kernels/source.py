"""Kernels for copies and constants."""

from __future__ import annotations

import numpy as np

from .. import _ops as ops
from .._core.spec import Spec
from .registry import Call, kernel


@kernel(ops.copy)
def _(x: Spec) -> Call:
    return Call("copy", [x.nbytes])


@kernel(ops.constant)
def _(*, data: bytes, spec: Spec) -> Call:
    return Call("constant", [len(data), np.frombuffer(data, np.uint8)])
