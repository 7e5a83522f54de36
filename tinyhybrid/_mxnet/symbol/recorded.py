"""The tape as a symbol."""

from __future__ import annotations

from collections import Counter
from typing import Any

from ..._core import ops
from ..._core.apply import apply_all
from ..._core.autodiff.tape import recorded_history
from ..._core.state import using
from ..._core.tensor import Tensor
from ..symbol_format.nodes import dtype_note, is_variable, variable, walk
from .graph import OpenTrace


def symbol_behind(head: Tensor) -> Tensor:
    """Arrays that asked for a gradient become var0, var1, ..., and the others null0, null1, ..."""
    made: dict[Any, Any] = {}  # the symbols for each node's outputs, and for each unrecorded array

    def new_variable(kind: str, spec: Any) -> Tensor:
        return variable(kind, {"__shape__": str(spec.shape), "__dtype__": dtype_note(spec.dtype)})

    def symbol_for(x: Tensor) -> Tensor:
        if x.node is not None and not x.node.freed_at:
            return made[x.node][x.index]
        if x not in made:  # an array with no axes is a number of the program's, as in `2 * x`
            number = None if x.shape else ops.full(shape=(), value=x.numpy().item(), dtype=x.dtype)
            made[x] = new_variable("null", x.spec) if number is None else number
        return made[x]

    with using(trace=OpenTrace(), recording=False):
        for node in recorded_history([head]):
            inputs = tuple(map(symbol_for, node.inputs))
            if "compiled" in node.attrs:
                made[node] = node.attrs["compiled"].lowered.evaluate(inputs)
            elif inputs:
                made[node] = apply_all(node.op, inputs, node.attrs)
            elif not node.freed_at:
                made[node] = [new_variable("var", node.specs[0])]
        result, counts = symbol_for(head), Counter[str]()
    for node in filter(is_variable, walk([result])):
        counts[node.name] += 1
        node.name += str(counts[node.name] - 1)
    return result
