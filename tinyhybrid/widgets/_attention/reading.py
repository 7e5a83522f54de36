"""One pass through a network, which keeps what its attention saw and may change what it gave."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._core.device import CPU
from ..._core.graph import Tensors
from ..._core.node import GraphNode
from ..._core.ops.attention import attention, attention_weights, visible_keys
from ..._core.state import using
from ..._core.tensor import Tensor, from_numpy
from ..._mxnet.operators.transformer import scaled_dot_product_attention
from .._drawing.arrays import Array
from .._network.look import aside
from .._network.model import Model, block_behind
from .._network.nodes import Node
from .._network.run import Run

#: Where a value arises: a node's id, the iteration of each loop around it, and which output.
Place = tuple[str, tuple[int, ...], int]
#: Writes to a value, which it gets as (batch, heads, tokens, size).
Change = Callable[[Array], None]


def is_attention(node: Node) -> bool:
    return getattr(node._node, "op", None) in (attention, scaled_dot_product_attention)


def with_heads(array: Array, ndim: int | None = None) -> Array:
    """A view with four axes. A mask is aligned as it is for queries of `ndim`."""
    ndim = ndim or array.ndim
    array = array[(None,) * (max(ndim, 3) - array.ndim)]
    return array if ndim == 4 else array[:, None]


@dataclass(eq=False)
class Attention:
    """One call of the operator. Its kernel stores no weights, so they are worked out again."""

    node: Node
    place: Place
    queries: Array  # these three have four axes
    keys: Array
    mask: Array | None

    @property
    def shape(self) -> tuple[int, ...]:
        """(batch, heads, queries, keys)"""
        return *self.queries.shape[:3], self.keys.shape[2]

    def visible(self, example: int) -> Array:
        """(heads, queries, keys)"""
        with aside(), using(device=CPU):
            q, k = (_tensor(each[:1, :1]) for each in (self.queries, self.keys))
            earlier = visible_keys(q, k, causal=self.node.attrs.get("causal", False))
        visible = np.broadcast_to(True if earlier is None else earlier.numpy()[0], self.shape[1:])
        if self.mask is None:
            return visible
        mask = np.broadcast_to(self.mask, self.shape)[example]
        return visible & (mask != (-math.inf if mask.dtype.kind == "f" else 0))

    def weights(self, example: int, rows: slice = slice(None)) -> Array:
        """(heads, queries, keys), for some of the queries."""
        q, k = self.queries[example][:, rows], self.keys[example]
        visible, scale = self.visible(example)[:, rows], self.node.attrs.get("scale")
        scale = 1 / math.sqrt(max(q.shape[2], 1)) if scale is None else scale
        bias = None
        if self.mask is not None and self.mask.dtype.kind == "f":
            bias = _tensor(np.broadcast_to(self.mask, self.shape)[example][None, :, rows])
        with aside(), using(device=CPU):
            queries, keys, seen = (_tensor(each[None]) for each in (q, k, visible))
            return attention_weights(queries, keys, seen, scale, bias).numpy()[0]


def _tensor(array: Array) -> Tensor:
    return from_numpy(np.array(array, order="C"), CPU)


@dataclass(eq=False)
class Reading:
    """What one pass showed. It holds none of the network's weights."""

    attentions: list[Attention]  # in the order in which they ran
    layers: list[tuple[str, Place]]  # the path of each block in the network's `layers`, its result
    values: dict[Place, Array]  # of both
    output: Array | None  # the first
    thumbnails: list[Array] = field(default_factory=list)  # once they have been drawn

    def result_around(self, call: Attention) -> Place:
        """The result of the layer that it is part of. Outside any layer, its own."""
        batch, _, tokens, _ = call.shape
        order = list(self.values)
        for path, place in self.layers:
            inside = f"{call.node.block}.".startswith(f"{path}.")
            if inside and order.index(place) >= order.index(call.place):
                fits = self.values[place].shape[:-1] == (batch, tokens)
                return place if fits else call.place
        return call.place


def read(model: Model, changes: Mapping[Place, Sequence[Change]] | None = None) -> Reading:
    run = _Pass(model, changes or {})
    if run.failure is not None:
        raise run.failure[1]
    layers = [(path, place) for path, place in run.layers if place in run.values]
    output = run.outputs[0].numpy() if run.outputs else None
    return Reading(run.attentions, layers, run.values, output)


class _Pass(Run):
    def __init__(self, model: Model, changes: Mapping[Place, Sequence[Change]]) -> None:
        self.attentions: list[Attention] = []
        self.values: dict[Place, Array] = {}
        self.layers, self._changes = _layers_of(model), changes
        self._results = {place for _, place in self.layers}
        super().__init__(model, backward=False)

    def _step(self, node: GraphNode, inputs: Tensors) -> Tensors:
        outputs, described = list(super()._step(node, inputs)), self.model.of[node]
        self.steps.clear()  # all the values of a long prompt would not fit
        for index, output in enumerate(outputs):
            place = described.id, self.iteration, index
            if is_attention(described):
                q, k, _, *mask = (with_heads(each.numpy(), inputs[0].ndim) for each in inputs)
                self.attentions.append(Attention(described, place, q, k, mask[0] if mask else None))
            elif place not in self._results:
                continue
            value = self.values[place] = output.numpy().copy()
            for change in self._changes.get(place, ()):
                change(with_heads(value))
                outputs[index] = from_numpy(value.copy(), output.device)
        return tuple(outputs)


def _layers_of(model: Model) -> list[tuple[str, Place]]:
    root: Any = block_behind(model.twin)
    paths = {f"layers.{key}" for key in getattr(getattr(root, "layers", None), "_children", ())}
    paths.update(key for key in getattr(root, "_children", ()) if key.startswith("layers."))
    return [
        (path, (model.of[symbol.node].id, (), symbol.index))
        for path, symbol in model.results
        if path in paths
    ]
