"""What an eager operator works out once for each kind of call: its shapes and its kernels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import copysign
from typing import TYPE_CHECKING, Any

from .device import Device, Launch
from .node import record
from .spec import UNKNOWN, Spec
from .tensor import Tensor, fresh_tensor

if TYPE_CHECKING:
    from .op import Primitive

Tensors = tuple[Tensor, ...]
_MOST_PLANS = 4096  # for one operator; data-dependent shapes would otherwise add plans for ever
_in_use: set[Plans] = set()


class Step:
    """One primitive, ready to run. `launch` is its kernel or, if it is a view, its offset."""

    def __init__(
        self,
        op: Primitive,
        launch: Launch | int,
        specs: tuple[Spec, ...],
        attrs: Mapping[str, Any],
        device: Device,
    ) -> None:
        self.op, self.specs, self.attrs, self.device = op, specs, attrs, device
        self.launch: Any = launch

    def run(self, inputs: Tensors, recording: bool) -> Tensors:
        """Launch, and leave a node on the tape."""
        spec, device = self.specs[0], self.device
        if type(self.launch) is int:
            data = device.backend.view(inputs[0].data, self.launch, spec)
            outputs: Tensors = (Tensor(spec, device, data, inputs[0].written),)
        else:
            results = self.launch([tensor.data for tensor in inputs])
            if len(results) == 1 and spec is not UNKNOWN:
                outputs = (fresh_tensor(spec, device, results[0]),)
            else:
                outputs = tuple([Tensor(Spec(r.shape, r.dtype), device, r) for r in results])
        if recording:
            record(self.op, inputs, self.attrs, outputs)
        return outputs


class Plan:
    """The steps of one kind of call. Values are numbered: inputs, constants, then results."""

    def __init__(
        self,
        steps: Sequence[tuple[Step, tuple[int, ...]]],  # each with the values that it reads
        results: Sequence[int | None],
        constants: Tensors = (),
    ) -> None:
        self.steps, self.results, self.constants = list(steps), list(results), constants
        self.only: Step | None = None  # if the whole call is just this step

    def run(self, inputs: Tensors, recording: bool) -> Any:
        if self.only is not None:
            return self.only.run(inputs, recording)
        values = list(inputs + self.constants)
        for step, reads in self.steps:
            values += step.run(tuple([values[number] for number in reads]), recording)
        return tuple([None if number is None else values[number] for number in self.results])


class Plans:
    """An operator's plans, by its inputs' Specs, its attributes, the device and the mode."""

    def __init__(self) -> None:
        self.known: dict[tuple[Any, ...], Plan | int] = {}  # or how often such a call has come
        self._latest: tuple[list[Any], Plan | None] = [], None

    def find(self, inputs: Tensors, attrs: Any, device: Device, mode: Any) -> Plan | None:
        latest_key, latest = self._latest
        if not attrs and _is_key_of(latest_key, inputs, device, mode):  # quicker than hashing
            return latest
        key = _key(inputs, attrs, device, mode)
        if key == latest_key:
            return latest
        plan = self.known.get(tuple(key))
        if not isinstance(plan, Plan):
            return None
        self._latest = key, plan
        return plan

    def count(self, inputs: Tensors, attrs: Any, device: Device, mode: Any) -> int:
        """Note a call that has no plan, and tell how many such calls there have been."""
        calls = self.known.get(tuple(_key(inputs, attrs, device, mode)), 0)
        if isinstance(calls, Plan):
            return 0
        self.keep(inputs, attrs, device, mode, calls + 1)
        return calls + 1

    def keep(
        self, inputs: Tensors, attrs: Any, device: Device, mode: Any, plan: Plan | int
    ) -> None:
        if len(self.known) >= _MOST_PLANS:
            self.clear()
        self.known[tuple(_key(inputs, attrs, device, mode))] = plan
        _in_use.add(self)

    def clear(self) -> None:
        self.known, self._latest = {}, ([], None)


def _key(inputs: Tensors, attrs: Any, device: Device, mode: Any) -> list[Any]:
    key = [device, mode]
    for tensor in inputs:
        key.append(tensor.spec)
    for name in attrs:
        value = attrs[name]
        key.append(name)
        # As keys, 1 would pass for 1.0 and for True, and -0.0 for 0.0.
        key.append(copysign(1, value) if type(value) is float else type(value))
        key.append(value)
    return key


def _is_key_of(key: list[Any], inputs: Tensors, device: Device, mode: Any) -> bool:
    if (
        len(key) != 2 + len(inputs)
        or key[0] is not device
        or not (key[1] is mode or key[1] == mode)
    ):
        return False
    for position, tensor in enumerate(inputs):
        if tensor.spec is not key[2 + position] and tensor.spec != key[2 + position]:
            return False
    return True


def forget_plans() -> None:
    """Choose kernels afresh from now on."""
    while _in_use:
        _in_use.pop().clear()
