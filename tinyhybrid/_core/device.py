"""Devices, and what a back end must provide to run operators on one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from numpy.typing import NDArray

from .spec import Spec

if TYPE_CHECKING:
    from .op import Primitive
    from .program import Program

#: A contiguous block of numbers on some device. On the CPU it is a NumPy array.
Storage = Any
#: A kernel with every size settled: storage of the inputs in, fresh storage of the outputs out.
Launch = Callable[[Sequence[Storage]], tuple[Storage, ...]]


class Backend(Protocol):
    """Memory and kernels for one device."""

    def empty(self, spec: Spec) -> Storage:
        """Allocate, without clearing."""

    def empty_cache(self) -> None:
        """Give back any memory that is only kept for reuse."""

    def synchronize(self) -> None:
        """Return once everything that was launched has finished."""

    def upload(self, array: NDArray[Any]) -> Storage:
        """Turn a C-contiguous array that nobody else uses into storage."""

    def download(self, storage: Storage) -> NDArray[Any]:
        """Return the numbers for reading. The result may share their memory."""

    def view(self, storage: Storage, offset: int, spec: Spec) -> Storage:
        """Share the elements that start `offset` elements in."""

    def write(self, target: Storage, source: Storage) -> None:
        """Copy between storage of equal Specs."""

    def bind(
        self,
        op: Primitive,
        inputs: Sequence[Spec],
        attrs: Mapping[str, Any],
        outputs: Sequence[Spec],
    ) -> Launch:
        """Choose how to run one primitive."""

    def load(self, program: Program) -> Launch:
        """Join a program's instructions into one launch."""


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
