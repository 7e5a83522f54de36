"""Running a program, node by node. In a trace, that leaves a graph of our own operators.

ONNX computes shapes with operators, and ours take them as attributes. So a value is either a Tensor
or, if it follows from constants and shapes alone, a NumPy array, which a trace can read.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..._core.device import CPU
from ..._core.errors import ArgumentError, Error
from ..._core.jit import unwatched
from ..._core.origin import current_origin
from ..._core.state import using
from ..._core.tensor import Tensor
from .files import quoted
from .program import Body, Node, Value
from .rules import RULES
from .rules.table import Operand, as_array

#: Their results may be large or random, so they are left to the graph unless a setting needs them.
_NOT_FOLDED = (
    "ConstantOfShape",
    "Dropout",
    "Expand",
    "EyeLike",
    "OneHot",
    "Random",
    "Range",
    "Tile",
)


class Interpreter:
    def __init__(self, values: dict[Value, Operand], needed_early: set[Value]) -> None:
        self.values, self.needed_early = values, needed_early
        self._caller = current_origin()

    def run(self, body: Body, *inputs: Operand) -> list[Operand]:
        self.values.update(zip(body.inputs, inputs, strict=True))
        for node, spent in zip(body.nodes, body.spent, strict=True):
            try:
                with using(origin=replace(self._caller, blocks=self._caller.blocks + node.layers)):
                    self.values.update(zip(node.outputs, self._apply(node), strict=True))
            except (Error, ArithmeticError, LookupError, TypeError, ValueError) as error:
                raise _placed(error, node) from None
            for value in spent:
                del self.values[value]
        return [self.values[value] for value in body.outputs]

    def _apply(self, node: Node) -> Sequence[Operand]:
        rule, count = RULES[node.op_type], len(node.outputs)
        inputs = [value and self.values[value] for value in node.inputs]
        attrs = {**node.attrs, **{key: self.values[x] for key, x in node.settings.items()}}
        for key, value in attrs.items():
            if isinstance(value, Body):
                attrs[key] = partial(self.run, value)
            elif key in node.settings and not rule.is_raw:
                attrs[key] = _nested_tuples(as_array(value).tolist())
        is_wanted = not self.needed_early.isdisjoint(node.outputs)
        is_known = not node.bodies and not any(isinstance(each, Tensor) for each in inputs)
        if is_known and (is_wanted or not node.op_type.startswith(_NOT_FOLDED)):
            return unwatched(_fold, partial(rule.call, inputs, attrs, count))
        return rule.call(inputs, attrs, count)


def _fold(call: Callable[[], Sequence[Operand]]) -> list[Any]:
    with using(trace=None, recording=False, observers=(), device=CPU):
        return list(map(as_array, call()))


def _nested_tuples(value: Any) -> Any:
    return tuple(map(_nested_tuples, value)) if isinstance(value, list) else value


def _placed(error: Exception, node: Node) -> Error:
    if not isinstance(error, Error):  # as when a list in the file is too short
        error = ArgumentError(f"{node.op_type}: its settings do not suit its inputs ({error})")
    name = quoted(node.name or node.outputs[0].name)
    error.hint = f"{error.hint}\nIt is in the model's {node.op_type} node {name}.".strip()
    return error
