"""Saving a block as a graph and its arrays: files that run without the block's code."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

from .._core.errors import ArgumentError, Error, TraceError, warn
from .._core.graph import Graph
from .._core.state import using
from .._core.trace import placeholder
from .._core.tree import flatten
from .._formats import symbol_nodes as nodes
from .._formats.arrays import save_arrays
from .._formats.atomic import atomic_write, expand
from .._formats.symbol_nodes import node_of
from .._formats.symbol_portable import shapes_in
from .._formats.symbol_write import refuse_writes, to_json
from .._frontend.handle import Handle
from .._frontend.modes import modes
from .._frontend.numpy_array import default_kind
from .._frontend.symbol import from_json
from .._frontend.symbol.graph import Layout, name_hint
from . import _naming
from ._symbolic import hints_for
from ._trace_cache import Traced
from ._watch import first_call_lock

if TYPE_CHECKING:
    from ._hybrid import HybridBlock


def export(block: HybridBlock, path: Any, epoch: int, portable: bool) -> Any:
    """The work of `HybridBlock.export`."""
    if type(epoch) is bool or not hasattr(epoch, "__index__") or epoch < 0:
        raise ArgumentError(f"the epoch must be a whole number, not {epoch!r}")
    graph, arrays = graph_of(block)
    shapes = shapes_in(Graph.between(graph.inputs, graph.outputs))
    has_empty = any(0 in shape for shape in shapes)
    numpy = modes.np_shape or has_empty or () in shapes  # the only mode in which MXNet has those
    text = to_json(graph.outputs, portable, numpy)
    if portable and has_empty:  # the graph may well be right for other inputs
        warn("the latest call had an empty array. MXNet 1.9.1 often fails on those, or is wrong.")
    if path is None:
        return from_json(text), {
            key: default_kind()._wrap(t.detached()) for key, t in arrays.items()
        }
    names = f"{expand(path)}-symbol.json", f"{expand(path)}-{epoch:04d}.params"
    with atomic_write(names[0]) as file:  # if the arrays cannot be written, neither file changes
        file.write(text.encode())
        file.flush()
        save_arrays(names[1], {key: tensor.numpy() for key, tensor in arrays.items()}, numpy)
    return names


def graph_of(block: HybridBlock) -> tuple[Graph, dict[str, Any]]:
    """The graph for inputs like the latest, in predict mode, and the tensors that it captured."""
    traced = _trace_again(block)
    graph, count = traced.graph, len(traced.graph.inputs) - len(traced.captured)
    refuse_writes(graph)
    if not graph.outputs:
        raise ArgumentError(f"{type(block).__name__} returns no array, so it has no graph")
    for number, tensor in enumerate(graph.inputs[:count]):
        node_of(tensor).name = "data" if count == 1 else f"data{number}"
    owners = {
        tensor: (key, parameter)
        for key, parameter in reversed(_naming.collect(block, None).items())
        for tensor in parameter._copies.values()
    }
    taken = {node_of(tensor).name for tensor in graph.inputs[:count]}
    values = dict(zip(graph.inputs[count:], traced.captured, strict=True))
    for number, (tensor, value) in enumerate(values.items()):
        node = node_of(tensor)
        node.name, parameter = owners.get(value, (f"constant{number}", None))
        while node.name in taken:
            node.name += "_"
        taken.add(node.name)
        if parameter is None or not parameter._differentiable:
            node.notes[nodes.CONSTANT] = "True"
        node.notes.update(hints_for(parameter) if parameter else {})
        node.notes.update(__shape__=str(value.shape), __dtype__=nodes.dtype_note(value.dtype))
    _name_nodes(graph, taken)
    layout = Layout(graph.outputs)
    kinds = {tensor: "aux" for tensor in layout.states}
    used = [tensor for tensor in layout.inputs if tensor in values]
    return graph, {f"{kinds.get(t, 'arg')}:{node_of(t).name}": values[t] for t in used}


def _trace_again(block: HybridBlock) -> Traced:
    cache = block._traces
    keys = [key for key, entry in cache._entries.items() if entry is cache.latest] if cache else []
    if keys:
        structure, _, _, *inputs = keys[0]
    elif block._last_inputs and None not in block._last_inputs:
        inputs = block._last_inputs
    else:
        raise Error(
            f"{type(block).__name__} has no graph yet",
            hint="Call .hybridize(), and then pass one batch through it.",
        )
    arrays = [kind._wrap(placeholder(*rest)) for kind, *rest in inputs]
    if not keys:
        structure = flatten((tuple(arrays), {}), Handle)[1]
    traced = Traced()
    try:
        with first_call_lock, using(training=False, recording=False, blocks=(block, None)):
            traced.trace(block, structure, arrays, arrays[0]._tensor.device)
    except TraceError as error:
        error.message = f"{type(block).__name__} cannot be written as a graph: {error.message}"
        raise
    return traced


def _name_nodes(graph: Graph, taken: set[str]) -> None:
    """After the layer that made each: `dense0_fwd`, `net0_relu1`."""
    counts: Counter[str] = Counter()
    for node in graph.nodes:
        layer = node.origin.blocks[-1].name if node.origin and node.origin.blocks else ""
        stem = "_".join(filter(None, [layer, node.name or name_hint(node.op.name)]))
        name = stem if node.name else ""
        while not name or name in taken:
            name = f"{stem}{counts[stem]}"
            counts[stem] += 1
        node.name = name
        taken.add(name)
