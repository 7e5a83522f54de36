"""The folder from which a browser loads Python: Pyodide, and wheels with their lock file."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import compiling
import downloads
import tomllib
from places import HERE, ROOT, TOOLS, kept

#: IPython runs this file as it starts. The site's settings say so.
STARTUP = "/lib/python3.14/site-packages/start_tinyhybrid.py"
_KERNEL = TOOLS / "share/jupyter/labextensions/@jupyterlite/pyodide-kernel-extension/static/pypi"
# A visitor need not fetch tests, absent libraries' stubs, compilers' files or the lessons twice.
_UNUSED = re.compile(
    r"/tests/|\.data/|typeshed/stubs/|django-stubs/|course/notebooks/|^numpy/(f2py/|.*\.[ah]$)"
)


def write(folder: Path, extras: Sequence[str]) -> list[str]:
    """Returns the packages that each kernel loads as it starts. `extras` load when imported."""
    pyodide = downloads.pyodide()
    lock = json.loads((pyodide / "pyodide-lock.json").read_text("utf-8"))
    if unknown := [name for name in extras if _normal(name) not in lock["packages"]]:
        sys.exit(f"Pyodide {downloads.PYODIDE} has no package {unknown[0]!r}.")
    folder.mkdir(parents=True)
    for name in ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip"):
        shutil.copy(pyodide / name, folder)
    shutil.copy(downloads.graphviz() / "dist/viz.js", folder)
    shutil.copy(downloads.jpeg_decoder() / "lib/decoder.js", folder / "jpeg.js")

    kernel = [each for each in _KERNEL.glob("*.whl") if not each.name.startswith("widgets")]
    wheels = [*_slimmed(downloads.wheels()), *kernel, _pillow(), _tinyhybrid(folder)]
    packages = {}
    for wheel in wheels:
        name, version = wheel.name.split("-")[:2]
        packages[_normal(name)] = {
            "name": _normal(name),
            "version": version,
            "file_name": wheel.name,
            "sha256": hashlib.sha256(wheel.read_bytes()).hexdigest(),
            "install_dir": "site",
            "package_type": "package",
            "imports": [],
            "depends": [],
        }
        if wheel.parent != folder:
            shutil.copy(wheel, folder)
    at_start = list(packages)
    size = sum(each.stat().st_size for each in folder.iterdir() if each.suffix[-2:] != "js")
    loader = (HERE / "loader.mjs").read_text("utf-8").replace("TOTAL_BYTES", str(size))
    (folder / "loader.mjs").write_text(loader, "utf-8")

    wanted = list(extras)
    while wanted:
        if (name := _normal(wanted.pop())) not in packages:
            packages[name] = lock["packages"][name]
            shutil.copy(downloads.from_distribution(packages[name]), folder)
            wanted += packages[name]["depends"]
    (folder / "pyodide-lock.json").write_text(json.dumps({**lock, "packages": packages}))
    return at_start


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _slimmed(wheels: list[Path]) -> list[Path]:
    def fill(folder: Path) -> None:
        for wheel in wheels:
            with zipfile.ZipFile(wheel) as whole:
                _pack(folder / wheel.name, {name: whole.read(name) for name in whole.namelist()})

    return sorted(kept("slim-packages", (wheels, _UNUSED.pattern), fill).iterdir())


def _pillow() -> Path:
    built = compiling.pillow()

    def fill(folder: Path) -> None:
        _wheel(folder, "pillow", downloads.PILLOW, _files_in(built))

    return next(kept("pillow-wheel", built.name, fill).iterdir())


def _tinyhybrid(folder: Path) -> Path:
    files = _files_in(compiling.tinyhybrid())
    files[Path(STARTUP).name] = (HERE / "start_tinyhybrid.py").read_bytes()
    project: Any = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    files["tinyhybrid/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    return _wheel(folder, "tinyhybrid", project["version"], files)


def _files_in(folder: Path) -> dict[str, bytes]:
    paths = sorted(each for each in folder.rglob("*") if each.is_file())
    return {each.relative_to(folder).as_posix(): each.read_bytes() for each in paths}


def _wheel(folder: Path, name: str, version: str, files: dict[str, bytes]) -> Path:
    """Its name has a checksum, or a browser might keep an older build's in its cache."""
    tag, about = f"cp314-cp314-{downloads.PLATFORM}", f"{name}-{version}.dist-info"
    files[f"{about}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n".encode()
    )
    files[f"{about}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    files[f"{about}/RECORD"] = "".join(f"{each},,\n" for each in files).encode()
    checksum = hashlib.sha256(b"".join(files.values())).hexdigest()[:8]
    return _pack(folder / f"{name}-{version}-0{checksum}-{tag}.whl", files)


def _pack(path: Path, files: dict[str, bytes]) -> Path:
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            if not _UNUSED.search(name):  # `ZipInfo` leaves the time out, so that builds repeat
                wheel.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return path
