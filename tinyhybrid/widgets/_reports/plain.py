"""A report's fields as JSON."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

import numpy as np


def plain(value: Any, finite: bool = False) -> Any:
    """Only what JSON can hold. With `finite`, NaN and infinity become text, as JSON requires."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if not finite or np.isfinite(value) else json.dumps(value)
    if dataclasses.is_dataclass(value):
        names = [each.name for each in dataclasses.fields(value)]
        later = getattr(value, "_computed_fields", ())
        value = {name: getattr(value, name) for name in (*names, *later) if name[0] != "_"}
    if isinstance(value, Mapping):
        return {str(key): plain(each, finite) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(each, finite) for each in value]
    return f"{type(value).__name__}: {value}" if isinstance(value, BaseException) else str(value)
