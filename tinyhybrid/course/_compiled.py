"""For checks that compile or differentiate a student's function."""

from __future__ import annotations

import warnings
from typing import Any

from .. import autograd
from .._core.errors import TraceError
from .._core.jit import Jit
from ..gluon import HybridBlock
from ._exercise import call, require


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
            result = super().__call__(*inputs)
        version = self._jit.latest or self._jit.put_off
        require(version is not None, "It cannot be compiled: it raises an error when it is traced.")
        reads = isinstance(version.error, TraceError) and "values" in version.reason
        reason = "Python reads a value, as `if`, `max` and `float` do" if reads else version.reason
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
