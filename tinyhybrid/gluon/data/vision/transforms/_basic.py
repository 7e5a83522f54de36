"""Transforms that treat every image alike, and those that combine other transforms."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ....._core.errors import ArgumentError
from ....._mxnet.frontend.checks import probability
from ....._mxnet.frontend.handle import Handle
from ....._mxnet.operators import OPERATORS
from ...._block import Block
from ...._hybrid import HybridBlock
from ....nn import HybridSequential, Sequential
from ..._stacking import draws_of, on_batch, takes_batches

#: Where a transform belongs, in relation to `ToTensor`.
BEFORE, AFTER, ANYWHERE = "before", "after", "anywhere"


def is_as_shipped(block: Block) -> bool:
    """Is it certain that no subclass or hook of the user's expects to see single images?"""
    ours = type(block).__module__.startswith(__package__)
    return ours and not (block._forward_hooks or block._forward_pre_hooks)


class OperatorTransform(HybridBlock):
    """One operator with fixed settings, which are checked once, when the block is made."""

    _place = BEFORE

    def __init__(self, operator_name: str, **settings: Any) -> None:
        super().__init__()
        self._operator_name = operator_name
        self._settings = OPERATORS[operator_name].convert(settings)

    def hybrid_forward(self, F: Any, x: Handle, *args: Any) -> Any:
        y = x._call(OPERATORS[self._operator_name], (x,), self._settings)
        return (y, *args) if args else y

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self._settings.items())
        return f"{type(self).__name__}({settings})"


class _Batchable(OperatorTransform):
    def _takes_batches(self) -> bool:
        return is_as_shipped(self)


class Cast(_Batchable):
    """Convert to another dtype."""

    _place = ANYWHERE

    def __init__(self, dtype: Any = "float32") -> None:
        super().__init__("Cast", dtype=dtype)


class ToTensor(_Batchable):
    """Turn (height, width, channels) bytes into float32 (channels, height, width) in [0, 1].

    It divides by 255, or a uint16 image by 65,535.
    """

    def __init__(self) -> None:
        super().__init__("_image_to_tensor")


class Normalize(_Batchable):
    """`(x - mean) / std`, with one value or one for each channel. It goes after `ToTensor`."""

    _place = AFTER

    def __init__(self, mean: Any = 0.0, std: Any = 1.0) -> None:
        mean, std = (each.tolist() if hasattr(each, "tolist") else each for each in (mean, std))
        super().__init__("_image_normalize", mean=mean, std=std)


class Resize(_Batchable):
    """Resize to (width, height), or to a square. With `keep_ratio`, one size is the short side.

    `interpolation` is 0 (nearest), 1 (linear), 2 (cubic), 3 (area) or 4 (Lanczos).
    """

    def __init__(self, size: Any, keep_ratio: bool = False, interpolation: int = 1) -> None:
        super().__init__("_image_resize", size=size, keep_ratio=keep_ratio, interp=interpolation)


class _Function(Block):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self._function = function

    def forward(self, *args: Any) -> Any:
        return self._function(*args)


def as_block(transform: Any) -> Block:
    if isinstance(transform, type) or not callable(transform):
        raise ArgumentError(
            f"a transform is a function or a block like ToTensor(), not {transform}"
        )
    return transform if isinstance(transform, Block) else _Function(transform)


def _steps(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        if type(block) in (Compose, HybridCompose, RandomApply, HybridRandomApply):
            yield from _steps(block._children.values())
        else:
            yield block


def _check_order(blocks: Iterable[Block]) -> None:
    """Refuse a transform on the wrong side of `ToTensor`. A small image's shape would not tell."""
    to_tensor, too_early = False, None
    for step in _steps(blocks):
        name, place = type(step).__name__, getattr(step, "_place", BEFORE)
        if not type(step).__module__.startswith(__package__) or isinstance(step, _Function):
            to_tensor, too_early = False, None  # the user's own step may move the channels
        elif to_tensor and place == BEFORE:
            raise ArgumentError(
                f"{name} needs (height, width, channels), but ToTensor has put the channels first",
                hint="Once is enough." if name == "ToTensor" else f"Put {name} before ToTensor.",
            )
        elif isinstance(step, ToTensor):
            if too_early:
                raise ArgumentError(
                    f"{too_early} needs (channels, height, width)",
                    hint=f"Put ToTensor before {too_early}.",
                )
            to_tensor = True
        elif place == AFTER:
            too_early = name


class _Chain(Block):
    """What `Compose` and `HybridCompose` add to a Sequential."""

    def __init__(self, transforms: Iterable[Any] = ()) -> None:
        super().__init__()
        if not isinstance(transforms, Iterable):
            raise ArgumentError(f"{type(self).__name__} needs a list of transforms")
        for transform in transforms:
            self.register_child(as_block(transform))

    def register_child(self, block: Block, *args: Any, **kwargs: Any) -> None:
        _check_order([*self._children.values(), block])
        super().register_child(block, *args, **kwargs)

    def _takes_batches(self) -> bool:
        if not (is_as_shipped(self) and all(map(takes_batches, self._children.values()))):
            return False
        # Two steps on one generator take turns at each image, and in a batch they would not.
        return len(set(self._draws_from)) == len(self._draws_from)

    @property
    def _draws_from(self) -> tuple[str, ...]:
        return sum(map(draws_of, self._children.values()), ())

    def _on_each(self, images: Any) -> Any:
        for step in self._children.values():
            images = on_batch(step, images)
        return images


class Compose(_Chain, Sequential):
    """Apply a list of transforms, or plain functions, one after another."""


class HybridCompose(_Chain, HybridSequential):
    """A `Compose` of hybrid transforms, which can be compiled or be part of a network."""


class RandomApply(Block):
    """With probability `p`, apply a transform or a list of them."""

    def __init__(self, transforms: Any, p: float = 0.5) -> None:
        super().__init__()
        is_list = isinstance(transforms, (list, tuple))
        self.transforms = Compose(transforms) if is_list else as_block(transforms)
        self.p = probability("p", p)

    def forward(self, *args: Any) -> Any:
        if random.random() < self.p:
            return self.transforms(*args)
        return args[0] if len(args) == 1 else args


class HybridRandomApply(HybridBlock):
    """A `RandomApply` that can be compiled, for hybrid transforms that keep shape and dtype."""

    def __init__(self, transforms: Any, p: float = 0.5) -> None:
        super().__init__()
        is_list = isinstance(transforms, (list, tuple))
        self.transforms = HybridCompose(transforms) if is_list else as_block(transforms)
        self.p = probability("p", p)

    def hybrid_forward(self, F: Any, x: Handle, *args: Any) -> Any:
        y = x._call(OPERATORS["_image__either"], (self.transforms(x), x), {"p": self.p})
        return (y, *args) if args else y
