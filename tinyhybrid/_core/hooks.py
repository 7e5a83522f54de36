"""Where the views plug in. The package fills these in, so that no layer has to import them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

#: "display" shows a block or a symbol in a notebook; "explain" adds the cause to a `ShapeError`.
VIEWS: dict[str, Callable[..., Any]] = {}
