"""meson-python, except that an editable install is built in place.

meson-python's own editable install runs ninja at every import. That is slow, and it fails
once pip has deleted the temporary environment that held the build tools.

After changing native code, run this file to build it again: `python tools/build_backend.py`.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import mesonpy
from mesonpy import (  # noqa: F401
    build_sdist,
    build_wheel,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
)

ROOT = Path(__file__).resolve().parent.parent
NATIVE = "tinyhybrid/_cython/native" + sysconfig.get_config_var("EXT_SUFFIX")


def build_editable(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    """A wheel with only the metadata and a pointer to this folder."""
    with tempfile.TemporaryDirectory() as folder:
        name = mesonpy.build_wheel(folder, config_settings)
        with (
            zipfile.ZipFile(Path(folder, name)) as whole,
            zipfile.ZipFile(Path(wheel_directory, name), "w") as editable,
        ):
            _put_in_place(Path(whole.extract(NATIVE, folder)))
            editable.writestr("tinyhybrid.pth", f"{ROOT}\n")
            metadata = [path for path in whole.namelist() if ".dist-info/" in path]
            record = "".join(f"{path},,\n" for path in ["tinyhybrid.pth", *metadata])
            for path in metadata:
                editable.writestr(path, record if path.endswith("/RECORD") else whole.read(path))
    return name


def rebuild() -> None:
    """Compile only what changed, with the build tools of the running Python."""
    folder = ROOT / "build" / str(sys.implementation.cache_tag)
    tools = dict(os.environ, PATH=sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"])
    meson = [sys.executable, "-m", "mesonbuild.mesonmain"]
    if not (folder / "build.ninja").exists():
        subprocess.run([*meson, "setup", str(folder), str(ROOT)], env=tools, check=True)
    subprocess.run([*meson, "compile", "-C", str(folder)], env=tools, check=True)
    _put_in_place(folder / NATIVE)


def _put_in_place(built: Path) -> None:
    (ROOT / NATIVE).unlink(missing_ok=True)  # writing into it would crash a running kernel
    shutil.copy(built, ROOT / NATIVE)


if __name__ == "__main__":
    rebuild()
