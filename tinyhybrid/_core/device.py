"""Devices: the places where tensors live. Each has a back end, as `backend.py` describes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .backend import Backend

#: A contiguous block of numbers on some device. On the CPU it is a NumPy array.
Storage = Any
#: A kernel with every size settled: storage of the inputs in, fresh storage of the outputs out.
Launch = Callable[[Sequence[Storage]], tuple[Storage, ...]]


#: How to start the back end of each kind of device. Back ends add themselves.
BACKENDS: dict[str, Callable[[Device], Backend]] = {}


class Device:
    """A place for tensors. There is one object per place, so `is` compares them."""

    __slots__ = ("_backend", "index", "kind")
    _instances: dict[tuple[str, int], Device] = {}  # noqa: RUF012

    kind: str
    index: int
    _backend: Backend | None

    def __new__(cls, kind: str, index: int = 0) -> Device:
        device = object.__new__(cls)
        device.kind, device.index, device._backend = kind, index, None
        return cls._instances.setdefault((kind, index), device)

    @property
    def backend(self) -> Backend:
        """Started on first use: a GPU can be named on a machine that has none."""
        if self._backend is None:
            self._backend = BACKENDS[self.kind](self)
        return self._backend

    @classmethod
    def started(cls) -> list[Device]:
        return [device for device in list(cls._instances.values()) if device._backend is not None]

    def __reduce__(self) -> tuple[Any, ...]:
        return Device, (self.kind, self.index)

    def __repr__(self) -> str:
        return f"{self.kind}({self.index})"


CPU = Device("cpu")
