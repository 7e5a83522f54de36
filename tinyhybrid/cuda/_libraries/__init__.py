"""cuBLAS and cuDNN, which take over large products and convolutions if they are installed.

Nothing depends on them: `kernels/` can do all that they do.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..._core.errors import ArgumentError, DeviceError, warn
from .cublas import Cublas, load_cublas
from .cudnn import Cudnn, load_cudnn

if TYPE_CHECKING:
    from .._card import Card


class Libraries:
    """Those of one card. Each takes a while to load, so it waits until there is work for it."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self.wanted = _switch("TINYHYBRID_CUDA_LIBRARIES", True) and not card.driver.simulated
        self.tf32 = _switch("TINYHYBRID_TF32", False)

    @cached_property
    def cublas(self) -> Cublas | None:
        return self._start(Cublas, load_cublas)

    @cached_property
    def cudnn(self) -> Cudnn | None:
        return self._start(Cudnn, load_cudnn)

    def _start(self, kind: Any, load: Callable[[int], Any]) -> Any:
        with self._card as driver:
            try:
                newest = driver.version // 1000
                if self._card.architecture < 75:  # CUDA 13's libraries have no code for these
                    newest = min(newest, 12)
                library = load(newest) if self.wanted else None
                return library and kind(library, self._card, self.tf32)
            except (OSError, AttributeError, DeviceError) as error:
                reason = getattr(error, "message", error)
                warn(f"{kind.name} cannot be used, so slower kernels take its place: {reason}")
                return None


def _switch(name: str, default: bool) -> bool:
    value = os.environ.get(name, "")
    if value not in ("", "0", "1"):
        raise ArgumentError(f"{name} must be 0, 1 or empty, not {value!r}")
    return value == "1" if value else default
