"""LoRA: "Low-Rank Adaptation of Large Language Models" (Hu et al., 2021).

A weight `W` stays frozen, and its layer computes with `W + scale * B @ A`. The two thin matrices
are all that learns, so they alone need gradients and an optimiser's state.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from .... import initializer
from ...._core.errors import ArgumentError
from ...._core.spec import FLOAT32
from ...._core.tensor import from_numpy
from ...._files.atomic import PathLike
from ...._mxnet.frontend.all_or_nothing import uninterrupted
from ...._mxnet.frontend.checks import count
from ... import _saving, nn
from ..._adoption import adopt_held
from ..._naming import named_parameters, walk
from ...nn._compact import COMPACT_FORMS, CompactDense
from ...parameter import Parameter, ParameterDict


class Adapter(nn.HybridBlock):
    """`y + scale * x @ A.T @ B.T`. `B` starts at zero, so that at first nothing changes."""

    def __init__(self, layer: Any, rank: int, scale: float) -> None:
        super().__init__()
        weight = _weight_of(layer)
        (units, inputs), self._flatten = weight.shape, layer._flatten
        dtype = weight._dtype if weight._dtype.kind == "f" else FLOAT32
        spread = initializer.Uniform(1 / math.sqrt(inputs))
        self.a = Parameter("a", shape=(rank, inputs), dtype=dtype, init=spread)
        self.b = Parameter("b", shape=(units, rank), dtype=dtype, init="zeros")
        fixed: dict[str, Any] = {"init": initializer.Constant(scale), "differentiable": False}
        self.scale = Parameter("scale", "null", (1,), dtype, **fixed)  # so that it is saved too
        self.initialize(ctx=weight.list_ctx())

    def hybrid_forward(self, F: Any, x: Any, y: Any, a: Any, b: Any, scale: Any) -> Any:
        (units, rank), options = self.b.shape, {"no_bias": True, "flatten": self._flatten}
        thin = F.broadcast_mul(F.FullyConnected(x, a, num_hidden=rank, **options), scale)
        return y + F.FullyConnected(thin, b, num_hidden=units, **options)


class _Adapted:
    """What a dense layer becomes. It stays the same object, so all who hold it see the change."""

    lora: Adapter
    late_act: Any  # the layer's own activation, which has to follow the sum

    def hybrid_forward(self, F: Any, x: Any, **parameters: Any) -> Any:
        y = self.lora(x, super().hybrid_forward(F, x, **parameters))  # type: ignore[misc]
        return y if self.late_act is None else self.late_act(y)

    def __repr__(self) -> str:
        units, inputs = _weight_of(self).shape
        return f"{type(self).__name__}({inputs} -> {units}, rank {self.lora.a.shape[0]})"


class LoRADense(_Adapted, nn.Dense):  # type: ignore[misc]
    """A `Dense` with an adapter."""


class LoRACompactDense(_Adapted, CompactDense):  # type: ignore[misc]
    """A compact layer with an adapter, which is in float32."""


_ADAPTED_FORMS: dict[type, type] = {nn.Dense: LoRADense, CompactDense: LoRACompactDense}
COMPACT_FORMS[LoRADense] = LoRACompactDense


def add_lora(
    model: nn.Block,
    rank: int = 8,
    alpha: float | None = None,
    layers: str | Sequence[str] = ("query", "value"),
) -> ParameterDict:
    """Give some dense layers an adapter, and freeze all else. Returns the parameters that learn.

    `layers` are the ends of their paths, such as "query" or "layers.3.mlp.up". The scale is
    `alpha / rank`, and `alpha` is by default `2 * rank`.
    """
    rank = count("rank", rank)
    alpha = 2 * rank if alpha is None else alpha
    if not isinstance(alpha, numbers.Real) or not 0 < alpha < math.inf:
        raise ArgumentError(f"alpha must be a number above 0, not {alpha!r}")
    if _adapted(model):
        raise ArgumentError("this model has adapters already", "Call merge_lora first.")
    dense, chosen = _dense_layers(model), {}
    for name in [layers] if isinstance(layers, str) else list(layers) or [None]:
        found = {path: each for path, each in dense.items() if f".{path}".endswith(f".{name}")}
        if not found:
            names = ", ".join(dict.fromkeys(path.rpartition(".")[2] for path in dense))
            raise ArgumentError(f"no Dense layer is called {name!r}", f"There are: {names:.300}")
        chosen.update(found)
    _require_values(chosen)
    once = dict.fromkeys(chosen.values())  # a layer may have several paths
    return _attach(model, {layer: Adapter(layer, rank, float(alpha) / rank) for layer in once})


def save_lora(model: nn.Block, filename: PathLike) -> None:
    """Save the adapters alone, in any format that `save_parameters` writes."""
    _saving.save(filename, _parameters_of(_required(model)))


def load_lora(model: nn.Block, filename: PathLike) -> ParameterDict:
    """Load what `save_lora` wrote. A model that has no adapters gets them, as from `add_lora`."""
    saved, label = _saving.read(filename)
    adapters = {path: layer.lora for path, layer in _adapted(model).items()}
    new: dict[Any, Adapter] = {}
    if not adapters:
        dense = _dense_layers(model)
        dense = {path: layer for path, layer in dense.items() if f"{path}.lora.a" in saved}
        if not dense:
            raise _saving.LoadError(f"{label} has no adapters for the layers of this model")
        _require_values(dense)
        for path, layer in dense.items():
            rank = max((*saved[f"{path}.lora.a"].shape, 1)[0], 1)
            adapters[path] = new.setdefault(layer, Adapter(layer, rank, 1))
    try:
        options = _saving.Options(None, None, False, False, False, "current")
        _saving.load(_parameters_of(adapters), saved, label, options)
    except _saving.LoadError as error:
        error.hint = "Adapters fit the kind of model, and the layers, that they were made for."
        raise
    return _attach(model, new)


def merge_lora(model: nn.Block) -> None:
    """Add each adapter to its layer's weight, remove it, and unfreeze what `add_lora` froze.

    A compact layer becomes float32, since rounding could undo what it has learnt. A weight that
    was tied to another layer's becomes this layer's own.
    """
    _required(model)
    merged = {}
    for layer in dict.fromkeys(_adapted(model).values()):
        old = _weight_of(layer)
        a, b, scale = (p._tensors()[0].numpy() for p in layer.lora._reg_params.values())
        own = layer.widened()._tensor if isinstance(layer, CompactDense) else old._tensors()[0]
        name = old.name.removesuffix("codes").removesuffix("weight") + "weight"
        merged[layer] = Parameter(name, shape=old.shape, dtype=a.dtype)
        values = own.numpy() + scale * np.matmul(b, a)
        merged[layer]._place(from_numpy(values), list(old._copies))
    with uninterrupted():
        for layer, weight in merged.items():
            activation, bias = layer.late_act, layer._reg_params.get("bias")
            for name in ("lora", "late_act", "weight", "codes", "scales", "storage", "bias"):
                if name in vars(layer):
                    delattr(layer, name)
            layer.__class__ = nn.Dense
            layer.weight, layer.bias, layer.act = weight, bias, activation
        before = vars(model).pop("_before_lora", {})
        for path, _, parameter in named_parameters(model):
            parameter.grad_req = before.get(path, parameter.grad_req)


def _attach(model: nn.Block, adapters: dict[Any, Adapter]) -> ParameterDict:
    with uninterrupted():
        if adapters:
            vars(model)["_before_lora"] = {k: p.grad_req for k, _, p in named_parameters(model)}
            model.setattr("grad_req", "null")
        for layer, adapter in adapters.items():
            activation = layer.act
            del layer.act
            layer.__class__ = _ADAPTED_FORMS[type(layer)]
            layer.act, layer.lora, layer.late_act = None, adapter, activation
    return model.collect_params(r"(.*\.)?lora\.[ab]$")


def _weight_of(layer: Any) -> Parameter:
    return layer.codes if isinstance(layer, CompactDense) else layer.weight


def _dense_layers(model: nn.Block) -> dict[str, Any]:
    return {path[:-1]: block for path, block in walk(model) if type(block) in _ADAPTED_FORMS}


def _adapted(model: nn.Block) -> dict[str, Any]:
    if not isinstance(model, nn.Block):
        raise ArgumentError(f"the first argument is the model, not {model!r:.60}")
    adopt_held(model)
    return {path[:-1]: block for path, block in walk(model) if isinstance(block, _Adapted)}


def _required(model: nn.Block) -> dict[str, Adapter]:
    if not (adapted := _adapted(model)):
        raise ArgumentError("this model has no adapters", "Call add_lora or load_lora first.")
    return {path: layer.lora for path, layer in adapted.items()}


def _require_values(layers: dict[str, Any]) -> None:
    for path, layer in layers.items():
        if not _weight_of(layer)._copies:
            raise ArgumentError(
                f"{path} has no weights yet, so there is nothing to adapt",
                hint="Load the model, or initialize it and pass one batch through it.",
            )


def _parameters_of(adapters: dict[str, Adapter]) -> dict[str, Parameter]:
    return {
        f"{path}.lora.{name}": parameter
        for path, adapter in adapters.items()
        for name, parameter in adapter._reg_params.items()
    }
