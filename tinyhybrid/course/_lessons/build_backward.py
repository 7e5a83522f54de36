"""Lesson 17: gradient rules, the order of the tape, and the walk back over it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy

from ... import autograd, extend
from ... import numpy as np
from ..._core.errors import TraceError
from ..._core.op import as_tuple
from ..._core.trace import trace_function
from ..._mxnet.frontend.handle import Handle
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

doubled_rule = Prediction(
    10,
    "The outer product sends 2 to `u` and 2 to `u * u`. The inner product doubles that again, "
    "and sends 4 to `u` twice: 2 + 4 + 4. An error grows with each wrong rule that it passes.",
    within=0.01,
)
paths = Prediction(
    1024,
    "Each addition doubles the number of paths, so ten make 2¹⁰. Fifty residual blocks would make "
    "more than 10¹⁵. The gradient is right, but you would never see it.",
)


def _sample(*shape: int, start: int = 0) -> numpy.ndarray:
    """Small whole numbers of both signs, in no pattern."""
    places = numpy.arange(start, start + numpy.prod(shape, dtype=int))
    return ((places**2 * 5 + places * 3) % 13 - 4).reshape(shape).astype("float32")


def _stretched(shape: tuple[int, ...], full: tuple[int, ...]) -> tuple[int, ...]:
    padded = (1,) * (len(full) - len(shape)) + shape
    return tuple(axis for axis, size in enumerate(padded) if size != full[axis])


def _reduced(reduce: Any, gradient: numpy.ndarray, shape: tuple[int, ...]) -> numpy.ndarray:
    return reduce(gradient, axis=_stretched(shape, gradient.shape)).reshape(shape)


_BROADCASTS = [
    ((2, 3), (3,)),
    ((2, 3), (2, 1)),
    ((2, 3), (1, 3)),
    ((2, 3), (2, 3)),
    ((3, 3), (3,)),
    ((2, 3, 4), (4,)),
    ((2, 3, 4), (3, 1)),
    ((2, 3, 4), (1, 3, 1)),
    ((1, 3), (3,)),
    ((2, 3), ()),
]


@exercise
def unbroadcast(function: Any) -> str:
    for full, shape in _BROADCASTS:
        gradient, case = _sample(*full), f"For a gradient of shape {full} and `shape={shape}`"
        with trying(case):
            got = numbers(call(function, np.array(gradient), shape))
        expected = _reduced(numpy.sum, gradient, shape)
        if got.shape != shape:
            said = f"{case}, your result has shape {got.shape}."
            require(
                not close(got.ravel(), expected.ravel()),
                f"{said} The numbers are right, so only a `reshape` is missing.",
            )
            require(
                len(shape) == len(full) or got.ndim <= len(shape),
                f"{said} Sum over every axis that broadcasting added in front.",
            )
            require(
                got.shape != full[len(full) - len(shape) :],
                f"{said} An axis of size 1 in `shape` was stretched, so sum over that too.",
            )
        hints = {
            f"{case}, you took the mean. Each use sends back a gradient, and they add.": _reduced(
                numpy.mean, gradient, shape
            ),
            f"{case}, you kept only the first copy's gradient. Add those of all copies.": gradient[
                tuple(slice(size) for size in (1,) * (len(full) - len(shape)) + shape)
            ].reshape(shape),
        }
        compare(got, expected, f"{case}, your result", hints)
    return "What was stretched is summed, and the shapes are right."


def _gradients(name: str, rule: Any, dy: Any, y: Any, *inputs: Any) -> list[numpy.ndarray]:
    shapes = " and ".join(str(each.shape) for each in inputs)
    arrays = [np.array(each) for each in (dy, y, *inputs)]
    with trying(f"In `{name}`, for the shape{'s' * (len(inputs) > 1)} {shapes}"):
        found = as_tuple(call(rule, *arrays))
    require(
        len(found) == len(inputs),
        f"`{name}` must return {len(inputs)} gradient(s), one for each input, not {len(found)}.",
    )
    pairs = zip(arrays, (dy, y, *inputs), strict=True)
    require(
        all(close(*pair) for pair in pairs),
        f"`{name}` changes an argument in place, but other rules may still need that array.",
    )
    for_real = f"`{name}` reads the numbers in its arrays, as `.asnumpy()` does. Stay with `np`, "
    for_real += "since the compiler also calls a rule, on arrays that have no numbers yet."

    def traced(*symbols: Any) -> tuple[()]:
        rule(*map(np.ndarray._wrap, symbols))
        return ()

    try:
        trace_function(traced, [each._tensor.spec for each in arrays], lowering=True)
    except TraceError:
        raise Mistake(for_real) from None
    return [numbers(each) for each in found]


def _check_add(rule: Any) -> None:
    for shapes in ((2, 3), (2, 3)), ((2, 3), (3,)), ((2, 1), (2, 3)):
        a, b = _sample(*shapes[0], start=1), _sample(*shapes[1], start=4)
        dy = _sample(2, 3, start=3)
        found = _gradients("add_rule", rule, dy, a + b, a, b)
        for name, x, got in zip("ab", (a, b), found, strict=True):
            hints = {
                f"`add_rule` gives `{name}` of shape {x.shape} a gradient of shape (2, 3). "
                "Undo the broadcasting.": dy,
                f"`add_rule` gives `{name}` only the slope, 1. Multiply that by `dy`.": x * 0 + 1,
            }
            expected = _reduced(numpy.sum, dy, x.shape)
            compare(got, expected, f"In `add_rule`, the gradient of `{name}`", hints)


def _check_tanh(rule: Any) -> None:
    x, dy = _sample(2, 3, start=1) / 4, _sample(2, 3, start=3)
    y = numpy.tanh(x)
    hints = {
        "`tanh_rule` returns only the slope. Multiply it by `dy`.": 1 - y * y,
        "`tanh_rule` squares `x`, the input. The slope has `y`, the result.": dy * (1 - x * x),
        "`tanh_rule` takes the tanh of `y`, which is a tanh already.": dy
        * (1 - numpy.tanh(y) ** 2),
        "`tanh_rule` has `1 - y` for the slope, so the square is missing.": dy * (1 - y),
    }
    (got,) = _gradients("tanh_rule", rule, dy, y, x)
    compare(got, dy * (1 - y * y), "The result of `tanh_rule`", hints)


def _check_matmul(rule: Any) -> None:
    for rows, inner, columns in (3, 3, 3), (2, 3, 4):  # with squares, any mistake has a value
        a, b = _sample(rows, inner, start=1), _sample(inner, columns, start=5)
        dy = _sample(rows, columns, start=8)
        da, db = _gradients("matmul_rule", rule, dy, a @ b, a, b)
        for_a, for_b = {}, {}
        if rows == columns:
            for_a = {
                "`matmul_rule` returns the gradient of `b` first. Exchange the two.": a.T @ dy,
                "In `matmul_rule`, the gradient of `a` needs `b` transposed.": dy @ b,
                "In `matmul_rule`, `dy` stands on the left for the gradient of `a`.": b.T @ dy,
            }
            for_b = {
                "In `matmul_rule`, the gradient of `b` needs `a` transposed.": a @ dy,
                "In `matmul_rule`, `dy` stands on the right for the gradient of `b`.": dy @ a.T,
            }
        compare(da, dy @ b.T, "In `matmul_rule`, the gradient of `a`", for_a)
        compare(db, a.T @ dy, "In `matmul_rule`, the gradient of `b`", for_b)


@exercise
def rules(add_rule: Any, tanh_rule: Any, matmul_rule: Any) -> str:
    _check_add(add_rule)
    _check_tanh(tanh_rule)
    _check_matmul(matmul_rule)
    return "All three rules are right, and can be compiled."


def _tangle(a: Any, b: Any) -> Any:
    values = [a, b]
    for step in range(9):
        values.append(np.sin(values[step * 7 % len(values)]) * values[-1] + values[step // 2])
    return values[-1]


#: Each program, from the inputs `a` and `b`.
_PROGRAMS: dict[str, Callable[[Any, Any], Any]] = {
    "`L = exp(sin(a))`": lambda a, b: np.exp(np.sin(a)),
    "`L = sin(a) * b`": lambda a, b: np.sin(a) * b,
    "`L = sin(a) + exp(a)`": lambda a, b: np.sin(a) + np.exp(a),
    "`c = exp(a); L = c * c`": lambda a, b: (c := np.exp(a)) * c,
    "`c = exp(a); L = c * tanh(sin(c))`": lambda a, b: (c := np.exp(a)) * np.tanh(np.sin(c)),
    "`c = exp(a); L = tanh(sin(c)) * c`": lambda a, b: np.tanh(np.sin(c := np.exp(a))) * c,
    "a tape of 27 steps": _tangle,
    "`L = a`": lambda a, b: a,
}


def _recorded(program: Callable[[Any, Any], Any]) -> tuple[Any, list[extend.TapeNode]]:
    """The result, and the nodes of its tape, the result's first."""
    a, b = np.array([0.3, -0.8]), np.array([1.5, 0.6])
    a.attach_grad()
    b.attach_grad()
    with autograd.record():
        result = program(a, b)
    nodes = [extend.tape_node(result)]
    for node in nodes:  # the list grows as we go
        nodes += [each for each in dict.fromkeys(node.inputs) if each not in nodes]
    return result, nodes


@exercise
def order(function: Any) -> str:
    for text, program in _PROGRAMS.items():
        nodes, case = _recorded(program)[1], f"For {text}"
        with trying(case):
            given = call(function, nodes[0])
            require(
                isinstance(given, Iterable) and not isinstance(given, set),
                f"Return a list of nodes, not a {type(given).__name__}.",
            )
            given = list(given)
        for each in given:
            require(
                isinstance(each, extend.TapeNode),
                f"The list must hold the nodes themselves, but it holds a {type(each).__name__}.",
            )
            require(each in nodes, f"{case}, your list holds nodes from an earlier call.")
            require(given.count(each) == 1, f"{case}, `{each}` is in your list more than once.")
        for node in nodes:
            require(node in given, f"{case}, `{node}` is missing from your list.")
        place = {node: number for number, node in enumerate(given)}
        pairs = [(node, each) for node in nodes for each in node.inputs]
        early = [(node, each) for node, each in pairs if place[each] < place[node]]
        require(
            not early or len(early) < len(pairs),
            f"{case}, your list has inputs first. Reverse it, so that the loss comes first.",
        )
        for reader, node in early:
            raise Mistake(
                f"{case}, `{node}` comes before `{reader}`, which reads it. "
                "A node must wait for all its readers, and not just for the first."
            )
    return "Every node comes once, and after all its readers."


def _along_paths(node: extend.TapeNode, dy: Any, leaf: extend.TapeNode) -> list[numpy.ndarray]:
    """What arrives at `leaf` along each path."""
    pairs = zip(node.inputs, node.backward(dy), strict=True)
    further = [each for pair in pairs for each in _along_paths(*pair, leaf)]
    return [dy.asnumpy()] if node is leaf else further


def _counted(calls: Counter[Any], node: extend.TapeNode, dy: Any) -> Any:
    calls[node] += 1
    return extend.TapeNode.backward(node, dy)


@exercise
def walk(function: Any) -> str:
    for text, program in _PROGRAMS.items():
        nodes, case, calls = _recorded(program)[1], f"For {text}", Counter[Any]()
        seed, leaves = numpy.array([2, -3], "float32"), [n for n in nodes if not n.inputs]
        arriving = {leaf: _along_paths(nodes[0], np.array(seed), leaf) for leaf in leaves}
        for node in nodes:
            vars(node)["backward"] = partial(_counted, calls, node)
        with trying(case):
            found = call(function, nodes[0], np.array(seed))
        require(isinstance(found, Mapping), f"Return a dict, not a {type(found).__name__}.")
        for leaf, parts in arriving.items():
            require(leaf in found, f"{case}, a leaf is not among the keys of your dict.")
            require(
                isinstance(found[leaf], Handle),
                f"A gradient must be an `np` array, not a {type(found[leaf]).__name__}.",
            )
            total, got = numpy.sum(parts, axis=0), found[leaf]
            require(
                close(got, total) or not any(close(got, part) for part in parts),
                f"{case}, a leaf got the gradient of only one of its {len(parts)} paths. Add up "
                "all that arrives at a node, and only then call its `backward`.",
            )
            hints = {"Your walk starts from ones. Start from `seed`.": total / seed}
            compare(got, total, f"{case}, the gradient of a leaf", hints)
        for node, count in calls.items():
            require(
                count == 1 or not node.inputs,
                f"{case}, the gradients are right, but you call `backward` of `{node}` {count} "
                "times. Call it once, with the sum of all that arrives there.",
            )
    return "The gradients are right, and each rule ran once."
