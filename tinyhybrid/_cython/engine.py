"""Cython compiles the engine's hottest modules as they are, with types from `.pxd` files.

Python prefers the compiled module that lies beside a source file. This makes it run the source
instead if any was edited since, if a debugger is watching, or if `TINYHYBRID_ENGINE=source`.
"""

from __future__ import annotations

import os
import sys
import zlib
from importlib import machinery

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
#: Written by the build: each compiled module's path in the package, and its source's checksum.
RECORD = os.path.join(_PACKAGE, "_cython", f"engine{machinery.EXTENSION_SUFFIXES[0]}.txt")


def checksum(module: str) -> int:
    with open(f"{module}.py", "rb") as source, open(f"{module}.pxd", "rb") as types:
        return zlib.crc32(source.read() + types.read())


def choose() -> str:
    """Call this before importing any of those modules. Returns why the source runs, if it does."""
    choice = os.environ.get("TINYHYBRID_ENGINE", "")
    if choice not in ("", "source"):
        raise ValueError(f"TINYHYBRID_ENGINE must be 'source' or empty, not {choice!r}")
    if not os.path.exists(RECORD):
        return "it has not been compiled"
    with open(RECORD, encoding="utf-8") as lines:
        built = {
            os.path.join(_PACKAGE, *name.split("/")): int(n) for name, n in map(str.split, lines)
        }
    reason = "TINYHYBRID_ENGINE says so" if choice else "a debugger is on" if sys.gettrace() else ""
    for module, number in built.items():
        if not (os.path.exists(f"{module}.pxd") and checksum(module) == number):
            reason = f"{os.path.basename(module)}.py has changed since it was compiled"
    for folder in set(map(os.path.dirname, built)) if reason else ():
        loader = machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES
        sys.path_importer_cache[folder] = machinery.FileFinder(folder, loader)
    return reason


if __name__ == "__main__":  # the build runs this file, with the record to write and the modules
    with open(sys.argv[1], "w", encoding="utf-8") as record:
        record.writelines(
            f"{name} {checksum(os.path.join(_PACKAGE, name))}\n" for name in sys.argv[2:]
        )
