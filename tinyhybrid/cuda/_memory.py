"""Device memory. Asking the driver for it is slow, so what arrays give up is kept for the next."""

from __future__ import annotations

import gc
import heapq
import math
from collections import defaultdict, deque
from collections.abc import Callable

from .._core.errors import DeviceError
from .._core.spec import DType, Shape
from ._driver import CUDA_ERROR_OUT_OF_MEMORY, Address, Driver, status_of

_ROUND_FROM = 2**20
_MOST_SIZES = 4096  # shapes that depend on the data would otherwise fill the pool for ever


class Block:
    """One allocation. It returns to the pool when the last array that uses it is gone.

    A kernel may still be reading it then. That is safe because there is only one stream:
    whatever the next owner launches runs later.
    """

    __slots__ = ("_returned", "address", "lent", "size")

    def __init__(self, address: int, size: int, returned: deque[tuple[int, int]]) -> None:
        self.address, self.size, self._returned = address, size, returned
        self.lent = False  # may another library be using it?

    def __del__(self) -> None:  # on any thread and at any moment, so it takes no lock
        self._returned.append((self.size, self.address))


class DeviceArray:
    """The storage of a tensor on a card. An empty one has no block."""

    __slots__ = ("address", "block", "dtype", "shape")

    def __init__(self, block: Block | None, address: int, shape: Shape, dtype: DType) -> None:
        self.block, self.address, self.shape, self.dtype = block, address, shape, dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __deepcopy__(self, memo: object) -> DeviceArray:
        raise TypeError("device memory is copied through its array, with .copy()")


class Pool:
    """The blocks of one card. Call it with that card current and locked."""

    def __init__(self, driver: Driver, wait: Callable[[], None]) -> None:
        self._driver, self._wait = driver, wait
        self._idle: dict[int, list[int]] = defaultdict(list)  # addresses, by size
        self._returned: deque[tuple[int, int]] = deque()
        self.held = self.most_held = 0  # bytes, in use or idle

    def take(self, nbytes: int) -> Block:
        """The lowest idle address goes first, so that each step of a loop gets the same ones."""
        if nbytes > _ROUND_FROM and not self._driver.simulated:  # which checks the exact end
            unit = 1 << nbytes.bit_length() - 5  # so that similar sizes can share
            nbytes = -(-nbytes // unit) * unit
        self._collect()
        idle = self._idle.get(nbytes)
        address = heapq.heappop(idle) if idle else self._allocate(nbytes)
        return Block(address, nbytes, self._returned)

    def release(self) -> None:
        """Give every idle block back to the driver."""
        self._collect()
        self._wait()
        for size, addresses in self._idle.items():
            while addresses:
                self._driver.cuMemFree_v2(addresses.pop())
                self.held -= size
        self._idle.clear()

    def _collect(self) -> None:
        while self._returned:
            size, address = self._returned.popleft()
            heapq.heappush(self._idle[size], address)

    def _allocate(self, nbytes: int) -> int:
        if len(self._idle) > _MOST_SIZES:
            self.release()
        address = self._ask(nbytes)
        if address is None:
            gc.collect()  # arrays in reference cycles hold memory too
            self.release()
            address = self._ask(nbytes)
        if address is None:
            raise DeviceError(
                f"out of GPU memory: {nbytes / 2**20:,.1f} MiB more were needed, "
                f"and arrays already take {self.held / 2**20:,.1f} MiB",
                hint="Use a smaller batch, or delete arrays that you no longer need.",
            )
        self.held += nbytes
        self.most_held = max(self.most_held, self.held)
        return address

    def _ask(self, nbytes: int) -> int | None:
        if nbytes >= 2**63:  # ctypes would quietly drop the high bits
            return None
        try:
            return self._driver.get(Address, self._driver.cuMemAlloc_v2, nbytes)
        except DeviceError as error:
            if status_of(error) != CUDA_ERROR_OUT_OF_MEMORY:
                raise
            return None
