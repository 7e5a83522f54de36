"""A network as every view sees it: one graph, its nodes by id, and the arrays that feed it."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import MethodType
from typing import Any, ClassVar

from ..._core.device import Device
from ..._core.errors import BoundsError, Error, ShapeError
from ..._core.graph import Graph, Tensors, reapply
from ..._core.origin import BlockFrame
from ..._core.state import using
from ..._core.tensor import Tensor
from ..._mxnet.frontend.handle import Handle
from ...gluon import Block, Parameter, _naming
from .failure import Failure
from .foreign import is_torch_module
from .functions import owner_of
from .nests import arrays_in, with_arrays
from .nodes import Node, Nodes, title_of
from .twins import Twins

DELETED = "the network no longer exists"
ONLY_SHAPES = "Only shapes are known. Pass an array to see numbers: w.graph(net, x)."


@dataclass(eq=False)
class Model:
    """If the network raised, the graph holds all that ran before, and then the failed node."""

    #: Whose code it is, unless it is ours.
    framework: ClassVar[str] = ""
    twin: Any  # what ran: the twin of a block; or a function, a Symbol or a file name
    name: str
    training: bool
    device: Device
    graph: Graph = field(default_factory=lambda: Graph((), (), ()))
    nodes: Nodes = field(default_factory=Nodes)
    of: dict[Any, Node] = field(default_factory=dict)  # by GraphNode
    arguments: list[Any] = field(default_factory=list)  # a Tensor for each input of the graph
    parameters: dict[str, Parameter] = field(default_factory=dict)  # the twins, by id
    declared: dict[str, Any] = field(default_factory=dict)  # their shapes before any input came
    dynamic: set[Any] = field(default_factory=set)  # GraphNodes whose size depends on the data
    called: set[str] = field(default_factory=set)  # the paths of the blocks that returned
    results: list[tuple[str, Tensor]] = field(default_factory=list)  # each one's path and symbol
    inputs: list[Any] = field(default_factory=list)  # as the network takes them
    keywords: dict[str, Any] = field(default_factory=dict)
    labels: list[Any] = field(default_factory=list)
    loss: Any = None
    draws: int = 0  # the random state from which every run starts
    draws_elsewhere: bool = False  # from NumPy's generators, or Python's
    home: Any = None  # the device and the dtype of its first parameter
    saw_nan: bool = False  # in any value
    error: Failure | None = None
    no_values: str = ""  # why there are no numbers to show
    notes: list[str] = field(default_factory=list)
    why_eager: Failure | None = None  # why `hybridize()` could not compile it
    reads_values: bool = False  # only the gradient check finds that out
    twins: Twins = field(default_factory=Twins)
    roots: list[tuple[str, Block]] = field(default_factory=list)  # the trees that ran, by path
    original: Callable[[], Any] = field(default_factory=lambda: lambda: None)  # see `weakly`
    recapture: Callable[..., Model] | None = None
    _was_kept: bool = False  # did the user hold the network after the view was made?

    @property
    def subject(self) -> Any:
        """The user's own network, for as long as they keep it."""
        original = self.original()
        return self.twin if original is None else original

    @property
    def is_deleted(self) -> bool:
        """Has the user dropped the network? One that was made just for the view does not count."""
        return self._was_kept and self.original() is None

    @property
    def lacks_input(self) -> bool:
        return not self.graph.inputs or None in self.arguments

    @property
    def eager_only(self) -> bool:
        return self.why_eager is not None

    @property
    def parameter_count(self) -> int:
        """As in `collect_params()`: also those that did not run, and a shared one just once."""
        listed = [p for path, p in named_parameters(self) if not path.startswith("loss.")]
        ours = set(map(self.twins.twin_of, listed))  # the code may have made a layer as it ran
        unnamed = [
            node._node.specs[0].size
            for node in self.nodes.values()
            if node.op == "parameter" and node.shape is not None and node.id not in self.parameters
        ]
        return sum(unnamed) + sum(math.prod(p._shape or ()) for p in ours if p._shape_is_known)

    @property
    def is_mismatch(self) -> bool:
        """Did it fail because sizes do not fit?"""
        return self.error is not None and isinstance(
            self.error.exception, (ShapeError, BoundsError)
        )

    def where_it_stops(self, failure: Failure) -> str:
        where = title_of(self.nodes[failure.node])
        return f"{self.name} stops at {where}: {failure.message.rstrip('.')}."

    def blocks(self) -> Iterator[tuple[str, str]]:
        """The path and the class of each block of the network. A path ends in a dot."""
        root = block_behind(self.twin)
        for path, block in () if root is None else _naming.walk(root):
            yield path, type(block).__name__

    def unused_parameters(self) -> list[str]:
        """Those that could learn, but are never read."""
        used = set(map(id, self.parameters.values()))
        return [n for n, p in named_parameters(self) if id(p) not in used and p.grad_req != "null"]

    def backward_failure(self) -> Failure | None:
        """What would stop a backward pass in its own `framework`, though the graph has one."""
        return None

    def in_its_framework(self, node: Any, inputs: Tensors) -> Tensors:
        """Apply one node, as its own `framework` does."""
        return reapply(node, inputs)

    def arrays(self) -> list[Any]:
        """Those of the call, in the order of the graph's inputs."""
        return arrays_in((self.inputs, self.keywords, self.labels))

    def given(self) -> tuple[Any, ...]:
        """What runs and on what, as `engine` takes it."""
        return self.twin, self.inputs, self.keywords, self.loss, self.labels

    def call_on(self, arrays: Sequence[Any]) -> list[Handle]:
        """`call`, with others in place of `arrays()`."""
        inputs, keywords, labels = with_arrays((self.inputs, self.keywords, self.labels), arrays)
        return self.call(inputs, labels, keywords)

    def call(
        self, inputs: Sequence[Any], labels: Sequence[Any], keywords: dict[str, Any] | None = None
    ) -> list[Handle]:
        """Run the network's own Python code, and then the loss. Use it inside `aside`."""
        with self.twins.active():
            result = self.twin(*inputs, **(self.keywords if keywords is None else keywords))
            if self.loss is not None:
                with using(blocks=(_LossScope(self.twins.twin_of(self.loss)), None)):
                    result = self.loss(result, *labels)
        return arrays_in(result)

    def again(self, **changes: Any) -> Model:
        """Look at the network as it is now, with other `inputs`, `labels` or `training`."""
        if self.is_deleted:
            raise Error(f"{DELETED.capitalize()}. Run the cell again.")
        assert self.recapture is not None
        return self.recapture(self, **changes)

    def with_shapes_only(self, arrays: Sequence[Any], training: bool) -> Model:
        """`again`, with others in place of `arrays()`, whose numbers do not matter."""
        inputs, keywords, labels = with_arrays((self.inputs, self.keywords, self.labels), arrays)
        given = {"inputs": inputs, "keywords": keywords, "labels": labels}
        return self.again(**given, training=training, no_values=ONLY_SHAPES)

    def stored_gradient(self, name: str) -> Tensor | None:
        """What a backward pass of the user's has left in a parameter's `.grad()`, if any has."""
        parameter = self.twins.original_of(self.parameters.get(name))
        tensor = parameter and parameter._copies.get(self.device)
        grad = getattr(tensor.node, "grad", None) if tensor is not None else None
        return grad if grad is not None and grad.written[0] else None

    def changed(self) -> str:
        """Gives "settings" or "numbers" if the network differs from what was captured."""
        return self.twins.versions.changed()

    def outdated(self, numbers: bool = True) -> str:
        """Why a drawing of this model no longer holds, if it does not.

        Only views that are on show are asked. A notebook keeps those for ever, so once the user
        has dropped the network, this lets go of its weights too.
        """
        self._was_kept |= self.original() is not None
        if self.is_deleted:
            self.twin, self.twins, self.roots, self.parameters = None, Twins(), [], {}
            self.arguments = [None] * len(self.arguments)
            if self.error is not None:
                self.error.exception.__traceback__ = None
            self.no_values = f"{DELETED.capitalize()}."
            return DELETED
        reasons = {"settings": "the network has changed"}
        reasons["numbers"] = "the parameters have changed" if numbers else ""
        return reasons.get(self.changed(), "")


def weakly(subject: Any) -> Callable[[], Any]:
    """A function that gives `subject` until its block is gone. Plain functions are kept."""
    if isinstance(subject, Block) or is_torch_module(subject):
        return weakref.ref(subject)
    owner = subject.__self__ if isinstance(subject, MethodType) else None
    if isinstance(owner, Block) or is_torch_module(owner):
        return weakref.WeakMethod(subject)
    if isinstance(subject, partial):
        function, args, keywords = weakly(subject.func), subject.args, subject.keywords
        return lambda: None if (f := function()) is None else partial(f, *args, **keywords)
    return lambda: subject


def block_behind(subject: Any) -> Block | None:
    """A block itself, or that of a method or a `partial`."""
    return owner if isinstance(owner := owner_of(subject), Block) else None


def named_parameters(model: Model) -> list[tuple[str, Parameter]]:
    return [
        (prefix + path, parameter)
        for prefix, root in model.roots
        for path, _, parameter in _naming.named_parameters(root)
    ]


class _LossScope:
    """Stands in for a block around the loss, so that its nodes have the path `loss`."""

    def __init__(self, loss: Any) -> None:
        self._kind = getattr(loss, "__name__", type(loss).__name__)
        self._children = {"": loss} if isinstance(loss, Block) else {}

    def _frame(self, parent: None) -> BlockFrame:
        return BlockFrame("loss", self._kind, "loss")


def built_in_layers(model: Model) -> set[str]:
    ours = __name__.partition(".")[0] + ".gluon"
    return {"loss"} | {
        (prefix + path)[:-1]
        for prefix, root in model.roots
        for path, block in _naming.walk(root)
        if ".model_zoo" not in type(block).__module__
        if type(block).__module__.startswith(ours) and (block._reg_params or not block._children)
    }
