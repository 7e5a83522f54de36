"""Run notebooks and store their outputs: `python tools/run_notebooks.py [notebook ...]`.

The stored form has each view's static picture and no widget, so it reads well anywhere.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).parent.parent
_WIDGET = "application/vnd.jupyter.widget-view+json"


def run(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=600, record_timing=False, coalesce_streams=True).execute(
        cwd=str(path.parent)
    )
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [each for each in cell.outputs if _WIDGET not in each.get("data", {})]
    notebook.metadata.pop("widgets", None)
    notebook.metadata.language_info = {"name": "python"}
    partial = path.with_suffix(".partial")
    nbformat.write(notebook, partial)
    partial.replace(path)


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = str(ROOT)
    for each in list(map(Path, sys.argv[1:])) or sorted((ROOT / "notebooks").glob("*.ipynb")):
        run(each)
        print(f"{each.name}: {each.stat().st_size // 1000} kB")
