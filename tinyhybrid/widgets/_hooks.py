"""What blocks and symbols ask of the views, through `_core.hooks`."""

from __future__ import annotations

import contextlib
import io
from typing import Any

from .._core.errors import ShapeError
from .._core.state import state
from ._graph.view import graph
from ._network.capture import capture
from ._shapes.view import ShapeTrace
from ._turns import in_turn


@in_turn
def display(subject: Any) -> None:
    """A cell's last line: the graph, with the usual `repr` as its text."""
    with contextlib.redirect_stdout(io.StringIO()):
        report = graph(subject)
    report._show(repr(subject))


@in_turn
def explain(block: Any, inputs: tuple[Any, ...], error: ShapeError, keywords: Any) -> None:
    """Add the shape trace's account to `error`, if tracing `block` runs into the same one."""
    # Whatever goes wrong here, the user must still get their own error.
    with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
        model = capture(block, inputs, training=state.training, keywords=keywords)
        if model.error is not None and model.error.message == error.message:
            trace = ShapeTrace()
            trace._load(model)
            error.explanation = "\n".join(trace._explanation())
