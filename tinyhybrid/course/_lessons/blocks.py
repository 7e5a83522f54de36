"""Lesson 4: repairing networks, reshaping, and a block of one's own."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from ... import autograd, datasets, gluon
from ... import ndarray as nd
from ...base import MXNetError
from .._exercise import Prediction, call, close, compare, exercise, numbers, require
from .._networks import parameter_count, scores_of

deferred = Prediction(
    (5, 14),
    "It has a row for each of the 5 outputs. The first axis of the input is the batch, and the "
    "others are flattened to 2 · 7 inputs.",
)
codes = Prediction(
    (80, 2, 4),
    "-3 merges 10 and 8 into 80. Then -4 splits the last 8 into 2 and what is left over.",
)
shared = Prediction(
    4,
    "The layer for the halves has one weight and one bias, however often it is used. Its two "
    "uses are a fan-out, so their gradients add. `scores` has the other two arrays.",
)


def zeroed_copy(net: Any) -> Any:
    """A copy to experiment on. Its first call draws none of the student's random numbers."""
    require(isinstance(net, gluon.Block), f"Hand in a network, not {type(net).__name__}.")
    twin = copy.deepcopy(net)
    for parameter in twin.collect_params().values():
        parameter.initialize("zeros", force_reinit=True)
    return twin


def _require_activations(twin: Any, images: Any) -> None:
    """Set one layer's bias to -2, -1 and 1, and see what the scores do."""
    biases = {}
    for name, parameter in twin.collect_params().items():
        size = parameter.data().size // parameter.shape[0]
        if len(parameter.shape) == 1:
            biases[name] = parameter
        # With biases of 1 and small weights, every other layer stays above 0.
        parameter.set_data(nd.full(parameter.shape, 1 if name in biases else 0.1 / size))
    # The last layer comes first, since a softmax there would hide all the others.
    for name, bias in sorted(biases.items(), key=lambda each: each[1].shape != (10,)):
        scores = {}
        for value in (-2, -1, 1):
            bias.set_data(nd.full(bias.shape, value))
            scores[value] = numbers(twin(images))
        layer = f"layer `{name.removesuffix('bias').rstrip('._')}`"
        if bias.shape == (10,):
            require(
                close(scores[-1] - scores[-2], np.ones_like(scores[1])),
                f"Scores may be any numbers, so {layer}, the last, should have no activation.",
            )
        else:
            require(
                (scores[-2] == scores[-1]).all(),
                f"There is no ReLU on {layer}: its negative sums still change the scores.",
            )
            require((scores[1] != scores[-1]).any(), f"The scores do not depend on {layer}.")


def _judge(net: Any, wanted: int, hints: dict[int, str], otherwise: str) -> str:
    twin, images = zeroed_copy(net), nd.array(datasets.digits()[0][:7])
    scores_of(twin, images)
    count = parameter_count(twin)
    hint = hints.get(count, otherwise)
    require(count == wanted, f"It runs, but has {count:,} parameters, not {wanted:,}. {hint}")
    _require_activations(twin, images)
    return f"It gives ten scores for each digit, with {count:,} parameters."


@exercise
def first(net: Any) -> str:
    hints = {4810: "Keep the 32 hidden units, and change what the next layer expects."}
    return _judge(net, 2410, hints, "It needs 32 hidden units, then 10 scores, each with a bias.")


@exercise
def second(net: Any) -> str:
    """Lesson 7 sets this one."""
    otherwise = (
        "Keep 8 filters of size 3, then 16 of size 5, and a dense layer that gets 16 numbers. "
        "There is a way to make room for a filter that adds no parameters."
    )
    return _judge(net, 3466, {}, otherwise)


@exercise
def third(net: Any) -> str:
    hints = {
        count: f"That is enough for {layers} of 64 units. A layer that is used again adds none."
        for count, layers in ((4810, "one hidden layer"), (8970, "two hidden layers"))
    }
    otherwise = "It needs three hidden layers of 64 units, then 10 scores, each with a bias."
    return _judge(net, 13130, hints, otherwise)


@exercise
def shrink(function: Any) -> str:
    for n, rows, columns in ((2, 8, 8), (3, 4, 6)):
        x = np.random.default_rng(0).integers(20, size=(n, rows, columns)).astype(float)
        squares, shape = x.reshape(n, rows // 2, 2, -1, 2), (n, rows // 2, columns // 2)
        hints = {
            "Those are the squares' sums. Take their means.": squares.sum((2, 4)),
            "Those are the squares' largest pixels. Take their means.": squares.max((2, 4)),
            "You kept one pixel of each square. Take the mean of all four.": x[:, ::2, ::2],
            "You averaged four pixels that follow each other in reading order. A square has two "
            "from one row, and two from the next.": x.reshape(*shape, 4).mean(3),
            "You averaged pixels that are half an image apart. When you split an axis, the 2 "
            "comes last.": x.reshape(n, 2, rows // 2, 2, -1).mean((1, 3)),
        }
        what = f"the result for an input of shape {x.shape}"
        compare(call(function, nd.array(x)), squares.mean((2, 4)), what, hints)
    return "It works for any even size. Lesson 7 calls this pooling."


@exercise
def squeeze(block_class: Any) -> str:
    require(isinstance(block_class, type), "Hand in the class itself, without calling it.")
    mean, x = np.array([1.0, -2, 3]), np.array([[2.0, 0, 1], [-1, 1, 4], [4, -3, 3], [0, 0, 0]])
    weight = np.array([[1.0, 2, -1], [0.5, -1, 2]])
    block = block_class(nd.array(mean), 2)
    require(isinstance(block, gluon.Block), "The class must inherit from `gluon.HybridBlock`.")
    parameters = set(block.collect_params().values())
    trained = [each for each in parameters if each.grad_req != "null"]
    for each in parameters:
        each.initialize("zeros" if each in trained else None, force_reinit=True)
    call(block, nd.array(x))
    shapes = sorted(each.shape for each in trained)
    require(
        shapes == [(2, 3)],
        "With 3 inputs and 2 units, the block should train one `Parameter`, of shape (2, 3). "
        f"Yours trains {' and '.join(map(str, shapes)) or 'none'}.",
    )
    require(len(parameters) > 1, "Keep the mean in a `gluon.Constant`, so that it is saved too.")
    trained[0].set_data(nd.array(weight))
    with autograd.record():
        result = block(nd.array(x))

    def through(centred: np.ndarray) -> np.ndarray:
        return np.maximum(centred @ weight.T, 0) @ weight

    linear = (x - mean) @ weight.T @ weight
    hints = {
        "The ReLU is missing.": linear + mean,
        "The ReLU belongs between the two products, not after them.": np.maximum(linear, 0) + mean,
        "Add the mean back at the end.": through(x - mean),
        "Subtract the mean at the start.": through(x) + mean,
        "The mean is not used. Subtract it first, and add it back last.": through(x),
        "That is h. Go on to y.": np.maximum((x - mean) @ weight.T, 0),
    }
    what = f"the output for x = {x.tolist()}, W = {weight.tolist()} and mean = {mean.tolist()}"
    compare(result, through(x - mean) + mean, what, hints)

    hidden = np.maximum((x - mean) @ weight.T, 0)
    expected = hidden.sum(0)[:, None] + ((hidden > 0) * weight.sum(1)).T @ (x - mean)
    try:
        result.backward()
        reaches = close(trained[0].grad(), expected)
    except (AttributeError, MXNetError):  # not one of our arrays, or not on the tape
        reaches = False
    require(
        reaches,
        "The output is right, but the gradient of W is not. The tape must see both uses of W, so "
        "do not detach it or go through NumPy.",
    )
    return "One weight is used twice, and its gradient is the sum of both uses."
