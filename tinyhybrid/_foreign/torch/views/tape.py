"""The history of a tensor, for the backward stepper. All its numbers are PyTorch's own."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import torch

from ...._core.device import CPU
from ...._core.errors import AutogradError
from ...._core.node import TapeNode
from ...._core.op import Op
from ...._core.spec import FLOAT32, Spec
from ...._core.tensor import Tensor
from ....widgets._backward.formula import Scribe, Term, applied, scalar_text
from ....widgets._backward.tapes import Tape, key_of
from ....widgets._network.run import leaf
from ..opaque import tensors_in
from ..tape import Edge, Passage, edge_of, follow, live_tensors, nodes_behind
from ..values import OUR_DTYPES, as_ours

_SIGNS = {"mul": "multiply", "div": "divide", "sub": "subtract", "add": "add", "pow": "power"}
_SIGNS |= {"mm": "matmul", "bmm": "matmul", "lt": "less", "le": "less_equal", "eq": "equal"}
_NAMES = _SIGNS | {"neg": "negative", "t": "ᵀ", "threshold_backward": "relu_grad"}
_NAMES |= dict.fromkeys(("view", "_unsafe_view", "expand", "unsqueeze", "squeeze"), "reshape")
_NAMES |= dict.fromkeys(("clone", "detach", "_to_copy"), "copy")


class TorchTape(Tape):
    """Each of PyTorch's nodes gets one of ours, with the values that are still known."""

    def __init__(self, head: torch.Tensor, variables: Mapping[str, Any]) -> None:
        if not head.requires_grad:
            hint = "Compute it from parameters, or from tensors with requires_grad=True."
            raise AutogradError("this tensor does not require a gradient", hint)
        self._live = live = live_tensors()  # kept, so that no other tensor gets one of their ids
        self._passages, self._totals = follow(head, live)
        saved = {each.node: list(_read_by(each)) for each in self._passages}
        known: dict[Edge, torch.Tensor] = {}
        for tensor in (*live, head, *[each for own in saved.values() for each in own]):
            with suppress(RuntimeError):  # as for a view whose base was overwritten unrecorded
                known[tensor.grad_fn, tensor.output_nr] = tensor
        self._values: dict[Any, Tensor] = {}  # by edge, or by the id of a leaf or a constant
        for node in nodes_behind([edge_of(head)[0]]):
            if hasattr(node, "variable"):
                live.append(node.variable)
                self._values[node, 0] = self._values[id(live[-1])] = leaf(as_ours(live[-1]))
            else:
                self._add(node, saved.get(node, []), known)
        super().__init__(self._values[edge_of(head)], variables)

    def _add(self, node: Any, saved: list[torch.Tensor], known: Mapping[Edge, Any]) -> None:
        inputs = [self._values[edge] for edge in node.next_functions if edge[0] is not None]
        for constant in {id(each): each for each in saved if not each.requires_grad}.values():
            inputs.append(self._values.setdefault(id(constant), as_ours(constant)))
        specs = [
            Spec(tuple(x.shape), OUR_DTYPES.get(x.dtype, FLOAT32)) for x in node._input_metadata
        ]
        ours = TapeNode(Op(_title(node), _title), tuple(inputs), {}, specs, CPU, None)
        values = [known.get((node, index)) for index in range(len(specs))]
        ours.results = [(None if x is None else as_ours(x).data, [0]) for x in values]
        self._values.update({(node, index): each for index, each in enumerate(ours.outputs)})

    def _value_of(self, tensor: torch.Tensor) -> Tensor | None:
        return self._values.get(
            (tensor.grad_fn, tensor.output_nr) if tensor.grad_fn else id(tensor)
        )

    def _name_variables(self, variables: Mapping[str, Any]) -> tuple[dict[Any, str], set[Any]]:
        own = {name: each for name, each in variables.items() if not name.startswith("_")}
        tensors = [(name, x) for name, x in own.items() if issubclass(type(x), torch.Tensor)]
        for name, module in own.items():
            if issubclass(type(module), torch.nn.Module):
                tensors += module.named_parameters(name)
        names, parameters = {}, set()
        for name, tensor in reversed(tensors):
            with suppress(RuntimeError, ValueError):
                if (value := self._value_of(tensor)) is not None:
                    names[key_of(value)] = name
                    parameters.update([key_of(value)] * isinstance(tensor, torch.nn.Parameter))
        return names, parameters

    def go_back(self) -> None:
        for passage in self._passages:
            arrived = {id(dy): (i, dy) for i, dy in enumerate(passage.arrived) if dy is not None}
            if not arrived:
                continue
            terms = {}
            for key, (index, dy) in arrived.items():
                result = self._values[passage.node, index]
                terms[key] = Term(self.walk.slope(self.names(result)), value=as_ours(dy))
            scribe, leaving = Scribe(), []
            for edge, grad in zip(passage.node.next_functions, passage.passed, strict=False):
                if edge[0] is not None and grad is not None:
                    leaving.append((self._values[edge], as_ours(grad)))
                    scribe.note(leaving[-1][1], self._term(grad, _makers(passage), terms))
            index, dy = next(iter(arrived.values()))
            self.walk.add_step(self._values[passage.node, index], as_ours(dy), leaving, scribe)
        for edge, total in self._totals.items():  # a hook on a leaf has had its say in these
            self.walk.totals[key_of(self._values[edge])] = as_ours(total)

    def _term(self, value: Any, makers: Mapping[int, Any], terms: dict[int, Term]) -> Term:
        if not isinstance(value, torch.Tensor):
            return Term(scalar_text(value), is_number=True)
        if id(value) in terms:
            return terms[id(value)]
        if value.grad_fn or id(value) not in makers:
            name = "" if (ours := self._value_of(value)) is None else self.names(ours)
            if not name and value.numel() == 1:
                return Term(scalar_text(float(value.detach())), is_number=True)
            return Term(name or "saved", value=as_ours(value), is_saved=True)
        name, args = makers[id(value)]
        operands = args[:2] if name in _SIGNS else tensors_in(args)
        if name == "rsub":
            name, operands = "sub", args[1::-1]
        found = [self._term(each, makers, terms) for each in operands]
        terms[id(value)] = (
            applied(SimpleNamespace(name=_NAMES.get(name, name)), found, {})
            if found
            else Term(name)
        )
        return terms[id(value)]


def _makers(passage: Passage) -> dict[int, Any]:
    """For each tensor, the call that made it. What is written in place has no one formula."""
    found: dict[int, Any] = {}
    for name, args, result in passage.calls:
        for tensor in tensors_in(result):
            again = any(tensor is each for each in tensors_in(args))
            found[id(tensor)] = (f"{name}_(…)", ()) if again else (name, args)
    return found


def _read_by(passage: Passage) -> Iterator[torch.Tensor]:
    """The forward values that a node's formulas use."""
    makers, seen = _makers(passage), set(map(id, passage.arrived))
    pending = [each for each in passage.passed if each is not None]
    for tensor in pending:  # the list grows as we go
        if id(tensor) not in seen:
            seen.add(id(tensor))
            if id(tensor) in makers and not tensor.grad_fn:
                pending += tensors_in(makers[id(tensor)][1])
            else:
                yield tensor


def _title(node: Any) -> str:
    """`log_softmax` for `LogSoftmaxBackward0`. A class of the user's keeps its name."""
    name = re.sub(r"Backward\d*$", "", node.name().rpartition(":")[2])
    return (
        name if hasattr(node, "_forward_cls") else re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    )
