"""Layers whose weights are stored in 16 or 8 bits, and frozen. They still compute in float32."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import initializer
from ..._core.errors import ArgumentError, Error
from ..._core.ops.codes import BFLOAT16_BITS, INT8
from ..._core.spec import FLOAT32
from ..._core.tensor import from_numpy
from ..._mxnet.frontend.all_or_nothing import uninterrupted
from ..._mxnet.frontend.binder import for_any_kind
from ..._mxnet.frontend.checks import one_of
from ..._mxnet.operators.attrs import to_dtype
from .. import _naming
from .._adoption import adopt_held
from ..block import Block, HybridBlock
from ..parameter import Parameter
from ._basic import Embedding
from ._dense import Dense

CODE_TYPES = {"bfloat16": BFLOAT16_BITS, "int8": INT8}
_dense, _embedding = for_any_kind("_compact_dense"), for_any_kind("_compact_embedding")


def encode(weight: NDArray[Any], storage: str) -> dict[str, NDArray[Any]]:
    """The nearest `codes` to a matrix and, for int8, the `scales` of its rows."""
    weight = np.ascontiguousarray(weight, FLOAT32)
    if not np.isfinite(weight).all():
        raise ArgumentError(f"a weight with NaN or infinity cannot be stored as {storage}")
    if storage == "bfloat16":
        bits = weight.view(np.uint32)
        to_nearest_even = 0x7FFF + (bits >> 16 & 1)
        return {"codes": ((bits + to_nearest_even) >> 16).astype(BFLOAT16_BITS)}
    scales = np.maximum(np.abs(weight).max(axis=1) / 127, np.finfo(FLOAT32).tiny)
    return {"codes": np.rint(weight / scales[:, None]).astype(INT8), "scales": scales}


class _Compact(HybridBlock):
    """In place of `weight`, it has `codes` and perhaps `scales`."""

    codes: Parameter
    storage: str

    def widened(self) -> Any:
        """A float32 copy of the weight."""
        stored = [p.data() for name, p in self._reg_params.items() if name in ("codes", "scales")]
        rows = np.arange(self.codes.shape[0])
        return _embedding(stored[0]._wrap(from_numpy(rows, stored[0]._tensor.device)), *stored)

    @property
    def weight(self) -> Any:
        """There is none."""
        raise AttributeError(f"its weight is stored as {self.storage}: read it with .widened()")

    def cast(self, dtype: Any) -> None:
        if to_dtype(dtype) != FLOAT32:
            raise ArgumentError(f"a layer stored as {self.storage} computes in float32 only")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.codes.shape}, {self.storage})"


class CompactDense(_Compact):
    """What `compact` makes of a `Dense`."""

    _flatten: bool
    act: Any

    def hybrid_forward(
        self, F: Any, x: Any, codes: Any, scales: Any = None, bias: Any = None
    ) -> Any:
        y = _dense(x, codes, scales, flatten=self._flatten)
        y = y if bias is None else F.broadcast_add(y, bias)
        return y if self.act is None else self.act(y)


class CompactEmbedding(_Compact):
    """What `compact` makes of an `Embedding`."""

    def hybrid_forward(self, F: Any, x: Any, codes: Any, scales: Any = None) -> Any:
        return _embedding(x, codes, scales)


COMPACT_FORMS: dict[type, type] = {Dense: CompactDense, Embedding: CompactEmbedding}


class _OnlyLoaded(initializer.Initializer):
    def _init_weight(self, name: Any, array: Any) -> None:
        raise Error("compact weights are never learned", "Load them, or initialize before compact.")


def compact(net: Block, storage: str) -> None:
    """Store the weight of every `Dense` and `Embedding` in `net` as "bfloat16" or "int8".

    That takes a half or a quarter of the memory, and of the time to read it. These weights are
    frozen, but gradients pass through them to other layers. With int8, each row has its own scale.
    A network that has no values yet gets only the form, into which saved ones can be loaded.
    """
    one_of("storage", storage, *CODE_TYPES)
    adopt_held(net)
    forms = COMPACT_FORMS
    layers: dict[Any, str] = {b: path for path, b in _naming.walk(net) if type(b) in forms}
    stored: dict[Parameter, dict[str, Parameter]] = {}  # so that tied weights stay tied
    for layer, path in layers.items():
        if layer.weight._dtype != FLOAT32 or not layer.weight._shape_is_known:
            raise ArgumentError(
                f"{path}weight must be float32 and have a known shape, but is {layer.weight}",
                hint="Pass one batch through the network first.",
            )
        stored[layer.weight] = stored.get(layer.weight) or _stored(layer.weight, storage)
    with uninterrupted():
        for layer in layers:
            parameters = stored[layer.weight]
            del layer.weight
            layer.__class__, layer.storage = forms[type(layer)], storage
            for name, parameter in parameters.items():
                setattr(layer, name, parameter)


def _stored(weight: Parameter, storage: str) -> dict[str, Parameter]:
    def frozen(name: str, shape: Any, dtype: Any) -> Parameter:
        name = weight.name.removesuffix("weight") + name
        return Parameter(name, "null", shape, dtype, init=_OnlyLoaded(), differentiable=False)

    made = {"codes": frozen("codes", weight.shape, CODE_TYPES[storage])}
    if storage == "int8":
        made["scales"] = frozen("scales", weight.shape[:1], FLOAT32)
    if weight._copies or weight._deferred_init:
        for name, values in encode(weight._tensors()[0].numpy(), storage).items():
            made[name]._place(from_numpy(values), list(weight._copies))
    return made
