"""The CPU as a device. Its storage is NumPy arrays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._core.device import BACKENDS, Device, Launch
from .._core.op import Attrs, Primitive
from .._core.ops.source import Array
from .._core.program import Program
from .._core.spec import Spec
from . import machine
from .control import bind_control
from .launch import Call, is_native, native_launch, reference_launch, replay_launch
from .program import load_in_steps
from .registry import offers

_MORE_THAN_ANY_MEMORY = 1 << 56


def _refuse_absurd(spec: Spec) -> None:
    if spec.nbytes >= _MORE_THAN_ANY_MEMORY:
        raise MemoryError(f"cannot allocate an array of {spec}")


class CpuBackend:
    def __init__(self, device: Device) -> None:
        self.device = device

    def empty(self, spec: Spec) -> Array:
        if machine.native:
            return machine.native.empty(spec)
        _refuse_absurd(spec)  # NumPy would raise ValueError
        return np.empty(spec.shape, spec.dtype)

    def empty_cache(self) -> None:
        if machine.native:
            machine.native.release_idle(0)

    def synchronize(self) -> None:
        """Kernels have finished by the time they return."""

    def upload(self, array: Array) -> Array:
        return array

    def download(self, storage: Array) -> Array:
        return storage

    def view(self, storage: Array, offset: int, spec: Spec) -> Array:
        return np.ndarray(spec.shape, spec.dtype, storage, offset * storage.itemsize)

    def write(self, target: Array, source: Array) -> None:
        target[...] = source

    def bind(
        self, op: Primitive, inputs: Sequence[Spec], attrs: Attrs, outputs: Sequence[Spec]
    ) -> Launch:
        for spec in outputs:  # before any size has to fit a kernel's 64-bit integers
            _refuse_absurd(spec)
        if op.holds_graphs:
            return bind_control(self.device, op, inputs, attrs, outputs)
        reference, operands = reference_launch(op, attrs, outputs), [*inputs, *outputs]
        if any(not spec.known or spec.size == 0 for spec in operands):
            return reference
        native = machine.native and len(operands) < machine.native.MOST_OPERANDS
        for offer in offers(op, inputs, attrs):
            if not isinstance(offer, Call):
                return offer
            if native:
                launch = native_launch(offer, inputs, outputs)
                launch.explain = reference
                return launch
        return reference

    def load(self, program: Program) -> Launch:
        """One native call, unless some instruction needs Python."""
        if not (machine.native and all(is_native(each.launch) for each in program.instructions)):
            return load_in_steps(program, self.empty)
        may_stop = program.inputs_may_overlap  # else it updates them in place, all or none
        return replay_launch(
            program.instructions, program.inputs, program.outputs, program.arena_bytes, may_stop
        )


BACKENDS["cpu"] = CpuBackend
