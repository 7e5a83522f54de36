"""The one door: every operator, eager or traced, is applied here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .device import Device
from .errors import DeviceError, Error
from .node import TapeNode
from .origin import current_origin
from .spec import Spec
from .state import state
from .tensor import Tensor

if TYPE_CHECKING:
    from .op import Op


def apply(op: Op, /, *inputs: Tensor, **attrs: Any) -> Any:
    """Run `op`, or add it to a graph. Returns a Tensor, or a tuple unless there is just one."""
    outputs = apply_all(op, inputs, attrs)
    return outputs[0] if len(outputs) == 1 else outputs


def apply_all(op: Op, inputs: tuple[Tensor, ...], attrs: Mapping[str, Any]) -> tuple[Tensor, ...]:
    """`apply` for code that handles any operator: the result is always a tuple."""
    try:
        if state.trace is not None:
            return state.trace.add(op, inputs, attrs)
        device = inputs[0].device if inputs else state.device
        run = op.run
        for tensor in inputs:
            if tensor.data is None:
                return op.on_symbols(inputs, attrs)
            if tensor.device is not device:
                check_same_device(device, tensor.device)
            if tensor.spec.stype != "default":
                run = op.run_on_sparse
        outputs = run(inputs, attrs, device)
    except Error as error:
        error.blame(op.title, [tensor.spec for tensor in inputs])
        for observer in state.observers:
            observer.failure(error, op, inputs, attrs)
        raise
    for observer in state.observers:
        observer.op(op, inputs, attrs, outputs)
    return outputs


def check_same_device(first: Device, second: Device) -> None:
    """`cpu(0)` and `cpu(1)` are the same memory, so they may mix."""
    if first is not second and not first.kind == second.kind == "cpu":
        raise DeviceError(
            f"the operands are on different devices, {first} and {second}",
            hint="Move one of them with .as_in_context(device).",
        )


def record(
    op: Op, inputs: tuple[Tensor, ...], attrs: Mapping[str, Any], outputs: Sequence[Tensor]
) -> None:
    """Put fresh `outputs` on the tape, if a gradient could flow back through an input."""
    for tensor in inputs:
        if tensor.node is not None:
            break
    else:
        return
    origin = current_origin() if state.observers else None  # too slow to look up every time
    specs: list[Spec] = []
    node = TapeNode(op, inputs, attrs, specs, outputs[0].device, origin)
    node.results = results = []
    for out in outputs:
        out.node, out.index = node, len(specs)
        specs.append(out.spec)
        results.append((out.data, out.written))
