"""From a node down to the code that computes it: its primitives, and the kernel of each."""

from __future__ import annotations

import inspect
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ..._core.compiler.pipeline import compiling
from ..._core.device import Device
from ..._core.graph import reapply
from ..._core.node import GraphNode
from ..._core.state import using
from ..._core.trace import trace_function
from ..._cpu.launch import is_native
from ..._cpu.registry import kernel_name
from .._network.look import aside
from .._network.programs import is_view

_C_FILES = Path(__file__).parents[2] / "_cython" / "kernels"


@dataclass(frozen=True)
class Kernel:
    """What computes a `primitive`, whose NumPy definition is `reference`.

    `name` starts at `line` of `file`, whose text is `code`. With no name, the reference runs.
    """

    primitive: str
    reference: str
    name: str = ""
    file: str = ""
    line: int = 0
    code: str = ""


@cache
def source_of(op: Any) -> str:
    """The definition of an operator. A row in a table has none of its own."""
    try:
        return inspect.getsource(op.function)
    except (OSError, TypeError):
        return f"{op.__doc__ or op.name}\n\nIn C: {op.c}" if hasattr(op, "c") else op.__doc__ or ""


def kernels_of(node: GraphNode, device: Device, training: bool) -> list[Kernel]:
    """Each one that this operator launches when it runs on its own, at these shapes."""
    specs = [tensor.spec for tensor in node.inputs]
    if not all(spec.known for spec in specs) or node.op.runs_eagerly(node.attrs):
        return []
    mode = training if node.training is None else node.training
    with aside(), using(training=mode), compiling(device):
        graph, _ = trace_function(lambda *inputs: reapply(node, inputs), specs, True)
        launched = [n for n in graph.nodes if not is_view(n) and not n.op.holds_graphs]  # type: ignore[attr-defined]
        return list(dict.fromkeys(kernel for each in launched for kernel in _bound(each, device)))


def _bound(node: Any, device: Device) -> list[Kernel]:
    op, specs = node.op, [tensor.spec for tensor in node.inputs]
    launch = device.backend.bind(op, specs, node.attrs, node.specs)
    own = op.name, source_of(op)
    if device.kind == "gpu":
        return [_on_a_card(own, step) for step in getattr(launch, "steps", ())] or [Kernel(*own)]
    if getattr(launch, "__module__", "") == is_native.__module__:  # the reference, or a user's
        return [Kernel(*own, getattr(launch, "kernel", ""))]
    name = kernel_name(op, specs, node.attrs)
    if is_native(launch) and name:
        for pattern, (file, line, code) in _definitions().items():
            if re.fullmatch(pattern, name):
                return [Kernel(*own, name, file, line, code)]
    return [Kernel(*own, name or "one that was added at run time")]


def _on_a_card(own: tuple[str, str], step: Any) -> Kernel:
    if not hasattr(step, "source"):  # it is in one of NVIDIA's libraries
        return Kernel(*own, step.name)
    text = step.source.text
    start = re.search(rf"\b{re.escape(step.name.partition('<')[0])}\(", text)
    line = text.count("\n", 0, start.start()) + 1 if start else 1
    return Kernel(*own, step.name, step.source.name, line, text)


@cache
def _definitions() -> dict[str, tuple[str, int, str]]:
    """By a pattern for the name, since a macro may define several kernels."""
    found = {}
    for path in sorted(_C_FILES.glob("*.c")):
        text = path.read_text("utf-8")
        for each in re.finditer(r"\bKERNEL(_WITH_EPILOGUE)?\(([\w#]+)\)", text):
            line = text.count("\n", 0, each.start()) + 1
            pattern = re.sub(r"##\w+", ".+", each[2]) + "(_with_epilogue)?" * bool(each[1])
            found[pattern] = f"_cython/kernels/{path.name}", line, text
    return found
