"""A checkpoint's `config.json`. Each setting is checked as it is read, and refused by name."""

from __future__ import annotations

import json
import math
from typing import Any

from ...._core.errors import UnsupportedError
from ...._files.reader import FormatError

_LARGEST_SIZE, _MOST_LAYERS = 1 << 24, 512


class Config:
    """A setting that is absent or null has its default, if there is one."""

    def __init__(self, values: dict[str, Any], within: str = "") -> None:
        self.values, self._within = values, within

    def size(self, name: str, default: int | None = None, most: int = _LARGEST_SIZE) -> int:
        value = self._get(name, default)
        if type(value) not in (int, float) or not 1 <= value <= most or value % 1:
            raise FormatError(
                f"{self._stated(name)}, but must be a whole number from 1 to {most:,}"
            )
        return int(value)

    def layers(self, name: str) -> int:
        return self.size(name, most=_MOST_LAYERS)

    def number(self, name: str, default: float | None = None) -> float:
        value = self._get(name, default)
        if type(value) not in (int, float) or not 0 <= value < math.inf:
            raise FormatError(f"{self._stated(name)}, but must be a number, 0 or more")
        return float(value)

    def choice(self, name: str, *implemented: Any) -> Any:
        """The first of the values is the default."""
        value = self._get(name, implemented[0])
        if value not in implemented:
            choices = " or ".join(json.dumps(each)[:80] for each in implemented)
            raise UnsupportedError(f"{self._stated(name)}, but only {choices} is implemented")
        return value

    def section(self, name: str) -> Config:
        values = self._get(name, {})
        if not isinstance(values, dict):
            raise FormatError(f"{self._stated(name)}, but must hold named settings")
        return Config(values, f"{name}.")

    def _get(self, name: str, default: Any) -> Any:
        return default if self.values.get(name) is None else self.values[name]

    def _stated(self, name: str) -> str:
        value = json.dumps(self.values[name])[:80] if name in self.values else "missing"
        return f"in config.json, {self._within}{name} is {value}"
