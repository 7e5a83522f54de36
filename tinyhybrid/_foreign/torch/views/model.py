"""A recording, in the form that all the views share."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from torch import nn

from ...._core.errors import BoundsError, Error, ShapeError
from ...._core.graph import Tensors, reapply
from ...._core.node import GraphNode
from ...._core.tensor import Tensor
from ....widgets._network.failure import Failure
from ....widgets._network.model import Model
from ....widgets._network.nodes import Frame, Lister, Node, failure_at, title_of
from ....widgets._network.run import leaf
from ..calls import is_layer
from ..nests import leaves_of
from ..opaque import Opaque, run_in_pytorch
from ..recording import Recording
from ..table import AtenOp
from ..values import as_ours

#: PyTorch leaves their results open: at ties, or altogether.
_UNSPECIFIED = {"sort", "argsort", "topk", "empty_like", "new_empty"}


@dataclass(eq=False)
class TorchModel(Model):
    framework: ClassVar[str] = "PyTorch"
    mode: bool | None = None  # `training`, as it was asked for. None is the module's own.
    requires_grad: list[bool] = field(default_factory=list)  # of each array of the call
    tree: dict[str, str] = field(default_factory=dict)  # each module's class, by path
    sizes: dict[str, int] = field(default_factory=dict)  # of every parameter, used or not
    unused: list[str] = field(default_factory=list)
    originals: dict[str, Any] = field(default_factory=dict)  # a weak reference to each parameter
    drawing: set[Any] = field(default_factory=set)  # the origins of the random operators
    misfit: bool = False
    writes: bool = False  # in place

    @property
    def parameter_count(self) -> int:
        return sum(self.sizes.values())

    @property
    def is_mismatch(self) -> bool:
        return self.misfit

    def blocks(self) -> Iterator[tuple[str, str]]:
        return ((f"{path}.".lstrip("."), kind) for path, kind in self.tree.items())

    def unused_parameters(self) -> list[str]:
        return self.unused

    def stored_gradient(self, name: str) -> Tensor | None:
        parameter = self.originals[name]() if name in self.originals else None
        return None if parameter is None or parameter.grad is None else as_ours(parameter.grad)

    def call_on(self, arrays: Sequence[Any]) -> list[Any]:
        given = [*[each._tensor for each in arrays], *self.arguments[len(arrays) :]]
        return list(map(arrays[0]._wrap, self.graph.evaluate(given)))

    def backward_failure(self) -> Failure | None:
        return self.again(goes_back=True).error if self.writes else None

    def in_its_framework(self, node: GraphNode, inputs: Tensors) -> Tensors:
        op, wanted = node.op, [each.node is not None for each in inputs]
        is_ours = node.origin in self.drawing or op.title in _UNSPECIFIED or not any(wanted)
        if is_ours or not isinstance(op, AtenOp):
            return reapply(node, inputs)
        try:
            code = lambda *tensors: op.call_pytorch(tensors, node.attrs)  # noqa: E731
            return run_in_pytorch(code, inputs, wanted, node.specs, seeded=False)
        except RuntimeError as error:
            raise Error(f"it cannot run {op.title} alone ({error})") from None

    def describe(self, recording: Recording, names: Sequence[str]) -> None:
        """Fill in the graph. `names` are those of its first inputs."""
        recorder, calls = recording.recorder, recording.recorder.calls
        self.graph = recording.graph(leaves_of(recording.outputs, Tensor))
        layers = {path for path, module in calls.modules.items() if is_layer(module)}
        lister = Lister(calls.returns, layers | {"loss"})
        self.arguments = [array._tensor for array in self.arrays()]
        for symbol, name in zip(self.graph.inputs, names, strict=False):
            lister.entry(symbol, name, "input")
        for symbol in self.graph.inputs[len(names) :]:
            self._enter(recording, lister, symbol)
        lister.operators(self.graph.nodes)
        self.nodes, self.of, self.called = lister.nodes, lister.of, set(calls.returns)
        self.dynamic, self.reads_values = recorder.dynamic, recorder.read_at is not None
        self.drawing = {node.origin for node in recorder.drawing}
        self.writes = any(
            step.written and step.symbol in recorder.ledger.flowing for step in recorder.steps
        )
        self.saw_nan = not self.no_values and recording.saw_nan()
        self.list_modules(calls.modules, calls.names)
        self._remark(recording)
        if (failed := recording.failed) is not None:
            self.error = failure_at(self.of[self.graph.nodes[-1]], failed.error)
            self.error.source = self.nodes[self.error.node].source  # and never a line of PyTorch's
            if isinstance(failed.refusal, (ShapeError, BoundsError)):
                words = f"In PyTorch's words: {str(failed.error).partition(chr(10))[0]}"
                self.notes += [words] * (failed.error is not failed.refusal)
                self.error.message, self.misfit = failed.refusal.message, True

    def _enter(self, recording: Recording, lister: Lister, symbol: Tensor) -> None:
        recorder, entry = recording.recorder, recording.entry(symbol)
        tensor, calls = entry.tensor, recorder.calls
        learns = symbol in recorder.ledger.flowing
        kind = "parameter" if learns or id(tensor) in calls.state else "constant"
        node = lister.entry(symbol, calls.names.get(id(tensor), kind), kind)
        node._is_buffer = not learns
        self.arguments.append(leaf(entry.value, learns and tensor.requires_grad))
        self.declared[node.id] = shape = list(symbol.shape)
        if id(module := calls.modules.get(node.block)) in calls.lazy and len(shape) != 1:
            shape[not getattr(module, "transposed", False)] = -1
        elif id(module) in calls.lazy and hasattr(module, "num_features"):
            shape[0] = -1
        if learns and not node.id.startswith("loss."):
            self.sizes[node.id] = symbol.size
        if (
            learns
            and (original := recorder.twins.original_of(tensor)) is not None
            and original.is_leaf
        ):
            self.originals[node.id] = weakref.ref(original)

    def list_modules(self, modules: dict[str, nn.Module], names: dict[int, str]) -> None:
        inside: tuple[str, ...] = ("loss.",)
        for path, module in modules.items():
            if not f"{path}.".startswith(inside):
                self.tree[path] = type(module).__name__
                inside += (f"{path}.",) * is_layer(module)
            for parameter in module.parameters(recurse=False) if path != "loss" else ():
                if not nn.parameter.is_lazy(parameter):
                    name = names[id(parameter)]
                    self.unused += [name] * (parameter.requires_grad and name not in self.sizes)
                    self.sizes[name] = parameter.numel()

    def outline(self) -> None:
        """With no input there is no graph, so list the layers."""
        self.no_values = "No input seen yet: w.graph(module, x)."
        for path, kind in self.tree.items():
            if not any(
                other.startswith(f"{path}.".lstrip(".")) and other != path for other in self.tree
            ):
                above = [other for other in self.tree if other and path.startswith(f"{other}.")]
                frames = tuple(Frame(each, each, self.tree[each]) for each in above)
                name = path or self.name
                self.nodes[name] = Node(name, kind, block=path, _frames=frames, _title=name)

    def _remark(self, recording: Recording) -> None:
        for path, reason in recording.whole.items():
            self.notes.append(f"{path or self.name} runs in PyTorch as one node, since {reason}.")
        ops = [node.op for node in self.graph.nodes if isinstance(node.op, Opaque)]
        if lacking := dict.fromkeys(
            op.label for op in ops if op.title not in ("Function", "Module")
        ):
            self.notes.append(f"These run in PyTorch, as opaque nodes: {', '.join(lacking)}.")
        if (read_at := recording.recorder.read_at) is not None:
            place = f" ({read_at.place})" if read_at.file else ""
            self.notes.append(f"Its code reads a value{place}, so this is one path through it.")

    def blame_write(self, recording: Recording) -> None:
        if (found := recording.spoiling_write()) is not None:
            writer, spoilt = (self.of.get(node) for node in found[:2])
            if (node := writer or spoilt) is not None:
                self.error = failure_at(node, found[2].with_traceback(None))
                self.error.source = node.source
                needs = (
                    f"the backward pass of {title_of(spoilt)}" if spoilt else "the backward pass"
                )
                self.error.message = f"a tensor that {needs} needs is overwritten in place"
                self.error.hint = "Write y = y + x for y += x, and leave out inplace=True."
