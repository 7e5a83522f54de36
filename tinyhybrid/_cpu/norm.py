"""Kernels for batch, layer and RMS normalisation."""

from __future__ import annotations

from .._core import ops
from .._core.spec import Spec
from .launch import Call, all_float32
from .lines import lines
from .registry import kernel

_LINES_PER_GROUP = 64  # in the partial sums for the gradients of gamma and beta


@kernel(ops.normalize)
def _(x: Spec, *others: Spec, axis: int, across: bool, eps: float) -> Call | None:
    if not all_float32(x, *others):
        return None
    settings = [*lines(x.shape, axis), float(eps)]
    return Call("batch_norm", settings) if across else Call("layer_norm", [*settings, 1])


@kernel(ops.rms_normalize)
def _(x: Spec, gamma: Spec, *, eps: float) -> Call | None:
    settings = [x.size // gamma.size, gamma.size, float(eps)]
    return Call("rms_norm", settings) if all_float32(x) else None


@kernel(ops.normalize_grad)
def _(dy: Spec, *others: Spec, axis: int, across: bool, eps: float) -> Call | None:
    if not all_float32(dy, *others):
        return None
    outer, length, inner = lines(dy.shape, axis)
    settings = [outer, length, inner, float(eps)]
    if across:
        return Call("batch_norm_grad", settings)
    groups = -(-outer * inner // _LINES_PER_GROUP)
    return Call("layer_norm_grad", [*settings, groups], scratch=groups * 2 * length * 4)
