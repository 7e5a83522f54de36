"""Kernels for softmax, its logarithm and their gradients."""

from __future__ import annotations

from functools import partial

from .._core import ops
from .._core.spec import Spec
from .reduce import lines
from .registry import Call, all_float32, kernel


def _along_axis(name: str, *inputs: Spec, axis: int) -> Call | None:
    return Call(name, lines(inputs[0].shape, axis)) if all_float32(*inputs) else None


for _op in ops.softmax, ops.log_softmax, ops.softmax_grad, ops.log_softmax_grad:
    kernel(_op)(partial(_along_axis, _op.name))
