"""`tinyhybrid lab`: a student's own copy of the course, in JupyterLab."""

from __future__ import annotations

import re
from pathlib import Path

from .._files.atomic import atomic_write

_PACKAGE = Path(__file__).parents[1]
_SOURCE_LINK = re.compile(r"\]\(\.\./tinyhybrid/([\w/.-]+)")
INDEX = "index.ipynb"


def notebooks_folder() -> Path:
    """An installed package has them inside, and a checkout in `notebooks` at its top."""
    for folder in (_PACKAGE / "course" / "notebooks", _PACKAGE.parent / "notebooks"):
        if (folder / INDEX).is_file():
            return folder
    raise FileNotFoundError("the course's notebooks are missing: reinstall tinyhybrid")


def copy_course(folder: Path) -> list[str]:
    """Add the lessons that `folder` lacks, and return their names. No file there is changed.

    JupyterLab opens no file outside its folder, so the source that lessons link to comes too.
    """
    added = []
    for notebook in sorted(notebooks_folder().glob("*.ipynb")):
        text = notebook.read_text("utf-8")
        if _add(folder / notebook.name, _SOURCE_LINK.sub(r"](source/\1", text).encode()):
            added.append(notebook.name)
        for name in _SOURCE_LINK.findall(text):
            if (_PACKAGE / name).is_file():
                _add(folder / "source" / name, (_PACKAGE / name).read_bytes())
    return added


def _add(path: Path, content: bytes) -> bool:
    if path.exists() or path.is_symlink():
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(content)
    return True


def open_lab(folder: Path, jupyter_options: list[str]) -> None:
    """Run JupyterLab until it is shut down. Its address and token are left to Jupyter."""
    from jupyterlab.labapp import main

    main([str(folder.resolve()), f"--LabApp.default_url=/lab/tree/{INDEX}", *jupyter_options])
