"""What MXNet counts as experimental, as far as its libraries import it."""

import sys as _sys
from typing import Any

from ..ndarray import contrib as ndarray
from ..symbol import contrib as symbol
from . import amp

nd, sym = ndarray, symbol
_sys.modules.update({f"{__name__}.ndarray": ndarray, f"{__name__}.symbol": symbol})

__all__ = ["amp", "nd", "ndarray", "sym", "symbol"]
__dir__ = __all__.copy

_ABSENT = {"autograd", "io", "onnx", "quant", "quantization", "tensorboard", "tensorrt", "text"}


def __getattr__(name: str) -> Any:
    if name in _ABSENT:
        raise AttributeError(f"mx.contrib.{name} is in MXNet, but not in tinyhybrid")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
