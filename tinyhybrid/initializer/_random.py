"""Initialisers that draw random numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core.ops import random
from .._core.state import using
from .._mxnet.frontend.checks import one_of
from ._base import Initializer, channels_first, needs_axes, register


def _draw(array: Any, scale: float, uniform: bool) -> None:
    """Fill evenly from `-scale` to `scale`, or normally with that standard deviation."""
    with using(device=array._tensor.device):
        if uniform:
            array._store(random.uniform(array.shape) * (2 * scale) - scale)
        else:
            array._store(random.normal(array.shape) * scale)


@register
class Uniform(Initializer):
    """Draw evenly from `-scale` to `scale`."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, name: str, array: Any) -> None:
        _draw(array, self.scale, uniform=True)


@register
class Normal(Initializer):
    """Draw from the normal distribution with mean 0 and standard deviation `sigma`."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, name: str, array: Any) -> None:
        _draw(array, self.sigma, uniform=False)


@register
class Xavier(Initializer):
    """Draw at the scale `sqrt(magnitude / fan)`, which keeps signals the same size in each layer.

    Parameters
    ----------
    rnd_type : {"uniform", "gaussian"}
        Whether the scale is the bound of an even draw, or the standard deviation of a normal one.
    factor_type : {"avg", "in", "out"}
        The fan is how many inputs feed one output, how many outputs one input feeds, or the mean.
        As is usual, a convolution's outputs are counted over all its groups.
    """

    def __init__(
        self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3
    ) -> None:
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type = one_of("rnd_type", rnd_type, "uniform", "gaussian")
        self.factor_type = one_of("factor_type", factor_type, "avg", "in", "out")
        self.magnitude = float(magnitude)

    def _init_weight(self, name: str, array: Any) -> None:
        needs_axes(self, name, array, 2)
        outputs, inputs, *kernel = channels_first(name, array.shape)
        channels = {"avg": (inputs + outputs) / 2, "in": inputs, "out": outputs}[self.factor_type]
        scale = math.sqrt(self.magnitude / (channels * math.prod(kernel) or 1))
        _draw(array, scale, uniform=self.rnd_type == "uniform")


@register
class MSRAPrelu(Xavier):
    """He et al.'s normal draw, for a ReLU whose slope below 0 is `slope`."""

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("gaussian", factor_type, 2 / (1 + slope**2))
        self._kwargs = {"factor_type": factor_type, "slope": slope}


@register
class Orthogonal(Initializer):
    """`scale` times the orthogonal matrix that is nearest to a "uniform" or "normal" draw."""

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        super().__init__(scale=scale, rand_type=rand_type)
        self.scale, self.rand_type = scale, one_of("rand_type", rand_type, "uniform", "normal")

    def _init_weight(self, name: str, array: Any) -> None:
        needs_axes(self, name, array, 1)
        _draw(array, 1, uniform=self.rand_type == "uniform")
        matrix = array.asnumpy().reshape(len(array), -1).astype(np.float64)
        left, _, right = np.linalg.svd(matrix, full_matrices=False)
        array[...] = self.scale * (left @ right).reshape(array.shape)
