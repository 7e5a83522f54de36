"""A network as every view sees it: one graph, its nodes by id, and the arrays that feed it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._core.device import Device
from ..._core.graph import Graph
from ..._core.origin import BlockFrame
from ..._core.state import using
from ..._core.tree import flatten
from ..._frontend.handle import Handle
from ...gluon import Block, Parameter, _naming
from .failure import Failure
from .nodes import Node, Nodes


@dataclass(eq=False)
class Model:
    """If the network raised, the graph holds all that ran before, and then the failed node."""

    subject: Any
    name: str
    training: bool
    device: Device
    graph: Graph = field(default_factory=lambda: Graph((), (), ()))
    nodes: Nodes = field(default_factory=Nodes)
    of: dict[Any, Node] = field(default_factory=dict)  # by GraphNode
    arguments: list[Any] = field(default_factory=list)  # a Tensor for each input of the graph
    parameters: dict[str, Parameter] = field(default_factory=dict)  # by id
    declared: dict[str, Any] = field(default_factory=dict)  # their shapes before any input came
    dynamic: set[Any] = field(default_factory=set)  # GraphNodes whose size depends on the data
    called: set[str] = field(default_factory=set)  # the paths of the blocks that returned
    inputs: list[Any] = field(default_factory=list)  # as the network takes them
    labels: list[Any] = field(default_factory=list)
    loss: Any = None
    draws: int = 0  # the random state from which every run starts
    error: Failure | None = None
    no_values: str = ""  # why there are no numbers to show
    notes: list[str] = field(default_factory=list)
    eager_only: bool = False  # its Python code reads values

    @property
    def parameter_count(self) -> int:
        nodes = [node for node in self.nodes.values() if node.op == "parameter"]
        return sum(node._node.specs[0].size for node in nodes if node.shape is not None)

    def call(self, inputs: Sequence[Any], labels: Sequence[Any]) -> list[Handle]:
        """Run the network's own Python code, and then the loss."""
        result = self.subject(*inputs)
        if self.loss is not None:
            with using(blocks=(_LossScope(self.loss), None)):
                result = self.loss(result, *labels)
        return flatten(result, Handle)[0]


def named_parameters(model: Model) -> list[tuple[str, Parameter]]:
    roots = [("", model.subject), ("loss.", model.loss)]
    return [
        (prefix + path, parameter)
        for prefix, root in roots
        if isinstance(root, Block)
        for path, _, parameter in _naming.named_parameters(root)
    ]


class _LossScope:
    """Stands in for a block around the loss, so that its nodes have the path `loss`."""

    def __init__(self, loss: Any) -> None:
        self._children = {"": loss}

    def _frame(self, parent: None) -> BlockFrame:
        loss = self._children[""]
        return BlockFrame("loss", getattr(loss, "__name__", type(loss).__name__), "loss")


def built_in_layers(model: Model) -> set[str]:
    tree = _naming.walk(model.subject) if isinstance(model.subject, Block) else ()
    ours = __name__.partition(".")[0] + ".gluon"
    return {"loss"} | {
        path[:-1]
        for path, block in tree
        if ".model_zoo" not in type(block).__module__
        if type(block).__module__.startswith(ours) and (block._reg_params or not block._children)
    }
