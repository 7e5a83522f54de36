"""The nodes of symbols: variables, the order in which they are listed, and settings as text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..._core.graph import Graph, Tensors
from ..._core.node import GraphNode
from ..._core.op import Attrs, Op
from ..._core.origin import current_origin
from ..._core.spec import UNKNOWN, DType
from ..._core.state import state
from ..._core.tensor import Tensor
from ..._core.trace import INPUT, placeholder
from ..._files.codes import DTYPES, STYPES

#: Notes that users give without underscores, and that are kept with them: `__lr_mult__`.
PLAIN_NOTES = frozenset(
    {"ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage", "profiler_scope"}
)
#: Marks `a + b`. It broadcasts, but an operand of unknown shape is taken to be like the other.
INFIX = "__infix__"
#: The other name of a parameter's variable, such as `0.weight` for `dense0_weight`.
PATH = "__path__"
#: On an input of an exported block whose code read its sizes: those sizes, as in "(2, any)".
NEEDED_SIZES = "__needed_sizes__"
#: Marks the variable of an exported array that is never trained.
CONSTANT = "__constant__"
#: Marks a node that is in a file only to satisfy MXNet.
COPY = "__needless__"
#: A graph's attribute, to be raised when what we write would mislead an older tinyhybrid.
FORMAT_KEY, FORMAT_VERSION = "tinyhybrid_format", 1


def is_dunder(key: str) -> bool:
    return len(key) > 4 and key.startswith("__") and key.endswith("__")


def note_key(key: str) -> str:
    return f"__{key}__" if key in PLAIN_NOTES else key


def node_of(tensor: Tensor) -> GraphNode:
    if not isinstance(tensor.node, GraphNode):
        raise TypeError("this is an array with values, not a symbol")
    return tensor.node


def variable(name: str, notes: Mapping[str, str] | None = None) -> Tensor:
    """A named input of a graph."""
    tensor = placeholder(UNKNOWN)
    node_of(tensor).name, node_of(tensor).notes = name, dict(notes or {})
    return tensor


def is_variable(node: GraphNode) -> bool:
    return node.op is INPUT


def input_names(node: GraphNode) -> Sequence[str]:
    """What its operator calls the inputs of `node`, as far as it has names for them."""
    op: Any = node.op
    if op.name == "Custom":
        return op.needed_inputs(node.attrs)
    names = getattr(op, "input_names", ())
    if len(node.inputs) < len(names) and op.needs:
        needed = op.needed_inputs(node.attrs)
        without_gaps = [name for name in names if name in needed or name not in op.needs]
        names = without_gaps if len(without_gaps) >= len(node.inputs) else names
    return names[: len(node.inputs)]


def new_node(
    op: Op,
    inputs: Sequence[Tensor],
    attrs: Attrs,
    name: str,
    notes: Mapping[str, str] | None = None,
) -> GraphNode:
    """An application of `op` whose Specs are left to whoever runs it."""
    specs = (UNKNOWN,) * op.count_outputs(attrs)
    node = GraphNode(op, tuple(inputs), attrs, specs, state.device, current_origin())
    node.name, node.notes = name, dict(notes or {})
    return node


def with_inputs(node: GraphNode, inputs: Sequence[Tensor], attrs: Attrs | None = None) -> GraphNode:
    """A copy of `node` that reads other tensors."""
    fields = node.op, tuple(inputs), node.attrs if attrs is None else attrs
    specs = (UNKNOWN,) * len(node.specs)
    copy = GraphNode(*fields, specs, node.device, node.origin, training=node.training)
    copy.name, copy.notes = node.name, dict(node.notes)
    return copy


def walk(heads: Iterable[Tensor]) -> list[GraphNode]:
    """Every node behind `heads` in the order of MXNet: depth first, inputs from left to right."""
    order: list[GraphNode] = []
    seen: set[GraphNode] = set()
    pending = [(node_of(head), False) for head in reversed(list(heads))]
    while pending:
        node, inputs_done = pending.pop()
        if inputs_done:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            pending += [(node_of(tensor), False) for tensor in reversed(node.inputs)]
    return order


def closed(inputs: Sequence[Tensor], heads: Sequence[Tensor]) -> Graph:
    """The graph from `inputs`, which are variables, to `heads`."""
    nodes = tuple(node for node in walk(heads) if not is_variable(node))
    return Graph(tuple(inputs), nodes, tuple(heads))


def copied(
    heads: Sequence[Tensor], replacements: Mapping[Tensor, Tensor], keep_specs: bool = False
) -> Tensors:
    """The same computation in new nodes, with some variables replaced. The others are kept."""
    values = dict(replacements)
    for node in walk(heads):
        if not is_variable(node):
            copy = with_inputs(node, [values.get(tensor, tensor) for tensor in node.inputs])
            copy.specs = node.specs if keep_specs else copy.specs
            values.update(zip(node.outputs, copy.outputs, strict=True))
    return tuple(values.get(head, head) for head in heads)


def text_of(value: Any) -> str:
    """A setting as MXNet writes it."""
    if isinstance(value, type) and issubclass(value, np.generic):
        value = np.dtype(value)
    return str(value)


def dtype_note(dtype: DType) -> str:
    return str(DTYPES.index(dtype))


def stype_of(variable: Tensor) -> str:
    """The storage that a variable asks for. Its note may be -1, for none in particular."""
    return STYPES[max(int(node_of(variable).notes.get("__storage_type__", 0)), 0)]
