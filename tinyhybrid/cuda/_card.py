"""One card: its context, its stream, its memory and its loaded kernels.

Work is queued on the one stream and runs in that order. Only `download` and `synchronize` wait.
"""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable
from ctypes import byref, c_int, c_size_t
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.errors import DeviceError
from .._core.spec import Spec
from . import _driver as cu
from ._compile import Binary, Compiler, Source
from ._driver import Driver, Handle
from ._indices import BadIndices
from ._libraries import Libraries
from ._memory import DeviceArray, Pool
from ._nvrtc import compiler_for

_MOST_IN_FLIGHT = 64 * 2**20  # bytes of uploads that nobody has waited for


class Card:
    """Call the driver only inside `with card:`, which makes it this thread's, and no other's."""

    def __init__(self, driver: Driver, index: int) -> None:
        if index >= driver.device_count:
            names = ", ".join(f"gpu({each})" for each in range(driver.device_count))
            raise DeviceError(
                f"there is no gpu({index}), " + (f"only {names}" if names else "nor any other"),
                hint="mx.context.num_gpus() tells how many there are.",
            )
        self.driver, self.index = driver, index
        self._cu_device = driver.get(c_int, driver.cuDeviceGet, index)
        self.name, self.architecture = driver.identify(index)
        self.compiler: Compiler = (
            driver.compiler
            if driver.simulated
            else compiler_for(self.name, self.architecture, driver.version)
        )

        # Other libraries use the primary context too, so they can share our arrays.
        self._context = driver.get(Handle, driver.cuDevicePrimaryCtxRetain, self._cu_device)
        self._lock, self._process = threading.RLock(), os.getpid()
        self.pool = Pool(driver, self._wait)
        self._modules: dict[Source, tuple[int, Binary]] = {}
        self._functions: dict[tuple[Source, str], int] = {}
        self._in_flight: list[NDArray[Any]] = []
        self._in_flight_bytes = 0
        self.unwanted_graphs: deque[int] = deque()
        self.libraries = Libraries(self)
        with self:
            self.stream = self._new_stream()
            # Nothing ever runs on this one. Other libraries may use `stream` while we capture.
            self._capture_stream = self._new_stream()
            self.bad_indices = BadIndices(self)

    def __enter__(self) -> Driver:
        if self._process != os.getpid():
            raise DeviceError(
                f"gpu({self.index}) cannot be used in a forked process",
                hint="Let workers make arrays on the CPU, and move them in the main process.",
            )
        self.driver.cuCtxSetCurrent(self._context)  # each thread has a current context of its own
        self._lock.acquire()
        return self.driver

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def attribute(self, which: int) -> int:
        return self.driver.get(c_int, self.driver.cuDeviceGetAttribute, which, self._cu_device)

    # Memory

    def empty(self, spec: Spec) -> DeviceArray:
        with self:
            return self.allocate(spec, spec.nbytes)

    def allocate(self, spec: Spec, nbytes: int) -> DeviceArray:
        """`empty`, for callers who are inside `with card:` and know the size."""
        block = self.pool.take(nbytes) if nbytes else None
        return DeviceArray(block, block.address if block else 0, spec.shape, spec.dtype)

    def upload(self, array: NDArray[Any]) -> DeviceArray:
        with self as driver:
            target = self.allocate(Spec(array.shape, array.dtype), array.nbytes)
            if self._in_flight_bytes > _MOST_IN_FLIGHT:
                self._wait()
            if array.nbytes:
                self._in_flight.append(array)  # the driver may read it after it has returned
                self._in_flight_bytes += max(array.nbytes, 1024)
                address = array.ctypes.data
                driver.cuMemcpyHtoDAsync_v2(target.address, address, array.nbytes, self.stream)
            return target

    def download(self, storage: DeviceArray) -> NDArray[Any]:
        with self:
            array = self.read(storage)
            self.bad_indices.raise_any()
        return array

    def read(self, storage: DeviceArray) -> NDArray[Any]:
        array = np.empty(storage.shape, storage.dtype)
        self._in_flight.append(array)  # in case Ctrl-C comes between the copy and the wait
        if array.nbytes:
            address = array.ctypes.data
            self.driver.cuMemcpyDtoHAsync_v2(address, storage.address, array.nbytes, self.stream)
        self._wait()
        return array

    def write(self, target: DeviceArray, source: DeviceArray) -> None:
        nbytes = target.nbytes
        if not nbytes or target.address == source.address:
            return
        if abs(target.address - source.address) < nbytes:  # a copy must not overlap itself
            source = self.copy(source)
        with self:
            self.copy_bytes(target.address, source.address, nbytes)

    def copy_bytes(self, target: int, source: int, nbytes: int) -> None:
        self.driver.cuMemcpyDtoDAsync_v2(target, source, nbytes, self.stream)

    def copy(self, source: DeviceArray) -> DeviceArray:
        target = self.empty(Spec(source.shape, source.dtype))
        self.write(target, source)
        return target

    def memory_info(self) -> tuple[int, int]:
        free, total = c_size_t(), c_size_t()
        with self as driver:
            driver.cuMemGetInfo_v2(byref(free), byref(total))
        return free.value, total.value

    def empty_cache(self) -> None:
        with self:
            self.pool.release()

    def synchronize(self) -> None:
        if self._process == os.getpid():  # a forked worker has launched nothing
            with self:
                self._wait()
                self.bad_indices.raise_any()

    def check_indices(self) -> None:
        """Raise now for any index that was out of range. It waits only if there can be one."""
        with self:
            self.bad_indices.raise_any()

    def _wait(self) -> None:
        self.driver.cuStreamSynchronize(self.stream)
        self._in_flight.clear()
        self._in_flight_bytes = 0

    # Kernels

    def function(self, source: Source, name: str) -> int:
        """A kernel's handle. Its source is compiled and loaded when it is first needed."""
        with self as driver:
            if (source, name) not in self._functions:
                module, binary = self.module(source)
                symbol = binary.symbols.get(name, name).encode()
                handle = driver.get(Handle, driver.cuModuleGetFunction, module, symbol)
                self._functions[source, name] = handle
            return self._functions[source, name]

    def module(self, source: Source) -> tuple[int, Binary]:
        with self as driver:
            if source not in self._modules:
                binary = self.compiler.compile(source)
                handle = driver.get(Handle, driver.cuModuleLoadData, binary.image)
                self._modules[source] = handle, binary
            return self._modules[source]

    def parameter_sizes(self, function: int) -> list[int] | None:
        """The bytes of each of a kernel's parameters, if the driver is new enough to tell."""
        sizes: list[int] = []
        offset, size = c_size_t(), c_size_t()
        with self as driver:
            while hasattr(driver, "cuFuncGetParamInfo"):
                try:
                    driver.cuFuncGetParamInfo(function, len(sizes), byref(offset), byref(size))
                except DeviceError as error:  # going past the last is the only way to count them
                    return sizes if cu.status_of(error) == cu.CUDA_ERROR_INVALID_VALUE else None
                sizes.append(size.value)
        return None

    def capture(self, launch_on: Callable[[int], None]) -> int:
        """Record what `launch_on(stream)` launches, without running it, as a CUDA graph.

        It may only launch: allocating, loading or waiting would spoil the capture.
        """
        graph = Handle()
        with self as driver:
            while self.unwanted_graphs:
                driver.cuGraphExecDestroy(self.unwanted_graphs.popleft())
            stream = self._capture_stream
            driver.cuStreamBeginCapture_v2(stream, cu.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
            try:
                launch_on(stream)
            finally:
                driver.cuStreamEndCapture(stream, byref(graph))
            try:
                return driver.get(Handle, driver.cuGraphInstantiateWithFlags, graph, 0)
            finally:
                driver.cuGraphDestroy(graph)

    def _new_stream(self) -> int:
        return self.driver.get(Handle, self.driver.cuStreamCreate, cu.CU_STREAM_NON_BLOCKING)
