"""Run tests on native code that was built with a sanitizer. Needs Linux and GCC.

    python tools/sanitize.py address [pytest arguments]    # AddressSanitizer and UBSan
    python tools/sanitize.py thread [pytest arguments]     # ThreadSanitizer

It works on a copy of the project under `build`, so the usual native module is left alone.
The first complaint of a sanitizer ends the run.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from build_backend import ROOT, SUFFIX

NATIVE = f"tinyhybrid/_cython/native{SUFFIX}"
#: ThreadSanitizer has a thread of its own, which these two tests would take for one of ours.
_UNCOUNTED = ["-k", "not starts_no_thread and not idle_workers_sleep"]
#: For each mode: the sanitizers, their library, and the tests to run unless others are named.
MODES = {
    "address": (
        "address,undefined",
        "libasan.so",
        ["tests/kernels", "tests/test_registry.py", "-k", "not neon"],  # an emulator runs those
    ),
    "thread": (
        "thread",
        "libtsan.so",
        [
            "tests/kernels/test_threads.py",
            "tests/kernels/test_conv_threads.py",
            "tests/control/test_share.py",
            *_UNCOUNTED,
        ],
    ),
}
OPTIONS = {
    "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",  # Python never frees everything
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
    "TSAN_OPTIONS": "halt_on_error=1:die_after_fork=0:allocator_may_return_null=1",
    "OPENBLAS_NUM_THREADS": "1",  # its threads synchronise in ways that a sanitizer cannot see
}


def build(folder: Path, sanitizers: str) -> None:
    tools = dict(os.environ, PATH=sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"])
    meson = [sys.executable, "-m", "mesonbuild.mesonmain"]
    if not (folder / "build.ninja").exists():
        flags = [f"-Db_sanitize={sanitizers}", "-Db_lundef=false", "-Doptimization=1"]
        flags += ["-Dc_args=-g1 -fno-wrapv"]
        subprocess.run([*meson, "setup", str(folder), str(ROOT), *flags], env=tools, check=True)
    subprocess.run([*meson, "compile", "-C", str(folder)], env=tools, check=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("pytest", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    sanitizers, library, tests = MODES[options.mode]
    folder = ROOT / "build" / options.mode
    build(folder / "objects", sanitizers)

    copy = folder / "project"
    shutil.rmtree(copy, ignore_errors=True)
    for name in ("tinyhybrid", "tests", "widgets", "docs"):
        shutil.copytree(ROOT / name, copy / name)
    shutil.copy(ROOT / "pyproject.toml", copy)
    shutil.copy(folder / "objects" / NATIVE, copy / NATIVE)

    # Python itself is not sanitized, so the sanitizer's library has to be loaded ahead of it.
    preload = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in (library, "libstdc++.so")
    ]
    environment = dict(os.environ, **OPTIONS, LD_PRELOAD=" ".join(preload), PYTHONPATH=str(copy))
    command = [sys.executable, "-m", "pytest", "-q", "--capture=sys", *(options.pytest or tests)]
    return subprocess.run(command, cwd=copy, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
