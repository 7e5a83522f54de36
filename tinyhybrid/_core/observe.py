"""Watching the framework work. With no observer, each event costs one look at an empty tuple."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from .state import state, using

if TYPE_CHECKING:
    from .errors import Error
    from .graph import Graph
    from .op import Op
    from .program import Program
    from .tensor import Tensor


class Observer:
    """Override the events that matter to you."""

    #: Make compiled graphs run operator by operator, so that `op` sees every value.
    wants_values = False

    def op(
        self, op: Op, inputs: Sequence[Tensor], attrs: Mapping[str, Any], outputs: Sequence[Tensor]
    ) -> None:
        """An operator ran eagerly. A composite reports after the operators in its body."""

    def failure(
        self, error: Error, op: Op, inputs: Sequence[Tensor], attrs: Mapping[str, Any]
    ) -> None:
        """An operator raised, eagerly or in a trace. So will the composites around it."""

    def block(self, block: Any, inputs: Sequence[Any], outputs: Any) -> None:
        """A block returned."""

    def traced(self, jit: Any, version: Any) -> None:
        """A `jit` traced its function."""

    def compiler_pass(self, name: str, before: Graph, after: Graph) -> None:
        """A compiler pass finished."""

    def program(self, program: Program) -> None:
        """A graph became a program."""


def observing(observer: Observer) -> AbstractContextManager[None]:
    """Send this thread's events to `observer` for the length of a `with` block."""
    return using(observers=(*state.observers, observer))
