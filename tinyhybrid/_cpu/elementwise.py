"""Programs for the tile machine in `fused.c`. A lone primitive is a program of one step."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core import ops
from .._core.graph import Graph
from .._core.op import Primitive
from .._core.spec import BOOL, FLOAT32, DType, Shape, Spec
from .._core.tensor import PRIMITIVES
from . import machine
from .launch import Call
from .registry import kernel
from .source import TYPE_NAMES, bits_of

_TASK_COST = 160_000  # elements times simple steps, in about 20 microseconds
_SLOW = {"exp", "expm1", "log", "log1p", "tanh", "sigmoid", "softplus", "erf", "sin", "cos"}
#: The steps of `chain.h`, by their codes.
_CHAIN = "call load store add subtract multiply divide maximum minimum negative sqrt relu relu_grad"
_CODES = {f"{name}_float32": code for code, name in enumerate(f"{_CHAIN} exp tanh sigmoid".split())}
_CALL, _LOAD, _STORE = range(3)
_COMMUTATIVE = _CODES["add_float32"], _CODES["multiply_float32"]
_UINT8 = np.dtype("uint8")
#: The type in which registers hold each dtype.
_HELD_AS = {**TYPE_NAMES, BOOL: "float32"}


class _NoStep(LookupError):
    """The machine cannot apply some primitive to some dtype."""


class _Step(NamedTuple):
    code: int
    function: int  # its address, if the code is _CALL
    result: int
    operands: Sequence[int]


class _Assembler:
    """Collects the parts of a program. Values are numbered, and get their registers at the end."""

    def __init__(self, shape: Shape) -> None:
        self.shape, self.size = shape, math.prod(shape)
        self.dtypes: list[DType] = []  # of each value
        self.numbers: dict[int, tuple[int, ...]] = {}  # by value: the rest of its C struct
        self.inputs: dict[int, tuple[int, ...]] = {}
        self.steps: list[_Step] = []
        self.axes: list[int] = []
        self.cost = 0

    def number(self, value: float, dtype: DType) -> int:
        bits = bits_of(bool(value), FLOAT32) if dtype == BOOL else bits_of(value, dtype)
        self.numbers[len(self.dtypes)] = -1, bits
        return self._value(dtype)

    def input(self, operand: int, spec: Spec) -> int:
        value, size = self._value(_UINT8 if spec.dtype == BOOL else spec.dtype), spec.size
        if size == 1:
            self.numbers[value] = operand, 0
        else:
            axes = [] if size == self.size else _broadcast_axes(spec.shape, self.shape)
            self.inputs[value] = operand, len(self.axes) // 2, len(axes) // 2
            self.axes += axes
        return self._step("cast_uint8_bool", BOOL, [value]) if spec.dtype == BOOL else value

    def apply(self, op: Primitive, dtype: DType, operands: Sequence[int]) -> int:
        given = self.dtypes[operands[-1]]
        if op is ops.cast:
            return self._step(f"cast_{_HELD_AS[given]}_{TYPE_NAMES[dtype]}", dtype, operands)
        name = "logical_or" if op is ops.add and given == BOOL else op.name
        self.cost += 8 * (name in _SLOW)
        return self._step(f"{name}_{_HELD_AS[given]}", dtype, operands)

    def finish(self, results: Sequence[int], first_operand: int) -> Call:
        outputs = [
            self._step("cast_float32_uint8", _UINT8, [v]) if self.dtypes[v] == BOOL else v
            for v in results
        ]
        last_read = {value: at for at, step in enumerate(self.steps) for value in step.operands}
        made_at = {step.result: at for at, step in enumerate(self.steps)}
        inputs_done = max([last_read.get(value, 0) for value in self.inputs], default=0)
        register = self._allocate([*self.numbers, *self.inputs, *outputs], last_read)
        item = [4 if dtype == BOOL else dtype.itemsize for dtype in self.dtypes]

        cost = self.cost + len(self.steps) + len(self.inputs) + len(outputs)
        registers = max(register.values()) + 1
        steps = self._linked(register, outputs)
        tile = 1024 if registers <= 4 else 512 if registers <= 16 else 256  # for the L1 cache
        task_size = tile * max(1, _TASK_COST // cost // tile)
        params = [self.size, task_size, tile, registers, max(item)]
        params += map(len, (self.numbers, self.inputs, outputs, steps))
        for value, rest in (*self.numbers.items(), *self.inputs.items()):
            params += register[value], item[value], *rest
        for operand, value in enumerate(outputs, first_operand):
            params += register[value], item[value], operand, made_at[value] >= inputs_done
        return Call("fused", params + [number for step in steps for number in step] + self.axes)

    def _linked(self, register: dict[int, int], outputs: Sequence[int]) -> list[tuple[int, ...]]:
        """The `Step`s of `chain.h`. A result that only the next step reads is never stored."""
        uses = Counter([*outputs, *[value for step in self.steps for value in step.operands]])
        linked: list[tuple[int, ...]] = []
        held = None
        for code, function, result, operands in self.steps:
            if code in _COMMUTATIVE and operands[1] == held:
                operands = operands[::-1]
            a, b, c = ([register[value] for value in operands] * 3)[:3]
            if code == _CALL:
                linked.append((code, function, register[result], a, b, c))
                held = None
                continue
            if operands[0] != held:
                linked.append((_LOAD, 0, 0, 0, a, 0))
            elif uses[held] == 1:
                linked.pop()
            linked += [(code, 0, 0, 0, b, 0), (_STORE, 0, 0, 0, register[result], 0)]
            held = result
        return linked

    def _allocate(self, pinned: Sequence[int], last_read: dict[int, int]) -> dict[int, int]:
        """Values in between share registers, so that few tiles have to stay in the cache."""
        register = {value: number for number, value in enumerate(pinned)}
        free: list[int] = []
        count = len(pinned)
        for at, (*_, result, operands) in enumerate(self.steps):
            if result not in register:
                register[result], count = (free.pop(), count) if free else (count, count + 1)
            dying = {register[value] for value in operands if last_read[value] == at}
            free += [number for number in dying if number >= len(pinned)]
        return register

    def _value(self, dtype: DType) -> int:
        if dtype not in TYPE_NAMES:
            raise _NoStep(dtype)
        self.dtypes.append(dtype)
        return len(self.dtypes) - 1

    def _step(self, name: str, dtype: DType, operands: Sequence[int]) -> int:
        try:
            function = 0 if name in _CODES else machine.native.kernel_address(name, machine.level)
        except LookupError:
            raise _NoStep(name) from None
        self.steps.append(_Step(_CODES.get(name, _CALL), function, self._value(dtype), operands))
        return self.steps[-1].result


def _broadcast_axes(shape: Shape, result: Shape) -> list[int]:
    """Size, stride, size, stride, ... from the innermost axis out. Like neighbours are merged."""
    axes: list[int] = []
    stride = 1
    for own, size in zip((*shape[::-1], *[1] * len(result)), result[::-1], strict=False):
        if size > 1 and axes and (own == 1) == (axes[-1] == 0):
            axes[-2] *= size
        elif size > 1:
            axes += size, 0 if own == 1 else stride
        stride *= own
    return axes


@kernel(ops.fused)
def _(*inputs: Spec, body: Graph) -> Call | None:
    if not machine.native:
        return None
    program = _Assembler(body.outputs[0].shape)
    try:
        values = {tensor: program.input(i, tensor.spec) for i, tensor in enumerate(body.inputs)}
        for node in body.nodes:
            op: Any = node.op
            (result,) = node.outputs
            if op is ops.full:
                values[result] = program.number(node.attrs["value"], result.dtype)
            else:
                values[result] = program.apply(op, result.dtype, [values[t] for t in node.inputs])
        return program.finish([values[tensor] for tensor in body.outputs], len(inputs))
    except _NoStep:
        return None


def _one_step(op: Primitive, *inputs: Spec, **attrs: Any) -> Call | None:
    result = op.spec_rule(*inputs, **attrs)
    if not machine.native or result.dtype not in TYPE_NAMES:
        return None
    program = _Assembler(result.shape)
    try:
        operands = [program.input(i, spec) for i, spec in enumerate(inputs)]
        return program.finish([program.apply(op, result.dtype, operands)], len(inputs))
    except _NoStep:
        return None


for _op in PRIMITIVES.values():
    if _op.elementwise and _op is not ops.fused:
        kernel(_op)(partial(_one_step, _op))
