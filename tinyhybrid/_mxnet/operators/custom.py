"""Operators whose forward and backward passes are Python code of the user's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..._core.control import call_python
from ..._core.errors import ArgumentError
from ..._core.op import Attrs, Tensors
from ..._core.tensor import Tensor
from .registry import Operator

#: By `op_type`: makes a description of the operator from its settings, which are strings.
#: The front end fills this in; see `tinyhybrid.operator`.
CUSTOM_TYPES: dict[str, Callable[..., Any]] = {}


class InPython(Operator):
    opaque = True

    def runs_eagerly(self, attrs: Attrs) -> bool:
        return True


class _Custom(InPython):
    """Its inputs, outputs and settings are whatever the user registered."""

    def describe(self, attrs: Attrs) -> Any:
        settings = dict(attrs)
        op_type = settings.pop("op_type", None)
        if op_type not in CUSTOM_TYPES:
            raise ArgumentError(
                f"no custom operator is registered as {op_type!r}",
                hint="Define it first, with @mx.operator.register(name).",
            )
        return CUSTOM_TYPES[op_type](**settings)

    def convert(self, given: Attrs) -> dict[str, Any]:
        return {key: str(value) for key, value in given.items()}

    def output_names(self, attrs: Attrs) -> Sequence[str]:
        return self.describe(attrs).outputs

    def overwritten(self, inputs: Tensors, attrs: Attrs, training: bool) -> list[Tensor]:
        return list(inputs[len(self.describe(attrs).arguments) :])

    def needed_inputs(self, attrs: Attrs) -> list[str]:
        described = self.describe(attrs)
        return [*described.arguments, *described.auxiliary]


def _custom(*inputs: Tensor, op_type: str, **settings: str) -> Tensors:
    """Run an operator that was registered with `mx.operator.register`."""
    described = custom.describe({"op_type": op_type, **settings})
    return call_python(described.forward, inputs, described.specs([x.spec for x in inputs]))


custom = _Custom("Custom", _custom)


def _function(*inputs: Tensor, forward: Any, specs: Any) -> Tensors:
    """Run an `autograd.Function`."""
    return call_python(forward, inputs, specs)


function = InPython("_Function", _function, outputs=lambda attrs: ["output"] * len(attrs["specs"]))
