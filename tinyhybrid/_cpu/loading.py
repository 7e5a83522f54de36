"""Finding the native module, and saying what to do when there is none."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any

from .. import _cython

_NAME = f"{_cython.__name__}.native"
_FOLDER = Path(_cython.__file__).parent
_SOURCE_SUFFIXES = (".c", ".h", ".pyx", ".pxd", ".pxi")
#: An install that could not build the kernels leaves the compiler's messages here.
FAILURE_LOG = _FOLDER / "failed-build.log"

_GET_A_COMPILER = {
    "darwin": "Get a compiler with `xcode-select --install`",
    "win32": "Use a 64-bit Python for x86, for which the install fetches its own compiler",
}
_ON_LINUX = (
    "Get a compiler and Python's headers, with `sudo apt install gcc python3-dev` "
    "or `sudo dnf install gcc python3-devel`"
)


def import_native() -> Any:
    try:
        return importlib.import_module(_NAME)
    except ModuleNotFoundError as error:
        if error.name != _NAME or FAILURE_LOG.exists():
            raise
    # After `pip install .`, a Python that starts in the clone finds the clone, which is not built.
    # The installed copy's module will do, if it was built from the same source. That of another
    # clone may be older than its source.
    for entry in sys.path:
        other = Path(entry, *_cython.__name__.split("."))
        is_installed = not Path(entry, "meson.build").exists()
        if is_installed and any(other.glob("native.*.*")) and _sources(other) == _sources(_FOLDER):
            _cython.__path__.append(str(other))
    return importlib.import_module(_NAME)


def _sources(folder: Path) -> dict[Path, bytes]:
    paths = [path for path in folder.rglob("*") if path.suffix in _SOURCE_SUFFIXES]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def diagnose(error: ImportError) -> tuple[str, str]:
    """Why `import_native` failed, and the remedy on this platform."""
    root = _FOLDER.parents[1]
    in_clone = (root / "meson.build").exists()
    install = (
        f"run `pip install -e .` in {root}"
        if in_clone
        else "repeat your `pip install` with `--force-reinstall --no-deps --no-cache-dir`"
    )
    if in_clone and Path(sys.prefix) == root / ".venv":
        install = "run `python run.py rebuild`"
    if FAILURE_LOG.exists():
        compiler = _GET_A_COMPILER.get(sys.platform, _ON_LINUX)
        return (
            "its kernels could not be compiled when it was installed",
            f"{compiler}, then {install}.",
        )
    remedy = f"To build them, {install}."
    if isinstance(error, ModuleNotFoundError) and error.name == _NAME:
        return "its kernels have not been built for this Python", remedy
    return f"its kernels do not load ({error})", remedy
