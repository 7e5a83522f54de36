"""Kernels for pooling."""

from __future__ import annotations

from .._core import ops
from .._core.ops.window import Window
from .._core.spec import Shape, Spec
from .launch import Call, all_float32
from .linalg import scratch_bytes
from .patches import cut_into_patches, lanes
from .registry import kernel

_PATCH_FLOATS = 1 << 13
_TWO_BY_TWO = Window((2, 2), (2, 2), (0, 0), (0, 0), (1, 1))


def _pool(name: str, x: Spec, size: Shape, window: Window, backward: bool) -> Call | None:
    if not all_float32(x) or not 1 <= len(size) <= 3:
        return None
    if window == _TWO_BY_TWO and name in ("max_pool", "unpool") and size[1] >= 8:
        return Call(f"{name}_2x2", [x.shape[0] * x.shape[1], *size])
    patches = cut_into_patches(size, window, _PATCH_FLOATS // lanes(), backward)
    if patches is None:
        return None
    floats = (patches.in_pixels + patches.out_pixels) * lanes()
    return Call(name, [x.shape[0] * x.shape[1], *patches.params], scratch_bytes(0, 2 * floats))


@kernel(ops.max_pool)
def _(x: Spec, *, window: Window) -> Call | None:
    return _pool("max_pool", x, x.shape[2:], window, backward=False)


@kernel(ops.sum_pool)
def _(x: Spec, *, window: Window) -> Call | None:
    return _pool("sum_pool", x, x.shape[2:], window, backward=False)


@kernel(ops.unpool)
def _(values: Spec, before: Spec, after: Spec, *, window: Window) -> Call | None:
    return _pool("unpool", values, before.shape[2:], window, backward=True)


@kernel(ops.sum_unpool)
def _(values: Spec, *, size: Shape, window: Window) -> Call | None:
    return _pool("sum_unpool", values, size, window, backward=True)
