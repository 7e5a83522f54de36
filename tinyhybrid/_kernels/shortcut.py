"""Native shortcuts through `apply` and `backward`, for small arrays. No result depends on them.

An operator is a function of its inputs' Specs, its attributes and the modes. So the second time
that a kind of call is seen, we watch which primitives it applies. From then on
`_cython/shortcuts` applies those, with the same arithmetic and tape nodes, and no Python.
A call that does anything else, such as writing or drawing random numbers, gets no recipe.
A gradient rule is repeated in the same way.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

from .._autodiff import joined, reverse, tape
from .._core.apply import apply, apply_all
from .._core.device import CPU
from .._core.errors import BoundsError
from .._core.node import TapeNode, tick
from .._core.observe import Observer
from .._core.op import Attrs, Composite, Op, Primitive, Tensors
from .._core.spec import FLOAT32
from .._core.state import PerThread, state, using
from .._core.tensor import Tensor
from .._core.trace import trace_function
from .._ops import fused
from .._ops.source import SHARED
from .machine import native

_MOST_RECIPES = 4096
_SEEN_ONCE, _NO_RECIPE = "seen once", "no recipe"
_shortcuts: list[Any] = []
#: A primitive, its inputs, its attributes and its outputs.
_Call = tuple[Any, Sequence[Tensor], Attrs, Sequence[Tensor]]


def make_shortcut(ordinary: Callable[[Any, Tensors, Attrs], Any]) -> Any:
    """A native `Shortcut` for a function that applies an operator to tensors."""

    def learn(key: Any, op: Op, inputs: Tensors, attrs: Attrs) -> Tensors:
        if recipes.get(key) is not _SEEN_ONCE:
            if len(recipes) >= _MOST_RECIPES:
                recipes.clear()
            recipes.setdefault(key, _SEEN_ONCE)
            return ordinary(op, inputs, attrs)
        # The body may reach for the very number that is an input now, but will not be next time.
        inputs = tuple(x.detached() if x.written is SHARED and not x.node else x for x in inputs)
        watcher = _Watcher()
        with using(observers=(watcher,)):
            outputs = ordinary(op, inputs, attrs)
        recipes[key] = watcher.recipe(inputs, outputs) or _NO_RECIPE
        return outputs

    shortcut = native.Shortcut(learn)
    recipes = shortcut.recipes
    _shortcuts.append(shortcut)
    return shortcut


def forget_recipes() -> None:
    for shortcut in _shortcuts:
        shortcut.forget()


class _Watcher(Observer):
    def __init__(self) -> None:
        self.calls: list[_Call] = []
        self.recording, self.plain = state.recording, True

    def op(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs, outputs: Sequence[Tensor]) -> None:
        if not isinstance(op, Composite):
            self.plain &= type(op).run is Primitive.run and state.recording == self.recording
            self.calls.append((op, inputs, attrs, outputs))

    def recipe(self, inputs: Tensors, outputs: Tensors) -> Any:
        if self.plain and not self.recording and _can_fuse(self.calls, outputs):
            self.calls = [_fuse(self.calls, outputs)]
        read = dict.fromkeys(tensor for _, operands, _, _ in self.calls for tensor in operands)
        constants = [x for x in read if x.written is SHARED and x.node is None and x not in inputs]
        values = [*inputs, *constants, *[x for *_, results in self.calls for x in results]]
        position = {tensor: number for number, tensor in enumerate(values)}
        given = [x for x in outputs if x is not None]  # a gradient may be None
        if not self.plain or not all(tensor in position for tensor in (*read, *given)):
            return None
        if any(x.spec.stype != "default" for x in values):
            return None
        steps = []
        for op, operands, attrs, results in self.calls:
            launch, specs, attrs = op.plan(operands, attrs, results[0].device)
            if not all(spec.known for spec in specs):
                return None
            reads = tuple(position[tensor] for tensor in operands)
            steps.append(native.Step(op, launch, specs, attrs, results[0].device, reads))
        return native.Recipe(tuple(constants), tuple(steps), tuple(map(position.get, outputs)))


def _can_fuse(calls: list[_Call], outputs: Tensors) -> bool:
    """Are these several native elementwise kernels, all of one shape?"""
    if len(calls) < 2 or len({results[0].spec for *_, results in calls}) > 1:
        return False
    last = calls[-1][3][0]
    return (
        last in outputs
        and last.dtype == FLOAT32
        and all(
            op.elementwise
            and all(x.dtype == FLOAT32 for x in inputs)
            and isinstance(op.plan(inputs, attrs, results[0].device)[0], native.Launch)
            for op, inputs, attrs, results in calls
        )
    )


def _fuse(calls: list[_Call], outputs: Tensors) -> _Call:
    """One kernel for all the calls, such as the three of `dy * (y * (1 - y))`."""
    kept = [results[0] for *_, results in calls if results[0] in outputs]

    def again() -> list[Tensor]:
        symbols: dict[Tensor, Tensor] = {}
        for op, inputs, attrs, results in calls:
            symbols[results[0]] = op(*[symbols.get(x, x) for x in inputs], **attrs)
        return [symbols[x] for x in kept]

    body, read = trace_function(again, [], lowering=True)
    return fused, read, {"body": body}, kept


@lru_cache(maxsize=1024)
def _is_repeatable(op: Primitive) -> bool:
    """Not a rule that looks at sparse storage, nor one that may be a user's code."""
    return type(op).run is Primitive.run and op.joint_grad_rule is None and not op.opaque


def _apply_rule(rule: Any, values: Tensors, attrs: Attrs) -> Any:
    """A gradient rule as an operator on a node's inputs, outputs, and outputs' gradients."""
    op, _, wanted, flowing = rule
    middle, end = len(wanted), len(wanted) + len(flowing)
    given = iter(values[end:])
    dys = [next(given) if flows else None for flows in flowing]
    return reverse.apply_rule(op, attrs, wanted, dys, values[middle:end], values[:middle])


if native:
    native.describe_core(Tensor, TapeNode, tape.Leaf, state, tick, BoundsError)
    PerThread.scope = native.Scope
    tape.shortcut = native.BackwardPass(
        tape.seed_for,
        reverse.input_grads,
        joined,
        make_shortcut(_apply_rule),
        _is_repeatable,
        attrgetter("time"),
        CPU,
    )
    Primitive.__call__ = make_shortcut(apply_all).on_tensors(apply)  # type: ignore[method-assign]
