"""The user's name for a device."""

from __future__ import annotations

import operator
from typing import Any

from ..._core.device import BACKENDS, Device
from ..._core.errors import ArgumentError
from ..._core.state import PerThread, state

#: The public module that pickles name, so that our private ones are free to move.
PICKLING = __name__.partition(".")[0] + ".pickling"
_TYPE_IDS = {"cpu": 1, "gpu": 2, "cpu_pinned": 3, "cpu_shared": 5}


class _Entered(PerThread):
    outer: tuple[Device, ...] = ()


_entered = _Entered()


class Context:
    """Where arrays live. In `with mx.gpu(0):` it is the default for new arrays.

    Parameters
    ----------
    device_type : str or Context
        "cpu" or "gpu".
    device_id : int
        Which one. Every `cpu(i)` is the same processor, but has its own copy of a parameter.
    """

    _unguarded = frozenset[str]()  # tells `jit` that it is ours, also while it has MXNet's name

    def __init__(self, device_type: str | Context, device_id: int = 0) -> None:
        if isinstance(device_type, Context):
            device_id, device_type = device_type.device_id, device_type.device_type
        if device_type not in _TYPE_IDS or operator.index(device_id) < 0:
            raise ArgumentError(f"there is no device {device_type}({device_id}); use cpu or gpu")
        self.device_type: str = device_type
        self.device_id: int = operator.index(device_id)
        self._device = Device("gpu" if device_type == "gpu" else "cpu", self.device_id)

    @property
    def device_typeid(self) -> int:
        """MXNet's number for the kind of device."""
        return _TYPE_IDS[self.device_type]

    def empty_cache(self) -> None:
        """Give the memory that is kept for future arrays back to the system."""
        self._device.backend.empty_cache()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Context) and self._device is other._device

    def __hash__(self) -> int:
        return hash(self._device)

    def __reduce__(self) -> tuple[Any, ...]:
        return context_from, (self.device_type, self.device_id)

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"

    def __enter__(self) -> Context:
        _entered.outer += (state.device,)
        state.device = self._device
        return self

    def __exit__(self, *exception: object) -> None:
        state.device, _entered.outer = _entered.outer[-1], _entered.outer[:-1]


def context_from(device_type: str, device_id: int) -> Context:
    """Unpickle a device."""
    return Context(device_type, device_id)


context_from.__module__ = PICKLING


def context_of(device: Device) -> Context:
    return Context(device.kind, device.index)


def device_of(ctx: Any = None, device: Any = None) -> Device:
    """The device meant by a `ctx=` or a `device=` argument, or else the default one."""
    if ctx is not None and device is not None and ctx != device:
        raise ArgumentError(f"ctx={ctx} and device={device} are two names for one argument")
    given = device if ctx is None else ctx
    if given is None:
        return state.device
    if not isinstance(given, Context):
        raise ArgumentError(f"a device is something like mx.cpu() or mx.gpu(0), not {given!r}")
    return given._device


def waitall() -> None:
    """Return once every device has finished its work. The CPU always has."""
    for device in Device.started():
        device.backend.synchronize()


def _start_gpu(device: Device) -> Any:
    from ...cuda._backend import start  # so that nothing touches CUDA until a GPU is used

    return start(device)


BACKENDS.setdefault("gpu", _start_gpu)
