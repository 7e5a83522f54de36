"""Would the shapes have fitted, if one node had been otherwise? Only shape rules are run."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from ..._core.op import Composite, Primitive
from ..._core.spec import Shape, Spec
from .._network.nodes import Node
from .repairs import Repair
from .sizes import NORMS, Provenance, Size, channel_axis, family, settings_of, vocabulary_of

_FOLLOWS = 0.5  # the weight that is left if another number has to follow the repair


class Rehearsal:
    """Repairs are tried on all that ran, up to the node that `failed`."""

    def __init__(self, sizes: Provenance, failed: Node) -> None:
        self.sizes, self.model, self.failed = sizes, sizes.model, failed
        outermost = {node: None for node in self.model.graph.nodes}
        self.nodes = [node for node in self.model.nodes.values() if node._node in outermost]
        self.inferences = 0
        # An error that a layer raises in Python has no shape rule to ask.
        self.is_possible = isinstance(failed._node.op, (Primitive, Composite))
        self._first_reader = {name: node for node in self.nodes[::-1] for name in node.inputs}
        self._known: dict[Any, list[Spec] | None] = {}

    def calls_of(self, node: Node) -> list[Node]:
        """A layer has one setting for all its calls."""
        if not node._frames or node._frames[-1].role != "layer" or node.block == "loss":
            return [node]
        same = [each for each in self.nodes if (each.block, each.op) == (node.block, node.op)]
        return same if len({each._frames[-1].id for each in same}) == len(same) else [node]

    def weight(self, calls: list[Node], repair: Repair) -> float:
        """The repair's own, less if others must follow it, and 0 if it does not help."""
        changed: dict[str, list[Spec]] = {}
        weight, start = repair.weight, 0
        if repair.shape is not None:
            changed[calls[0].id] = [calls[0]._node.specs[0].with_shape(*repair.shape)]
        else:
            start = self.nodes.index(calls[0])
        for node in self.nodes[start:]:
            if node not in calls and changed.keys().isdisjoint(node.inputs):
                continue
            old = self._given(node, {})
            specs, attrs = self._given(node, changed), repair.attrs if node in calls else {}
            if node in calls and repair.turned:
                position, order = repair.turned
                shape = specs[position].shape
                specs[position] = specs[position].with_shape(*[shape[i] for i in order])
            weight *= self._refit(node, attrs, specs, changed)
            own = vocabulary_of(node)
            attrs = own.attrs(node._node, attrs, specs) if own else {**node._node.attrs, **attrs}
            found = self._infer(node, specs, attrs) if weight else None
            if found is None and weight and node is not self.failed:
                found, weight = self._adapted(node, old, specs), weight * _FOLLOWS
            if found is None or not (repair.stretches or _stretches_no_more(node, old, specs)):
                return 0
            if node is self.failed:
                return weight
            if found != list(node._node.specs):
                changed[node.id] = found
        return 0

    def _given(self, node: Node, changed: Mapping[str, list[Spec]]) -> list[Spec]:
        reads = zip(node.inputs, node._reads, node._node.inputs, strict=True)
        return [changed[name][i] if name in changed else tensor.spec for name, i, tensor in reads]

    def _infer(self, node: Node, specs: list[Spec], attrs: dict[str, Any]) -> list[Spec] | None:
        key = node.id, tuple(specs), repr(attrs)
        if key not in self._known:
            self.inferences += 1
            try:
                found = list(node._node.op.infer_specs(specs, attrs))
                fits = all(each.known and each.size for each in found)
            except Exception:  # a setting that was only guessed may be refused in any way
                fits = False
            self._known[key] = found if fits else None
        return self._known[key]

    def _refit(
        self,
        node: Node,
        attrs: dict[str, Any],
        specs: list[Spec],
        changed: dict[str, list[Spec]],
    ) -> float:
        """Give a layer the parameters that it would have made. A size that was typed must stay."""
        settings = settings_of(node) | attrs
        wanted, weight = _parameter_shapes(node, settings, specs), 1.0
        for position, (shape, taken_from_input) in enumerate(wanted[: len(specs) - 1], 1):
            name, now = node.inputs[position], specs[position].shape
            if self._first_reader[name] is not node or self.model.nodes[name].op != "parameter":
                continue
            declared = self.model.declared.get(name) or now
            axis = taken_from_input
            if axis is not None and len(now) == len(shape) and shape[axis] != now[axis]:
                if family(node) in NORMS and node is not self.failed:
                    weight = 1 if declared[axis] < 0 else _FOLLOWS  # often by the same variable
                elif declared[axis] >= 0 or node is self.failed:
                    return 0
            specs[position] = specs[position].with_shape(*shape)
            changed[name] = [specs[position]]
        return weight

    def _adapted(self, node: Node, old: list[Spec], new: list[Spec]) -> list[Spec] | None:
        """Code may have worked its numbers out from a shape, and would then have found others."""
        if family(node) == "reshape":
            return self._reshaped(node, old[0], new[0])
        constant = [self._is_constant(name) for name in node.inputs]
        if any(constant) and not all(constant) and _is_elementwise(node):
            return [node._node.specs[0].with_shape(*new[constant.index(False)].shape)]
        return None

    def _is_constant(self, name: str) -> bool:
        pending, nodes = [name], self.model.nodes
        while pending and len(pending) < 20:
            node = nodes[pending.pop()]
            if node.op in ("input", "parameter"):
                return False
            pending += node.inputs
        return not pending

    def _reshaped(self, node: Node, old: Spec, new: Spec) -> list[Spec] | None:
        before, after = self.sizes.inputs(node)[0], self.sizes.outputs[node.id][0]
        if len(old.shape) != len(new.shape) or after is None:
            return None
        now: dict[Size, int] = dict(zip(before, new.shape, strict=True))
        shape = []
        for size in reversed(after):  # of the axes that one was split into, the last follows
            sources = [each for each in ([size] if size in now else size._parents) if each in now]
            grown = size.value * math.prod(now.pop(each) for each in sources)
            shape.append(grown // max(math.prod(each.value for each in sources), 1))
        return [new.with_shape(*shape[::-1])] if math.prod(shape) == new.size else None


def _parameter_shapes(
    node: Node, settings: dict[str, Any], specs: list[Spec]
) -> list[tuple[Shape, int | None]]:
    """For each parameter of a layer, its shape, and the axis that it takes from the input."""
    kind, data = family(node), specs[0].shape if specs else ()
    if kind == "embedding":
        return [((settings["input_dim"], settings["output_dim"]), None)]
    if kind == "fullyconnected" and data and (units := settings.get("num_hidden")):
        features = math.prod(data[1:]) if settings["flatten"] else data[-1]
        return [((units, features), 1), ((units,), None)]
    if kind in NORMS and -len(data) <= (axis := settings.get("axis", 1)) < len(data):
        return [((data[axis],), 0)] * 4
    if kind in ("convolution", "deconvolution") and len(data) == len(settings["kernel"]) + 2:
        axis, groups = channel_axis(node, len(data)), settings["num_group"]
        made, given = settings["num_filter"], data[axis]
        first, second = (made, given) if kind == "convolution" else (given, made)
        shape = [first, *settings["kernel"]]
        shape.insert(axis, second // groups)
        return [(tuple(shape), axis if kind == "convolution" else 0), ((made,), None)]
    return []


def _is_elementwise(node: Node) -> bool:
    return any(word in family(node) for word in ("add", "plus", "sub", "mul", "div", "where"))


def _stretches_no_more(node: Node, old: list[Spec], new: list[Spec]) -> bool:
    """An axis of 1 fits anything, but a repair that relies on that repairs nothing."""

    def stretched(specs: list[Spec]) -> int:
        pairs = zip(specs[0].shape[::-1], specs[1].shape[::-1], strict=False)
        return sum(a != b and 1 in (a, b) for a, b in pairs)

    return len(old) != 2 or not _is_elementwise(node) or stretched(new) <= stretched(old)
