"""Lesson 12: a compiler pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy

from ... import extend
from ... import numpy as np
from ..._core.graph import Graph
from ..._core.observe import Observer, observing
from .._compiled import Hybridized
from .._exercise import NotTried, compare, exercise, require


def _minus(x: Any) -> Any:
    return -x


#: Each program, and how many negations it needs.
_PROGRAMS: dict[str, tuple[Callable[[Any], Any], int]] = {
    "exp(-x)": (lambda x: np.exp(-x), 1),
    "-sin(x)": (lambda x: -np.sin(x), 1),
    "sin(-(-x))": (lambda x: np.sin(_minus(-x)), 0),
    "-(-(-x))": (lambda x: _minus(_minus(-x)), 1),
}


class _Negations(Observer):
    left = 0

    def compiler_pass(self, name: str, before: Graph, after: Graph) -> None:
        if name == "dce":
            self.left = sum(node.op.name == "negative" for node in after.nodes)


def _after_minus(node: Any) -> bool:
    return bool(node.inputs) and node.producer(0).op == "negative"


@exercise
def negations(rule: Any) -> str:
    require(callable(rule), f"Hand in a function, not {type(rule).__name__}.")

    def your_pass(node: extend.Node) -> Any:
        if (result := rule(node)) is ...:
            raise NotTried
        return result

    x = np.array(numpy.linspace(-1, 2, 4), dtype="float32")
    others = set(extend.passes()) - {"dce", "your_pass"}  # so that none of them does the work
    with extend.temporarily(), extend.passes_off(*others):
        extend.compiler_pass(your_pass)
        for text, (program, needed) in _PROGRAMS.items():
            with observing(count := _Negations()):
                result = Hybridized(program)(x)
            compare(result, program(x), f"the result of `{text}` after your pass")
            require(count.left <= needed, f"`{text}` still has {count.left} negations.")
    return "Pairs of negations are gone, and every result is the same."
