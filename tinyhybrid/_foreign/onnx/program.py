"""A model's graph as plain data, checked and in running order."""

from __future__ import annotations

import graphlib
import itertools
from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnx.inliner
from numpy.typing import NDArray

from ..._core.errors import UnsupportedError
from ..._core.origin import BlockFrame
from ..._core.spec import DType
from ..._files.reader import FormatError, check_count
from .files import Arrays, dtype_of, quoted
from .rules import RULES

OLDEST_OPSET, NEWEST_OPSET = 7, 29
MOST_NODES, _DEEPEST = 200_000, 20
_STANDARD = ("", "ai.onnx")
_ATTRIBUTE = onnx.AttributeProto


@dataclass(eq=False)
class Value:
    """Something that a graph takes, stores or computes. Two bodies may use the same name."""

    name: str


class Node(NamedTuple):
    op_type: str
    name: str
    layers: tuple[BlockFrame, ...]  # those of the original network that it came from
    inputs: list[Value | None]  # None where an optional one is left out
    #: What the rule takes by keyword: attributes, and the inputs whose numbers it has to know.
    attrs: dict[str, Any]
    settings: dict[str, Value]
    outputs: list[Value]

    @property
    def bodies(self) -> list[Body]:
        return [each for each in self.attrs.values() if isinstance(each, Body)]

    @property
    def reads(self) -> list[Value]:
        own = [*filter(None, self.inputs), *self.settings.values()]
        return own + [value for body in self.bodies for value in body.captured]


@dataclass(eq=False)
class Body:
    """The main graph, or that of a loop or a branch."""

    inputs: list[Value]
    nodes: list[Node]
    outputs: list[Value]
    captured: list[Value] = field(init=False)  # what it uses and does not make

    def __post_init__(self) -> None:
        last_reader = {value: i for i, node in enumerate(self.nodes) for value in node.reads}
        made = {value for node in self.nodes for value in node.outputs}
        own, returned = made.union(self.inputs), set(self.outputs)
        self.captured = [each for each in (*last_reader, *self.outputs) if each not in own]
        #: For each node, the values that can be dropped once it has run.
        self.spent: list[list[Value]] = [[] for _ in self.nodes]
        for value, position in last_reader.items():
            if value in made and value not in returned:
                self.spent[position].append(value)

    def every_node(self) -> Iterator[Node]:
        for node in self.nodes:
            for body in node.bodies:
                yield from body.every_node()
            yield node


class Declared(NamedTuple):
    """What a model asks of an input. A size is a number, or the name of a free one."""

    dtype: DType
    shape: tuple[int | str, ...] | None


class Program:
    """Raises one error that names everything in the model that cannot be run."""

    def __init__(self, model: onnx.ModelProto, folder: str | None) -> None:
        opsets = [each.version for each in model.opset_import if each.domain in _STANDARD]
        if not (model.graph.output and model.opset_import):
            raise FormatError("it is not an ONNX model, or is cut short")
        self._opset, self._arrays = max(opsets, default=OLDEST_OPSET), Arrays(folder)
        newest = min(NEWEST_OPSET, onnx.defs.onnx_opset_version())
        if not 1 <= self._opset <= newest:
            raise UnsupportedError(
                f"the model has opset {self._opset}, and the newest that can be read is {newest}",
                hint="Export it with a lower opset_version, or upgrade onnx and tinyhybrid.",
            )
        graph = _without_functions(model).graph
        self._is_pytorchs = model.producer_name == "pytorch"
        self._lacking: dict[str, None] = {}
        self.stored: dict[Value, NDArray[Any]] = {}
        self.constants: set[Value] = set()  # those of them that come from Constant nodes
        self.main = self._body(graph, ChainMap())
        types = {each.name: each.type for each in graph.input}
        self.declared = [self._unless_lacking(_declared, types[x.name]) for x in self.main.inputs]
        if self._lacking:
            listed = ", ".join(itertools.islice(self._lacking, 100))
            raise UnsupportedError(f"the model uses what tinyhybrid cannot run: {listed}")

    def _unless_lacking(self, function: Any, *args: Any) -> Any:
        try:
            return function(*args)
        except UnsupportedError as error:
            self._lacking[error.message] = None

    def _body(self, graph: onnx.GraphProto, outer: ChainMap[str, Value]) -> Body:
        scope = outer.new_child()

        def define(name: str) -> Value:
            if not isinstance(name, str):
                raise FormatError(f"the name {quoted(name)} is not UTF-8")
            if name and name in scope.maps[0]:
                raise FormatError(f"it defines {quoted(name)} twice")
            scope[name] = Value(name)
            return scope[name]

        if graph.sparse_initializer:
            raise UnsupportedError("the model uses what tinyhybrid cannot run: sparse initializers")
        for tensor in graph.initializer:
            self.stored[define(tensor.name)] = self._unless_lacking(self._arrays.read, tensor)
        defaults = set(scope.maps[0])  # older files list the weights among the inputs
        inputs = [define(each.name) for each in graph.input if each.name not in defaults]
        nodes = []
        for proto in _in_running_order(graph):
            node = self._unless_lacking(self._node, proto, scope)
            outputs = list(map(define, proto.output))
            if node is not None and node.op_type == "Constant":
                self.stored[outputs[0]] = RULES["Constant"].rule(**node.attrs)
                self.constants.add(outputs[0])
            elif node is not None and self._is_repeated_vector(node):
                self.stored[outputs[0]] = self._arrays.copy(self.stored[scope[proto.input[0]]])
            elif node is not None:
                nodes.append(node._replace(outputs=outputs))
        return Body(inputs, nodes, [_find(each.name, scope) for each in graph.output])

    def _is_repeated_vector(self, node: Node) -> bool:
        """PyTorch's older exporter stores equal vectors once, though they are separate weights."""
        if node.op_type != "Identity" or not self._is_pytorchs or node.inputs[0] in self.constants:
            return False
        return np.ndim(self.stored.get(node.inputs[0])) == 1  # type: ignore[arg-type]

    def _node(self, proto: onnx.NodeProto, scope: ChainMap[str, Value]) -> Node:
        op_type = proto.op_type
        attrs = {each.name: self._attribute(each, scope) for each in proto.attribute}
        if proto.domain not in _STANDARD or op_type not in RULES:
            raise UnsupportedError(quoted(f"{proto.domain}.{op_type}".lstrip(".")))
        rule, schema = RULES[op_type], self._schema(proto)
        inputs, settings = list[Value | None](), {}
        for position, name in enumerate(proto.input):
            formal = schema.inputs[min(position, len(schema.inputs) - 1)]
            if not name and formal.option != formal.option.Optional:
                raise FormatError(f"{_described(proto)} lacks its input {formal.name}")
            if formal.name.lower() not in rule.known:
                inputs.append(_find(name, scope) if name else None)
            elif name:
                settings[formal.name.lower()] = _find(name, scope)
        attrs = rule.accept({key.lower(): value for key, value in attrs.items()})
        if "version" in rule.keywords:
            attrs["version"] = schema.since_version
        return Node(op_type, str(proto.name), _layers_of(proto), inputs, attrs, settings, [])

    def _schema(self, proto: onnx.NodeProto) -> Any:
        """The operator's definition in this model's opset, once the node is seen to follow it."""
        try:
            schema = onnx.defs.get_schema(proto.op_type, self._opset)
        except onnx.defs.SchemaError:
            raise FormatError(f"its opset {self._opset} has no {proto.op_type}") from None
        oldest = onnx.defs.get_schema(proto.op_type, max(self._opset, OLDEST_OPSET))
        if schema.since_version < oldest.since_version:
            raise UnsupportedError(f"{proto.op_type} from before opset {OLDEST_OPSET}")
        inputs, outputs, place = len(proto.input), len(proto.output), _described(proto)
        if not schema.min_input <= inputs <= schema.max_input:
            raise FormatError(f"{place} cannot have {inputs} input(s)")
        if not schema.min_output <= outputs <= schema.max_output:
            raise FormatError(f"{place} cannot have {outputs} output(s)")
        given = {each.name: each.type for each in proto.attribute}
        formal: Any = schema.attributes
        for name, kind in given.items():
            if name not in formal or int(formal[name].type) != kind:
                raise FormatError(f"{place} cannot have such an attribute as its {quoted(name)}")
        for name in formal:
            if formal[name].required and name not in given:
                raise FormatError(f"{place} lacks its attribute {name}")
        return schema

    def _attribute(self, proto: onnx.AttributeProto, scope: ChainMap[str, Value]) -> Any:
        if proto.type == _ATTRIBUTE.GRAPH:
            return self._body(proto.g, scope)
        if proto.type == _ATTRIBUTE.TENSOR:
            return self._arrays.read(proto.t)
        if proto.ref_attr_name:
            raise FormatError(f"its attribute {quoted(proto.name)} has no value")
        return _plain(onnx.helper.get_attribute_value(proto))


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_plain, value))
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _layers_of(proto: onnx.NodeProto) -> tuple[BlockFrame, ...]:
    """From the notes of PyTorch's exporter, or else from a name such as "/features/0/Conv"."""
    notes = {each.key: str(each.value).split("'")[3:-2:2] for each in proto.metadata_props}
    paths = notes.get("pkg.torch.onnx.name_scopes", str(proto.name).split("/")[:-1])
    kinds = [name.rpartition(".")[2] for name in notes.get("pkg.torch.onnx.class_hierarchy", ())]
    paths = [path for path in paths if path][:_DEEPEST]
    return tuple(
        BlockFrame(path.removeprefix(f"{parent}."), kind, path)
        for path, parent, kind in zip(
            paths, ["", *paths], kinds + ["Layer"] * len(paths), strict=False
        )
    )


def _described(proto: onnx.NodeProto) -> str:
    return f"its {proto.op_type} node {quoted(proto.name or ''.join(map(str, proto.output[:1])))}"


def _find(name: str, scope: Mapping[str, Value]) -> Value:
    if not name or name not in scope:
        raise FormatError(f"it uses {quoted(name)}, which nothing defines")
    return scope[name]


def _declared(kind: onnx.TypeProto) -> Declared:
    if not kind.HasField("tensor_type"):
        raise UnsupportedError("an input that is not an array")
    tensor = kind.tensor_type
    sizes = [x.dim_value if x.dim_value > 0 else str(x.dim_param) for x in tensor.shape.dim]
    return Declared(dtype_of(tensor.elem_type), tuple(sizes) if tensor.HasField("shape") else None)


def _with_inner(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            if attribute.type == _ATTRIBUTE.GRAPH:
                yield from _with_inner(attribute.g.node)


def _in_running_order(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The file's own order, if that will do."""
    nodes = list(graph.node)
    makers = {name: i for i, node in enumerate(nodes) for name in node.output if name}

    def reads(node: onnx.NodeProto) -> set[str]:
        names = set(node.input)
        for body in [each.g for each in node.attribute if each.type == _ATTRIBUTE.GRAPH]:
            own = [each.name for each in (*body.input, *body.initializer)]
            own += [name for inner in body.node for name in inner.output]
            names |= {x.name for x in body.output}.union(*map(reads, body.node)).difference(own)
        return names

    needs = {i: [makers[x] for x in reads(node) if x in makers] for i, node in enumerate(nodes)}
    if all(earlier < i for i in needs for earlier in needs[i]):
        return nodes
    try:
        return [nodes[i] for i in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        name = next(filter(None, nodes[error.args[1][0]].output))
        raise FormatError(f"its graph has a cycle: {quoted(name)} depends on itself") from None


def _without_functions(model: onnx.ModelProto) -> onnx.ModelProto:
    """With its own functions written out. A few short ones can stand for billions of nodes."""

    def calls_in(nodes: Any) -> Counter[Any]:
        check_count(len(nodes), MOST_NODES, "nodes")
        return Counter((x.domain, x.op_type, x.overload) for x in _with_inner(nodes))

    calls = {(x.domain, x.name, x.overload): calls_in(x.node) for x in model.functions}
    calls["main", None, None] = calls_in(model.graph.node)
    sizes: dict[Any, int] = {}
    try:
        for key in graphlib.TopologicalSorter(calls).static_order():
            inner = calls.get(key, Counter())
            sizes[key] = sum(sizes[each] * count for each, count in inner.items()) or 1
            check_count(sizes[key], MOST_NODES, "nodes")
    except graphlib.CycleError as error:
        name = quoted(error.args[1][0][1])
        raise FormatError(f"it has a cycle: its function {name} calls itself") from None
    try:
        return onnx.inliner.inline_local_functions(model, True) if model.functions else model
    except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
        raise FormatError(f"its functions are faulty: {quoted(str(error))}") from None
