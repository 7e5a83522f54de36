"""Inception v3 (Szegedy et al., 2015): branches with filters of several shapes, side by side."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import nn
from ...block import HybridBlock
from ._parts import Classifier, branches, chain, finish, listed, relu


def _conv(channels: int, kernel: Any = 1, stride: int = 1, pad: bool = True) -> HybridBlock:
    """Unless it has a stride or `pad` is False, it keeps the image's size."""
    sides = kernel if isinstance(kernel, tuple) else (kernel, kernel)
    padding = [side // 2 for side in sides] if pad and stride == 1 else 0
    conv = nn.Conv2D(channels, sides, stride, padding, use_bias=False)
    return chain(conv, nn.BatchNorm(epsilon=0.001), relu())


def _smoothed(channels: int) -> HybridBlock:
    return chain(nn.AvgPool2D(3, 1, 1), _conv(channels))


def _mix_squares(pooled: int) -> list[HybridBlock]:
    return [
        chain(_conv(64)),
        chain(_conv(48), _conv(64, 5)),
        chain(_conv(64), _conv(96, 3), _conv(96, 3)),
        _smoothed(pooled),
    ]


def _halve_first() -> list[HybridBlock]:
    return [
        chain(_conv(384, 3, 2)),
        chain(_conv(64), _conv(96, 3), _conv(96, 3, 2)),
        chain(nn.MaxPool2D(3, 2)),
    ]


def _mix_lines(n: int) -> list[HybridBlock]:
    """A row and then a column of 7 see as far as 7 by 7 does, at 14 weights and not 49."""
    row, column = (1, 7), (7, 1)
    return [
        chain(_conv(192)),
        chain(_conv(n), _conv(n, row), _conv(192, column)),
        chain(_conv(n), _conv(n, column), _conv(n, row), _conv(n, column), _conv(192, row)),
        _smoothed(192),
    ]


def _halve_again() -> list[HybridBlock]:
    return [
        chain(_conv(192), _conv(320, 3, 2)),
        chain(_conv(192), _conv(192, (1, 7)), _conv(192, (7, 1)), _conv(192, 3, 2)),
        chain(nn.MaxPool2D(3, 2)),
    ]


def _mix_forks() -> list[HybridBlock]:
    def fork() -> HybridBlock:
        return branches(chain(_conv(384, (1, 3))), chain(_conv(384, (3, 1))))

    return [
        chain(_conv(320)),
        chain(chain(_conv(384)), fork()),
        chain(chain(_conv(448), _conv(384, 3)), fork()),
        _smoothed(192),
    ]


class Inception3(Classifier):
    """Inception v3, for 299 by 299 images."""

    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(_conv(32, 3, 2), _conv(32, 3, pad=False), _conv(64, 3))
            self.features.add(nn.MaxPool2D(3, 2), _conv(80), _conv(192, 3, pad=False))
            self.features.add(nn.MaxPool2D(3, 2))
            for number, channels in enumerate((32, 64, 64), start=1):
                self._add_module(f"A{number}_", _mix_squares, channels)
            self._add_module("B_", _halve_first)
            for number, channels in enumerate((128, 160, 160, 192), start=1):
                self._add_module(f"C{number}_", _mix_lines, channels)
            self._add_module("D_", _halve_again)
            self._add_module("E1_", _mix_forks)
            self._add_module("E2_", _mix_forks)
            self.features.add(nn.AvgPool2D(8), nn.Dropout(0.5))
            self.output = nn.Dense(classes)

    def _add_module(self, prefix: str, make: Callable[..., list[HybridBlock]], *sizes: int) -> None:
        module = branches(prefix=prefix)
        with module.name_scope():
            module.add(*make(*sizes))
        self.features.add(module)


inception_v3 = listed("inceptionv3", finish, Inception3, "inceptionv3")
