"""`foreach`, `while_loop` and `cond`: from Python functions of nested arrays to flat operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ..._core import control as _control
from ..._core.errors import ArgumentError
from ..._core.graph import Graph
from ..._core.jit import traced_once
from ..._core.ops import unshared
from ..._core.spec import UNKNOWN, Spec
from ..._core.state import state
from ..._core.tensor import Tensor
from ..._core.trace import Trace, placeholder
from ..._core.tree import flatten, unflatten
from ..operators import OPERATORS, control
from ..operators.attrs import converter_for
from .handle import Handle
from .names import AttrScope, current_attributes
from .numpy_array import ndarray
from .signatures import requires

Flat = Callable[..., Sequence[Tensor]]


def foreach(body: Callable[..., Any], data: Any, init_states: Any, name: str = "foreach") -> Any:
    """Run `outputs, states = body(slice, states)` for each slice along the first axis of `data`.

    Returns all the outputs, stacked, and the final states. `data`, the states and the outputs
    may each be one array or nested lists of them. Hybridized, it stays one loop, however long.
    """
    sequences, states = _Nest(data, "data", empty=False), _Nest(init_states, "init_states")
    kind, count = sequences.kind, len(sequences.tensors)
    outputs = _Returned(states)

    def step(*args: Tensor) -> Sequence[Tensor]:
        return outputs.of_step(body(sequences.like(args[:count]), states.like(args[count:])))

    inputs, legacy = sequences.tensors + states.tensors, not issubclass(kind, ndarray)
    if not _symbolic(inputs):
        stacks = control.stacks(inputs[:count], legacy)
        return outputs.of_loop(_run(kind, _control.foreach(step, stacks, states.tensors), inputs))
    specs = [_slice_spec(x.spec, legacy) for x in inputs[:count]] + [x.spec for x in states.tensors]
    with traced_once(body, "the body of foreach"):
        (graph,), captured = _subgraphs({name: step}, specs)
    attrs = {"body": graph, "num_data": count, "num_states": len(states.tensors), "legacy": legacy}
    return outputs.of_loop(_add(kind, control.foreach, inputs + captured, attrs))


@requires("max_iterations")
def while_loop(
    cond: Callable[..., Any],
    func: Callable[..., Any],
    loop_vars: Any,
    max_iterations: int | None = None,
    name: str = "while_loop",
) -> Any:
    """Run `outputs, loop_vars = func(*loop_vars)` for as long as `cond(*loop_vars)` is true.

    Returns all the outputs, stacked, and the final variables. There are at most
    `max_iterations` steps, and the outputs are padded with zeros to that length.
    """
    if max_iterations is None:
        raise ArgumentError("while_loop needs max_iterations, which is the length of its outputs")
    try:
        limit = converter_for("int")[0](max_iterations)
    except (TypeError, ValueError, OverflowError):
        raise ArgumentError(f"max_iterations must be an integer, not {max_iterations!r}") from None
    states = _Nest(loop_vars, "loop_vars", empty=False)
    outputs = _Returned(states)

    def test(*args: Tensor) -> Sequence[Tensor]:
        return [_condition(cond(*_spread(states.like(args))))]

    def step(*args: Tensor) -> Sequence[Tensor]:
        return outputs.of_step(func(*_spread(states.like(args))))

    inputs = states.tensors
    if not _symbolic(inputs):
        results = _control.while_loop(lambda *args: test(*args)[0], step, inputs, limit)
        return outputs.of_loop(_run(states.kind, results, inputs))
    functions = {f"{name}_cond": test, f"{name}_func": step}
    with traced_once((cond, func), "the body of while_loop"):
        graphs, captured = _subgraphs(functions, [x.spec for x in inputs])
    attrs = {
        "cond": graphs[0],
        "body": graphs[1],
        "num_states": len(inputs),
        "max_iterations": limit,
    }
    return outputs.of_loop(_add(states.kind, control.while_loop, inputs + captured, attrs))


def cond(
    pred: Any, then_func: Callable[[], Any], else_func: Callable[[], Any], name: str = "cond"
) -> Any:
    """`then_func() if pred else else_func()`, where `pred` is an array with one element.

    Hybridized, both branches are kept, and each call runs the one that its data chooses.
    """
    if not isinstance(pred, Handle) or not _symbolic([pred._tensor]):
        return _as_lists(then_func() if pred else else_func())
    with _subgraph_scope(f"{name}_pred"):
        predicate = pred._tensor
    nests: list[_Nest] = []

    def arm(function: Callable[[], Any]) -> Flat:
        def flat() -> Sequence[Tensor]:
            with traced_once(function, "a branch of cond"):
                nests.append(_Nest(function(), "what a branch returns", empty=False))
            return nests[-1].tensors

        return flat

    graphs, captured = _subgraphs(
        {f"{name}_then": arm(then_func), f"{name}_else": arm(else_func)}, []
    )
    if len(nests[0].tensors) != len(nests[1].tensors):
        raise ArgumentError("both branches of cond must return the same number of arrays")
    attrs = {"then_graph": graphs[0], "else_graph": graphs[1]}
    results = _add(nests[0].kind, control.cond, [predicate, *captured], attrs)
    return unflatten(nests[0].structure, results)


def cond_on_inputs(
    pred: Callable[..., Any],
    then_func: Callable[..., Any],
    else_func: Callable[..., Any],
    inputs: Any,
    name: str = "cond",
) -> Any:
    """`then_func(*inputs) if pred(*inputs) else else_func(*inputs)`.

    Hybridized, both branches are kept, and each call runs the one that its data chooses.
    """
    args = _spread(inputs)
    return cond(pred(*args), lambda: then_func(*args), lambda: else_func(*args), name)


class _Nest:
    """An array, or nested lists of arrays, as a flat list of tensors."""

    def __init__(self, nest: Any, what: str, empty: bool = True) -> None:
        nest = _as_lists([] if nest is None else nest)
        handles, self.structure = flatten(nest, Handle)
        if _has_others(nest) or not (handles or empty):
            raise ArgumentError(f"{what} must be an array or lists of arrays, not {nest!r}")
        self.tensors = [handle._tensor for handle in handles]
        self.kinds = [type(handle) for handle in handles]
        self.kind: Any = self.kinds[0] if handles else None

    def like(self, tensors: Sequence[Tensor]) -> Any:
        return unflatten(
            self.structure, [k._wrap(t) for k, t in zip(self.kinds, tensors, strict=True)]
        )


class _Returned:
    """Remembers how a body nested its outputs, to nest the loop's results in the same way."""

    def __init__(self, states: _Nest) -> None:
        self.states = states
        self.rows = _Nest([], "")

    def of_step(self, returned: Any) -> list[Tensor]:
        if not isinstance(returned, (tuple, list)) or len(returned) != 2:
            raise ArgumentError("the body of a loop must return a pair: (outputs, states)")
        self.rows, states = _Nest(returned[0], "the outputs"), _Nest(returned[1], "the states")
        if len(states.tensors) != len(self.states.tensors):
            given, got = len(self.states.tensors), len(states.tensors)
            raise ArgumentError(f"the loop has {given} state(s), but its body returned {got}")
        return self.rows.tensors + states.tensors

    def of_loop(self, results: list[Handle]) -> tuple[Any, Any]:
        middle = len(results) - len(self.states.tensors)
        rows = unflatten(self.rows.structure, results[:middle]) if middle else []
        return rows, unflatten(self.states.structure, results[middle:])


def _as_lists(nest: Any) -> Any:
    if isinstance(nest, Handle) and len(getattr(nest, "_heads", ())) > 1:  # a group of symbols
        return list(nest)  # type: ignore[call-overload]
    return [_as_lists(each) for each in nest] if isinstance(nest, (list, tuple)) else nest


def _has_others(nest: Any) -> bool:
    return any(map(_has_others, nest)) if isinstance(nest, list) else not isinstance(nest, Handle)


def _spread(nest: Any) -> Sequence[Any]:
    return nest if isinstance(nest, (list, tuple)) else [nest]


def _condition(value: Any) -> Tensor:
    if isinstance(value, Handle):
        return value._tensor
    return OPERATORS["_full"](shape=(1,), value=float(bool(value)))


def _symbolic(tensors: Sequence[Tensor]) -> bool:
    return state.trace is not None or any(tensor.data is None for tensor in tensors)


def _slice_spec(spec: Spec, legacy: bool) -> Spec:
    if not spec.known:
        return UNKNOWN
    return spec.with_shape(*control.slice_shape(spec.shape, legacy))


def _subgraphs(
    functions: dict[str, Flat], specs: Sequence[Spec]
) -> tuple[list[Graph], list[Tensor]]:
    """Trace each function. Every graph takes its arguments, then all that any of them captured."""
    traces = []
    for name, function in functions.items():
        trace = Trace()
        trace.fixes_mode = state.trace is not None and state.trace.fixes_mode
        with _subgraph_scope(name):
            traces.append((trace, trace.run(function, specs)))
    captured = list(dict.fromkeys(tensor for trace, _ in traces for tensor in trace.captured))

    def widened(trace: Trace, graph: Graph) -> Graph:
        extra = [
            trace.captured[x] if x in trace.captured else placeholder(x.spec) for x in captured
        ]
        return replace(graph, inputs=(*trace.inputs, *extra))

    return [widened(*each) for each in traces], captured


def _run(kind: type[Handle], results: Sequence[Tensor], inputs: Sequence[Tensor]) -> list[Handle]:
    return list(map(kind._wrap, unshared(results, inputs)))


def _add(kind: Any, op: Any, inputs: Sequence[Tensor], attrs: dict[str, Any]) -> list[Handle]:
    """Add the operator to the graph. Returns a handle for each output."""
    count = op.count_outputs(attrs)
    if count == 0:
        return []
    result = kind._call(op, list(map(kind._wrap, inputs)), attrs)
    results = [result] if count == 1 else list(result)
    if state.trace is not None:  # eagerly, a body may hand back the very array that it was given
        given = [state.trace.lift(tensor) for tensor in inputs]
        handed_back = {tensor for body in attrs.values() for tensor in _handed_back(body, given)}
        for each in results:
            state.trace.aliases.share(each._tensor, [results[0]._tensor, *handed_back])
    return results


def _handed_back(body: Any, inputs: Sequence[Tensor]) -> list[Tensor]:
    """The inputs whose memory a body's outputs may be."""
    if not isinstance(body, Graph):
        return []
    outer = dict(zip(body.inputs[::-1], inputs[::-1], strict=False))
    for node in body.nodes:
        if node.op.is_view and node.inputs[0] in outer:
            outer[node.outputs[0]] = outer[node.inputs[0]]
    nested = [
        x for node in body.nodes for b in node.attrs.values() for x in _handed_back(b, node.inputs)
    ]
    return [outer[tensor] for tensor in (*body.outputs, *nested) if tensor in outer]


def _subgraph_scope(name: str) -> AttrScope:
    """Bodies are numbered by name, within the body that holds them."""
    outer = current_attributes().get().get("__subgraph_name__")
    name = f"{outer}${name}" if outer else name
    number = AttrScope._subgraph_names[name]
    AttrScope._subgraph_names[name] += 1
    return AttrScope(__subgraph_name__=f"{name}{number}")
