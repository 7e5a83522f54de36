"""Loops and branches on the CPU. If their bodies are all native, they run without Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._core.compiler.pipeline import compiling, load_bodies
from .._core.control.branch import branch
from .._core.control.loop import Layout, loop
from .._core.device import Device, Launch
from .._core.graph import Graph
from .._core.op import Attrs, Primitive
from .._core.spec import Spec
from .._core.state import using
from . import machine
from .launch import Call, is_native, native_launch
from .loop_shares import bodies_for_shares


def bind_control(
    device: Device, op: Primitive, inputs: Sequence[Spec], attrs: Attrs, outputs: Sequence[Spec]
) -> Launch:
    """A loop first tries to give each thread a share of the batch."""
    ways = [attrs]
    if op is loop and not (layout := attrs["layout"]).stops:
        with compiling(device), using(observers=()):
            changing = layout.sequences + layout.states
            parts = bodies_for_shares(attrs["body"], changing, machine.threads)
        if parts:
            last = {} if parts[-1] is parts[0] else {"last": parts[-1]}
            ways.insert(0, {"body": parts[0], "layout": layout, "shares": len(parts), **last})
    fits = machine.native and len(inputs) + len(outputs) < machine.native.MOST_OPERANDS
    for way in ways:
        bodies: list[Any] = load_bodies(way, device)
        if fits and all(map(is_native, bodies)):
            if op not in (loop, branch):  # it only runs its body
                return bodies[0]
            call = _loop(bodies, **way) if op is loop else _branch(bodies)
            launch = native_launch(call, inputs, outputs)
            launch.explain = bodies[0].explain
            return launch
    return op.function(device, bodies, outputs, **attrs)


def _branch(arms: Sequence[Any]) -> Call:
    params = [number for arm in arms for number in (arm.kernel, arm.params_address)]
    return Call("branch", params, max(arm.scratch for arm in arms), keep=arms)


def _loop(
    steps: Sequence[Any], *, body: Graph, layout: Layout, shares: int = 1, last: Graph | None = None
) -> Call:
    """The parameters of `kernels/control.c`. Its scratch is two sets of states, then the body's."""
    sizes = [tensor.spec.nbytes for tensor in body.inputs + body.outputs]
    one_set = sum(-(-size // 64) * 64 for size in layout.outputs(sizes)[1])
    scratch = 2 * one_set + -(-max(step.scratch for step in steps) // 64) * 64
    rows, last_rows = (g.outputs[0].shape[0] if shares > 1 else 1 for g in (body, last or body))
    params = [n for step in (steps[0], steps[-1]) for n in (step.kernel, step.params_address)]
    params += [*layout, len(body.inputs), len(body.outputs), one_set, shares, scratch]
    params += [(shares - 1) * rows + last_rows, rows, *[size // rows for size in sizes]]
    return Call("loop", params, shares * scratch, keep=steps)
