"""Saving a block as a graph and its arrays: files that run without the block's code."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

from .._core.errors import ArgumentError, warn
from .._core.graph import Graph
from .._files.arrays import save_arrays
from .._files.atomic import expand
from .._mxnet.frontend.modes import modes
from .._mxnet.frontend.numpy_array import default_kind
from .._mxnet.symbol import from_json
from .._mxnet.symbol.graph import Layout, name_hint
from .._mxnet.symbol_format import nodes
from .._mxnet.symbol_format.nodes import node_of
from .._mxnet.symbol_format.portable import shapes_in
from .._mxnet.symbol_format.write import refuse_writes, to_json
from . import _naming
from ._export_trace import trace_for_export
from ._variables import hints_for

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
    values = {key: tensor.numpy() for key, tensor in arrays.items()}
    save_arrays(names[1], values, numpy, beside={names[0]: text})  # both files, or neither
    return names


def graph_of(block: HybridBlock) -> tuple[Graph, dict[str, Any]]:
    """The graph for inputs like the latest, in predict mode, and the tensors that it captured."""
    graph, captured = trace_for_export(block)
    count = len(graph.inputs) - len(captured)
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
    values = dict(zip(graph.inputs[count:], captured, strict=True))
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
