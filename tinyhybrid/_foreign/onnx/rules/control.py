"""Rules for branches and loops. A body arrives as a function of Operands."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...._core import control, ops
from ...._core.apply import apply_all
from ...._core.errors import UnsupportedError
from ...._core.ops.checks import normalize_axis
from ...._core.spec import INT64, Shape
from ...._core.state import state
from ...._core.tensor import Tensor
from ...._mxnet.frontend.control import _subgraphs
from ...._mxnet.operators.control import cond, foreach
from .table import Operand, as_array, as_tensor, rule

Body = Callable[..., Sequence[Operand]]


def _on_tensors(body: Body) -> Callable[..., Sequence[Tensor]]:
    return lambda *inputs: list(map(as_tensor, body(*inputs)))


def _foreach(step: Any, sequences: list[Tensor], states: list[Tensor]) -> Sequence[Tensor]:
    """In a trace it is MXNet's operator, which the views can look into."""
    if state.trace is None:
        return control.foreach(step, sequences, states)
    specs = [x.spec.with_shape(*x.shape[1:]) for x in sequences] + [x.spec for x in states]
    (body,), captured = _subgraphs({"scan": step}, specs)
    attrs = {"body": body, "num_data": len(sequences), "num_states": len(states)}
    return apply_all(foreach, (*sequences, *states, *captured), attrs)


@rule("If", raw=True)
def _if(condition: Operand, *, then_branch: Body, else_branch: Body) -> Sequence[Operand]:
    if isinstance(condition, Tensor) and condition.data is None:
        arms = {"then_graph": _on_tensors(then_branch), "else_graph": _on_tensors(else_branch)}
        graphs, captured = _subgraphs(arms, [])
        return apply_all(cond, (condition, *captured), dict(zip(arms, graphs, strict=True)))
    return then_branch() if as_array(condition).item() else else_branch()


@rule("Loop", known="m", raw=True)
def _loop(going: Any = None, *states: Operand, body: Body, m: Operand | None = None) -> Any:
    """At most `m` steps, while `going`. A trace holds every step, so it needs to know how many."""
    asks, going = going is not None, np.array(True) if going is None else going
    made, count = [], len(states)
    for turn in itertools.count() if m is None else range(as_array(m).item()):
        if asks and not as_array(going).item():
            break
        going, *results = body(np.array(turn, INT64), going, *states)
        states, rows = tuple(results[:count]), results[count:]
        made.append(list(map(as_tensor, rows)))
    if made:
        return *states, *map(ops.stack, zip(*made, strict=True))
    # Only a step can tell what its rows would have been.
    shown = body(np.array(0, INT64), going, *states)[1 + count :]
    return *states, *[np.zeros((0, *row.shape), row.dtype) for row in shown]


@rule("Scan", raw=True)
def _scan(
    *inputs: Any,
    body: Body,
    num_scan_inputs: int,
    version: int,
    directions: Shape = (),
    scan_input_axes: Shape = (),
    scan_input_directions: Shape = (),
    scan_output_axes: Shape = (),
    scan_output_directions: Shape = (),
) -> Any:
    if version < 9:
        return _scan_each_example(*inputs, body=body, count=num_scan_inputs, ways=directions)
    count = len(inputs) - num_scan_inputs
    states, sequences = list(map(as_tensor, inputs[:count])), list(map(as_tensor, inputs[count:]))
    for i, axis in enumerate(scan_input_axes):
        sequences[i] = ops.move_axis(sequences[i], normalize_axis(axis, sequences[i].ndim), 0)
    for i in np.flatnonzero(scan_input_directions).tolist():
        sequences[i] = ops.flip(sequences[i], 0)

    def step(*given: Tensor) -> list[Tensor]:
        results = _on_tensors(body)(*given[num_scan_inputs:], *given[:num_scan_inputs])
        return [*results[count:], *results[:count]]

    results = list(_foreach(step, sequences, states))
    stacks, states = results[: len(results) - count], results[len(results) - count :]
    for i in np.flatnonzero(scan_output_directions).tolist():
        stacks[i] = ops.flip(stacks[i], 0)
    for i, axis in enumerate(scan_output_axes):
        stacks[i] = ops.move_axis(stacks[i], 0, normalize_axis(axis, stacks[i].ndim))
    return *states, *stacks


def _scan_each_example(lengths: Any, *inputs: Any, body: Body, count: int, ways: Shape) -> Any:
    """In opset 8, everything has a batch axis in front."""
    if lengths is not None:
        raise UnsupportedError("the Scan of opset 8 cannot take sequence lengths")

    def scan(*example: Tensor) -> Any:
        return _scan(
            *example, body=body, num_scan_inputs=count, version=9, scan_input_directions=ways
        )

    return _foreach(scan, list(map(as_tensor, inputs)), [])
