"""A symbol as a list of plain rows, for tables and pictures."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..._core.errors import ArgumentError, ShapeError
from ..._core.spec import UNKNOWN, Spec
from ..symbol_format.nodes import is_variable, text_of
from .graph import briefly, names_of
from .handle import Symbol
from .inference import solve_shapes
from .traced import is_free

_WEIGHTS = ("weight", "bias", "gamma", "beta", "parameters", "rnn_param", "_mean", "_var")


@dataclass(eq=False)
class Row:
    name: str  # different in every row
    op: str  # "null" for a variable
    settings: dict[str, str]
    inputs: list[tuple[Row, int]]  # each with the output that is read
    specs: list[Spec]
    is_weight: bool
    learned: int  # how many trainable numbers it holds


def outline(
    symbol: Symbol,
    shapes: Mapping[str, Any] | None = None,
    dtypes: Mapping[str, Any] | None = None,
) -> list[Row]:
    """One row for each node, inputs first. With `shapes`, they must decide all the others."""
    if not is_free(symbol):
        hint = "Call a block on mx.sym.var('data') to get one."
        raise ArgumentError(f"expected a Symbol, not {type(symbol).__name__}", hint)
    layout = symbol._layout
    solver = solve_shapes(layout, (), shapes or {}, dtypes)
    if shapes and (unknown := [each for each in layout.inputs if solver.spec(each) is UNKNOWN]):
        raise ShapeError(f"the given shapes do not decide those of {briefly(names_of(unknown))}")
    rows: dict[Any, Row] = {}
    counts, states = Counter[str](), set(layout.states)
    for node in layout.nodes:
        name = node.name + (f"_{counts[node.name]}" if counts[node.name] else "")
        counts[node.name] += 1
        specs, variable = list(map(solver.spec, node.outputs)), is_variable(node)
        is_weight = variable and node.name not in (shapes or ()) and node.name.endswith(_WEIGHTS)
        is_learned = is_weight and specs[0].known and node.outputs[0] not in states
        rows[node] = Row(
            name,
            "null" if variable else node.op.name,
            {key: text_of(value) for key, value in node.attrs.items()},
            [(rows[tensor.node], tensor.index) for tensor in node.inputs],
            specs,
            is_weight,
            math.prod(specs[0].shape) if is_learned else 0,
        )
    return list(rows.values())
