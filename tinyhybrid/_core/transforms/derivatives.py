"""Derivatives as functions. All are made of `vjp`, so no operator needs a second rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .. import ops
from ..autodiff.reverse import gradients, place_of
from ..autodiff.tape import recorded_history, seed_for
from ..errors import ArgumentError, DTypeError, ShapeError
from ..jit import unwatched
from ..node import Node
from ..state import state, using
from ..tensor import Tensor
from ..trace import INPUT
from ..tree import flatten, unflatten
from .staging import Flat, Function, Nest, inline, jitted, lowered, named
from .vmap import vmap_

Argnums = int | Sequence[int]
Pullback = Callable[[Sequence[Tensor | None]], list[Tensor]]


def vjp(function: Function, *primals: Any) -> tuple[Any, Function]:
    """`function(*primals)`, and its pullback: from a cotangent of that to one for each primal."""
    given, returned, pull = _linearized(function, primals)

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        return given.like(pull(_matching(cotangent, returned, "cotangent", "result")))

    return returned.like(returned.tensors), pullback


def jvp(function: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`function(*primals)`, and how it changes as the primals move along the `tangents`."""
    if not isinstance(primals, (tuple, list)) or not isinstance(tangents, (tuple, list)):
        raise ArgumentError("primals and tangents must be tuples", "Write jvp(f, (x,), (dx,)).")
    given, returned, pull = _linearized(function, tuple(primals))
    directions = _matching(tuple(tangents), given, "tangent", "primal")
    moving = [i for i, y in enumerate(returned.tensors) if y.dtype.kind == "f"]

    def pullback(*cotangents: Any) -> Any:
        dys = dict(zip(moving, cotangents, strict=True))
        return given.like(pull([dys[i]._tensor if i in dys else None for i in range(len(zeros))]))

    # The pullback is linear: u -> J^T u. So its own pullback, at any u, is v -> J v.
    zeros = [ops.zeros_like(y) for y in returned.tensors]
    anywhere = tuple(returned.kinds[i]._wrap(zeros[i]) for i in moving)
    pushed = dict(zip(moving, _linearized(pullback, anywhere)[2](directions), strict=True))
    changes = [pushed.get(i, zero) for i, zero in enumerate(zeros)]
    return returned.like(returned.tensors), returned.like(changes)


def value_and_grad(function: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """As `grad`, but the new function returns what `function` did, and then the gradient."""

    def transformed(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        given, returned, pull = _linearized(*_of_some(function, argnums, args, kwargs))
        value = returned.like(returned.tensors)
        if has_aux and not (isinstance(value, (tuple, list)) and len(value) == 2):
            raise ArgumentError("with has_aux, the function must return a pair: (loss, aux)")
        loss = value[0] if has_aux else value
        if not hasattr(loss, "_tensor") or loss._tensor.size != 1:
            found = loss.shape if hasattr(loss, "_tensor") else f"a {type(loss).__name__}"
            hint = "Sum it, or use jacobian. To return more beside it, pass has_aux=True."
            raise ShapeError(f"grad needs a function that returns one number, not {found}", hint)
        seeds = [ops.full_like(loss._tensor, 1), *[None] * (len(returned.tensors) - 1)]
        return value, _chosen(given.like(pull(seeds)), argnums)

    return named(transformed, "value_and_grad", function)


def grad(function: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The gradient of a function that returns one number, by the arguments at `argnums`.

    Those may be nests of arrays. With `has_aux`, `function` returns `(loss, aux)`, and the new
    function `(gradient, aux)`.
    """
    both = value_and_grad(function, argnums, has_aux)

    def transformed(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return named(transformed, "grad", function)


def jacobian(function: Function, argnums: Argnums = 0) -> Function:
    """Every derivative of each result: an array of the result's shape and then the argument's."""
    return jitted(_jacobian, function, argnums, False)


def hessian(function: Function, argnums: Argnums = 0) -> Function:
    """The second derivatives: the Jacobian of the Jacobian."""
    first = jitted(_jacobian, function, argnums, True)
    return named(jitted(_jacobian, first, argnums, False), "hessian", function)


def _jacobian(function: Function, argnums: Argnums, squeeze: bool, args: Any, kwargs: Any) -> Any:
    """One row for each element of a result: the pullback, mapped over the unit vectors."""
    given, returned, pull = _linearized(*_of_some(function, argnums, args, kwargs))
    blocks = []
    for position, (y, kind) in enumerate(zip(returned.tensors, returned.kinds, strict=True)):

        def row(unit: Any, position: int = position) -> Any:
            dys = [unit._tensor if i == position else None for i in range(len(returned.tensors))]
            return given.like(pull(dys))

        count = ops.iota(size=y.size)
        units = ops.astype(ops.equal(ops.reshape(count, shape=(y.size, 1)), count), y.dtype)
        units = ops.reshape(units, shape=(y.size, *y.shape))
        rows = Nest(vmap_(row, 0, 0, (kind._wrap(units),), {})).tensors
        shape = () if squeeze and kind._lacks_scalars and y.shape == (1,) else y.shape
        rows = [ops.reshape(each, shape=shape + each.shape[1:]) for each in rows]
        blocks.append(_chosen(given.like(rows), argnums))
    return unflatten(returned.structure, blocks)


def _linearized(function: Function, primals: tuple[Any, ...]) -> tuple[Nest, Nest, Pullback]:
    """Run `function`, keeping the nodes between the primals and the results for the walk back."""
    given, trace, outer_recording = Nest(primals), state.trace, state.recording
    for primal in primals:
        if not flatten(primal, tuple(given.kinds))[0]:
            raise ArgumentError(f"cannot differentiate by a {type(primal).__name__}: give arrays")
    for x in given.tensors:
        if x.dtype.kind != "f":
            raise DTypeError(f"cannot differentiate by {x.dtype}", "Convert it with .astype(...).")
    flat, sources = Flat(function, given), list(map(_source, given.tensors))
    if trace is None:
        with using(recording=True):
            ys: Sequence[Tensor] = flat(*sources)
        nodes = None
    else:  # only primitives have gradient rules, so it joins the trace as those
        with using(recording=True):
            graph, captured = lowered(flat, [x.spec for x in sources], "a derivative")
        first = len(trace.nodes)
        ys = list(map(trace.lift, inline(graph, [*sources, *captured])))
        sources = list(map(trace.lift, sources))
        nodes = [node for node in trace.nodes[first:] if node.specs]

    def walk(dys: Sequence[Tensor | None]) -> list[Tensor]:
        pairs = [(y, dy) for y, dy in zip(ys, dys, strict=True) if dy is not None and y.on_tape]
        heads, seeds = [y for y, _ in pairs], [seed_for(*pair) for pair in pairs]
        history = recorded_history(heads) if nodes is None else nodes
        found = gradients(history, heads, seeds, list(map(place_of, sources)))
        grads = [
            ops.zeros_like(x) if dx is None else dx for x, dx in zip(sources, found, strict=True)
        ]
        return [ops.copy(dx) if dx in seeds else dx for dx in ops.unshared(grads, seeds)]

    keeps_history = trace is not None or outer_recording
    flat.returned.tensors = [y if keeps_history else y.detached() for y in ys]
    return given, flat.returned, lambda dys: unwatched(walk, dys)


def _source(x: Tensor) -> Tensor:
    """`x` with a node of its own, so that other uses of it add nothing to this derivative."""
    if state.trace is not None or (state.recording and x.on_tape):
        return ops.reshape(x, shape=x.shape)
    source = x.detached()
    source.node = Node(INPUT, (), {}, (x.spec,), x.device, None)
    return source


def _of_some(function: Function, argnums: Argnums, args: Any, kwargs: Any) -> tuple[Function, Any]:
    """`function` as one of the arguments at `argnums` alone, and those arguments."""
    numbers: list[Any] = list(argnums) if isinstance(argnums, (tuple, list)) else [argnums]
    valid = all(type(number) is int and -len(args) <= number < len(args) for number in numbers)
    if not (numbers and valid) or len({n % len(args) for n in numbers}) < len(numbers):
        raise ArgumentError(f"argnums={argnums!r} does not fit {len(args)} positional argument(s)")

    def of_some(*chosen: Any) -> Any:
        every = list(args)
        for number, value in zip(numbers, chosen, strict=True):
            every[number] = value
        return function(*every, **kwargs)

    return of_some, tuple(args[number] for number in numbers)


def _chosen(results: tuple[Any, ...], argnums: Argnums) -> Any:
    return results if isinstance(argnums, (tuple, list)) else results[0]


def _matching(tree: Any, model: Nest, noun: str, owner: str) -> list[Tensor]:
    """The tensors of `tree`, which must be nested and shaped like `model`."""
    nest = Nest(tree)
    shapes, wanted = ([x.shape for x in each.tensors] for each in (nest, model))
    if shapes != wanted or _keys(nest.structure) != _keys(model.structure):
        raise ShapeError(f"the {noun}s must be like the {owner}s, {wanted}, but are {shapes}")
    return nest.tensors


def _keys(structure: Any) -> list[Any]:
    """Those of every dict in it, in order."""
    if not isinstance(structure, tuple) or structure[0] is None:
        return []
    if structure[0] is dict:
        return [[key, *_keys(each)] for key, each in structure[1]]
    return [key for each in structure[1] for key in _keys(each)]
