"""Compile and link the C runtime and every kernel for other platforms. Nothing is run.

    pip install ziglang
    python tools/cross_compile.py [target ...]

The Cython bridge is left out, since it needs the headers of that platform's Python.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "tinyhybrid" / "_cython"
TARGETS = ["x86_64-windows-gnu", "x86_64-macos", "aarch64-macos", "aarch64-linux-gnu"]
_AVX2 = ["-mavx2", "-mfma", "-mprfchw"]
LEVELS = [[], _AVX2, [*_AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"]]


def build(target: str, folder: Path) -> int:
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", target, "-O1", "-g0", "-Werror"]
    objects = []
    for level, flags in enumerate(LEVELS if target.startswith("x86_64") else LEVELS[:1]):
        for source in sorted(SOURCES.glob("kernels/*.c")):
            objects.append(str(folder / f"{source.stem}-{level}.o"))
            options = [f"-DLEVEL={level}", *flags, "-c", "-o", objects[-1]]
            subprocess.run([*compiler, *options, source], check=True)
    runtime = list(map(str, SOURCES.glob("*.c")))
    subprocess.run([*compiler, "-shared", *runtime, *objects, "-o", folder / "all"], check=True)
    return len(runtime) + len(objects)


if __name__ == "__main__":
    for target in sys.argv[1:] or TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            print(f"{target}: {build(target, Path(folder))} objects, linked", flush=True)
