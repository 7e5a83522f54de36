"""Notebooks as students hand them in, and their marks."""

import csv
import io
import json
from pathlib import Path

ROOT = Path(__file__).parents[1]


def notebook_of(*cells):
    """With no cell ids, and for a kernel that is not here."""
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    return {
        "cells": [blank | {"source": cell.splitlines(keepends=True)} for cell in cells],
        "metadata": {"kernelspec": {"name": "only-on-my-laptop", "display_name": "Mine"}},
        "nbformat": 4,
        "nbformat_minor": 4,
    }


def submit(path, *cells, encoding="utf-8"):
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_text(json.dumps(notebook_of(*cells), indent=1, ensure_ascii=False), encoding)
    return path


def rows_of(text):
    rows = list(csv.DictReader(io.StringIO(text, newline=""), strict=True))
    assert all(None not in row and None not in row.values() for row in rows)  # none is ragged
    return {row["notebook"]: row for row in rows}
