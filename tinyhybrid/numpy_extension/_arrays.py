"""What `mx.npx` does with arrays besides applying operators."""

from __future__ import annotations

from .._core.device import Device


def waitall() -> None:
    """Return once every device has finished its work. The CPU always has."""
    for device in Device.started():
        device.backend.synchronize()
