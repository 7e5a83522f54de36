"""`Symbol.simple_bind`: an executor on arrays that are made from inferred shapes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..._core.errors import ArgumentError, ShapeError
from ..._core.spec import UNKNOWN
from ..._core.tensor import Tensor
from ..frontend.context import Context, device_of
from ..frontend.numpy_array import default_kind
from ..symbol_format.nodes import node_of, stype_of
from .executor import Executor, fresh_zeros, grad_requests, reused
from .graph import briefly, names_of, spellings
from .inference import solve_shapes

if TYPE_CHECKING:
    from .handle import Symbol


def allocate(
    symbol: Symbol,
    ctx: Context,
    grad_req: Any,
    shapes: Mapping[str, Any],
    dtypes: Mapping[str, Any] | None,
    stypes: Mapping[str, str],
    shared_names: Sequence[str],
    shared: Executor | None,
    buffer: dict[str, Any] | None,
) -> Executor:
    """Arrays come from the `shared` executor, or else from `buffer`, or else are new zeros."""
    layout = symbol._layout
    names = {name for each in layout.inputs for name in spellings(each)}
    if extra := sorted({*shapes, *(dtypes or {}), *stypes, *shared_names} - names):
        raise ArgumentError(
            f"simple_bind was given {briefly(extra)}, but there is no such variable",
            hint=f"The variables are {briefly(names_of(layout.inputs))}.",
        )
    solver = solve_shapes(layout, (), shapes, dtypes or {})
    unknown = [each for each in layout.inputs if solver.spec(each) is UNKNOWN]
    if unknown:
        hint = "Give more shapes by name, as in simple_bind(ctx, data=(1, 3))."
        raise ShapeError(f"cannot infer the shape of {briefly(names_of(unknown))}", hint)
    made: dict[str, Any] = {}

    def array_for(variable: Tensor, theirs: Mapping[str, Any], prefix: str = "") -> Any:
        node, spec = node_of(variable), solver.spec(variable)
        key = prefix + node.name
        if theirs.get(node.name) is not None:
            return theirs[node.name]
        if key not in made:
            stype = "default" if prefix else stypes.get(node.name, stype_of(variable))
            old = (buffer or {}).get(key)
            array = (
                fresh_zeros(spec, device_of(ctx), default_kind())
                if old is None
                else reused(old, spec)
            )
            made[key] = array if stype == "default" else array.tostype(stype)
            if buffer is not None and (old is None or old.size < spec.size):
                buffer[key] = made[key]
        return made[key]

    def theirs(which: str) -> dict[str, Any]:
        arrays = getattr(shared, which, {})
        return {k: v for k, v in arrays.items() if k in shared_names or which == "aux_dict"}

    requests = grad_requests(layout.arguments, grad_req)
    their_args, their_grads, their_states = map(theirs, ["arg_dict", "grad_dict", "aux_dict"])
    args = [array_for(each, their_args) for each in layout.arguments]
    grads = [
        None if request == "null" else array_for(each, their_grads, "grad of ")
        for each, request in zip(layout.arguments, requests, strict=True)
    ]
    states = [array_for(each, their_states) for each in layout.states]
    return Executor(symbol, ctx, args, grads, requests, states)
