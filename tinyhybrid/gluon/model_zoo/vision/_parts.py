"""What the models share: small builders, and the catalogue of names."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ...._mxnet.frontend.checks import one_of
from ... import nn
from ...block import Block, HybridBlock
from ...contrib.nn import HybridConcurrent
from .._pretrained import load_pretrained

MODELS: dict[str, Callable[..., Any]] = {}


def chain(*blocks: Block, prefix: str = "") -> nn.HybridSequential:
    """Blocks in a row. With no prefix, it leaves no trace in the names of their parameters."""
    net = nn.HybridSequential(prefix=prefix)
    net.add(*blocks)
    return net


def branches(*blocks: Block, prefix: str = "") -> HybridConcurrent:
    """Blocks side by side, whose output channels are joined."""
    net = HybridConcurrent(axis=1, prefix=prefix)
    net.add(*blocks)
    return net


def norm_maker(norm_layer: Any, norm_kwargs: Any) -> Callable[..., Block]:
    """A function that makes one normalisation layer, from a model's two arguments for that."""
    return lambda **own: (norm_layer or nn.BatchNorm)(**{**own, **(norm_kwargs or {})})


def relu() -> nn.Activation:
    return nn.Activation("relu")


class Classifier(HybridBlock):
    """`features` describes an image, and `output` turns that into a score for each class."""

    features: Any
    output: Any

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self.output(self.features(x))


def choose(table: dict[Any, Any], key: Any, what: str) -> Any:
    return table[one_of(what, key, *table)]


def finish(
    build: Callable[..., Any],
    name: str,
    pretrained: bool = False,
    ctx: Any = None,
    root: Any = None,
    device: Any = None,
    **kwargs: Any,
) -> Any:
    """Build a network from `kwargs`, and if asked load the weights that go by `name`."""
    net = build(**kwargs)
    if pretrained:
        load_pretrained(net, name, ctx, device, root)
    return net


def listed(name: str, get: Callable[..., Any], *settings: Any, **defaults: Any) -> Any:
    """Put a model in the catalogue, and give the function that builds it."""

    def model(
        pretrained: bool = False,
        ctx: Any = None,
        root: Any = None,
        device: Any = None,
        **kwargs: Any,
    ) -> HybridBlock:
        options = {**defaults, **kwargs}
        return get(*settings, pretrained=pretrained, ctx=ctx, root=root, device=device, **options)

    # As it is exported, so that pickle finds it: "mobilenetv2_0.5" is `mobilenet_v2_0_5`.
    model.__name__ = model.__qualname__ = re.sub(r"(?<=[a-z])v(?=\d)", "_v", name).replace(".", "_")
    model.__module__ = __package__
    model.__doc__ = f"""Build {name}. Other arguments, such as `classes`, go to its class.

    With `pretrained`, trained weights are loaded onto `ctx` (or `device`) from the folder `root`,
    which by default is `~/.mxnet/models`. If there are none, that is an error.
    """
    MODELS[name] = model
    return model
