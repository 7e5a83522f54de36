"""The simulator: a stand-in driver, and the system's C++ compiler in the place of NVRTC."""

from __future__ import annotations

import ctypes
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from ..._core.errors import ArgumentError, DeviceError
from .._compile import KERNELS, Binary, Source, cached, compile_error, kernel_headers
from .._driver import Driver

_HERE = Path(__file__).parent
_COMMON = ["-std=c++17", "-shared", "-fPIC", "-w"]
# The jumps between fibers are just what these two defences are there to stop.
_FOR_DRIVER = ["-O2", "-U_FORTIFY_SOURCE", "-pthread", "-Wl,-Bsymbolic"]
_FOR_DRIVER += ["-fcf-protection=none"] if platform.machine() == "x86_64" else []
_FOR_KERNELS = """-O1 -g1 -pipe -nostdinc -nostdlib -fwrapv -fno-exceptions -fno-strict-aliasing
    -fno-stack-protector -fsanitize=thread,bounds -fno-sanitize-recover=bounds
    -fstack-clash-protection -fvisibility=hidden"""
#: Options of NVRTC that only tune the machine code, and so mean nothing here.
_TUNING = re.compile(
    r"--?(use_fast_math|fmad|ftz|prec-div|prec-sqrt|maxrregcount|lineinfo|generate-line-info|G"
    r"|device-debug|std|restrict|extra-device-vectorization|w|disable-warnings)(=.*)?"
)
_KERNEL = re.compile(r"([^;{}]*)\b__global__\b(?:\s|void\b|__launch_bounds__\s*\(.*?\))*(\w+)\s*\(")
_DYNAMIC_SHARED = re.compile(
    r"extern +__shared__ +(?:__align__\(\w+\) +)?([\w :]+?) +(\w+) *\[ *\]"
)


class SimulatedDriver(Driver):
    simulated = True

    def __init__(self, devices: int, memory: int, check_races: bool) -> None:
        self.compiler = HostCompiler()
        library = ctypes.CDLL(str(self.compiler.driver))
        library.simulator_configure(devices, ctypes.c_size_t(memory), int(check_races))
        super().__init__(library)

    def failure(self, function: str, status: int) -> DeviceError:
        report, *place = self.describe(status)[1].split("\n", 2)
        error = DeviceError(f"the GPU simulator stopped: {report or f'{function} gave {status}'}")
        error.hint = self.compiler.source_line(*place) if place else ""
        return error


class HostCompiler:
    """Makes a shared library of each module. The "image" that the driver loads is its path."""

    def __init__(self) -> None:
        names = [os.environ.get("CXX", ""), "g++", "clang++", "c++"]
        command = next(filter(None, map(shutil.which, names)), None)
        if sys.platform != "linux" or command is None:
            raise DeviceError(
                "the GPU simulator needs Linux and a C++ compiler",
                hint="Install g++ or clang++, or set CXX. On Windows use WSL; on macOS, Docker.",
            )
        self._command = command
        self._sources: dict[str, Source] = {}  # by the path of the library

        def build(target: Path) -> None:
            source = str(_HERE / "driver.cpp")
            done = self._run([*_COMMON, *_FOR_DRIVER, source, "-o", str(target), "-ldl"])
            if done.returncode:
                raise DeviceError(f"{command} cannot build the GPU simulator", hint=done.stderr)

        files = sorted([Path(__file__), *_HERE.glob("*.?pp")])
        texts = [path.read_text("utf-8") for path in files]
        self.driver = cached(
            ".so", [self._run(["--version"]).stdout, *texts], lambda: _made_by(build)
        )

    def compile(self, source: Source) -> Binary:
        options = [each for each in source.options if not _TUNING.fullmatch(each)]
        for option in options:
            if not re.match(r"-[DUI].", option):
                raise ArgumentError(f"the GPU simulator does not know the option {option!r}")
        options.append(f"-I{KERNELS}")

        def build(target: Path) -> None:
            text = _DYNAMIC_SHARED.sub(
                r"\1 *const \2 = (\1 *)simulator_dynamic_shared", source.text
            )
            text = re.sub(r"\bstatic +(?=__shared__)", "", text)
            names = dict.fromkeys([*self._kernels_in(source, options), *source.exports])
            entries = "".join(f'simulator::entry<{name}>(R"({name})"), ' for name in names)
            text += f'\nextern "C" const simulator::Entry simulator_entries[] = {{{entries}{{}}}};'
            options.extend([*_COMMON, *_FOR_KERNELS.split(), f"-include{_HERE / 'language.hpp'}"])
            self._build(source, text, [*options, str(self.driver), "-o", str(target)])

        path = cached(
            ".so", [self.driver, source, source.stamp(), kernel_headers()], lambda: _made_by(build)
        )
        self._sources[str(path)] = source
        return Binary(os.fsencode(path), {name: name for name in source.exports})

    def source_line(self, offset: str, library: str) -> str:
        """The line that an instruction came from, if binutils is there to tell."""
        source, tool = self._sources.get(library), shutil.which("addr2line")
        if source is None or tool is None:
            return ""
        command = [tool, "--inlines", "--basenames", "-e", library, hex(int(offset))]
        places = subprocess.run(command, capture_output=True, text=True).stdout
        found = re.search(rf"^{re.escape(source.name)}:(\d+)", places, re.MULTILINE)
        return source.line(int(found[1])) if found else ""

    def _kernels_in(self, source: Source, options: Sequence[str]) -> list[str]:
        """The `extern "C"` kernels. As on a card, others can only be found through `exports`."""
        text = re.sub(r"//.*|/\*[\s\S]*?\*/", "", source.text)
        if re.search(r"#\s*if|#\s*define.*(__global__|\\$)", text, re.MULTILINE):
            text = self._build(source, source.text, ["-E", "-P", "-nostdinc", *options])
        in_block = re.search(r'extern\s*"C"\s*\{', text)
        return [
            name
            for before, name in _KERNEL.findall(text)
            if '"C"' in before or (in_block and not re.search(r"\btemplate\b", before))
        ]

    def _build(self, source: Source, text: str, arguments: Sequence[str]) -> str:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, source.name)
            path.write_text(text, "utf-8")
            done = self._run(["-x", "c++", str(path), "-x", "none", *arguments])
        if done.returncode:
            raise compile_error(source, done.stderr.replace(folder + os.sep, ""))
        return done.stdout

    def _run(self, arguments: Sequence[str]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self._command, *arguments],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, "LC_ALL": "C"},
        )


def _made_by(build: Callable[[Path], None]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        build(target := Path(folder, "library.so"))
        return target.read_bytes()
