"""The two things that the backward stepper walks: a user's own tape, and a run of a network."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from ..._core.autodiff.reverse import place_of
from ..._core.autodiff.tape import recorded_history
from ..._core.node import ancestors
from ..._core.tensor import Tensor
from ..._mxnet.frontend.handle import Handle
from ...gluon import Block, Parameter, _naming
from .._drawing.text import op_title
from .._network.failure import source_of
from .._network.model import Model
from .._network.nodes import Node, Nodes
from .._network.run import Run, seeds_for
from .walk import Group, Walk


class Names:
    """A name for each value on a tape, and the id of the node that shows it."""

    def __init__(self) -> None:
        self.nodes: dict[str, str] = {}
        self._names: dict[Any, str] = {}
        self._counts: Counter[str] = Counter()

    def give(self, tensor: Tensor, name: str, node: str = "") -> str:
        """A value keeps the first name that it is given."""
        if key_of(tensor) not in self._names:
            unique = name
            while unique in self.nodes:
                self._counts[name] += 1
                unique = f"{name}#{self._counts[name] + 1}"
            self._names[key_of(tensor)], self.nodes[unique] = unique, node or unique
        return self._names[key_of(tensor)]

    def __call__(self, tensor: Tensor) -> str:
        return self._names.get(key_of(tensor), "")


def key_of(tensor: Tensor) -> Any:
    return tensor if tensor.node is None else place_of(tensor)


class Tape:
    """The history of a recorded array. Its values are called as the user's variables are."""

    def __init__(self, head: Tensor, variables: Mapping[str, Any]) -> None:
        self.tape, self.names, self.nodes = recorded_history([head]), Names(), Nodes()
        self.values: dict[str, Tensor] = {}  # by node id
        self._known, self._parameters = self._name_variables(variables)
        self._known.setdefault(key_of(head), "L")
        self._variables, self._counts = set(self._known.values()), Counter[str]()
        self._unnamed, groups = count(1), {}
        if not head.node.inputs:  # type: ignore[union-attr]
            self._entry(head)
        for node in self.tape:
            if node.inputs:
                groups[node] = self._operator(node)
        self.walk = Walk(groups, self.names, self.names(head))
        self.heads = (head,)

    def _name_variables(self, variables: Mapping[str, Any]) -> tuple[dict[Any, str], set[Any]]:
        """The names of values, and which of those are parameters."""
        return _known_names(variables)

    def go_back(self) -> None:
        self.walk.run(self.tape, self.heads, seeds_for(self.heads, False))

    def _entry(self, tensor: Tensor) -> None:
        known = self._known.get(key_of(tensor))
        if self.names(tensor) or not (known or tensor.on_tape or tensor.size > 1):
            return  # a plain number needs no name
        name = self.names.give(tensor, known or ("x" if tensor.on_tape else "data"))
        kind = "parameter" if key_of(tensor) in self._parameters else "input"
        self.nodes[name], self.values[name] = Node(name, kind)._describe([tensor.spec]), tensor

    def _operator(self, node: Any) -> Group:
        for tensor in node.inputs:
            self._entry(tensor)
        title = "hybridized" if node.op.name == "call" else op_title(node.op.name)
        self._counts[title] += 1
        key = title if self._counts[title] == 1 else f"{title}#{self._counts[title]}"
        key += "()" * (key in self._variables)
        for tensor in node.outputs:
            self.names.give(
                tensor, self._known.get(key_of(tensor)) or f"v{next(self._unnamed)}", key
            )
        inputs = [self.names.nodes[found] for found in map(self.names, node.inputs) if found]
        first = node.outputs[0]
        shown = Node(key, title, inputs=inputs, source=source_of(node.origin))
        shown._title = self.names(first)
        self.nodes[key], self.values[key] = shown._describe(node.specs), first
        return Group(key, title)


def _known_names(variables: Mapping[str, Any]) -> tuple[dict[Any, str], set[Any]]:
    names: dict[Any, str] = {}
    parameters: list[tuple[str, Parameter]] = []
    for name, value in list(variables.items()):
        if name.startswith("_"):  # such as a notebook's record of its outputs
            continue
        if issubclass(type(value), Handle):
            names.setdefault(key_of(value._tensor), name)
        elif issubclass(type(value), Block):
            parameters += [(f"{name}.{path}", p) for path, _, p in _naming.named_parameters(value)]
        elif issubclass(type(value), Parameter):
            parameters.append((name, value))
    owned = {key_of(t): name for name, each in parameters[::-1] for t in each._copies.values()}
    return owned | names, set(owned)


class NetworkTape(Run):
    """A run whose backward pass is walked operator by operator, inside loops too."""

    def __init__(self, model: Model) -> None:
        self.names, self.nodes = Names(), model.nodes
        self.values: dict[str, Tensor] = {}
        self.walk = Walk({}, self.names, "L")
        self.heads: Sequence[Tensor] = ()
        self._sizes = Counter(node.block for node in model.nodes.ops())
        super().__init__(model)

    def _value_name(self, node: Node) -> str:
        """Short, and not to be mistaken for a number or a fraction: `conv1`, `out_0.act`."""
        if not node.is_op:
            return node._title or node.id
        name = node.id.replace("broadcast_", "").replace("/", ".")
        if node.block and self._sizes[node.block] == 1 and "#" not in name:
            name = node.block
        return f"out_{name}" if name[0].isdigit() else name

    def _go_back(self, projected: bool) -> None:
        groups: dict[Any, Group] = {}
        self.heads = self.outputs
        if len(self.outputs) == 1 and self.outputs[0].size == 1:
            self.names.give(
                self.outputs[0], "L", self.model.of[self.model.graph.outputs[0].node].id
            )
        for step in self.steps:
            node = self.nodes[step.id]
            group = Group(step.id, node.attrs.get("op_type", op_title(node.op)), step.iteration)
            name = self._value_name(node) + "".join(f"[{each}]" for each in step.iteration)
            for position, tensor in enumerate(step.outputs):
                self.names.give(tensor, f"{name}[{position}]" if position else name, step.id)
                self.values.setdefault(step.id, tensor)
            for each in ancestors(step.outputs, stop_at=step.inputs) if step.inputs else ():
                groups.setdefault(each, group)
        tape = ancestors(self.outputs)
        for each in tape:  # a loop's own nodes come between those of its body
            for tensor in each.inputs:
                owner = groups.get(tensor.node)
                if owner is not None and owner is not groups[each]:
                    self.names.give(tensor, self._value_name(self.nodes[owner.node]), owner.node)
        self.walk.groups = groups
        try:
            self.walk.run(tape, self.outputs, seeds_for(self.outputs, False))
        finally:
            self._current = self.walk.current
