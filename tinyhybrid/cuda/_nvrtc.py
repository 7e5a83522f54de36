"""NVRTC, NVIDIA's compiler as a library. The tests hold these declarations against `nvrtc.h`."""

from __future__ import annotations

import ctypes
import json
import sys
from collections.abc import Iterable, Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from .._core.errors import DeviceError
from ._compile import Binary, Source, cached, compile_error, kernel_headers
from ._loading import places

_Strings = POINTER(c_char_p)
PROTOTYPES: dict[str, list[Any]] = {
    "nvrtcVersion": [POINTER(c_int), POINTER(c_int)],
    "nvrtcGetErrorString": [c_int],  # returns text; all the others return a status
    "nvrtcGetNumSupportedArchs": [POINTER(c_int)],
    "nvrtcGetSupportedArchs": [POINTER(c_int)],
    "nvrtcCreateProgram": [POINTER(c_void_p), c_char_p, c_char_p, c_int, _Strings, _Strings],
    "nvrtcDestroyProgram": [POINTER(c_void_p)],
    "nvrtcAddNameExpression": [c_void_p, c_char_p],
    "nvrtcCompileProgram": [c_void_p, c_int, _Strings],
    "nvrtcGetLoweredName": [c_void_p, c_char_p, _Strings],
    "nvrtcGetProgramLogSize": [c_void_p, POINTER(c_size_t)],
    "nvrtcGetProgramLog": [c_void_p, c_char_p],
    "nvrtcGetCUBINSize": [c_void_p, POINTER(c_size_t)],
    "nvrtcGetCUBIN": [c_void_p, c_char_p],
    "nvrtcGetPTXSize": [c_void_p, POINTER(c_size_t)],
    "nvrtcGetPTX": [c_void_p, c_char_p],
}
NVRTC_ERROR_INVALID_OPTION = 5
NVRTC_ERROR_COMPILATION = 6

_INSTALL = 'Install it with: pip install "tinyhybrid[cuda]"'


class Nvrtc:
    """Compiles for one architecture, such as 90 for an H100.

    It makes machine code, not PTX, which a driver older than the compiler would refuse.
    """

    def __init__(self, library: Any) -> None:
        self._library = library
        for name, parameters in PROTOTYPES.items():
            getattr(library, name).argtypes = parameters
        library.nvrtcGetErrorString.restype = c_char_p
        major, minor, count = c_int(), c_int(), c_int()
        self._call("nvrtcVersion", byref(major), byref(minor))
        self._call("nvrtcGetNumSupportedArchs", byref(count))
        supported = (c_int * count.value)()
        self._call("nvrtcGetSupportedArchs", supported)
        self.version = major.value, minor.value
        self.architectures = sorted(supported)
        self.architecture = self.architectures[-1]

    def compile(self, source: Source) -> Binary:
        def build() -> bytes:
            image, symbols = self.build(source)
            return json.dumps(symbols).encode() + b"\n" + image

        key = [self.version, self.architecture, source, source.stamp(), kernel_headers()]
        symbols, image = cached(".cubin", key, build).read_bytes().split(b"\n", 1)
        return Binary(image, json.loads(symbols))

    def build(self, source: Source, form: str = "CUBIN") -> Binary:
        """Compile without the cache. The other form is "PTX", which people can read."""
        defaults = {"arch": f"--gpu-architecture=sm_{self.architecture}", "std": "--std=c++17"}
        given = " " + " ".join(source.options)
        options = [option for word, option in defaults.items() if f"-{word}" not in given]
        options += source.options
        program, headers = c_void_p(), kernel_headers()
        text = source.text.encode(), source.name.encode()
        included = len(headers), _strings(headers.values()), _strings(headers)
        self._call("nvrtcCreateProgram", byref(program), *text, *included)
        try:
            for name in source.exports:
                self._call("nvrtcAddNameExpression", program, name.encode())
            status = self._library.nvrtcCompileProgram(program, len(options), _strings(options))
            if status in (NVRTC_ERROR_COMPILATION, NVRTC_ERROR_INVALID_OPTION):
                log = self._fetch(program, "ProgramLog").rstrip(b"\0")
                raise compile_error(source, log.decode(errors="replace"))
            self._check("nvrtcCompileProgram", status)
            image, symbols, lowered = self._fetch(program, form), {}, c_char_p()
            for name in source.exports:
                self._call("nvrtcGetLoweredName", program, name.encode(), byref(lowered))
                symbols[name] = (lowered.value or b"").decode()
        finally:
            self._call("nvrtcDestroyProgram", byref(program))
        if not image:
            raise compile_error(source, "These options give no machine code. Leave out -arch.")
        return Binary(image, symbols)

    def _fetch(self, program: c_void_p, what: str) -> bytes:
        size = c_size_t()
        self._call(f"nvrtcGet{what}Size", program, byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        if size.value:
            self._call(f"nvrtcGet{what}", program, buffer)
        return buffer.raw

    def _call(self, name: str, *arguments: Any) -> None:
        self._check(name, getattr(self._library, name)(*arguments))

    def _check(self, name: str, status: int) -> None:
        if status:
            reason = self._library.nvrtcGetErrorString(status).decode()
            raise DeviceError(f"{name} failed with {reason}", hint=f"Is NVRTC whole? {_INSTALL}")


def _strings(texts: Iterable[str]) -> Any:
    encoded = [text.encode() for text in texts]
    return (c_char_p * len(encoded))(*encoded)


def installed() -> Iterator[Nvrtc]:
    """Every NVRTC that loads: from NVIDIA's wheels, from a toolkit, then from the system's path."""
    pattern = "nvrtc64_{}0_0.dll" if sys.platform == "win32" else "libnvrtc.so.{}"
    names = [pattern.format(major) for major in (13, 12)]
    for path in places("cuda_nvrtc", names):
        try:
            # NVRTC opens this second library by name, and a wheel's folder is on no search path.
            for builtins in path.parent.glob("*nvrtc-builtins*") if path.parent != Path() else ():
                if ".alt" not in builtins.name and builtins.suffix != ".a":
                    ctypes.CDLL(str(builtins))
            yield Nvrtc(ctypes.CDLL(str(path)))
        except (OSError, AttributeError):
            continue


def compiler_for(card: str, architecture: int, driver_version: int) -> Nvrtc:
    """An NVRTC whose code this card and this driver can run."""
    capability = f"{card} (compute capability {architecture / 10})"
    problem, remedy = f"{card} needs NVRTC, NVIDIA's compiler, and there is none", _INSTALL
    for nvrtc in installed():
        name = "NVRTC {}.{}".format(*nvrtc.version)
        # Machine code also runs on later cards of the same generation.
        fitting = [a for a in nvrtc.architectures if architecture // 10 * 10 <= a <= architecture]
        if nvrtc.version[0] > driver_version // 1000:
            problem = f"{name} is too new for this driver, of CUDA {driver_version // 1000}"
            remedy = "Update the driver, or: pip install nvidia-cuda-nvrtc-cu12"
        elif fitting:
            nvrtc.architecture = fitting[-1]
            return nvrtc
        elif architecture < nvrtc.architectures[0]:
            problem = f"{capability} is too old: {name} needs {nvrtc.architectures[0] / 10}"
            remedy = "Use mx.cpu(). From 5.0 on, this will do: pip install nvidia-cuda-nvrtc-cu12"
        else:
            problem = f"{capability} is too new for {name}"
            remedy = "Get a later one: pip install --upgrade nvidia-cuda-nvrtc"
    raise DeviceError(problem, hint=remedy)
