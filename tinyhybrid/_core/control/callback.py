"""A primitive whose forward and backward passes are the user's Python code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .. import ops
from ..apply import apply_all
from ..device import Device
from ..errors import AutogradError, ShapeError
from ..node import record
from ..op import Attrs, Primitive, Tensors
from ..spec import Spec
from ..state import state, using
from ..tensor import Tensor

#: `backward(dys, ys, inputs)` gives a gradient, or None, for each input.
Backward = Callable[[Tensors, Tensors, Tensors], Sequence[Tensor | None]]
#: `forward(*inputs)` gives the outputs, and the backward pass that belongs to this very call.
Forward = Callable[..., tuple[Sequence[Tensor], Backward]]


def call_python(forward: Forward, inputs: Sequence[Tensor], specs: Sequence[Spec] = ()) -> Tensors:
    """Put `forward` on the tape as one node. A trace does not run it, and so needs its `specs`."""
    return apply_all(callback, tuple(inputs), {"forward": forward, "specs": tuple(specs)})


class _Callback(Primitive):
    opaque = True

    def runs_eagerly(self, attrs: Attrs) -> bool:
        return True

    def run(self, inputs: Tensors, attrs: Attrs, device: Device) -> Tensors:
        with using(recording=False, origin=None):
            results, backward = attrs["forward"](*[tensor.detached() for tensor in inputs])
            outputs = tuple(tensor.detached() for tensor in ops.unshared(results, inputs))
        if state.recording and outputs:
            record(self, inputs, {**attrs, "backward": backward}, outputs)
        return outputs


def _callback(*inputs: Any, forward: Forward, specs: tuple[Spec, ...]) -> None:
    """Run Python code of the user's."""


callback = _Callback("callback", _callback)
callback.infer(lambda *inputs, forward, specs: specs)


@callback.joint_grad
def _(
    wanted: Sequence[bool], dys: Sequence[Tensor | None], ys: Tensors, inputs: Tensors, **attrs: Any
) -> list[Tensor | None]:
    heads = [ops.zeros_like(y) if dy is None else dy for dy, y in zip(dys, ys, strict=True)]
    sources = [x for x, want in zip(inputs, wanted, strict=True) if want]

    def run_backward(*args: Tensor) -> tuple[list[Tensor], Backward]:
        given, outputs, arguments = (
            args[: len(ys)],
            args[len(ys) : 2 * len(ys)],
            args[2 * len(ys) :],
        )
        backward = attrs.get("backward") or attrs["forward"](*arguments)[1]
        # User code may scale a gradient in place, and other nodes may share that memory.
        found = backward(tuple(map(ops.copy, given)), outputs, arguments)
        if len(found) != len(inputs):
            raise ShapeError(f"backward returned {len(found)} gradients for {len(inputs)} inputs")
        pairs = [(x, dx) for x, dx, want in zip(arguments, found, wanted, strict=True) if want]
        return [_fitted(x, dx) for x, dx in pairs], _no_second_order

    results = iter(call_python(run_backward, [*heads, *ys, *inputs], [x.spec for x in sources]))
    return [next(results) if want else None for want in wanted]


def _fitted(x: Tensor, dx: Tensor | None) -> Tensor:
    if dx is None:
        return ops.zeros_like(x)
    if dx.shape != x.shape and not dx.size == x.size == 1:
        raise ShapeError(f"backward returned a gradient of {dx.shape} for an input of {x.shape}")
    return ops.astype(ops.reshaped(dx, x.shape), x.dtype)


def _no_second_order(*args: Any) -> Any:
    raise AutogradError("a backward pass written in Python cannot be differentiated again")
