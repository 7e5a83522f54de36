"""Lesson 12: a peephole rule, and a plan for memory."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy

from ... import extend
from ... import numpy as np
from ..._core.graph import Graph
from ..._core.observe import Observer, observing
from .._compiled import Hybridized, value_and_gradients
from .._exercise import (
    Mistake,
    NotTried,
    Prediction,
    call,
    close,
    compare_cases,
    exercise,
    numbers,
    require,
    written,
)

merged = Prediction(
    2,
    "`cse` merges the two `x + y`, after which their two `tanh` have the same input, and merge "
    "too. It knows no algebra, so `y + x` is another value to it.",
)
kernels = Prediction(
    4,
    "Each layer's product takes its bias along, and the first also takes its ReLU. An epilogue "
    "cannot hold `tanh`, so that is a fourth kernel.",
)
with_a_skip = Prediction(
    3,
    "`first` stays alive to the end, beside the two that take turns. Each long connection in a "
    "network costs memory for as long as it is open.",
)


def _minus(x: Any) -> Any:
    return -x


#: Each program, and how many negations it needs.
_PROGRAMS: dict[str, tuple[Callable[[Any], Any], int]] = {
    "sin(-(-x))": (lambda x: np.sin(_minus(-x)), 0),
    "exp(-x)": (lambda x: np.exp(-x), 1),
    "-sin(x)": (lambda x: -np.sin(x), 1),
    "-exp(-x)": (lambda x: -np.exp(-x), 2),
    "-(-(-x))": (lambda x: _minus(_minus(-x)), 1),
    "-(-exp(x))": (lambda x: _minus(-np.exp(x)), 0),
}


class _Operators(Observer):
    """The operators of the forward graph, as it was lowered and as the passes left it."""

    def __init__(self) -> None:
        self.after: dict[str, list[str]] = {}

    def compiler_pass(self, name: str, before: Graph, after: Graph) -> None:
        self.after.setdefault(name, [node.op.name for node in after.nodes if node.inputs])


@exercise
def negations(rule: Any) -> str:
    require(callable(rule), f"Hand in a function, not {type(rule).__name__}.")
    changes: list[str] = []  # in words

    def your_pass(node: extend.Node) -> Any:
        try:
            result = rule(node)
        except IndexError:
            raise Mistake(
                f"Shown a `{node.op}` node, your rule asks for an input that is not there. A "
                "`negative` has one, at position 0, and the graph's own `input` node has none. "
                "Test a node's `op` before you look at its inputs."
            ) from None
        if result is ...:
            raise NotTried
        if result is not None:
            require(
                isinstance(result, np.ndarray | tuple | list),
                f"Return an array, such as one of a node's `inputs`, or None to keep the node. "
                f"You returned a value of type `{type(result).__name__}`.",
            )
            changes.append(_change(node, result))
        return result

    others = set(extend.passes()) - {"dce", "your_pass"}  # so that none of them does the work
    with extend.temporarily(), extend.passes_off(*others):
        extend.compiler_pass(your_pass)
        for text, (program, needed) in _PROGRAMS.items():
            changes.clear()
            _try_pass(text, program, needed, changes)
    return "Pairs of negations are gone, and every result and gradient is the same."


def _change(node: extend.Node, result: Any) -> str:
    """What a rule has done to a node, if that is more than cancelling a pair."""
    if node.op != "negative":
        return f"Your rule also replaces `{node.op}`."
    if result is not node.inputs[0]:
        return ""
    if node.producer(0).op == "negative":
        return "For `-(-x)` you return the outer node's input, which is `-x`. Go one node further."
    return "Your rule drops a `negative` by itself, and only a pair cancels."


def _try_pass(text: str, program: Callable[[Any], Any], needed: int, changes: list[str]) -> None:
    x = np.array([-1, 0.5, 2])
    with observing(seen := _Operators()):
        result = Hybridized(program)(x)
    expected, slope = value_and_gradients(program, x.copy())
    if not close(result, expected):
        hint = next(filter(None, changes), "Your rule replaces a `negative` by another value.")
        raise Mistake(
            f"Your pass changes `{text}` from `{written(expected)}` to `{written(result)}`, for "
            f"`x = {written(x)}`. {hint}"
        )
    before, after = seen.after["lower"], seen.after["dce"]
    require(
        changes or after.count("negative") <= needed,
        f"In `{text}`, your rule returned None for every node, so nothing changed. `node.op` and "
        '`node.producer(0).op` are strings, such as "negative".',
    )
    has_pair = before.count("negative") > needed
    require(
        after.count("negative") <= needed and len(after) <= len(before) - has_pair,
        f"`{text}` had the operators `{', '.join(before)}`, and your pass leaves "
        f"`{', '.join(after)}`. Cancel each pair, and put nothing in its place.",
    )
    require(
        close(value_and_gradients(Hybridized(program), x.copy())[1], slope),
        f"The result of `{text}` is right, but your pass changes its gradient.",
    )


_STEPS = [
    [("a", ["x"], 8), ("b", ["a"], 4), ("c", ["b"], 2)],
    [("a", ["x"], 3), ("b", ["a"], 1), ("c", ["b"], 6), ("d", ["c"], 4), ("e", ["a", "d"], 2)],
    [("a", ["x"], 5), ("b", ["x"], 1), ("c", ["b", "b"], 7), ("d", ["c", "x"], 2)],
    [("a", ["x"], 1), ("b", ["a"], 2), ("c", ["b"], 9)],
    [("a", ["x"], 4), ("b", ["x"], 2), ("c", ["b"], 3), ("d", ["a", "c"], 1)],
]


def _peak(steps: Any, end: Callable[[int, list[int]], float]) -> int:
    """`end` takes a value's own step and those that read it, and gives its last step."""
    lives = [
        (size, made, end(made, [t for t, step in enumerate(steps) if name in step[1]]))
        for made, (name, _, size) in enumerate(steps)
    ]
    return _most_alive(lives)


def _most_alive(lives: Any) -> int:
    return max(sum(size for size, a, b in lives if a <= t <= b) for _, t, _ in lives)


@exercise
def peak(function: Any) -> str:
    ends: dict[str, Any] = {
        "That is the sum of all the sizes. A value dies once it is read for the last time.": (
            lambda made, reads: numpy.inf
        ),
        "That is the largest single value. Several are alive at once.": lambda made, reads: made,
        "You free a value one step early. It is still alive during the step that reads it last.": (
            lambda made, reads: max(reads, default=made + 1) - 1
        ),
        "You free a value when it is first read. It must live until it is last read.": (
            lambda made, reads: min(reads, default=made)
        ),
        "You never free a value that no step reads. It is alive only at its own step.": (
            lambda made, reads: max(reads, default=numpy.inf)
        ),
        "You leave out a value that no step reads, such as the result. It is alive at its own "
        "step.": lambda made, reads: max(reads, default=-1),
    }
    mistakes: dict[str, Any] = {hint: partial(_peak, end=end) for hint, end in ends.items()}
    mistakes["You count only what a step reads and writes. Other values wait for later steps."] = (
        lambda steps: max(
            size + sum(n for name, _, n in steps if name in inputs) for _, inputs, size in steps
        )
    )
    compare_cases(
        lambda steps: call(function, [(name, list(inputs), n) for name, inputs, n in steps]),
        partial(_peak, end=lambda made, reads: max(reads, default=made)),
        {f"`{steps}`": steps for steps in _STEPS},
        mistakes,
    )
    return "No plan that keeps these values apart can use less."


#: (size, first step, last step). The lowest gap, the tightest gap and the largest value first
#: all pack these into their peak.
_LIVES = {
    "A value's memory is free once its last step is over.": [
        (4, 0, 1),
        (4, 1, 2),
        (4, 2, 3),
        (4, 3, 3),
    ],
    "A small value can take part of a larger gap, and another the rest.": [
        (6, 0, 1),
        (2, 1, 4),
        (3, 2, 4),
        (3, 3, 4),
    ],
    "Two gaps that touch are one larger gap.": [(3, 0, 2), (3, 1, 2), (2, 2, 3), (6, 3, 3)],
}
#: Here a gap is too small for the next value, and the best size is hard to find.
_AWKWARD = [(2, 0, 1), (3, 1, 4), (4, 2, 3), (1, 3, 5), (5, 4, 6), (2, 5, 6), (7, 6, 6)]


@exercise
def place(function: Any) -> str:
    for hint, lives in _LIVES.items():
        addresses, enough = _addresses(function, lives), _most_alive(lives)
        used = max(at + size for at, (size, _, _) in zip(addresses, lives, strict=True))
        require(
            used <= enough,
            f"For `{lives}`, your addresses `{written(addresses)}` are safe, but need "
            f"{written(used)} bytes where {enough} will do. {hint}",
        )
    _addresses(function, _AWKWARD)
    return "No two living values overlap, and dead ones make room."


def _addresses(function: Any, lives: list[tuple[int, int, int]]) -> Any:
    """The student's addresses, if they are safe."""
    addresses = numbers(call(function, list(lives)), "the addresses")
    require(
        addresses.shape == (len(lives),) and (addresses >= 0).all() and not (addresses % 1).any(),
        f"For {len(lives)} values, return a list of {len(lives)} whole addresses from 0 up. "
        f"Yours is `{written(addresses)}`.",
    )
    for (i, (a, one)), (j, (b, other)) in itertools.combinations(
        enumerate(zip(addresses, lives, strict=True)), 2
    ):
        require(
            one[2] < other[1] or a + one[0] <= b or b + other[0] <= a,
            f"For `{lives}`, your addresses are `{written(addresses)}`. Values {i} and {j} are "
            f"both alive at step {other[1]}, and both use byte {written(max(a, b))}.",
        )
    return addresses
