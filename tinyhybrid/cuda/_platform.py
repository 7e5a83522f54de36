"""Which driver this process uses: NVIDIA's, or the simulator if the user asked for it."""

from __future__ import annotations

import functools
import os
import threading

from .._core.device import Device
from .._core.errors import ArgumentError, DeviceError, warn
from ._driver import Driver, load_driver
from ._nvrtc import compiler_for

_lock = threading.RLock()
_driver: Driver | None = None
_settings: tuple[int, int, bool] | None = None  # of the simulator


def use_simulator(devices: int = 1, memory: int = 2**30, check_races: bool = True) -> None:
    """Make `mx.gpu(0)` a simulated card, which runs the same CUDA source on the CPU and checks it.

    It is thousands of times slower than a card. It needs Linux and a C++ compiler, and must be
    chosen before a real card is used. `TINYHYBRID_CUDA=simulator` does the same.

    Parameters
    ----------
    devices : int
        How many cards there seem to be, up to 8.
    memory : int
        The bytes that each has, up to 8 GiB.
    check_races : bool
        Raise if two threads use one element, and one of them writes, with no barrier between.
    """
    global _driver, _settings
    for name, value, most in [("devices", devices, 8), ("memory", memory, 2**33)]:
        if type(value) is not int or not 1 <= value <= most:
            raise ArgumentError(f"{name} must be an integer from 1 to {most}, not {value!r}")
    settings = devices, memory, bool(check_races)
    with _lock:
        if _driver is not None and settings == _settings:
            return
        if any(device.kind == "gpu" for device in Device.started()):
            raise DeviceError(
                "a GPU is already in use, so the simulator cannot be started or changed now",
                hint="Restart Python, and call use_simulator(...) first.",
            )
        from ._simulator import SimulatedDriver

        _driver, _settings = SimulatedDriver(*settings), settings


def is_simulated() -> bool:
    """Is `mx.gpu(0)` the simulator? If so, its timings say nothing about a card."""
    return _driver.simulated if _driver is not None else _simulator_requested()


def _simulator_requested() -> bool:
    choice = os.environ.get("TINYHYBRID_CUDA", "")
    if choice not in ("", "simulator"):
        raise ArgumentError(f"TINYHYBRID_CUDA must be 'simulator' or empty, not {choice!r}")
    return bool(choice)


def driver() -> Driver:
    global _driver
    with _lock:
        if _driver is None and _simulator_requested():
            use_simulator()
        if _driver is None:
            _driver = load_driver()
        return _driver


def count_cards() -> int:
    try:
        found = driver()
    except DeviceError:
        if is_simulated():  # it was asked for, so say why it cannot start
            raise
        return 0
    return found.device_count if found.simulated else _count_usable(found)


@functools.cache
def _count_usable(found: Driver) -> int:
    """Programs go through `range(num_gpus())`, so this stops at a card that we cannot use."""
    for index in range(found.device_count):
        try:
            compiler_for(*found.identify(index), found.version)
        except DeviceError as error:
            warn(f"num_gpus() is {index}, since {error.message}. {error.hint}")
            return index
    return found.device_count
