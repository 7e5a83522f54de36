"""Moving an array to another device."""

from __future__ import annotations

from ..device import Device
from ..errors import TraceError
from ..node import record
from ..op import Attrs, Grads, Primitive, Tensors
from ..state import state
from ..tensor import Tensor, from_numpy
from ..trace import Trace
from .source import Array, copy


class _Transfer(Primitive):
    """The only primitive whose output is not on the device of its inputs."""

    def run(self, inputs: Tensors, attrs: Attrs, device: Device) -> Tensors:
        outputs = (from_numpy(inputs[0].numpy().copy(), attrs["device"]),)
        if state.recording:
            record(self, inputs, attrs, outputs)
        return outputs

    def on_trace(self, trace: Trace, inputs: Tensors, attrs: Attrs) -> Tensors:
        if attrs["device"] is not trace.device:
            raise TraceError(f"a graph on {trace.device} cannot move data to {attrs['device']}")
        return (copy(*inputs),)


def _transfer(x: Array, *, device: Device) -> Array:
    """A copy of `x` on another device."""
    return x


transfer = _Transfer("transfer", _transfer)


@transfer.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, device: Device) -> Grads:
    return [lambda: transfer(dy, device=x.device)]
