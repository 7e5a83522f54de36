"""The two kinds of loop. A `step` returns its rows and then the next states, as one flat list."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .. import ops
from ..errors import ArgumentError, Error, ShapeError
from ..graph import Tensors
from ..spec import Spec
from ..state import state
from ..tensor import Tensor
from ..trace import trace_function
from . import loop_grad  # noqa: F401  (gives `loop` its gradient)
from .build import build_loop, check_states
from .loop import Layout
from .subgraph import Body, truth


def foreach(
    step: Body, sequences: Sequence[Tensor], states: Sequence[Tensor], reverse: bool = False
) -> Tensors:
    """Call `step(*slices, *states)` along the first axis. Returns stacked rows, then the states."""
    lengths = {x.shape[:1] for x in sequences}
    if len(lengths) != 1 or () in lengths:
        shapes = [x.shape for x in sequences]
        raise ShapeError(f"foreach needs sequences whose first axes are equal, not {shapes}")
    layout = Layout(sequences[0].shape[0], len(sequences), len(states), reverse)
    step = _checked(step, layout)
    if state.trace is not None:
        return build_loop(step, sequences, states, layout)

    made = []
    for t in range(layout.length)[:: -1 if reverse else 1]:
        slices = [ops.row(x, t) for x in sequences]
        rows, states = layout.outputs(step(*slices, *states))
        made.append(rows)
    specs = [x.spec.with_shape(*x.shape[1:]) for x in sequences] + [x.spec for x in states]
    stacks = (
        _stack(made[:: -1 if reverse else 1], layout) if made else _no_rows(step, specs, layout)
    )
    return (*stacks, *states)


def while_loop(
    test: Callable[..., Tensor], step: Body, states: Sequence[Tensor], max_iterations: int
) -> Tensors:
    """Call `step(*states)` while `test(*states)`. Rows are padded with zeros to the full length."""
    if max_iterations < 0:
        raise ArgumentError(f"max_iterations cannot be negative, but is {max_iterations}")
    layout = Layout(max_iterations, 0, len(states))
    step = _checked(step, layout)
    if state.trace is not None:

        def step_and_test(running: Tensor, *states: Tensor) -> list[Tensor]:
            rows, new = layout.outputs(step(*states))
            return [*rows, truth(test(*new)), *new]

        flagged = layout._replace(states=len(states) + 1, stops=True)
        results = build_loop(step_and_test, [], [truth(test(*states)), *states], flagged)
        stacks, (_, *states) = flagged.outputs(results)
        return (*stacks, *states)

    made: list[list[Tensor]] = []
    while truth(test(*states)).numpy() and len(made) < max_iterations:
        rows, states = layout.outputs(step(*states))
        made.append(rows)
    stacks = _stack(made, layout) if made else _no_rows(step, [x.spec for x in states], layout)
    return (*stacks, *states)


def _checked(step: Body, layout: Layout) -> Body:
    def checked_step(*args: Tensor) -> Sequence[Tensor]:
        results = step(*args)
        check_states(args[layout.sequences :], layout.outputs(results)[1])
        return results

    return checked_step


def _stack(made: list[list[Tensor]], layout: Layout) -> list[Tensor]:
    if any([row.spec for row in rows] != [row.spec for row in made[0]] for rows in made):
        raise ShapeError("the outputs of a loop must have the same shapes and dtypes at every step")
    stacks = [ops.stack(rows) for rows in zip(*made, strict=True)]
    if len(made) == layout.length:
        return stacks
    return [
        ops.unslice(
            x, starts=(0,) * x.ndim, steps=(1,) * x.ndim, shape=(layout.length, *x.shape[1:])
        )
        for x in stacks
    ]


def _no_rows(step: Body, specs: Sequence[Spec], layout: Layout) -> list[Tensor]:
    """No step ran, so only a trace can tell what the rows would have been."""
    try:
        rows, _ = layout.outputs(trace_function(step, specs)[0].outputs)
        return [ops.full(shape=(layout.length, *x.shape), value=0, dtype=x.dtype) for x in rows]
    except Error:
        return []
