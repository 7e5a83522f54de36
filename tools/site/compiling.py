"""Compiling for WebAssembly: tinyhybrid, through its own `meson.build`, and Pillow."""

from __future__ import annotations

import json
import re
import shutil
import sysconfig
import zipfile
from pathlib import Path
from typing import Any

import downloads
from places import ROOT, TOOLS, WORK, emptied, kept, run

SUFFIX = ".cpython-314-wasm32-emscripten.so"


def tinyhybrid() -> Path:
    """A folder with the installed package. Only what changed is compiled again."""
    headers = _headers()
    cross = {
        "binaries": {"c": "emcc", "ar": "emar", "python": str(TOOLS / "bin" / "python")},
        "host_machine": {
            "system": "emscripten",
            "cpu_family": "wasm32",
            "cpu": "wasm32",
            "endian": "little",
        },
        "properties": {"numpy_headers": str(headers / "numpy/_core/include"), "suffix": SUFFIX},
        "built-in options": {
            "c_args": ["-msimd128"],
            "c_link_args": ["-O1", "-Wl,--strip-debug"],  # from -O2, Binaryen would run too
            "cython_args": [f"-I{headers}"],
            "python.build_config": str(headers / "build-details.json"),
            "python.platlibdir": "/",
            "python.bytecompile": "-1",
        },
    }
    folder = kept("tinyhybrid", cross, lambda folder: _write_ini(folder / "cross.ini", cross))
    print("Compiling tinyhybrid", flush=True)
    again = ["--reconfigure"] * (folder / "build.ninja").exists()  # which finds new files
    run("meson", "setup", *again, "--cross-file", folder / "cross.ini", folder, ROOT)
    installed = emptied(WORK / "installed")
    run("meson", "install", "-C", folder, "--destdir", installed)
    return installed


def pillow() -> Path:
    """With PNG, whose zlib is in Pyodide. For JPEG, see `_host/browser/libraries.py`."""

    def fill(folder: Path) -> None:
        source = downloads.pillow_source() / "src"
        shutil.copytree(source / "PIL", folder / "PIL")
        shutil.copy(source.parent / "LICENSE", folder / "PIL")
        names = ["_imaging", "decode", "display", "encode", "map", "outline", "path"]
        files = [*(source / f"{name}.c" for name in names), *source.glob("libImaging/*.c")]
        options = ["-O1", "-DHAVE_LIBZ", f'-DPILLOW_VERSION="{downloads.PILLOW}"']
        options += [f"-I{_headers() / 'python'}", f"-I{source / 'libImaging'}"]
        run("emcc", *options, *files, "-o", folder / "PIL" / f"_imaging{SUFFIX}")

    return kept("pillow", (downloads.PILLOW, downloads.PYODIDE), fill)


def _headers() -> Path:
    """Those of Python, NumPy and zlib as they are in the browser, and PEP 739's file for Meson."""
    numpy = next(each for each in downloads.wheels() if each.name.startswith("numpy-"))

    def fill(folder: Path) -> None:
        with zipfile.ZipFile(numpy) as wheel:
            wanted = [name for name in wheel.namelist() if name.endswith((".h", ".pxd"))]
            wheel.extractall(folder, wanted)
        python = shutil.copytree(sysconfig.get_path("include"), folder / "python")
        (python / "pyconfig.h").write_text(_pyconfig((python / "pyconfig.h").read_text()))
        for name in ("zlib.h", "zconf.h"):
            shutil.copy(TOOLS / "include" / name, python)
        details = json.loads(Path(sysconfig.get_path("stdlib"), "build-details.json").read_text())
        details |= {"base_prefix": ".", "platform": "emscripten", "c_api": {"headers": "python"}}
        details["abi"]["extension_suffix"] = SUFFIX
        details["libpython"] = {"link_extensions": False}
        (folder / "build-details.json").write_text(json.dumps(details))

    return kept("headers", (numpy.name, downloads.PYODIDE), fill)


def _pyconfig(ours: str) -> str:
    """Only this header differs by platform. Pyodide lacks it, but its `sysconfig` has the data."""
    with zipfile.ZipFile(downloads.pyodide() / "python_stdlib.zip") as library:
        module: dict[str, Any] = {}
        exec(library.read("_sysconfigdata__emscripten_wasm32-emscripten.py"), module)
    values = module["build_time_vars"]
    names = dict.fromkeys(re.findall(r"^(?:/\* )?# *(?:define|undef) (\w+)", ours, re.MULTILINE))
    lines = [f"#define {name} {values[name]}\n" for name in names if values.get(name)]
    return "#pragma once\n#define _GNU_SOURCE 1\n" + "".join(lines)


def _write_ini(path: Path, sections: dict[str, Any]) -> None:
    lines = []
    for title, settings in sections.items():
        lines += [f"[{title}]", *(f"{name} = {value!r}" for name, value in settings.items())]
    path.write_text("\n".join(lines), "utf-8")
