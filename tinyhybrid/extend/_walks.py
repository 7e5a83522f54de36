"""The tape as nodes that anyone can walk, and a backward walk of your own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from .._core import ops
from .._core.autodiff import tape
from .._core.autodiff.reverse import Place, place_of, vjp
from .._core.errors import ArgumentError, AutogradError, ShapeError
from .._core.sparse import as_dense
from .._core.spec import Shape
from .._core.state import state, using
from .._core.tensor import Tensor
from .._mxnet.frontend.autograd import walk
from .._mxnet.frontend.handle import Handle
from ..numpy import ndarray
from ._changes import ADDED, Function, add, drop, name_of


class TapeNode:
    """One value on the tape: the `op` that made it, its `shape`, and its `inputs`.

    `inputs` has a node for each operand that needs a gradient. A leaf has none, and its `op` is
    "leaf". Nodes can be kept in sets, and be the keys of a dict.
    """

    def __init__(self, tensor: Tensor, operands: Mapping[int, TapeNode]) -> None:
        node: Any = tensor.node
        self._node = node
        self._index, self._positions = tensor.index, list(operands)
        self._spec, self._device = tensor.spec, tensor.device
        self._got_a_stand_in = False  # zeros, where the engine would have sent nothing
        self.op: str = node.op.name if operands else "leaf"
        self.shape: Shape = tensor.shape
        self.inputs: tuple[TapeNode, ...] = tuple(operands.values())

    def backward(self, dy: Any) -> list[ndarray]:
        """Apply this node's gradient rule to `dy`. Returns a new array for each of `inputs`."""
        node, arrived = self._node, self._fitted(dy, f"the gradient given to {self!r}.backward")
        if not self.inputs:
            return []
        if node.freed_at:
            raise AutogradError("a backward pass has already freed this part of the tape")
        grads: Sequence[Tensor | None] = [None] * len(node.inputs)
        with using(recording=False, origin=node.origin, device=node.device):
            # Zeros that stand for no gradient must not meet an infinite slope, and become NaN.
            if not self._got_a_stand_in or arrived.numpy().any():
                wanted = [position in self._positions for position in range(len(node.inputs))]
                dys = [arrived if i == self._index else None for i in range(len(node.specs))]
                grads = vjp(node, wanted, dys)
            found = [
                each._dense(grads[position] if position < len(grads) else None)
                for position, each in zip(self._positions, self.inputs, strict=True)
            ]
            return [ndarray._wrap(each) for each in ops.unshared(found, [arrived])]

    def _dense(self, grad: Tensor | None) -> Tensor:
        if grad is not None:
            return as_dense(grad)
        self._got_a_stand_in = True
        with using(device=self._device):
            return ops.full(shape=self.shape, value=0, dtype=self._spec.dtype)

    def _fitted(self, given: Any, what: str) -> Tensor:
        if not isinstance(given, Handle) or given._tensor.data is None:
            kind = f"{type(given).__module__}.{type(given).__name__}".removeprefix("builtins.")
            raise AutogradError(f"{what} must be an mx.np array, not {kind}")
        if given._tensor.shape != self.shape:
            raise ShapeError(f"{what} has shape {given._tensor.shape}, not {self.shape}")
        return ops.astype(as_dense(given._tensor.detached()), self._spec.dtype)

    def __repr__(self) -> str:
        return f"<{self.op} {self.shape}>"


def tape_node(array: Any) -> TapeNode:
    """The node of a recorded array, from which its whole history can be reached."""
    if not isinstance(array, Handle):
        raise ArgumentError(f"this needs a recorded array, not {type(array).__name__}")
    if (node := _node_of(array._tensor)) is None:
        raise AutogradError("no gradient can flow back from this array to a leaf")
    return node


def backward_walk(function: Function) -> Function:
    """Make `.backward()` call `function(node, seed)` in place of the engine's own walk.

    `node` is the `TapeNode` of the loss, and `seed` its gradient. The function returns a dict
    that has the gradient of each leaf, by node. It replaces any earlier walk of yours.
    """
    name = name_of(function)
    for other, kind in list(ADDED):
        if kind == "walk":
            drop(other, kind)
    own = partial(_backward, function)
    add(name, "walk", lambda: walk.use(floats=own), lambda: walk.use(floats=tape.backward))
    return function


def _backward(
    function: Function, heads: Sequence[Tensor], head_grads: Sequence[Any], retain: bool
) -> None:
    """What `tape.backward` does around its walk. After an error, no gradient has been stored."""
    if state.before_backward is not None:
        state.before_backward(heads)
    if state.trace is not None:
        raise tape.in_a_trace()
    history = tape.recorded_history(heads)
    totals: dict[Any, Tensor] = {}
    with using(recording=False):
        for head, given in zip(heads, head_grads, strict=True):
            seed = ndarray._wrap(ops.copy(tape.seed_for(head, given)))
            if (last := _node_of(head)) is not None:
                for leaf, grad in _of_leaves(function.__name__, function(last, seed), last):
                    totals[leaf] = totals[leaf] + grad if leaf in totals else grad
        for node in history:
            if type(node) is tape.Leaf:
                node.receive(totals.get(node))
            elif not retain:
                node.free()


def _node_of(head: Tensor) -> TapeNode | None:
    """Only a float that comes from a leaf has a node."""
    nodes: dict[Place, TapeNode] = {}
    operands: dict[Any, dict[int, TapeNode]] = {}

    def node_of(tensor: Tensor) -> TapeNode | None:
        maker, place = tensor.node, place_of(tensor)
        is_live = type(maker) is tape.Leaf or operands.get(maker)
        if place not in nodes and is_live and tensor.dtype.kind == "f":
            nodes[place] = TapeNode(tensor, operands.get(maker, {}))
        return nodes.get(place)

    for node in tape.recorded_history([head]):  # inputs first
        operands[node] = {i: each for i, each in enumerate(map(node_of, node.inputs)) if each}
    return node_of(head)


def _of_leaves(name: str, found: Any, head: TapeNode) -> list[tuple[Any, Tensor]]:
    hint = f"Mend the walk, or take it out with extend.remove({name!r})."
    if not isinstance(found, Mapping):
        given = type(found).__name__
        raise AutogradError(f"the walk {name} must return a dict by node, not {given}", hint)
    reached, seen = [head], {head}
    for node in reached:  # the list grows as we go
        reached += [each for each in dict.fromkeys(node.inputs) if each not in seen]
        seen.update(node.inputs)
    leaves = [node for node in reached if not node.inputs]
    for leaf in leaves:
        if leaf not in found:
            raise AutogradError(f"the walk {name} returned no gradient for {leaf!r}", hint)
    what = f"the gradient that the walk {name} returned for"
    return [(leaf._node, leaf._fitted(found[leaf], f"{what} {leaf!r}")) for leaf in leaves]
