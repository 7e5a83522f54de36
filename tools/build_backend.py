"""meson-python, except that it can do without a compiler, and builds editable installs in place.

If the native code cannot be built, for whatever reason, the wheel is made without it and keeps the
build's messages for `tinyhybrid doctor`. With TINYHYBRID_REQUIRE_NATIVE=1 that is an error instead.

meson-python's own editable install runs ninja at every import. That is slow, and it fails
once pip has deleted the temporary environment that held the build tools.

After changing native code, run this file to build it again: `python tools/build_backend.py`.
"""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mesonpy
from mesonpy import (  # noqa: F401
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
)

ROOT = Path(__file__).resolve().parent.parent
SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
FAILURE_LOG = "tinyhybrid/_cython/failed-build.log"


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    _choose_compiler()
    if _is_native_required():
        return mesonpy.build_wheel(wheel_directory, config_settings)
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, Path(FAILURE_LOG).name)
        with _output_kept(log), contextlib.suppress(SystemExit):  # how meson-python fails
            return mesonpy.build_wheel(wheel_directory, config_settings)
        print("The native kernels cannot be built, so tinyhybrid will run on NumPy.", flush=True)
        without = ["-Dnative=false", f"-Dfailure_log={log.as_posix()}"]
        return mesonpy.build_wheel(wheel_directory, {"setup-args": without})


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    """Packing the source needs no compiler."""
    settings = {"setup-args": ["-Dnative=false"], **(config_settings or {})}
    return mesonpy.build_sdist(sdist_directory, settings)


def build_editable(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    """A wheel with only the metadata and a pointer to this folder."""
    with tempfile.TemporaryDirectory() as folder:
        name = build_wheel(folder, config_settings)
        with (
            zipfile.ZipFile(Path(folder, name)) as whole,
            zipfile.ZipFile(Path(wheel_directory, name), "w") as editable,
        ):
            made = list(filter(_is_built, whole.namelist()))
            _put_in_place({each: Path(whole.extract(each, folder)) for each in made})
            editable.writestr("tinyhybrid.pth", f"{ROOT}\n")
            metadata = [path for path in whole.namelist() if ".dist-info/" in path]
            record = "".join(f"{path},,\n" for path in ["tinyhybrid.pth", *metadata])
            for path in metadata:
                editable.writestr(path, record if path.endswith("/RECORD") else whole.read(path))
    return name


def rebuild() -> None:
    """Compile only what changed, with the build tools of the running Python."""
    _choose_compiler()
    folder = ROOT / "build" / str(sys.implementation.cache_tag)
    tools = dict(os.environ, PATH=sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"])
    meson = [sys.executable, "-m", "mesonbuild.mesonmain"]
    if not (folder / "build.ninja").exists():
        subprocess.run([*meson, "setup", str(folder), str(ROOT)], env=tools, check=True)
    subprocess.run([*meson, "compile", "-C", str(folder)], env=tools, check=True)
    plan = json.loads((folder / "meson-info" / "intro-install_plan.json").read_text())
    places = {built: each["destination"] for built, each in plan["targets"].items()}
    _put_in_place({to[to.index("tinyhybrid") :]: Path(built) for built, to in places.items()})


def _choose_compiler() -> None:
    """On Windows, use the Clang inside the `ziglang` package, unless CC names another compiler."""
    if sysconfig.get_platform() != "win-amd64" or "CC" in os.environ:
        return
    if (package := importlib.util.find_spec("ziglang")) and package.origin:
        zig = Path(package.origin).with_name("zig.exe").as_posix()
        # With no target it would use every instruction that this very processor has.
        os.environ.update(CC=f'"{zig}" cc -target x86_64-windows-gnu', AR=f'"{zig}" ar')


def _is_native_required() -> bool:
    choice = os.environ.get("TINYHYBRID_REQUIRE_NATIVE", "")
    if choice not in ("", "0", "1"):
        sys.exit(f"TINYHYBRID_REQUIRE_NATIVE must be 0 or 1, not {choice!r}")
    return choice == "1"


@contextlib.contextmanager
def _output_kept(log: Path) -> Iterator[None]:
    """Send what this process and its children print to a file, and show it afterwards."""
    originals = {stream: os.dup(stream.fileno()) for stream in (sys.stdout, sys.stderr)}
    with log.open("wb") as file:
        for stream in originals:
            stream.flush()
            os.dup2(file.fileno(), stream.fileno())
    try:
        yield
    finally:
        for stream, original in originals.items():
            stream.flush()
            os.dup2(original, stream.fileno())
            os.close(original)
        sys.stdout.buffer.write(log.read_bytes())
        sys.stdout.flush()


def _is_built(name: str) -> bool:
    return name.endswith((SUFFIX, f"{SUFFIX}.txt", FAILURE_LOG))


def _put_in_place(built: dict[str, Path]) -> None:
    for old in (ROOT / "tinyhybrid").rglob("*"):
        if _is_built(old.as_posix()):
            old.unlink()  # writing into a module would crash a running kernel
    for name, path in built.items():
        shutil.copy(path, ROOT / name)


if __name__ == "__main__":
    rebuild()
