"""Finding NVIDIA's libraries, and declaring their functions."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .._core.errors import DeviceError


def places(wheel: str, names: Sequence[str]) -> list[Path]:
    """Where to try: NVIDIA's wheels, then a toolkit, then the bare names on the system's path."""
    wheels = [Path(entry, "nvidia", name) for entry in sys.path for name in (wheel, "cu13")]
    toolkits = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX")]
    roots = [*wheels, *map(Path, filter(None, toolkits)), Path("/usr/local/cuda")]
    folders = [
        root / sub for root in roots for sub in ("lib", "lib64", "bin", "bin/x86_64", "bin/x64")
    ]
    paths = [folder / name for folder in folders for name in names if os.path.exists(folder / name)]
    return list(dict.fromkeys([*paths, *map(Path, names)]))


def open_first(paths: Sequence[Path]) -> Any:
    """None if the library is not installed. One that is there and does not load raises."""
    for path in paths:
        try:
            return ctypes.CDLL(str(path))
        except OSError:
            if path.parent != Path():
                raise
    return None


def declared(library: Any, prototypes: dict[str, list[Any]], explainer: str) -> Any:
    """The functions, each of which raises if its status is not 0. `explainer` words a status."""
    explain = library[explainer]
    explain.argtypes, explain.restype = prototypes[explainer], ctypes.c_char_p

    def check(status: int, function: Any, arguments: Any) -> int:
        if status:
            raise DeviceError(
                f"{function.__name__} failed with {explain(status).decode()}",
                hint="With TINYHYBRID_CUDA_LIBRARIES=0, tinyhybrid uses only its own kernels.",
            )
        return status

    functions = {name: library[name] for name in prototypes if name != explainer}
    for name, function in functions.items():
        function.argtypes, function.errcheck = prototypes[name], check
    return SimpleNamespace(**functions)
