"""The one way to overwrite a tensor."""

from __future__ import annotations

from typing import Any

from .device import Device
from .errors import AutogradError, ShapeError, TraceError
from .node import ancestors, tick
from .op import Attrs, Op, Tensors
from .sparse import store
from .state import state
from .tensor import PRIMITIVES, Tensor
from .trace import INPUT, Trace


def overwrite(target: Tensor, value: Tensor) -> None:
    """Copy `value` into the storage of `target`, and so into all its views."""
    if state.watch is not None and state.watch.strict:
        raise TraceError("it changes an array, or the random state, in a way that no graph holds")
    if not target.spec.stype == value.spec.stype == "default":
        store(target, value)
        return
    if target.spec != value.spec:
        raise ShapeError(f"cannot store {value.spec} in an array of {target.spec}")
    target.device.backend.write(target.data, value.data)
    target.written[0] = tick()  # lets `backward` notice that a value it needs is gone


def refuse_recorded_write(*tensors: Tensor) -> None:
    if not state.recording:
        return
    if state.trace is not None:
        # Whether an input is recorded may differ from call to call, so eager code has to decide.
        sources = [node for node in ancestors(tensors) if node.op is INPUT]
        if any(node.specs[0].dtype.kind == "f" for node in sources):
            raise TraceError("a recorded graph cannot overwrite what may need a gradient")
    elif any(tensor.on_tape for tensor in tensors):
        raise AutogradError(
            "in-place operations (+=, x[...] = ...) are not allowed on recorded arrays, or with "
            "them, while recording: the gradient needs the old values",
            hint="Write `x = x + y`, or do it outside `autograd.record()`.",
        )


class _Assign(Op):
    """Eagerly it writes. In a lowering trace it only changes what later reads will see."""

    opaque = True

    def run(self, inputs: Tensors, attrs: Attrs, device: Device) -> Tensors:
        refuse_recorded_write(*inputs)
        overwrite(*inputs)
        return ()

    def overwritten(self, inputs: Tensors, attrs: Attrs, training: bool) -> list[Tensor]:
        return [inputs[0]]

    def on_trace(self, trace: Trace, inputs: Tensors, attrs: Attrs) -> Tensors:
        target, value = inputs
        node: Any = target.node
        # An operator may also update an array that was made for it, such as `ones(2)`.
        writable = node is not None and (not node.inputs if trace.lowering else node.op is INPUT)
        if not writable or trace.aliases.is_shared(target):
            raise TraceError("a graph cannot overwrite an intermediate result or a shared view")
        if target.spec.known and value.spec.known and target.spec != value.spec:
            raise ShapeError(f"cannot store {value.spec} in an array of {target.spec}")
        if not trace.lowering:
            return trace.append(self, inputs, attrs, ())
        trace.writes[target] = PRIMITIVES["stop_gradient"](value)
        return ()

    def on_symbols(self, inputs: Tensors, attrs: Attrs) -> Tensors:
        raise TraceError("a symbol cannot be overwritten, or stored in an array")


assign = _Assign("assign", overwrite)
