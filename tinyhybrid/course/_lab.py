"""`tinyhybrid lab`: a student's own copy of the course, in JupyterLab."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable
from pathlib import Path

from .._files.atomic import atomic_write

_PACKAGE = Path(__file__).parents[1]
_SOURCE_LINK = re.compile(r"\]\(\.\./tinyhybrid/([\w/.-]+)")
_LESSON_LINK = re.compile(r"\]\((\d[\w-]*\.ipynb)")
INDEX, USUAL_FOLDER = "index.ipynb", "tinyhybrid-course"


def notebooks_folder() -> Path:
    """An installed package has them inside, and a checkout in `notebooks` at its top."""
    for folder in (_PACKAGE / "course" / "notebooks", _PACKAGE.parent / "notebooks"):
        if (folder / INDEX).is_file():
            return folder
    raise FileNotFoundError("the course's notebooks are missing: reinstall tinyhybrid")


def choose_folder(wanted: str | None) -> Path:
    """The folder that was asked for, unless that would put the course inside a copy of itself."""
    folder = Path(wanted or USUAL_FOLDER).expanduser()
    if any(map(_is_original, (folder.resolve(), *folder.resolve().parents))):
        raise ValueError(
            "that is among tinyhybrid's own files. Name a folder elsewhere, as in "
            f"`tinyhybrid lab ~/{USUAL_FOLDER}`."
        )
    if not _is_copy(folder):
        for around in folder.resolve().parents:
            is_meant = wanted is None or around.name.casefold() == folder.name.casefold()
            if is_meant and _is_copy(around):
                return around
    return folder


def _is_original(folder: Path) -> bool:
    """Whether it is the package or the `notebooks` beside it, of this install or any clone."""
    package = folder.parent / "tinyhybrid" if folder.name.lower() == "notebooks" else folder
    return os.path.isfile(package / "course" / "_lab.py")


def _is_copy(folder: Path) -> bool:
    has_lesson = any(os.path.isfile(folder / path.name) for path in _lessons())
    return has_lesson and any(os.path.exists(folder / name) for name in (INDEX, "source"))


def _lessons() -> list[Path]:
    return sorted(notebooks_folder().glob("[0-9]*.ipynb"))


def copy_course(folder: Path) -> tuple[list[str], str]:
    """Add what `folder` lacks, and change nothing there. Returns the new lessons and the index."""
    added = [path.name for path in _lessons() if _add_notebook(path, folder / path.name)]
    index = notebooks_folder() / INDEX
    lessons = set(_LESSON_LINK.findall(index.read_text("utf-8")))

    def lists_them_all(path: Path) -> bool:
        return lessons <= set(_LESSON_LINK.findall(path.read_text("utf-8", "replace")))

    place = _free_or(lists_them_all, folder, "index{}.ipynb")
    _add_notebook(index, place)
    return added, place.name


def _add_notebook(original: Path, copy: Path) -> bool:
    """JupyterLab opens no file outside its folder, so the source that it links to comes too."""

    def link_to_source(link: re.Match[str]) -> str:
        path = copy.parent / "source" / link[1]
        if (_PACKAGE / link[1]).is_file():
            code = (_PACKAGE / link[1]).read_bytes()
            if not copy.exists():  # a new lesson must not point into an older version's source
                pattern = "source{}/" + link[1]
                path = _free_or(lambda each: each.read_bytes() == code, copy.parent, pattern)
            _add(path, code)
        return "](" + path.relative_to(copy.parent).as_posix()

    return _add(copy, _SOURCE_LINK.sub(link_to_source, original.read_text("utf-8")).encode())


def _free_or(will_do: Callable[[Path], bool], folder: Path, pattern: str) -> Path:
    """The first of `name`, `name-2` and so on that does not exist yet, or will do as it is."""
    paths = (folder / pattern.format(f"-{n}" * (n > 1)) for n in itertools.count(1))
    return next(p for p in paths if not os.path.lexists(p) or (p.is_file() and will_do(p)))


def _add(path: Path, content: bytes) -> bool:
    if os.path.lexists(path):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(content)
    return True


def open_lab(folder: Path, index: str, jupyter_options: list[str]) -> None:
    """Run JupyterLab until it is shut down. Its address and token are left to Jupyter."""
    from jupyterlab.labapp import main

    main([str(folder.resolve()), f"--LabApp.default_url=/lab/tree/{index}", *jupyter_options])
