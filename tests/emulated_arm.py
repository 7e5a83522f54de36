"""Kernels that are built for 64-bit Arm, with NEON, and run under QEMU."""

import functools
import os
import shutil
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tinyhybrid._cpu import backend, machine
from tinyhybrid._cpu.launch import _as_integer
from tinyhybrid._cpu.registry import kernels_off

COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"
SOURCES = Path(machine.__file__).parents[1] / "_cython"
NUMBER, TABLE, FUNCTION = range(3)  # as in `emulated_arm.c`
#: Without the library of a sanitizer.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}


def numbers(*values):
    return struct.pack(f"{len(values)}q", *values)


def sized(data):
    return numbers(len(data)) + data


def parameter(value):
    if isinstance(value, str):
        return numbers(FUNCTION) + sized(value.encode() + b"\0")
    if isinstance(value, np.ndarray):
        return numbers(TABLE) + sized(value.tobytes())
    return numbers(NUMBER, _as_integer(value))


class Emulated:
    """Stands in for a native `Launch`. Functions go by their names, and not by addresses."""

    def __init__(self, process, call, inputs, outputs):
        self.process, self.call, self.inputs, self.outputs = process, call, inputs, outputs
        self.kernel, self.scratch = call.kernel, call.scratch

    def __call__(self, arrays):
        outputs = [np.empty(spec.shape, spec.dtype) for spec in self.outputs]
        self.run([*arrays, *outputs])
        return tuple(outputs)

    def run(self, operands):
        params, given = [self.kernel, *self.call.params], len(self.inputs)
        message = [numbers(len(params)), *map(parameter, params), numbers(given, len(operands))]
        message += [sized(array.tobytes()) for array in operands]
        self.process.stdin.write(b"".join(message) + numbers(self.call.scratch))
        self.process.stdin.flush()
        (status,) = struct.unpack("q", self.process.stdout.read(8))
        for array in operands[given:]:
            data = self.process.stdout.read(array.nbytes)
            array[...] = np.frombuffer(data, array.dtype).reshape(array.shape)
        if status:
            self.explain(operands[:given])
        assert not status


@functools.cache
def build(folder):
    path = folder / "emulated_arm"
    files = [Path(__file__).with_suffix(".c"), SOURCES / "dispatch.c", SOURCES / "threads.c"]
    files += SOURCES.glob("kernels/*.c")
    flags = ["-O3", "-DLEVEL=0", "-ffp-contract=fast", "-fno-math-errno", f"-I{SOURCES}"]
    command = [COMPILER, *flags, *files, "-static", "-pthread", "-lm", "-o", path]
    subprocess.run(command, check=True, env=ENVIRONMENT)
    return path


@contextmanager
def kernels_on_arm(folder, monkeypatch):
    """Every kernel that is bound inside the block runs in the emulator."""
    if not (shutil.which(COMPILER) and shutil.which(EMULATOR)):
        pytest.skip("needs Debian's gcc-aarch64-linux-gnu and qemu-user")
    real = machine.native

    def kernel_address(name, level):
        real.kernel_address(name, level)  # refuses a step that does not exist
        return name

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([EMULATOR, build(folder)], **pipes, env=ENVIRONMENT) as process:
        process.stdin.write(numbers(machine.threads))
        stand_in = SimpleNamespace(**{**vars(real), "kernel_address": kernel_address})
        monkeypatch.setattr(machine, "native", stand_in)
        monkeypatch.setattr(machine, "level", 0)
        monkeypatch.setattr(backend, "native_launch", functools.partial(Emulated, process))
        yield
    with kernels_off("all"):  # forget every plan that leads to the emulator
        pass
