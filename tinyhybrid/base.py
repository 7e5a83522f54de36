"""The base class of tinyhybrid's errors, and small helpers that MXNet programs import."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._core.errors import Error as MXNetError
from ._mxnet.symbol import NotImplementedForSymbol

__all__ = [
    "MXNetError",
    "NotImplementedForSymbol",
    "integer_types",
    "mx_real_t",
    "numeric_types",
    "py_str",
    "string_types",
]
__dir__ = __all__.copy

integer_types = (int, np.int32, np.int64)
numeric_types = (float, int, np.generic)
string_types = (str,)
mx_real_t = np.float32


def py_str(data: bytes) -> str:
    """Decode UTF-8."""
    return data.decode()


def _as_list(value: Any) -> Any:
    """Private to MXNet, but imported by programs all the same."""
    return value if isinstance(value, (list, tuple)) else [value]
