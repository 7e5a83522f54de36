"""Elementwise kernels are written here, from the C expression that each such primitive has.

One operator and a whole fused group are the same thing: a thread loads one element of each
input, computes in registers, and stores. It loads before it stores, so outputs may be inputs.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core.graph import Graph
from ..._core.node import GraphNode
from ..._core.op import Primitive
from ..._core.ops import cast, full, fused
from ..._core.ops.elementwise import Elementwise
from ..._core.program import Operand
from ..._core.spec import FLOAT16, DType, Spec
from .._compile import Source
from .._launch import Step
from .layout import Walk, broadcast_walk, layout
from .plan import C_TYPES, NoKernel, Plan, kernel, step

#: Primitives that the compiler does not fuse, but that are one expression all the same.
_UNFUSED = {"bitwise_and": "a & b", "bitwise_or": "a | b", "bitwise_xor": "a ^ b"}


def _expression(op: Primitive) -> str:
    return op.c if isinstance(op, Elementwise) else _UNFUSED.get(op.name, "")


class _Value(NamedTuple):
    code: str
    dtype: DType


class Access(NamedTuple):
    """Which element of an array thread `i` has. Over all threads, they are `first` to `last`."""

    position: str | bytes  # "i", "0", or a packed layout
    first: int
    last: int


def access(axes: Walk) -> Access:
    reaches = [(size - 1) * stride for size, stride in axes]
    packed, straight = layout(axes), layout([(math.prod(size for size, _ in axes), 1)])
    position = "i" if packed == straight else packed if any(reaches) else "0"
    return Access(position, sum(min(n, 0) for n in reaches), sum(max(n, 0) for n in reaches))


class Work(NamedTuple):
    """What each of `count` threads does. `compute(writer, loaded)` gives the values to store."""

    count: int  # type: ignore[assignment]
    reads: tuple[Access, ...]
    writes: tuple[Access, ...]
    compute: Callable[[Writer, Sequence[_Value]], Sequence[_Value]]


class Writer:
    """Builds one kernel's source. It holds no sizes, so other shapes reuse the compiled code."""

    def __init__(self, work: Work, dtypes: Sequence[DType]) -> None:
        self.layouts: list[bytes] = []  # one for each different way through an array
        self.functions: dict[str, None] = {}
        self._arrays: list[str] = []
        self.lines: list[str] = []
        loaded = []
        for i, (read, dtype) in enumerate(zip(work.reads, dtypes, strict=False)):
            self._arrays.append(f"const {C_TYPES[dtype.name]} *in{i}")
            loaded.append(self._let(f"in{i}[{self._position(read)}]", dtype))
        for i, (write, value) in enumerate(
            zip(work.writes, work.compute(self, loaded), strict=True)
        ):
            self._arrays.append(f"{C_TYPES[value.dtype.name]} *out{i}")
            self.lines.append(f"out{i}[{self._position(write)}] = {value.code};")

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
        self.functions[f"{header} {{ return {expression}; }}"] = None
        return self._let(f"{name}({', '.join(x.code for x in operands)})", dtype)

    @property
    def parameters(self) -> list[str]:
        layouts = [f"Layout layout{i}" for i in range(len(self.layouts))]
        return [*self._arrays, *layouts, "int count"]

    def source(self, name: str) -> Source:
        body = ["int i = thread_number();", "if (i >= count) return;", *self.lines]
        return kernel_source(name, self.functions, self.parameters, body)

    def _let(self, code: str, dtype: DType) -> _Value:
        name = f"v{len(self.lines)}"
        self.lines.append(f"{_register(dtype)} {name} = {code};")
        return _Value(name, dtype)

    def _position(self, access: Access) -> str:
        if isinstance(access.position, str):
            return access.position
        if access.position not in self.layouts:
            self.layouts.append(access.position)
        return f"layout{self.layouts.index(access.position)}(i)"


def definition(header: str, parameters: Iterable[str], body: Iterable[str]) -> str:
    return "\n".join([f"{header}({', '.join(parameters)}) {{", *[f"    {x}" for x in body], "}\n"])


def kernel_source(
    name: str, functions: Collection[str], parameters: Iterable[str], body: Iterable[str]
) -> Source:
    divides = any(re.search(r"floor_(divide|remainder)\(|integer_pow", f) for f in functions)
    includes = ['#include "common.cuh"', *['#include "division.cuh"'] * divides]
    whole = definition(f'extern "C" __global__ void {name}', parameters, body)
    return Source(f"{name}.cu", "\n".join([*includes, "", *functions, "", whole]))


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


def _compute_fused(body: Graph, writer: Writer, loaded: Sequence[_Value]) -> list[_Value]:
    values = dict(zip(body.inputs, loaded, strict=True))
    for node in body.nodes:
        (result,), operands = node.outputs, [values[tensor] for tensor in node.inputs]
        if node.op is full:
            values[result] = _number(node.attrs["value"], result.dtype)
        else:
            values[result] = writer.apply(node.op, operands, result.dtype)
    return [values[tensor] for tensor in body.outputs]


def _work(op: Primitive, specs: Sequence[Spec], body: Graph | None = None) -> Work:
    """`specs` are those of the inputs and then the outputs. Only a fused node has a body."""
    result, inputs = specs[-1], len(body.inputs) if body else len(specs) - 1
    accesses = tuple(access(broadcast_walk(spec.shape, result.shape)) for spec in specs)

    def compute(writer: Writer, loaded: Sequence[_Value]) -> list[_Value]:
        if body:
            return _compute_fused(body, writer, loaded)
        return [writer.apply(op, loaded, result.dtype)]

    return Work(result.size, accesses[:inputs], accesses[inputs:], compute)


def cuda_source(node: GraphNode) -> str | None:
    """The source that a card would run for a fused or an elementwise node. It needs no card."""
    if node.op is not fused and not isinstance(node.op, Elementwise):
        return None
    specs = [*[tensor.spec for tensor in node.inputs], *node.specs]
    try:
        writer = Writer(_work(node.op, specs, node.attrs.get("body")), [x.dtype for x in specs])
    except NoKernel:
        return None
    return writer.source("fused" if node.op is fused else "elementwise").text


def step_for(work: Work, name: str, operands: Sequence[Operand]) -> Step:
    writer = Writer(work, [operand.spec.dtype for operand in operands])
    arguments = *operands, *writer.layouts, work.count
    return step(writer.source(name), name, work.count, *arguments, work=work)


@kernel(fused, takes_half=True)
def _(plan: Plan, *operands: Operand, body: Graph) -> None:
    work = _work(fused, [operand.spec for operand in operands], body)
    plan.steps.append(step_for(work, "fused", operands))


def _one(op: Primitive, plan: Plan, *operands: Operand, **attrs: Any) -> None:
    work = _work(op, [operand.spec for operand in operands])
    plan.steps.append(step_for(work, "elementwise", operands))


convert = partial(_one, cast)


def binder_of(op: Primitive) -> Callable[..., None]:
    if not _expression(op):
        raise NoKernel
    return partial(_one, op)
