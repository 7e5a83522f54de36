"""Lesson 19: a tracer, and two whole passes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy

from ... import numpy as np
from ..._core.errors import Error
from ..._core.op import as_tuple
from ...extend import Line, Listing, from_listing
from ...extend._listings import checked
from .._exercise import (
    Mistake,
    Prediction,
    call,
    close,
    compare,
    exercise,
    numbers,
    require,
    trying,
)

branch = Prediction(
    "first",
    "`x > 0` gave a `Spy`, and Python takes any object as true unless it says otherwise. So the "
    "trace is wrong for negative numbers, silently. The engine's placeholders raise an error when "
    "`if` asks, and `hybridize()` then leaves the block eager.",
    choices=("first", "second", "both"),
)
cascade = Prediction(
    3,
    "The second 2 repeats the first. Once it is renamed, the second product is a repeat too, and "
    "then so is the second tanh. Each merge uncovers the next.",
)

_VALUES = {
    "a": numpy.array([[0.5, -1], [2, 0.25]]),
    "b": numpy.array([[-1.5, 0.75], [1, 3]]),
}


def _valid(listing: Any, whose: str) -> Listing:
    try:
        return checked(listing, whose)
    except Error as error:
        raise Mistake(f"{error.message}.") from None


def _results(listing: Listing, case: str) -> numpy.ndarray:
    """Its outputs, on the values that its inputs are named after."""
    arrays = [np.array(_VALUES[name], "float32") for name in listing.inputs]
    try:
        return numpy.array([numbers(each) for each in as_tuple(from_listing(listing)(*arrays))])
    except Error as error:
        raise Mistake(f"{case}{error.message}.") from None


@exercise
def by_hand(listing: Any) -> str:
    listing, (a, b) = _valid(listing, "Your listing"), _VALUES.values()
    require(set(listing.inputs) == {"a", "b"}, 'The inputs must be called "a" and "b".')
    require(len(listing.outputs) == 1, "The listing must have one output.")
    product = numpy.tanh(a - b) * a
    hints = {
        "Your listing has `b - a`. The order of a line's inputs matters.": 3 - product,
        "Your output is the product, before 3 is added.": product,
        "Your listing adds 3 to `a`, and not to the product.": numpy.tanh(a - b) * (a + 3),
        "Your listing takes the tanh of the product.": numpy.tanh((a - b) * a) + 3,
        "Your product does not read the tanh.": (a - b) * a + 3,
        "Your listing multiplies by `b`, and not by `a`.": numpy.tanh(a - b) * b + 3,
        'Your product is a matrix product. `*` is "multiply".': numpy.tanh(a - b) @ a + 3,
    }
    compare(_results(listing, "It does not run: ")[0], product + 3, "the output", hints)
    return "The engine ran your listing, and the numbers are right."


def _looped(a: Any, b: Any) -> Any:
    for _ in range(6):
        a = 0.5 * abs(a - b) + 0.25
    return a


#: Each program, and for some, what it would be with its operands exchanged.
_PROGRAMS: dict[str, tuple[Callable[..., Any], ...]] = {
    "a + b": (lambda a, b: a + b,),
    "a - b": (lambda a, b: a - b, lambda a, b: b - a),
    "a * b": (lambda a, b: a * b,),
    "a @ b": (lambda a, b: a @ b, lambda a, b: b @ a),
    "abs(a)": (lambda a, b: abs(a),),
    "abs(a * b) - a": (lambda a, b: abs(a * b) - a,),
    "a * 2": (lambda a, b: a * 2,),
    "a - 0.5": (lambda a, b: a - 0.5, lambda a, b: 0.5 - a),
    "2 * a": (lambda a, b: 2 * a,),
    "3 + a": (lambda a, b: 3 + a,),
    "1 - a": (lambda a, b: 1 - a, lambda a, b: a - 1),
    "c = a + b; a * c": (lambda a, b: (c := a + b, a * c)[1],),
    "c = a + b; d = c * c; return c": (lambda a, b: (c := a + b, c * c)[0],),
    "return b": (lambda a, b: b,),
    "a loop of six rounds": (_looped,),
}


@exercise
def tracer(trace: Any) -> str:
    for text, (program, *exchanged) in _PROGRAMS.items():
        case, traced = f"For `{text}`", []
        for _ in range(2):
            with trying(case):
                given = call(trace, program, ["a", "b"])
            traced.append(_valid(given, f"{case}, your listing"))
        first, second = traced
        require(first.inputs == ("a", "b"), "The inputs of the listing must be the given names.")
        require(len(first.outputs) == 1, f"{case}, the listing must have one output.")
        require(
            len(second.lines) <= len(first.lines),
            "A second trace also holds the lines of the first. Start a new list in `trace`.",
        )
        got, expected = _results(first, f"{case}: ")[0], program(*_VALUES.values())
        require(
            close(got, expected) or not any(close(got, f(*_VALUES.values())) for f in exchanged),
            f"{case}, your line has its operands exchanged.",
        )
        shown = f" Yours is:\n{first}" if len(first.lines) < 6 else ""
        require(close(got, expected), f"{case}, the listing computes something else.{shown}")
    return f"All {len(_PROGRAMS)} programs were traced, and the engine ran them."


def _listing(text: str) -> Listing:
    """From "c add a b; d full value=2; return d"."""
    *rows, last = [row.split() for row in text.split(";")]
    lines = []
    for name, op, *words in rows:
        attrs: dict[str, Any] = {k: int(v) for k, _, v in (w.partition("=") for w in words) if v}
        attrs = {"axes": (attrs["axis"],)} if "axis" in attrs else attrs
        lines.append(Line(name, op, tuple(word for word in words if "=" not in word), attrs))
    return Listing(["a", "b"], lines, last[1:])


def _judge_pass(function: Any, cases: dict[str, str], waste: Callable[[Listing], str]) -> None:
    """`cases` has each listing, and what a pass that changes its results has overlooked."""
    for text, overlooked in cases.items():
        before = _listing(text)
        shown = f"\nYour pass was given:\n{before}"
        try:
            with trying("On one listing"):
                given = call(function, _listing(text))
            is_listing = isinstance(given, (tuple, list)) and len(given) == 3
            require(
                not (is_listing and len(before.lines) > 1 and given[1] == before.lines[::-1]),
                "Your lines are in reverse order.",
            )
            after = _valid(given, "Your result")
            require(after.inputs == ("a", "b"), "Keep all the inputs, even one that is not read.")
            require(len(after.outputs) == len(before.outputs), "Keep every output, in its place.")
            results = partial(_results, case="Your result does not run: ")
            require(
                close(results(after), results(before)),
                f"Your result computes something else. {overlooked}".strip(),
            )
            require(not (left := waste(after)), left)
        except Mistake as mistake:
            raise Mistake(f"{mistake}{shown}") from None


def _dead_line(listing: Listing) -> str:
    read = {*listing.outputs, *[name for line in listing.lines for name in line.inputs]}
    dead = [line for line in listing.lines if line.name not in read]
    return f"`{dead[0]}` is still there, but nothing in your result reads it." if dead else ""


_WITH_DEAD_CODE = [
    "c add a b; d tanh c; return d",
    "c add a b; d exp a; e tanh c; return e",
    "c add a b; d exp c; return c",
    "z exp a; y sin z; x add a b; w multiply y x; v tanh w; u cos x; return u",
    "c exp a; d sin b; e cos a; return d c",
    "c full value=2; d multiply a c; e exp b; return d",
    "c exp a; return b",
]


@exercise
def dead_code(function: Any) -> str:
    _judge_pass(function, dict.fromkeys(_WITH_DEAD_CODE, ""), _dead_line)
    return "No dead line is left, and every result is the same."


def _repeated_line(listing: Listing) -> str:
    for position, line in enumerate(listing.lines):
        for earlier in listing.lines[:position]:
            if line[1:] == earlier[1:]:
                return f"In your result, `{line}` still repeats `{earlier}`."
    return ""


_WITH_REPEATS = {
    "c exp a; d tanh c; return d": "",
    "c exp a; d sin a; e add c d; return e": "Lines with different operators are no repeats.",
    "c exp a; d exp b; e add c d; return e": "Lines with different inputs are no repeats.",
    "c exp a; d exp a; e add c d; return e": "",
    "c subtract a b; d subtract b a; e multiply c d; return e": "The order of inputs matters.",
    "c full value=2; d full value=3; e multiply a c; f add e d; return f": "Compare `attrs` too.",
    "c sum a axis=0; d sum a axis=1; e add c d; return e": "Compare all of `attrs`.",
    "c exp a; d exp a; e exp a; f add d e; g add f c; return g": "",
    "c exp a; d sin c; e exp a; f sin e; g multiply d f; return g": "",
    "c full value=2; d multiply a c; e full value=2; f multiply a e; g add d f; return g": "",
    "c exp a; d sin b; e exp a; return c d e": "",
}


@exercise
def repeats(function: Any) -> str:
    _judge_pass(function, _WITH_REPEATS, _repeated_line)
    return "Each value is computed once, and every result is the same."
