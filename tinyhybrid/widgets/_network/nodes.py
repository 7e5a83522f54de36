"""The nodes of a graph, in plain values, each with the id that all views use for it.

An id is a block path, an operator and, from the second on, a count: `stage2.0/relu#2`.
"""

from __future__ import annotations

import bisect
import difflib
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..._core.errors import ArgumentError
from ..._core.graph import Graph
from ..._core.node import GraphNode
from ..._core.spec import Shape, Spec
from ..._core.tensor import Tensor
from .._drawing.text import op_title
from .failure import Failure, Source, failure_of, source_of

#: Operators that are no computation, but a place where values enter.
ENTRIES = ("input", "parameter", "constant", "port")


class Frame(NamedTuple):
    """Something that encloses nodes: one call of a block, or the body of a loop or branch."""

    id: str
    title: str
    kind: str  # a block's class, or the operator that owns the body
    role: str = "block"  # or "layer" for a built-in one, "body", "stack" or "range"


@dataclass(eq=False)
class Node:
    """An `op` with its `attrs`, or an input, a parameter or a constant, under its `id`.

    `inputs` are the ids of the nodes that it reads, and `subgraphs` those in each of its bodies.
    `shape` and `dtype` are its first output's, and `shapes` has those of all. `block` is a path
    such as "features.3". `source` is the line of yours that ran it, or None if there is none.
    """

    id: str
    op: str
    attrs: dict[str, Any] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    shape: Shape | None = None  # None if unknown
    dtype: str | None = None
    block: str = ""
    source: Source | None = None
    subgraphs: dict[str, list[str]] = field(default_factory=dict)
    shapes: list[Shape | None] = field(default_factory=list)
    _node: Any = field(default=None, repr=False)  # the GraphNode
    _frames: tuple[Frame, ...] = field(default=(), repr=False)
    _reads: list[int] = field(default_factory=list, repr=False)  # which output of each input
    _results: list[str] = field(default_factory=list, repr=False)  # what its bodies return
    _remarks: dict[int, str] = field(default_factory=dict, repr=False)  # on sizes that it keeps
    _mark: str = field(default="", repr=False)  # "failed", or what a compiler pass did to it
    _title: str = field(default="", repr=False)
    _is_buffer: bool = field(default=False, repr=False)  # PyTorch does not count it as a parameter

    @property
    def is_op(self) -> bool:
        """Does it compute? If not, it is a place where a value enters."""
        return self.op not in ENTRIES

    @property
    def _parameter_count(self) -> int:
        return 0 if self._is_buffer or self.shape is None else math.prod(self.shape)

    @property
    def _drawn_inputs(self) -> list[str]:
        """In a picture, values reach a loop's operator through its body."""
        return self.inputs[: self.op == "_cond"] + self._results if self.subgraphs else self.inputs

    def _describe(self, specs: Sequence[Spec]) -> Node:
        self.shapes = [spec.shape if spec.known else None for spec in specs]
        if specs and specs[0].known:
            self.shape, self.dtype = specs[0].shape, str(specs[0].dtype)
        return self


class Nodes(dict[str, Node]):
    """Nodes by id, in running order. A block's path also works, and means its last operator."""

    def __missing__(self, name: str) -> Node:
        for node in reversed(self.values()):
            if node.is_op and any(name in (frame.id, frame.title) for frame in node._frames):
                return node
        close = difflib.get_close_matches(str(name), list(self)[:2000], n=3, cutoff=0.4)
        raise _NoSuchNode(
            f"there is no node {name!r}", f"Did you mean {' or '.join(close)}?" if close else ""
        )

    def ops(self) -> list[Node]:
        """The operators alone, without inputs, parameters and constants."""
        return [node for node in self.values() if node.is_op]


class _NoSuchNode(ArgumentError, KeyError):
    pass


def bodies_of(node: GraphNode) -> dict[str, Graph]:
    """The graphs among a node's attributes."""
    return {key: value for key, value in node.attrs.items() if isinstance(value, Graph)}


def _port_roles(node: Node) -> list[str]:
    """What each input of a body is."""
    roles = ["data"] * node.attrs.get("num_data", 0) + ["state"] * node.attrs.get("num_states", 0)
    return roles + ["captured"] * len(node.inputs)


class Lister:
    """Turns graphs into `Nodes`.

    `returns` has the times at which each block returned, which tell its calls apart.
    `layers` are the paths of the built-in layers. With `named`, nodes keep their Symbols' names.
    """

    def __init__(
        self, returns: Mapping[str, Sequence[int]], layers: set[str], named: bool = False
    ) -> None:
        self.nodes = Nodes()
        self.of: dict[Any, Node] = {}  # by GraphNode
        self._returns, self._layers, self._named = returns, layers, named
        self._counts: Counter[str] = Counter()

    def unique(self, name: str) -> str:
        while True:
            self._counts[name] += 1
            found = name if self._counts[name] == 1 else f"{name}#{self._counts[name]}"
            if found not in self.nodes:
                return found

    def entry(self, symbol: Tensor, name: str, op: str, frames: tuple[Frame, ...] = ()) -> Node:
        node = Node(self.unique(name), op, _node=symbol.node, _frames=frames)
        if op == "parameter":
            node.block = name.rpartition(".")[0]
        self.nodes[node.id] = self.of[symbol.node] = node._describe([symbol.spec])
        return node

    def operators(
        self, nodes: Sequence[GraphNode], outer: tuple[Frame, ...] = (), depth: int = 0
    ) -> None:
        """List `nodes`. In a body, `outer` encloses it and covers the first `depth` blocks."""
        for each in nodes:
            origin = each.origin
            path, title = origin.path if origin else "", op_title(each.op.name)
            name = each.name if self._named else ""
            attrs = {k: v for k, v in each.attrs.items() if not isinstance(v, Graph)}
            if each.op.name == "_Function":  # its attributes are code, so name its class
                title = repr(attrs["forward"])
                attrs = {"op_type": title}
            elif "runs_in" in attrs:
                title = attrs.get("op_type", title)
            node = Node(
                self.unique(name or (f"{path}/{title}" if path else title)),
                each.op.name,
                attrs,
                block=path,
                source=source_of(origin),
                _node=each,
                _frames=outer + self._frames(each)[depth:],
                _title=name,
            )
            self.connect(node, each.inputs)
            if bodies_of(each):
                self._open_bodies(node)
            self.nodes[node.id] = self.of[each] = node._describe(each.specs)

    def connect(self, node: Node, inputs: Sequence[Tensor]) -> None:
        for tensor in inputs:
            node.inputs.append(self.of[tensor.node].id)
            node._reads.append(tensor.index)

    def _open_bodies(self, node: Node) -> None:
        """A loop or a branch is a frame: its ports, its bodies, and last the operator itself."""
        bodies, depth = bodies_of(node._node), len(self._frames(node._node))
        node._frames += (Frame(node.id, op_title(node.op), "", "body"),)
        for key, body in bodies.items():
            frames, title = node._frames, key.removesuffix("_graph")
            if len(bodies) > 1:
                frames += (Frame(f"{node.id}/{title}", title, "", "body"),)
            known = len(self.nodes)
            outer = node._node.inputs[len(node._node.inputs) - len(body.inputs) :]
            read = {tensor for each in body.nodes for tensor in each.inputs}.union(body.outputs)
            for symbol, tensor, role in zip(body.inputs, outer, _port_roles(node), strict=False):
                source = self.of[tensor.node]
                if role == "captured" and (source.op in ENTRIES[1:3] or symbol not in read):
                    self.of[symbol.node] = source
                    continue
                port = self.entry(symbol, f"{frames[-1].id}/{role}", "port", frames)
                port._title, port.block, port.source = role, node.block, node.source
                self.connect(port, [tensor])
            self.operators(body.nodes, frames, depth)
            node.subgraphs[key] = list(self.nodes)[known:]
            node._results += [self.of[tensor.node].id for tensor in body.outputs]

    def _frames(self, node: GraphNode) -> tuple[Frame, ...]:
        frames, path = [], ""
        for block in node.origin.blocks if node.origin else ():
            if block.key:
                path = f"{path}.{block.key}" if path else block.key
                call = bisect.bisect(self._returns.get(path, ()), node.time)
                role = "layer" if path in self._layers else "block"
                frames.append(Frame(f"{path}@{call + 1}" if call else path, path, block.kind, role))
        return tuple(frames)


def title_of(node: Node) -> str:
    """What to call a node in a sentence: its layer, if it is all that the layer does."""
    if node._node is not None and isinstance(getattr(node._node.op, "function", None), type):
        # It stands for an exception, whose message has that name already.
        return node.block or (node.source.place if node.source else "the network itself")
    if node._title or not node.is_op:
        return node._title or node.id
    if node._frames and node._frames[-1].role == "layer" and op_title(node.op) != "Activation":
        return f"layer {node.block}" if node.block[:1].isdigit() else node.block
    return node.id


def layer_of(node: Node) -> str:
    """The path of the built-in layer that a node is part of. Any other stands for itself."""
    return next((frame.title for frame in node._frames if frame.role == "layer"), node.id)


def failure_at(node: Node, error: Exception) -> Failure:
    node._mark = "failed"
    return failure_of(error, node.id, node.source)
