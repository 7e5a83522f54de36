"""The methods of `Symbol` that ask the solver, and report its answers as MXNet does."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..._core.errors import ArgumentError, warn
from ..._core.spec import DType
from ..._core.tensor import Tensor
from ..frontend.modes import modes
from ..operators.attrs import to_dtype
from .graph import Layout, briefly, names_of
from .solver import Solver, partial_shape
from .solver_rules import Partial, is_complete


def solve_shapes(
    layout: Layout,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    dtypes: Mapping[str, Any] | None = None,
) -> Solver:
    given = layout.match(args, kwargs)
    shapes = {each: partial_shape(shape, modes.np_shape) for each, shape in given.items()}
    return Solver(layout.nodes, shapes, _dtypes(layout.match((), dtypes or {}))).solve()


def infer_shape(layout: Layout, args: Any, kwargs: Any, partial: bool) -> Any:
    shapes = solve_shapes(layout, args, kwargs).shapes
    missing = [
        each for each in (*layout.inputs, *layout.heads) if not is_complete(shapes.get(each))
    ]
    if missing and not partial:
        return _give_up("shape", missing)
    return _listed(layout, lambda each: _reported(shapes.get(each)))


def infer_type(layout: Layout, args: Any, kwargs: Any, partial: bool) -> Any:
    solver = Solver(layout.nodes, None, _dtypes(layout.match(args, kwargs))).solve_dtypes()
    if solver.clash is not None:
        raise solver.clash
    dtypes = solver.dtypes
    missing = [each for each in (*layout.inputs, *layout.heads) if each not in dtypes]
    if missing and not partial:
        return _give_up("type", missing)
    return _listed(layout, lambda each: dtypes[each].type if each in dtypes else None)


def _dtypes(given: Mapping[Tensor, Any]) -> dict[Tensor, DType]:
    try:
        return {each: to_dtype(dtype) for each, dtype in given.items()}
    except TypeError as error:
        raise ArgumentError(f"expected a dtype such as 'float32': {error}") from None


def _reported(shape: Partial) -> Any:
    if shape is None:
        return None if modes.np_shape else ()
    return tuple((-1 if modes.np_shape else 0) if size is None else size for size in shape)


def _listed(layout: Layout, answer: Callable[[Tensor], Any]) -> Any:
    return tuple(
        list(map(answer, each)) for each in (layout.arguments, layout.heads, layout.states)
    )


def _give_up(what: str, missing: Sequence[Tensor]) -> Any:
    warn(f"Cannot decide {what} for {briefly(names_of(missing))}. Give more of the inputs.")
    return None, None, None
