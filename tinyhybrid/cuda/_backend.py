"""A card as a device. Its storage is `DeviceArray`."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from typing import Any

from .._core.compiler.pipeline import compiling, load_bodies
from .._core.device import CPU, Device, Launch
from .._core.errors import DeviceError, warn
from .._core.op import Attrs, Primitive, as_tuple
from .._core.program import Program
from .._core.spec import Spec
from .._core.trace import trace_function
from . import _platform
from ._binders import NoKernel, bind_kernels
from ._binders.plan import BINDERS
from ._card import Card
from ._copies import Copies
from ._driver import Driver
from ._memory import DeviceArray
from ._program import load_program

_starting = threading.Lock()


class HostFallbackWarning(UserWarning):
    """An operator has no CUDA kernel, and so runs on the CPU."""


class CudaBackend(Card):
    def __init__(self, device: Device) -> None:
        self._device, self._copies = device, Copies(self)
        self._warned: set[Primitive] = set()
        super().__init__(_platform.driver(), device.index)

    def __enter__(self) -> Driver:
        driver = super().__enter__()
        try:
            if self._copies.waiting:
                self._copies.launch()
        except BaseException:
            self.__exit__()
            raise
        return driver

    def write(self, target: DeviceArray, source: DeviceArray) -> None:
        if self._process == os.getpid():
            with self._lock:
                if self._copies.add(target, source):
                    return
        super().write(target, source)

    def view(self, storage: DeviceArray, offset: int, spec: Spec) -> DeviceArray:
        address = storage.address + offset * storage.dtype.itemsize
        return DeviceArray(storage.block, address, spec.shape, spec.dtype)

    def bind(
        self, op: Primitive, inputs: Sequence[Spec], attrs: Attrs, outputs: Sequence[Spec]
    ) -> Launch:
        if op.holds_graphs:
            return op.function(self._device, load_bodies(attrs, self._device), outputs, **attrs)
        if (expansion := op.expansion) and op not in BINDERS:  # simpler operators have kernels
            with compiling(self._device):
                body, _ = trace_function(lambda *x: as_tuple(expansion(*x, **attrs)), inputs, True)
            return load_bodies({"body": body}, self._device)[0]
        try:
            return bind_kernels(self, op, inputs, attrs, outputs)
        except NoKernel as refusal:
            reason = str(refusal)
        on_host = CPU.backend.bind(op, inputs, attrs, outputs)
        quiet = any(spec.size == 0 for spec in inputs)  # nothing much is lost with no numbers

        def launch(arrays: Sequence[DeviceArray]) -> tuple[DeviceArray, ...]:
            for spec in outputs:  # if there is no room, say so before the host makes the attempt
                self.empty(spec)
            if not quiet and op not in self._warned:
                self._warned.add(op)
                warn(
                    f"{op.name} has no CUDA kernel{reason}, so its arrays go to the CPU and back",
                    HostFallbackWarning,
                )
            return tuple(map(self.upload, on_host(list(map(self.download, arrays)))))

        return launch

    def load(self, program: Program) -> Launch:
        return load_program(self, program)

    def array_interface(self, storage: DeviceArray) -> dict[str, Any]:
        """Version 3 of the CUDA Array Interface."""
        self.synchronize()  # a consumer should wait for the stream that we name, but not all do
        with self:
            if storage.block:
                storage.block.lent = True
        return {
            "version": 3,
            "shape": storage.shape,
            "typestr": storage.dtype.str,
            "data": (storage.address if storage.nbytes else 0, False),
            "strides": None,
            "stream": self.stream,
        }


def start(device: Device) -> Any:
    """The one back end of a device, even if two threads ask at once."""
    with _starting:
        try:
            device._backend = device._backend or CudaBackend(device)
        except DeviceError as error:
            error.message = f"cannot use {device}: {error.message}"
            raise
        return device._backend
