"""MXNet's `.lst` files, which list images with their labels."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .pictures import EXTENSIONS
from .tables import Table, is_heading, number_in


def read_image_list(name: str) -> Iterator[tuple[str, str, Any]]:
    """The index, the path and the labels on each line."""
    table = Table(name, errors="strict")
    table.separator = table.separator_after_key()
    decimal_comma, at_top = table.has_decimal_commas(), True
    for line, cells in table.rows():
        while cells and not cells[-1]:
            cells.pop()
        names_image = bool(cells) and cells[-1].lower().endswith(EXTENSIONS)
        if not cells or (at_top and is_heading(cells) and not names_image):
            continue
        at_top = False
        if len(cells) < 3:
            raise table.error("it needs an index, labels and a path, with tabs between them", line)
        labels = [number_in(cell, decimal_comma) for cell in cells[1:-1]]
        if None in labels:
            raise table.error(f"the label {cells[1 + labels.index(None)]!r} is not a number", line)
        yield cells[0], cells[-1], np.array(labels, np.float64)
    if at_top:
        raise table.error("it lists no image")
