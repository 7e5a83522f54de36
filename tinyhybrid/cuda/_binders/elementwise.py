"""Elementwise kernels are written here, from the C expression that each such primitive has.

One operator and a whole fused group are the same thing: a thread loads one element of each
input, computes in registers, and stores. It loads before it stores, so outputs may be inputs.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core.graph import Graph
from ..._core.node import GraphNode
from ..._core.op import Primitive
from ..._core.program import Operand
from ..._core.spec import FLOAT16, DType, Spec
from ..._ops import cast, full, fused
from ..._ops.elementwise import Elementwise
from .._compile import Source
from .layout import broadcast_walk, layout
from .plan import C_TYPES, NoKernel, Plan, kernel

#: Primitives that the compiler does not fuse, but that are one expression all the same.
_UNFUSED = {"bitwise_and": "a & b", "bitwise_or": "a | b", "bitwise_xor": "a ^ b"}


def _expression(op: Primitive) -> str:
    return op.c if isinstance(op, Elementwise) else _UNFUSED.get(op.name, "")


class _Value(NamedTuple):
    code: str
    dtype: DType


class _Writer:
    """Builds one kernel's source. It holds no sizes, so other shapes reuse the compiled code."""

    def __init__(self, inputs: Sequence[Spec], result: Spec) -> None:
        self.layouts: list[bytes] = []  # one for each different way of broadcasting
        self._functions: dict[str, None] = {}
        self._parameters = [f"const {C_TYPES[x.dtype.name]} *in{i}" for i, x in enumerate(inputs)]
        self._lines: list[str] = []
        self._stored = 0
        self.inputs = [
            self._let(f"in{i}[{self._position(spec, result)}]", spec.dtype)
            for i, spec in enumerate(inputs)
        ]

    def apply(self, op: Any, operands: Sequence[_Value], dtype: DType) -> _Value:
        expression = _expression(op)
        if op is cast and dtype.kind in "iu" and operands[0].dtype.kind == "f":
            # A GPU clamps a float that is out of range; going through 64 bits wraps, as NumPy does.
            expression = "a" if dtype.itemsize == 8 else "(long long)a"
        elif operands[0].dtype.kind != "f":
            expression = re.sub(r"\bpow\(", "integer_pow(", expression)
        name = f"{op.name}_{dtype.name}"
        parameters = ", ".join(
            f"{_register(x.dtype)} {letter}" for x, letter in zip(operands, "abc", strict=False)
        )
        header = f"__device__ inline {_register(dtype)} {name}({parameters})"
        self._functions[f"{header} {{ return {expression}; }}"] = None
        return self._let(f"{name}({', '.join(x.code for x in operands)})", dtype)

    def store(self, value: _Value) -> None:
        self._parameters.append(f"{C_TYPES[value.dtype.name]} *out{self._stored}")
        self._lines.append(f"out{self._stored}[i] = {value.code};")
        self._stored += 1

    def source(self, name: str) -> Source:
        layouts = [f"Layout layout{i}" for i in range(len(self.layouts))]
        parameters = ", ".join([*self._parameters, *layouts, "int count"])
        divides = any(
            re.search(r"floor_(divide|remainder)\(|integer_pow", f) for f in self._functions
        )
        body = ["int i = thread_number();", "if (i >= count) return;", *self._lines]
        lines = [
            '#include "common.cuh"',
            *['#include "division.cuh"'] * divides,
            "",
            *self._functions,
            "",
            f'extern "C" __global__ void {name}({parameters}) {{',
            *[f"    {line}" for line in body],
            "}\n",
        ]
        return Source(f"{name}.cu", "\n".join(lines))

    def _let(self, code: str, dtype: DType) -> _Value:
        name = f"v{len(self._lines)}"
        self._lines.append(f"{_register(dtype)} {name} = {code};")
        return _Value(name, dtype)

    def _position(self, spec: Spec, result: Spec) -> str:
        if spec.size in (result.size, 1):
            return "i" if spec.size == result.size else "0"
        packed = layout(broadcast_walk(spec.shape, result.shape))
        if packed not in self.layouts:
            self.layouts.append(packed)
        return f"layout{self.layouts.index(packed)}(i)"


def _register(dtype: DType) -> str:
    return "float" if dtype == FLOAT16 else C_TYPES[dtype.name]


def _number(value: float, dtype: DType) -> _Value:
    with np.errstate(over="ignore"):
        number = np.array(value).astype(dtype)[()]
    if dtype.kind != "f":
        return _Value(f"({_register(dtype)}){int(number)}", dtype)
    if np.isfinite(number):
        return _Value(f"{number!s}f" if dtype.itemsize == 4 else repr(float(number)), dtype)
    special = "infinity() * 0" if np.isnan(number) else "-" * bool(number < 0) + "infinity()"
    return _Value(special, dtype)


def _write_fused(body: Graph) -> _Writer:
    writer = _Writer([tensor.spec for tensor in body.inputs], body.outputs[0].spec)
    values = dict(zip(body.inputs, writer.inputs, strict=True))
    for node in body.nodes:
        (result,), operands = node.outputs, [values[tensor] for tensor in node.inputs]
        if node.op is full:
            values[result] = _number(node.attrs["value"], result.dtype)
        else:
            values[result] = writer.apply(node.op, operands, result.dtype)
    for tensor in body.outputs:
        writer.store(values[tensor])
    return writer


def _write_one(op: Any, inputs: Sequence[Spec], result: Spec) -> _Writer:
    writer = _Writer(inputs, result)
    writer.store(writer.apply(op, writer.inputs, result.dtype))
    return writer


def cuda_source(node: GraphNode) -> str | None:
    """The source that a card would run for a fused or an elementwise node. It needs no card."""
    try:
        if node.op is fused:
            return _write_fused(node.attrs["body"]).source("fused").text
        if isinstance(node.op, Elementwise):
            writer = _write_one(node.op, [tensor.spec for tensor in node.inputs], node.specs[0])
            return writer.source("elementwise").text
    except NoKernel:
        pass
    return None


def _launch(plan: Plan, writer: _Writer, name: str, operands: Sequence[Operand]) -> None:
    count = operands[-1].spec.size
    plan.launch(writer.source(name), name, count, *operands, *writer.layouts, count)


@kernel(fused, takes_half=True)
def _(plan: Plan, *operands: Operand, body: Graph) -> None:
    _launch(plan, _write_fused(body), "fused", operands)


def _one(op: Primitive, plan: Plan, *operands: Operand, **attrs: Any) -> None:
    *inputs, result = [operand.spec for operand in operands]
    _launch(plan, _write_one(op, inputs, result), "elementwise", operands)


convert = partial(_one, cast)


def binder_of(op: Primitive) -> Callable[..., None]:
    if not _expression(op):
        raise NoKernel
    return partial(_one, op)
