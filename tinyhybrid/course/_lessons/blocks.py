"""Lesson 4: three networks to repair."""

from __future__ import annotations

from typing import Any

from ... import datasets
from ... import ndarray as nd
from ...gluon import nn
from .._exercise import exercise, require
from .._networks import chain, parameter_count, scores_of


def _judge(net: Any, wanted: int, hint: str) -> str:
    scores_of(net, nd.array(datasets.digits()[0][:7]))
    count = parameter_count(net)
    require(count == wanted, f"It runs, but has {count:,} parameters, not {wanted:,}. {hint}")
    return f"It gives ten scores for each digit, with {count:,} parameters."


def _hidden(units: int = 64) -> Any:
    return nn.Dense(units, activation="relu")


def _convolutional(kernel_size: int, padding: int) -> Any:
    return chain(
        nn.Conv2D(8, 3, activation="relu"),
        nn.MaxPool2D(2),
        nn.Conv2D(16, kernel_size, padding=padding, activation="relu"),
        nn.GlobalAvgPool2D(),
        nn.Dense(10),
    )


@exercise
def first(net: Any) -> str:
    return _judge(net, 2410, "Keep the 32 hidden units, and change what the next layer expects.")


@exercise
def second(net: Any) -> str:
    return _judge(net, 3466, "Keep the kernels' sizes, and make room for them instead.")


@exercise
def third(net: Any) -> str:
    return _judge(net, 13130, "Does each hidden layer have weights of its own?")
