"""What the training monitor reads from a network, without disturbing it."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core.errors import ArgumentError
from ..._core.node import ancestors
from ..._core.state import state, using
from ..._core.tensor import Tensor
from ..._core.tree import flatten
from ..._mxnet.frontend.handle import Handle
from ...gluon import Block, _naming
from .._drawing.arrays import Array, norm
from .._drawing.text import op_title
from .._network.arguments import as_arrays, as_numpy
from .._network.capture import capture
from .._network.foreign import is_torch_module, pytorch
from .._network.listener import listen, stop_listening
from .._network.look import borrowed
from .._network.run import Run
from .._turns import between_steps

_GRID = 48


class Layers:
    """Gradient norms, and updates relative to the weights. An update needs a copy from before."""

    def __init__(self, net: Block) -> None:
        self.before: dict[str, list[Array]] | None = None
        self._net = weakref.ref(net, lambda _: setattr(self, "before", None))

    def _weights(self) -> dict[str, list[Any]]:
        found: dict[str, list[Any]] = {}
        net = self._net()
        for path, _, parameter in () if net is None else _naming.named_parameters(net):
            tensor = next(iter(parameter._copies.values()), None)
            if tensor is not None and tensor.node is not None:
                found.setdefault(path.rpartition(".")[0] or path, []).append(tensor)
        return found

    def _numbers(self, weight: Any) -> Array:
        return weight.numpy()

    def _gradient_norms(self, layers: dict[str, list[Any]]) -> dict[str, float | None]:
        return {
            name: math.hypot(*[norm(each.node.grad.numpy()) for each in weights])
            for name, weights in layers.items()
        }

    def remember(self) -> None:
        layers = self._weights().items()
        self.before = {name: [self._numbers(t).copy() for t in weights] for name, weights in layers}

    def measure(self) -> dict[str, tuple[float | None, float | None]]:
        before, self.before, found = self.before or {}, None, {}
        layers = self._weights()
        gradients = self._gradient_norms(layers)
        for name, weights in layers.items():
            old, new, update = before.get(name, []), list(map(self._numbers, weights)), None
            if [each.shape for each in old] == [each.shape for each in new]:
                size = math.hypot(*map(norm, old))
                with np.errstate(all="ignore"):
                    for was, now in zip(old, new, strict=True):
                        was -= now  # in place, since fresh memory costs more than the arithmetic
                change = math.hypot(*map(norm, old))
                update = change / size if size else None
            found[name] = gradients.get(name), update
        return found

    def close(self) -> None:
        """The run is over."""


class Boundary:
    """The class that a network predicts at each point of a plane, under the data."""

    def __init__(self, net: Block, given: Any) -> None:
        if not isinstance(given, (tuple, list)) or len(given) != 2:
            raise ArgumentError(f"boundary must be a pair (X, y), not {given!r:.60}")
        points, labels = (as_numpy(each, "each of boundary=(X, y)") for each in given)
        if points.shape[1:] != (2,) or labels.size != len(points) or not labels.size:
            raise ArgumentError(
                "boundary=(X, y) needs points of shape (n, 2) and n labels, "
                f"not {points.shape} and {labels.shape}"
            )
        if not np.isfinite(points).all():
            raise ArgumentError("the points of boundary=(X, y) must be finite")
        low, high = points.min(0).astype(float), points.max(0).astype(float)
        margin = np.where(high > low, 0.1 * (high - low), 1)
        low, high = low - margin, high + margin
        every = math.ceil(len(points) / 300)
        self.places = ((points - low) / (high - low))[::every]  # from 0 to 1
        self.labels = np.unique(labels.reshape(-1), return_inverse=True)[1][::every]
        xs, ys = (low + (high - low) * (np.arange(_GRID)[:, None] + 0.5) / _GRID).T
        self._grid = np.stack(np.meshgrid(xs, ys[::-1]), -1).reshape(-1, 2)
        self._net = weakref.ref(net)
        self._like = [given[0]] if isinstance(given[0], Handle) else []
        self._threshold = float(labels.min() >= 0) / 2
        self.classes: Array | None = None

    def update(self) -> None:
        if (net := self._net()) is None:
            return
        with between_steps(), borrowed(net), using(training=False):
            if is_torch_module(net):
                output = pytorch().predict(net, self._grid)
            else:
                grid = as_arrays(net, [*self._like, self._grid])[0][-1]
                output = flatten(net(grid), Handle)[0][0]._tensor.numpy()
        scores = output.reshape(_GRID, _GRID, -1)
        if scores.shape[-1] > 1:
            classes = scores.argmax(-1)
        else:  # a probability, or else a logit
            is_probability = scores.min() >= 0 and scores.max() <= 1
            classes = scores[..., 0] > self._threshold * is_probability
        self.classes = np.where(np.isfinite(scores).all(-1), classes, np.nan)


class NanFinder:
    """Looks at each loss as its backward pass begins, when the weights are not yet spoilt."""

    def __init__(self, net: Block) -> None:
        self.net, self.finding = net, ""
        self._inputs: Any = None
        listen(net, self.called)

    def detach(self) -> None:
        stop_listening(self.net, self.called)
        del self.net, self._inputs  # the traceback of a run that failed leads here

    def called(self, block: Block, args: Any, keywords: Any) -> None:
        if state.recording and state.trace is None:
            self._inputs = args, state.training

    def inspect(self, heads: Sequence[Tensor]) -> None:
        if not self.finding and any(map(_is_bad, heads)):
            self.finding = self._in_network() or self._on_tape(heads)

    def _in_network(self) -> str:
        if self._inputs is None or not self._inputs[0]:
            return ""
        model = capture(self.net, self._inputs[0], training=self._inputs[1])
        for step in Run(model, backward=False).steps if model.error is None else ():
            if any(map(_is_bad, step.outputs)):
                node = model.nodes[step.id]
                if node.op == "parameter":
                    return f"{node.id} was spoilt by an earlier update"
                return f"it starts in {node.id}" + (f" ({node.source})" if node.source else "")
        return ""

    def _on_tape(self, heads: Sequence[Tensor]) -> str:
        for node in ancestors(heads):
            if node.inputs and any(map(_is_bad, node.outputs)):
                name = "a hybridized block" if node.op.name == "call" else op_title(node.op.name)
                fed = " which was fed such a value," if any(map(_is_bad, node.inputs)) else ""
                return f"it starts in {name},{fed} after the network"
        return ""


def _is_bad(tensor: Tensor) -> bool:
    if tensor.data is None:
        return False
    finite = np.isfinite(tensor.numpy())
    return bool(np.count_nonzero(finite) < finite.size)  # quicker than `all` on a small array
