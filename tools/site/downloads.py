"""What the site takes ready-made from npm and PyPI. Each is fetched once."""

from __future__ import annotations

import hashlib
import shutil
import sys
import urllib.request
from pathlib import Path
from typing import Any

from places import HERE, kept, run

PYODIDE, VIZ, JPEG, PILLOW = "314.0.8", "3.31.0", "0.4.4", "13.0.0"
DISTRIBUTION = f"https://cdn.jsdelivr.net/pyodide/v{PYODIDE}/full/"
PLATFORM = "pyemscripten_2026_0_wasm32"
_PIP = (sys.executable, "-m", "pip", "download", "--no-deps")


def pyodide() -> Path:
    """The interpreter and its standard library."""
    return _from_npm("pyodide", f"pyodide@{PYODIDE}")


def graphviz() -> Path:
    return _from_npm("graphviz", f"@viz-js/viz@{VIZ}")


def jpeg_decoder() -> Path:
    return _from_npm("jpeg", f"jpeg-js@{JPEG}")


def from_distribution(entry: dict[str, Any]) -> Path:
    """A package that Pyodide's makers built, given its entry in their lock file."""
    name = entry["file_name"]

    def fill(folder: Path) -> None:
        try:
            urllib.request.urlretrieve(DISTRIBUTION + name, folder / name)
        except OSError as error:
            sys.exit(f"The site was not built: cannot download {DISTRIBUTION}{name} ({error}).")
        if hashlib.sha256((folder / name).read_bytes()).hexdigest() != entry["sha256"]:
            sys.exit(f"The site was not built: {name} is not the file that Pyodide lists.")

    return kept(entry["name"], entry["sha256"], fill) / name


def wheels() -> list[Path]:
    listed = HERE / "packages.txt"

    def fill(folder: Path) -> None:
        run(*_PIP, "--only-binary=:all:", f"--platform={PLATFORM}", "-r", listed, "-d", folder)

    return sorted(kept("packages", listed.read_text("utf-8"), fill).glob("*.whl"))


def pillow_source() -> Path:
    """PyPI has no WebAssembly wheel of it."""

    def fill(folder: Path) -> None:
        run(*_PIP, "--no-binary=pillow", f"pillow=={PILLOW}", "-d", folder)
        shutil.unpack_archive(next(folder.glob("*.tar.gz")), folder, filter="data")

    return kept("pillow-source", PILLOW, fill) / f"pillow-{PILLOW}"


def _from_npm(name: str, package: str) -> Path:
    def fill(folder: Path) -> None:
        run("npm", "pack", package, folder=folder)
        shutil.unpack_archive(next(folder.glob("*.tgz")), folder, filter="data")

    return kept(name, package, fill) / "package"
