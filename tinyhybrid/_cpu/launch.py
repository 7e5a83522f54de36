"""The three kinds of launch on the CPU: a native kernel, a list of them, and a NumPy reference."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._core.device import Launch
from .._core.errors import BoundsError
from .._core.op import Attrs, Primitive, as_tuple
from .._core.ops.source import Array
from .._core.program import Instruction
from .._core.spec import FLOAT32, Spec
from . import machine


class Call(NamedTuple):
    """A native kernel and its settled numbers."""

    kernel: str | int  # the name in its `KERNEL(...)`, or an address
    #: Integers pass as they are, floats as their bits, and NumPy arrays as their addresses.
    params: Sequence[Any] = ()
    scratch: int = 0  # bytes, aligned to 64 and not cleared
    keep: Any = None  # anything else that must live as long as the launch


def all_float32(*specs: Spec) -> bool:
    return all(spec.dtype == FLOAT32 for spec in specs)


def native_launch(call: Call, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> Any:
    kernel = call.kernel
    if isinstance(kernel, str):
        kernel = machine.native.kernel_address(kernel, machine.level)
    params = np.array([v if type(v) is int else _as_integer(v) for v in call.params], np.int64)
    return machine.native.Launch(kernel, params, inputs, outputs, call.scratch, call)


def _as_integer(value: Any) -> int:
    if isinstance(value, float):
        return struct.unpack("q", struct.pack("d", value))[0]
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        return value.__array_interface__["data"][0]
    return value


def is_native(launch: Launch) -> bool:
    return machine.native is not None and isinstance(launch, machine.native.Launch)


def replay_launch(
    instructions: Sequence[Instruction],
    inputs: Sequence[Spec],
    outputs: Sequence[Spec],
    arena: int,
    may_stop: bool = True,
) -> Any:
    """Encode the instructions for `replay.pxi`. The arena is that kernel's scratch memory."""
    code = [len(instructions), int(may_stop)]
    launches: list[Any] = [instruction.launch for instruction in instructions]
    for each, launch in zip(instructions, launches, strict=True):
        operands = each.inputs + each.outputs + ((each.scratch,) if each.scratch else ())
        code += [launch.kernel, launch.params_address, len(operands)]
        code += [number for operand in operands for number in operand[:2]]
    whole = native_launch(Call(machine.native.REPLAY, code, arena, launches), inputs, outputs)
    whole.explain = _bad_index
    return whole


def _bad_index(inputs: Sequence[Array]) -> NoReturn:
    raise BoundsError("an index is out of range")


def reference_launch(op: Primitive, attrs: Attrs, outputs: Sequence[Spec]) -> Launch:
    """Like a kernel, it gives fresh contiguous arrays of the promised dtypes, and never warns."""

    def launch(inputs: Sequence[Array]) -> tuple[Array, ...]:
        with np.errstate(all="ignore"):
            results = zip(as_tuple(op.function(*inputs, **attrs)), outputs, strict=True)
            return tuple([_fresh(result, spec, inputs) for result, spec in results])

    def _fresh(result: Array, spec: Spec, inputs: Sequence[Array]) -> Array:
        array = np.asarray(result, spec.dtype if spec.known else None, order="C")
        if spec.known and array.shape != spec.shape:  # a kernel would read past its end
            raise RuntimeError(
                f"{op.name} made {array.shape}, but its shape rule said {spec.shape}"
            )
        shared = not array.flags.writeable or any(np.may_share_memory(array, x) for x in inputs)
        return array.copy() if shared else array

    return launch
