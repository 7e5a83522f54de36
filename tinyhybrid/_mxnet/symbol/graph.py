"""Building the graph behind a symbol, and listing what is in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..._core.apply import apply_all
from ..._core.errors import ArgumentError, Error, TraceError
from ..._core.graph import Graph, Tensors
from ..._core.node import GraphNode
from ..._core.op import Attrs, Op
from ..._core.state import state, using
from ..._core.tensor import Tensor
from ..._core.trace import Trace
from ..frontend.modes import modes
from ..frontend.names import current_names, current_notes
from ..operators import Operator
from ..symbol_format import nodes
from ..symbol_format.control import bodies_of
from ..symbol_format.nodes import is_variable, node_of, walk


class OpenTrace(Trace):
    """Makes code that was written for arrays extend the graphs of symbols.

    It keeps nothing. Only operators with no inputs, such as `zeros`, really need it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fixes_mode = False  # whoever runs a symbol chooses between training and prediction

    def lift(self, tensor: Tensor) -> Tensor:
        return tensor

    def add(self, op: Op, inputs: Tensors, attrs: Attrs) -> Tensors:
        refuse_values(inputs)
        outputs = op.on_symbols(inputs, attrs)
        if outputs:
            node_of(outputs[0]).notes.update(current_notes())
        return outputs


def building_symbols() -> bool:
    """Is a graph being built by hand, rather than traced from a call with arrays?"""
    return state.trace is None or not state.trace.fixes_mode or modes.on_symbols


def refuse_values(inputs: Sequence[Tensor]) -> None:
    if any(tensor.data is not None for tensor in inputs):
        raise TraceError(
            "a symbol cannot be combined with an array that has values",
            hint="Use a variable and bind the array to it, or in a block use a gluon.Constant.",
        )


def name_hint(op_name: str) -> str:
    """What automatic names begin with: `fullyconnected`, `_plusscalar`."""
    is_comparison = any(word in op_name for word in ("equal", "greater", "lesser"))
    return op_name if is_comparison else op_name.lower().replace("_scalar", "scalar")


def extend(op: Operator, given: Sequence[Tensor | None], attrs: Attrs, name: str | None) -> Tensors:
    """Add a named node. An input that is needed but not given becomes a new variable."""
    if not isinstance(name, (str, type(None))):
        raise op.error(f"name must be a string, not {type(name).__name__}")
    name = current_names().get(name, modes.name_hint or name_hint(op.name))
    notes, inputs = current_notes(), list(given)
    needed = op.needed_inputs(attrs)
    roles = needed if op.name == "Custom" else op.input_names
    inputs += [None] * (len(roles) - len(inputs))
    last = max((i for i, each in enumerate(inputs) if each is not None), default=0)
    tensors = tuple(
        nodes.variable(f"{name}_{roles[i]}", notes) if each is None else each
        for i, each in enumerate(inputs)
        if each is not None or roles[i] in needed or (i < last and roles[i] not in op.needs)
    )
    if state.trace is not None:
        outputs = apply_all(op, tensors, attrs)
    else:
        with using(trace=OpenTrace()):
            outputs = apply_all(op, tensors, attrs)
    node_of(outputs[0]).name = name
    node_of(outputs[0]).notes.update(notes)
    return outputs


def named(heads: Sequence[Tensor]) -> list[GraphNode]:
    """`walk`, giving a name to any node that array code made without one."""
    order = walk(heads)
    for node in order:
        name_of(node)
    return order


def name_of(node: GraphNode) -> str:
    if not node.name:
        node.name = current_names().get(None, name_hint(node.op.name))
    return node.name


def output_name(tensor: Tensor) -> str:
    node = node_of(tensor)
    if is_variable(node):
        return name_of(node)
    if isinstance(node.op, Operator):
        return f"{name_of(node)}_{node.op.output_names(node.attrs)[tensor.index]}"
    return f"{name_of(node)}_output{tensor.index if len(node.specs) > 1 else ''}"


def attributes_of(node: GraphNode) -> dict[str, str]:
    """Its settings and its notes, as text."""
    found = {key: nodes.text_of(value) for key, value in node.attrs.items()}
    found.update((k, v) for k, v in node.notes.items() if k not in (nodes.INFIX, nodes.PATH))
    found.update((k, found[f"__{k}__"]) for k in nodes.PLAIN_NOTES if f"__{k}__" in found)
    return found


def updated_by(order: Sequence[GraphNode]) -> set[Tensor]:
    """The tensors that are auxiliary states of these nodes."""
    found: set[Tensor] = set()
    for node in order:
        op: Any = node.op
        states = op.describe(node.attrs) if op.name == "Custom" else op
        if getattr(states, "auxiliary", None):
            pairs = zip(nodes.input_names(node), node.inputs, strict=False)
            found.update(tensor for name, tensor in pairs if name in states.auxiliary)
        for body, sources in bodies_of(node):
            inner = updated_by(body.nodes)
            feeds = zip(body.inputs, sources, strict=True)
            found.update(node.inputs[source] for tensor, source in feeds if tensor in inner)
    return found


class Layout:
    """The nodes and variables behind some heads, in MXNet's order."""

    def __init__(self, heads: Sequence[Tensor]) -> None:
        self.heads, self.nodes = tuple(heads), named(heads)
        self.inputs = [node.outputs[0] for node in self.nodes if is_variable(node)]
        updated = updated_by(self.nodes)
        self.arguments = [each for each in self.inputs if each not in updated]
        self.states = [each for each in self.inputs if each in updated]

    def graph(self, inputs: Sequence[Tensor]) -> Graph:
        return Graph(tuple(inputs), tuple(n for n in self.nodes if not is_variable(n)), self.heads)

    def match(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], among: Sequence[Tensor] | None = None
    ) -> dict[Tensor, Any]:
        """Pair variables with values that are given by position, or by name."""
        if args and kwargs:
            raise ArgumentError("give the values either by position or by name, not both")
        among = self.arguments if among is None else among
        if len(args) > len(among):
            raise ArgumentError(f"got {len(args)} values for the arguments {names_of(among)}")
        known = {name for each in self.inputs for name in spellings(each)}
        for name in kwargs.keys() - known:
            raise unknown_name(name, names_of(self.inputs))
        values = dict(zip(among, args, strict=False))
        values.update((each, look_up(kwargs, each)) for each in self.inputs if kwargs)
        return {each: value for each, value in values.items() if value is not None}


def names_of(variables: Sequence[Tensor]) -> list[str]:
    return [node_of(each).name for each in variables]


def spellings(variable: Tensor) -> tuple[str, str]:
    """A parameter's variable answers to its flat name and to its path."""
    node = node_of(variable)
    return node.name, node.notes.get(nodes.PATH, node.name)


def look_up(values: Mapping[str, Any], variable: Tensor, default: Any = None) -> Any:
    return next((values[name] for name in spellings(variable) if name in values), default)


def unknown_name(name: str, names: Sequence[str]) -> Error:
    return ArgumentError(f"there is no variable {name!r}", hint=f"There are {briefly(names)}.")


def briefly(names: Sequence[str]) -> str:
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return (", ".join(map(repr, names[:8])) or "none") + more
