"""Finding the notebooks in a folder of students' work, and reading their code."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

import nbformat

_LARGEST_MB = 100
_IS_CODE = {"code": True, "markdown": False, "raw": False}
#: Browsers and mail programs add to a name: `work.ipynb.txt`, `work.ipynb (1)`.
NOTEBOOK_NAME = re.compile(r"\.ipynb(\.json|\.txt| ?\(\d+\))?[ .]*\Z", re.IGNORECASE)


def find_notebooks(folder: Path) -> tuple[list[Path], list[Path]]:
    """The notebooks at any depth, and all else that a student may have meant to hand in."""
    notebooks: list[Path] = []
    others: list[Path] = []
    tree = os.walk(folder, onerror=lambda error: others.append(Path(error.filename)))
    for parent, folders, files in tree:
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX", "__pyc"))]
        others += filter(Path.is_symlink, (Path(parent, name) for name in folders))
        for name in files:
            if NOTEBOOK_NAME.search(name) and not name.startswith(("._", ".~")):  # macOS, Jupyter
                notebooks.append(Path(parent, name))
            elif not name.startswith("."):
                others.append(Path(parent, name))
    return sorted(notebooks), sorted(others)


def read_code(path: Path) -> list[str]:
    """The source of each code cell. Nothing else in the file has to be valid."""
    if not path.is_file():
        raise ValueError("It is not an ordinary file, or is a link that leads nowhere.")
    if path.stat().st_size > _LARGEST_MB * 10**6:
        raise ValueError(f"It is larger than {_LARGEST_MB} MB. Clear its outputs.")
    try:
        notebook = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"It is not a notebook's JSON in UTF-8: {error}") from None
    try:
        if "worksheets" in notebook:  # the formats before version 4
            notebook = nbformat.reads(json.dumps(notebook), as_version=4)
        cells = [cell for cell in notebook["cells"] if _IS_CODE[cell["cell_type"]]]
        return ["".join(cell["source"]) for cell in cells]
    except Exception as error:  # a file can be damaged in any number of ways
        raise ValueError(f"It is JSON, but its cells cannot be read: {error!r}") from None
