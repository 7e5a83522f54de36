"""Where the site's build keeps things, and how it runs its tools."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import zlib
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WORK = ROOT / "build" / "site"
TOOLS = Path(sys.prefix)  # the environment that `run.py` made, in which this runs
_ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.endswith("FLAGS")},
    "PATH": os.pathsep.join([str(TOOLS / "bin"), os.environ.get("PATH", "")]),
    "EM_CACHE": str(WORK / "emscripten"),
    # Whatever is linked is a module for Pyodide. Or Meson's probes would build a whole C library.
    "EMCC_CFLAGS": "-sSIDE_MODULE --oformat=wasm -Wno-unused-command-line-argument",
    "PYTHONPATH": "",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "npm_config_update_notifier": "false",
}


def run(*command: object, folder: Path = WORK) -> None:
    """A tool's messages show only if it fails."""
    words = list(map(str, command))
    done = subprocess.run(
        words, cwd=folder, env=_ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    if done.returncode:
        sys.stderr.buffer.write(done.stdout)
        sys.exit(f"The site was not built, because this failed: {' '.join(words)[:300]}")


def kept(name: str, settings: object, fill: Callable[[Path], object]) -> Path:
    """A folder that `fill` makes once for these settings. If it is cut short, nothing is kept."""
    folder = WORK / f"{name}-{zlib.crc32(repr(settings).encode()):08x}"
    if not folder.exists():
        print(f"Preparing {name}", flush=True)
        draft = emptied(WORK / "draft" / name)
        fill(draft)
        draft.rename(folder)
    return folder


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder
