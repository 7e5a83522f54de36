"""For checks that compile or differentiate a student's function."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from .. import autograd
from .._core.errors import ShapeError, TraceError
from .._core.graph import Graph
from .._core.jit import Jit
from .._core.observe import Observer, observing
from ..gluon import HybridBlock
from ._exercise import call, require

_READS = "Python reads an array's numbers, as `if`, `while`, `max`, `float` and `asnumpy` do"
_ONE_ANSWER = (
    "Python's `if`, `max` and `float` need one number, and were given a whole array. Operators "
    "such as `np.where` and `np.maximum` choose for each element."
)


class Hybridized(HybridBlock):
    """A function as a block. If it cannot be compiled, that is the student's mistake."""

    def __init__(self, function: Any) -> None:
        super().__init__()
        self.function = function
        self.hybridize()

    def forward(self, *inputs: Any) -> Any:
        return call(self.function, *inputs)

    def __call__(self, *inputs: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*cannot be compiled")
            try:
                result = super().__call__(*inputs)
            except ShapeError as error:  # an `if` on a whole array, which fails eagerly too
                require("ambiguous" not in error.message, _ONE_ANSWER)
                raise
        version = self._jit.latest or self._jit.put_off
        require(version is not None, "It cannot be compiled: it raises an error when it is traced.")
        reads = isinstance(version.error, TraceError) and "values" in version.reason
        reason = _READS if reads else version.reason
        require(not reason, f"It cannot be compiled: {reason}.")
        return result

    def _new_jit(self) -> Jit:
        return Jit(HybridBlock._call_forward, patience=0)  # every shape is compiled at once


def value_and_gradients(function: Any, *inputs: Any, weights: Any = 1) -> list[Any]:
    """The result, then the gradient of its weighted sum for each input."""
    for each in inputs:
        each.attach_grad()
    with autograd.record():
        result = call(function, *inputs)
        require(hasattr(result, "backward"), f"Return an array, not {type(result).__name__}.")
        total = (result * weights).sum()
    total.backward()
    return [result, *[each.grad for each in inputs]]


class _OperatorCount(Observer):
    total = 0

    def op(self, op: Any, inputs: Any, attrs: Any, outputs: Any) -> None:
        self.total += 1

    def compiler_pass(self, name: str, before: Graph, after: Graph) -> None:
        self.total += len(after.nodes) if name == "lower" else 0


def loops_in_python(run: Callable[[int], Any]) -> bool:
    """Whether `run(size)` runs, or compiles, at least one more operator for each further item."""
    counts = []
    for size in (3, 43):
        with observing(count := _OperatorCount()):
            run(size)
        counts.append(count.total)
    return counts[1] - counts[0] >= 40
