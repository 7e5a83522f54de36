"""Relatives of ReLU that are layers of their own."""

from __future__ import annotations

import math
from typing import Any

from ... import initializer
from ..._core.errors import ArgumentError
from ..._mxnet.frontend.checks import one_of
from ..block import HybridBlock

_FIRST_SLOPE = initializer.Constant(0.25)
_FIRST_SLOPE._is_default = True


class LeakyReLU(HybridBlock):
    """`x` above 0, and `alpha * x` below."""

    def __init__(self, alpha: float, **kwargs: Any) -> None:
        if alpha < 0:
            raise ArgumentError(f"the slope alpha cannot be negative, but is {alpha}")
        super().__init__(**kwargs)
        self._alpha = alpha

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.LeakyReLU(x, act_type="leaky", slope=self._alpha, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._alpha})"


class PReLU(HybridBlock):
    """A `LeakyReLU` that learns its slope: one for all channels, or one for each."""

    def __init__(self, alpha_initializer: Any = None, in_channels: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        init = _FIRST_SLOPE if alpha_initializer is None else alpha_initializer
        self.alpha = self._declare("alpha", shape=(in_channels,), init=init)

    def infer_shape(self, x: Any) -> None:
        self.alpha.shape = x.shape[1:2] or x.shape

    def hybrid_forward(self, F: Any, x: Any, alpha: Any) -> Any:
        return F.LeakyReLU(x, alpha, act_type="prelu", name="fwd")


class ELU(HybridBlock):
    """`x` above 0, and `alpha * (exp(x) - 1)` below."""

    def __init__(self, alpha: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._alpha = alpha

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.LeakyReLU(x, act_type="elu", slope=self._alpha)


class SELU(HybridBlock):
    """An `ELU`, scaled so that activations keep a mean of 0 and a variance of 1."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.LeakyReLU(x, act_type="selu", name="fwd")


class GELU(HybridBlock):
    """`x` times the probability that a standard normal number is below `x`.

    With `approximation="tanh"` it is `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)))`,
    as in GPT-2.
    """

    def __init__(
        self, prefix: Any = None, params: Any = None, *, approximation: str = "erf", **unknown: Any
    ) -> None:
        if prefix in ("erf", "tanh"):  # MXNet 2 takes the approximation first
            prefix, approximation = None, prefix
        super().__init__(prefix, params, **unknown)
        self._approximation = one_of("approximation", approximation, "erf", "tanh")

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        if self._approximation == "erf":
            return F.LeakyReLU(x, act_type="gelu", name="fwd")
        near = F.clip(x, a_min=-20, a_max=20)  # further out, the cube could overflow
        # (1 + tanh(u)) / 2 is sigmoid(2u), which keeps its digits below 0.
        return x * F.sigmoid(near * (near * near * 0.044715 + 1) * math.sqrt(8 / math.pi))


class Swish(HybridBlock):
    """`x * sigmoid(beta * x)`."""

    def __init__(self, beta: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._beta = beta

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x * F.sigmoid(x * self._beta, name="fwd")


class SiLU(HybridBlock):
    """`x * sigmoid(x)`."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x * F.sigmoid(x)
