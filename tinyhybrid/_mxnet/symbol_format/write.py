"""Writing `-symbol.json`, in the dialect of MXNet 1.9.1."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..._core.errors import UnsupportedError
from ..._core.graph import Graph
from ..._core.node import GraphNode
from ..._core.spec import Spec
from ..._core.state import using
from ..._core.tensor import Tensor
from ..operators import Operator
from . import nodes
from .control import CONTROL, bodies_of, write_control
from .loops import write_loop
from .mending import Unequal
from .portable import write_equal
from .spelling import BROADCASTING, USER_NOTE, mxnet_operators, spell

_HINT = "Pass portable=False for files that only tinyhybrid can run."
_SAME_SHAPE = {broadcasting: strict for strict, broadcasting in BROADCASTING.items()}


class _Value(NamedTuple):
    node: int
    output: int = 0
    version: int = 0


def to_json(heads: Sequence[Tensor], portable: bool = False, numpy: bool = False) -> str:
    """With `portable`, an operator that MXNet could not run is an error."""
    writer = _Writer(portable, numpy)
    document = writer.document(writer.write(heads))
    document["attrs"] = {"mxnet_version": ["int", 10901]}
    if not portable:  # it may hold operators that are ours alone
        document["attrs"][nodes.FORMAT_KEY] = ["int", nodes.FORMAT_VERSION]
    if numpy:
        document["attrs"]["is_np_shape"] = ["int", 1]
    rows = ",\n    ".join(map(json.dumps, document.pop("nodes")))
    rest = "".join(f',\n  "{key}": {json.dumps(value)}' for key, value in document.items())
    return f'{{\n  "nodes": [\n    {rows}\n  ]{rest}\n}}\n'


class _Writer:
    def __init__(
        self, portable: bool, numpy: bool, names: Mapping[Tensor, str] | None = None
    ) -> None:
        self.portable, self.numpy, self.names = portable, numpy, names or {}
        self.entries: list[dict[str, Any]] = []
        self.values: dict[Tensor, _Value] = {}
        self.samples: dict[Tensor, Spec] = {}  # for the values whose shapes depend on the data

    def document(self, heads: Sequence[_Value]) -> dict[str, Any]:
        variables = [number for number, entry in enumerate(self.entries) if entry["op"] == "null"]
        return {"nodes": self.entries, "arg_nodes": variables, "heads": heads}

    def write(self, heads: Sequence[Tensor]) -> list[_Value]:
        for node in nodes.walk(heads):
            if node.outputs[0] not in self.values:
                self.values.update(zip(node.outputs, self._write_node(node), strict=True))
        return [self.values[head] for head in heads]

    def _add(
        self, op: str, name: str, inputs: Sequence[_Value], settings: Mapping[str, Any], **more: Any
    ) -> _Value:
        attrs = {key: nodes.text_of(settings[key]) for key in sorted(settings)}
        fields = {"op": op, "name": name, **({"attrs": attrs} if attrs else {})}
        self.entries.append({**fields, "inputs": list(inputs), **more})
        return _Value(len(self.entries) - 1)

    def _write_node(self, node: GraphNode) -> Sequence[_Value]:
        name = node.name or f"{node.op.name.lower()}{len(self.entries)}"
        if nodes.is_variable(node):
            return [self._add("null", self.names.get(node.outputs[0], name), (), node.notes)]
        inputs, start = [self.values[tensor] for tensor in node.inputs], len(self.entries)
        notes = {k if nodes.is_dunder(k) else f"{USER_NOTE}{k}__": v for k, v in node.notes.items()}
        for body, _ in bodies_of(node):
            refuse_writes(body)

        def add(op: str, *inputs: _Value, **settings: Any) -> _Value:
            return self._add(op, f"{name}_{len(self.entries) - start}", inputs, settings)

        def all_from(node: GraphNode, first: _Value) -> list[_Value]:
            return [first._replace(output=index) for index in range(len(node.specs))]

        def write(node: GraphNode, inputs: Sequence[_Value]) -> list[_Value]:
            if node.op.name in CONTROL:
                return all_from(node, self._write_control(node, name, inputs, notes))
            if (spelled := spell(node, inputs, add)) is not None:
                return spelled
            op = node.op.name
            op = _SAME_SHAPE.get(op, op) if nodes.INFIX in notes else op
            return all_from(node, self._add(op, name, inputs, {**self._settings(node), **notes}))

        is_plain = isinstance(node.op, Operator) and not (node.op.opaque or node.op.name in CONTROL)
        try:
            if self.portable and node.op.name in ("_foreach", "_while_loop"):
                outputs = write_loop(node, inputs, add, write)
            elif self.portable and is_plain:
                outputs = write_equal(node, inputs, add, write, self.numpy, self.samples)
            else:
                outputs = write(node, inputs)
        except Unequal as error:
            reason, *hint = error.args
            raise _refusal(node, reason, " ".join([*hint, _HINT])) from None
        is_named = any(entry["name"] == name for entry in self.entries[start:])
        if len(outputs) == 1 and outputs[0].node >= start and not is_named:
            self.entries[outputs[0].node]["name"] = name
        return outputs

    def _settings(self, node: GraphNode) -> dict[str, Any]:
        op, theirs = node.op, mxnet_operators().get(node.op.name)
        if not isinstance(op, Operator) or op.name == "_Function":
            raise _refusal(node, "a graph's file cannot hold this operation", hint="")
        if op.name == "Custom":
            return dict(node.attrs)
        if theirs is None and self.portable:
            raise _refusal(node, "MXNet has no such operator")
        settings = {key: op.defaults[key] for key in op.defaults if (theirs or {}).get(key)}
        for key, value in node.attrs.items():
            is_default = key in op.defaults and repr(op.defaults[key]) == repr(value)
            is_ours = theirs is not None and key not in theirs
            if is_ours and not is_default and self.portable:
                raise _refusal(node, f"MXNet's operator has no setting {key}")
            if not (is_default and (is_ours or value is None)):
                settings[key] = value
        if theirs and "num_args" in theirs:
            settings["num_args"] = len(node.inputs)
        return settings

    def _write_control(
        self, node: GraphNode, name: str, inputs: Sequence[_Value], notes: Mapping[str, str]
    ) -> _Value:
        subgraphs: list[Any] = []
        is_cond = node.op.name == "_cond"
        if is_cond and self.portable:
            arms = zip(*[graph.outputs for graph, _ in bodies_of(node)], strict=True)
            if any(a.spec.known and b.spec.known and a.spec != b.spec for a, b in arms):
                raise Unequal("MXNet needs the same shapes and dtypes from both branches")
        if is_cond and node.inputs[0].spec.dtype != "float32":  # the only kind that MXNet takes
            settings = {"dtype": "float32", nodes.COPY: True}
            inputs = [self._add("Cast", f"{name}_condition", inputs[:1], settings), *inputs[1:]]

        def write(graph: Graph, required: Sequence[int]) -> list[int]:
            names = {tensor: f"{name}_in{number}" for number, tensor in enumerate(graph.inputs)}
            inner = _Writer(self.portable, self.numpy, names)
            heads: list[_Value] = []
            for head in inner.write(graph.outputs):
                if head in heads or inner.entries[head.node]["op"] == "null":
                    head = inner._copy(head, name)  # MXNet wants each output computed, once
                heads.append(head)
            unused = [graph.inputs[k] for k in required if graph.inputs[k] not in inner.values]
            if unused:  # MXNet would drop them, and lose count
                extra = [value.node for value in inner.write(unused)]
                heads[-1] = inner._copy(heads[-1], name, control_deps=extra)
            subgraphs.append(inner.document(heads))
            places = {
                inner.values[t].node: k for k, t in enumerate(graph.inputs) if t in inner.values
            }
            return [places[number] for number in sorted(places)]

        kept, settings = write_control(node, write)
        used = [inputs[position] for position in kept]
        return self._add(node.op.name, name, used, {**settings, **notes}, subgraphs=subgraphs)

    def _copy(self, value: _Value, name: str, **more: Any) -> _Value:
        label = f"{name}_copy{len(self.entries)}"
        return self._add("_copy", label, [value], {nodes.COPY: True}, **more)


def refuse_writes(graph: Graph) -> None:
    """A write has no output, so the walk from a graph's outputs would silently miss it."""
    for node in graph.nodes:
        if not node.specs:
            hint = "Write `x = x + y` in place of `x += y` or `x[...] = y`."
            raise _refusal(node, "a graph's file cannot overwrite an array", hint)


def _refusal(node: GraphNode, reason: str, hint: str = _HINT) -> UnsupportedError:
    with using(origin=node.origin):
        error = UnsupportedError(f"cannot be saved: {reason}", hint)
    error.blame(node.op.title, ())
    return error
