"""The one door: every operator, eager or traced, is applied here."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .errors import BoundsError, Error
from .state import state
from .tensor import Tensor, check_same_device

if TYPE_CHECKING:
    from .op import Op


def apply(op: Op, /, *inputs: Tensor, **attrs: Any) -> Any:
    """Run `op`, or add it to a graph. Returns a Tensor, or a tuple unless there is just one."""
    outputs = apply_all(op, inputs, attrs)
    return outputs[0] if len(outputs) == 1 else outputs


def apply_all(op: Op, inputs: tuple[Tensor, ...], attrs: Mapping[str, Any]) -> tuple[Tensor, ...]:
    """`apply` for code that handles any operator: the result is always a tuple."""
    now = state.__dict__
    try:
        if now["trace"] is not None:
            return tuple(now["trace"].add(op, inputs, attrs))
        device: Any = None if inputs else now["device"]
        sparse = None
        for tensor in inputs:
            if tensor.data is None:
                return tuple(op.on_symbols(inputs, attrs))
            if device is None:
                device = tensor.device
            elif tensor.device is not device:
                check_same_device(device, tensor.device)
        if not now["observers"]:  # who want to see inside a composite
            plans, recording = op.plans, bool(now["recording"])
            mode = 2 * bool(now["training"]) + recording
            plan = plans.find(inputs, attrs, device, mode)
            if plan is not None:
                try:
                    return plan.run(inputs, recording)
                except BoundsError:
                    pass  # a composite's own code may have better words for it
        for tensor in inputs:
            if tensor.spec.stype != "default":
                sparse = tensor.data
        outputs = sparse.run(op, inputs, attrs, device) if sparse else op.run(inputs, attrs, device)
    except Error as error:
        error.blame(op.title, [each.spec for each in inputs])
        for observer in now["observers"]:
            observer.failure(error, op, inputs, attrs)
        raise
    for observer in now["observers"]:
        observer.op(op, inputs, attrs, outputs)
    return tuple(outputs)
