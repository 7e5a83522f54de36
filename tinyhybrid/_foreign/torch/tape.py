"""Following PyTorch's own backward pass, node by node."""

from __future__ import annotations

import gc
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch
from torch.autograd.graph import get_gradient_edge
from torch.utils._python_dispatch import TorchDispatchMode

from .table import name_of
from .twins import torch_aside

#: A value, as the autograd node that made it and which of its outputs it is.
Edge = tuple[Any, int]


def nodes_behind(heads: Sequence[Any]) -> list[Any]:
    """In the order in which they were made, but leaves first."""
    pending, seen = list(dict.fromkeys(heads)), set(heads)
    for node in pending:  # the list grows as we go
        for other, _ in node.next_functions:
            if other is not None and other not in seen:
                seen.add(other)
                pending.append(other)
    return sorted(pending, key=lambda n: -1 if hasattr(n, "variable") else n._sequence_nr())


def edge_of(tensor: torch.Tensor) -> Edge:
    edge = get_gradient_edge(tensor)
    return edge.node, edge.output_nr


class Passage(NamedTuple):
    """What one node did: the gradients that came and went, and the operators between them."""

    node: Any
    arrived: Sequence[torch.Tensor | None]
    passed: Sequence[torch.Tensor | None]  # one for each of `node.next_functions`
    calls: list[tuple[str, Any, Any]]  # each with its name, arguments and result


class _Listener(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[str, Any, Any]] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        self.calls.append((name_of(func), args, result))
        return result


def live_tensors() -> list[torch.Tensor]:
    """Those that Python can reach and that are on a tape. A node does not say what it made."""
    found = [each for each in gc.get_objects() if issubclass(type(each), torch.Tensor)]
    return [
        each
        for each in found
        if type(each) in (torch.Tensor, torch.nn.Parameter) and each.requires_grad
    ]


def follow(head: torch.Tensor, live: list[torch.Tensor]) -> tuple[list[Passage], dict[Edge, Any]]:
    """Each passage, and the gradient of each leaf. The tape is kept, and no `.grad` changes."""
    nodes, listener = nodes_behind([edge_of(head)[0]]), _Listener()
    passages: list[Passage] = []
    leaves = [node for node in nodes if hasattr(node, "variable")]
    with ExitStack() as undo, torch_aside():
        for tensor in live:
            if tensor.retains_grad:  # any backward pass adds to this
                undo.callback(setattr, tensor, "grad", tensor.grad)
                tensor.grad = None
        for node in nodes[len(leaves) :]:

            def ends(passed: Any, arrived: Any, node: Any = node) -> None:
                passages.append(Passage(node, arrived, passed, list(listener.calls)))

            undo.enter_context(node.register_prehook(lambda _: listener.calls.clear()))
            undo.enter_context(node.register_hook(ends))
        seed, variables = torch.ones_like(head), [node.variable for node in leaves]
        with listener:
            grads = torch.autograd.grad(head, variables, seed, True, allow_unused=True)
    return passages, {(n, 0): g for n, g in zip(leaves, grads, strict=True) if g is not None}
