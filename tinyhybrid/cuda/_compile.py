"""What the two compilers share: sources, results, error messages, and the cache on disk."""

from __future__ import annotations

import atexit
import functools
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import platformdirs

from .._core.errors import Error, warn
from .._files.atomic import atomic_write

KERNELS = Path(__file__).parent / "kernels"


class CompileError(Error):
    """CUDA source that does not compile."""


class Source(NamedTuple):
    name: str  # of the file, in messages
    text: str
    options: tuple[str, ...] = ()
    exports: tuple[str, ...] = ()  # C++ names of kernels, such as "scale<float>"

    def line(self, number: int) -> str:
        lines = self.text.split("\n")
        return f"line {number}:  {lines[number - 1].strip()}" if 0 < number <= len(lines) else ""

    def stamp(self) -> bytes:
        """For cache keys. A user's header files may have changed, so those never match."""
        included = re.findall(r"#\s*include\s*[<\"](.*?)[>\"]", self.text)
        own = any(name not in kernel_headers() for name in included)
        return os.urandom(16) if own or any("-include" in each for each in self.options) else b""


class Binary(NamedTuple):
    image: bytes  # for the driver to load
    symbols: dict[str, str]  # what each export is called in it


class Compiler(Protocol):
    def compile(self, source: Source) -> Binary: ...


@functools.cache
def kernel_headers() -> dict[str, str]:
    return {path.name: path.read_text("utf-8") for path in sorted(KERNELS.glob("*.cuh"))}


def compile_error(source: Source, log: str) -> CompileError:
    """Put each of the compiler's errors under the line that it is about."""
    pattern = rf"^{re.escape(source.name)}[(:](\d+)[):\d]* (?:\w+ )?error[^:]*: (.*)"
    found = [(source.line(int(n)), what) for n, what in re.findall(pattern, log, re.MULTILINE)]
    shown = [f"{line}\n    {what}" if line else what for line, what in found[:10]]
    return CompileError("the CUDA source does not compile", hint="\n".join(shown) or log.strip())


def cached(suffix: str, key: Sequence[object], build: Callable[[], bytes]) -> Path:
    """The file for `key`. If there is none yet, `build` gives its bytes."""
    folder = _folder(os.environ.get("TINYHYBRID_CACHE_DIR"))
    path = folder / (hashlib.sha256(repr(key).encode()).hexdigest()[:32] + suffix)
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)  # it may be deleted at any time
        content = build()
        with atomic_write(path) as file:
            file.write(content)
    return path


@functools.cache
def _folder(chosen: str | None) -> Path:
    folder = Path(chosen or platformdirs.user_cache_dir("tinyhybrid"), "cuda").expanduser()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        warn(f"cannot keep compiled kernels in {folder}: {error}. Set TINYHYBRID_CACHE_DIR.")
        folder = Path(tempfile.mkdtemp(prefix="tinyhybrid-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder.resolve()
