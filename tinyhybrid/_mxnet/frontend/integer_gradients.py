"""Gradients of integer arrays, which MXNet gives and the engine does not.

The engine's walk passes over whatever is not a float. So it is led a second time, over twins of
the tape's nodes in which integers pose as floats. The gradient rules see the real nodes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from ..._core import ops
from ..._core.autodiff import tape
from ..._core.autodiff.reverse import as_recorded, gradients, vjp
from ..._core.errors import warn
from ..._core.node import Node, ancestors
from ..._core.op import as_tuple
from ..._core.spec import FLOAT32
from ..._core.state import using
from ..._core.tensor import Tensor

Gradients = Sequence[Tensor | None]
_REMEDY = "For the true one, convert the array with .astype('float32') before attach_grad()."
#: For a compiled graph, the kinds of call in which nothing arrived, as where integers are indices.
_in_vain: WeakKeyDictionary[Any, set[Any]] = WeakKeyDictionary()


def backward(floats: Any, heads: Sequence[Tensor], head_grads: Gradients, retain: bool) -> None:
    """`floats`, such as `tape.backward`, for a tape that may also begin at integers."""
    nodes = tape.recorded_history(heads)
    leaves = [n for n in nodes if type(n) is tape.Leaf and n.specs[0].dtype.kind in "iu"]
    found = of_integers(heads, head_grads, [(leaf, 0) for leaf in leaves]) if leaves else []
    floats(heads, head_grads, retain)
    with using(recording=False):
        for leaf, grad in zip(leaves, found, strict=True):
            leaf.receive(grad)


def of_integers(heads: Sequence[Tensor], head_grads: Gradients, places: Any) -> list[Any]:
    """The gradient at each place on the tape, or None where none arrives. The tape is kept."""
    twins: dict[Any, Node] = {}

    def twin(x: Tensor) -> Tensor:
        spec = x.spec.with_dtype(FLOAT32) if x.dtype.kind in "iu" else x.spec
        return Tensor(spec, x.device, node=twins.get(x.node), index=x.index)

    for node in ancestors(heads):
        inputs = tuple(map(twin, node.inputs))
        twins[node] = Node(node.op, inputs, {"real": node}, node.specs, node.device, node.origin)
    with using(recording=False):
        seeds = list(map(tape.seed_for, heads, head_grads))
        sources = [(twins[node], index) for node, index in places]
        return gradients([*twins.values()], [*map(twin, heads)], seeds, sources, step=_step)


def _step(twin: Node, wanted: Sequence[bool], dys: Gradients) -> Gradients:
    node = twin.attrs["real"]
    if "compiled" in node.attrs:
        call, key = node.attrs["compiled"], (*wanted, *[dy is None for dy in dys])
        if key in _in_vain.setdefault(call.lowered, set()):
            return [None] * len(wanted)
        found = _opened(call.lowered.evaluate, call.inputs_before(node), wanted, dys)
        if all(each is None for each in found):
            _in_vain[call.lowered].add(key)
        return found
    if node.op.grad_rule is None:
        if node.op.expansion is not None:
            inputs = as_recorded(node.inputs, node)
            return _opened(lambda xs: node.op.expansion(*xs, **node.attrs), inputs, wanted, dys)
        floats = [want and x.dtype.kind == "f" for x, want in zip(node.inputs, wanted, strict=True)]
        if node.op.joint_grad_rule is not None and floats != list(wanted):
            warn(f"Integers get no gradient through a compiled loop or custom operator. {_REMEDY}")
        if not any(floats):
            return [None] * len(wanted)
        wanted = floats
    elif node.op.name == "cast" and node.inputs[0].dtype.kind in "iu":
        assert dys[0] is not None
        grad = ops.astype(dys[0], node.inputs[0].dtype)
        if (grad.numpy() != dys[0].numpy()).any():
            warn(f"A gradient of {grad.dtype} is cut to whole numbers of that dtype. {_REMEDY}")
        return [grad]
    return vjp(node, wanted, dys)


def _opened(function: Any, inputs: Any, wanted: Sequence[bool], dys: Gradients) -> Gradients:
    """Record a node that stands for many operators once more, operator by operator."""
    fresh = [x.detached() for x in inputs]
    for x, want in zip(fresh, wanted, strict=True):
        x.node = tape.Leaf(x, x, False) if want else None
    with using(recording=True):
        results = as_tuple(function(fresh))
    pairs = [(y, dy) for y, dy in zip(results, dys, strict=False) if dy is not None and y.on_tape]
    heads, seeds = [y for y, _ in pairs], [dy for _, dy in pairs]
    reached = set(ancestors(heads))
    found = iter(of_integers(heads, seeds, [(x.node, 0) for x in fresh if x.node in reached]))
    return [next(found) if x.node in reached else None for x in fresh]
