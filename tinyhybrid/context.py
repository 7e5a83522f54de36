"""Devices. Gluon 1 calls one a context, and Gluon 2 a device: they are the same class."""

from __future__ import annotations

import sys
from typing import Any

from ._core.state import state
from ._mxnet.frontend.context import Context, context_of

__all__ = [
    "Context",
    "Device",
    "cpu",
    "cpu_pinned",
    "current_context",
    "current_device",
    "gpu",
    "gpu_memory_info",
    "num_gpus",
]
__dir__ = __all__.copy

Device = Context


def _follow_alias() -> None:
    """GluonTS saves a device under its class's name, and loads only MXNet's name for that."""
    if sys.modules.get("mxnet") is sys.modules[__package__]:
        sys.modules["mxnet.context"], Context.__module__ = sys.modules[__name__], "mxnet.context"


_follow_alias()


def cpu(device_id: int = 0) -> Context:
    """The processor. Other numbers name the same one, for practising with several devices."""
    return Context("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Context:
    """The same as `cpu`."""
    return Context("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Context:
    """A graphics card. It can be named on any machine; only using it needs the card."""
    return Context("gpu", device_id)


def num_gpus() -> int:
    """How many NVIDIA cards can be used: 0 without a driver or NVRTC. Simulated ones count."""
    from .cuda._platform import count_cards

    return count_cards()


def gpu_memory_info(device_id: int = 0) -> tuple[int, int]:
    """A card's free and total bytes. What is kept for future arrays does not count as free."""
    card: Any = gpu(device_id)._device.backend
    return card.memory_info()


def current_context() -> Context:
    """Where new arrays go unless told otherwise."""
    return context_of(state.device)


current_device = current_context
