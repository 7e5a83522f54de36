"""The fully connected layer."""

from __future__ import annotations

import math
from typing import Any

from ..._mxnet.frontend.checks import count, size_or_unknown
from ..block import HybridBlock
from ._activations import activation_of


class Dense(HybridBlock):
    """A fully connected layer: `activation(x @ weight.T + bias)`.

    Parameters
    ----------
    units : int
        The number of outputs. The weight has shape (units, in_units).
    activation : str, optional
        As for `Activation`.
    flatten : bool
        If True, all axes but the first are inputs. If False, only the last one is.
    in_units : int
        The number of inputs. By default it is taken from the first batch.
    """

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: Any = "float32",
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_units: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._units, self._flatten = count("units", units), flatten
        self._in_units = size_or_unknown("in_units", in_units)
        shape = (self._units, self._in_units)
        self.weight = self._declare("weight", shape=shape, init=weight_initializer, dtype=dtype)
        self.bias = (
            self._declare("bias", shape=shape[:1], init=bias_initializer, dtype=dtype)
            if use_bias
            else None
        )
        self.act = activation_of(self, activation)

    def infer_shape(self, x: Any) -> None:
        features = x.shape[1:] if self._flatten else x.shape[-1:]
        self.weight.shape = (self._units, math.prod(features))

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        y = F.FullyConnected(
            x,
            weight,
            bias,
            num_hidden=self._units,
            no_bias=bias is None,
            flatten=self._flatten,
            name="fwd",
        )
        return y if self.act is None else self.act(y)

    def __repr__(self) -> str:
        units, inputs = self.weight.shape
        return f"{type(self).__name__}({inputs or None} -> {units}, {self.act or 'linear'})"
