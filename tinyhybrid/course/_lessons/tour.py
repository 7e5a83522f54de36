"""The tour: reading a view, counting right answers, and a smaller network."""

from __future__ import annotations

from typing import Any

from ... import datasets
from ... import ndarray as nd
from .._exercise import Prediction, call, close, compare_number, exercise, numbers, require
from .._networks import parameter_count, scores_of
from .blocks import zeroed_copy

wider = Prediction(
    "grows a little",
    "The count goes from 61,706 to 64,262. Only the two convolutions grow, and they hold few of "
    "the parameters. `dense1` still reads 400 numbers.",
    choices=("stays the same", "grows a little", "about doubles"),
)
negatives = Prediction(
    8,
    "Blind guessing would get about 10%. Every training image had a background of "
    "0, and a network learns only what its examples show.",
    within=10,
)


@exercise
def sizes(found: Any) -> str:
    shapes = {"conv1": (6, 28, 28), "pool1": (6, 14, 14), "conv2": (16, 10, 10)}
    require(
        isinstance(found, dict) and set(found) == set(shapes),
        'Hand in a dict with the keys "conv1", "pool1" and "conv2".',
    )
    for layer, (count, rows, columns) in shapes.items():
        got, size = numbers(found[layer], layer), count * rows * columns
        require(got.size == 1, f"For {layer}, multiply the sizes together to get one number.")
        hints = {
            8 * size: "is for all 8 images. Leave out the first size of the shape.",
            rows * columns: f"is one grid, but the layer makes {count} grids from each image.",
            count: "is the number of grids. Each holds many numbers.",
            count + rows + columns: "is the sum of the sizes. Multiply them.",
        }
        otherwise = "is not right. Read its shape in the graph, and multiply the last three sizes."
        hint = hints.get(got.item(), otherwise)
        require(got.item() == size, f"For {layer}, {got.item():g} {hint}")
    return "Pooling keeps a quarter of the numbers, since it halves both rows and columns."


@exercise
def fraction_right(function: Any) -> str:
    scores = [[1, 7, 2], [-3, -5, -4], [0, 4, 9], [6, 2, 3], [5, 8, 4], [3, 1, 0], [-2, -6, -1]]
    cases = ([1, 0, 2, 0, 2, 2, 2], [0, 0, 2, 1, 0, 2, 1], [1, 0, 2])
    best, worst = ([row.index(pick(row)) for row in scores] for pick in (max, min))

    def fractions(guesses: list[int]) -> list[float]:
        return [sum(map(int.__eq__, guesses, labels)) / len(labels) for labels in cases]

    right = fractions(best)
    results = [
        call(function, [list(row) for row in scores[: len(labels)]], list(labels))
        for labels in cases
    ]
    got = [number for each in results for number in numbers(each).flat]
    hints = {
        "That is how many are right. Divide by the number of images.": [5, 2, 3],
        "That is a percentage. Return a fraction, from 0 to 1.": [100 * each for each in right],
        "That is the fraction that is wrong.": [1 - each for each in right],
        "The answer is the class with the highest score, not the lowest.": fractions(worst),
        "You get 0 each time. Compare the label with the place of the highest score, not with "
        "that score itself, and divide with `/`.": [0, 0, 0],
    }
    for sentence, values in hints.items():
        require(not close(got, values), sentence)
    for labels, result, expected in zip(cases, results, right, strict=True):
        what = f"for the scores {scores[: len(labels)]} and the labels {labels}, the result"
        compare_number(result, expected, what)
    return "That fraction is called the accuracy."


@exercise
def small_network(net: Any) -> str:
    images, labels = (nd.array(each).astype("float32") for each in datasets.fashion_mnist(False)[:])
    images = images.transpose((0, 3, 1, 2)) / 255
    twin = zeroed_copy(net)
    scores_of(twin, images[:7])
    count = parameter_count(twin)
    require(count < 20_000, f"It has {count:,} parameters. `w.shapes` shows where they are.")
    require(
        all(0 not in each.shape for each in net.collect_params().values()),
        "It is small enough, but has not seen an image yet. Train it with `train`.",
    )
    accuracy = (scores_of(net, images).argmax(axis=1) == labels).mean().asscalar()
    advice = (
        "Guessing gets 10%. Has it been trained since it was made?"
        if accuracy < 0.2
        else "Train it for more epochs, or let more numbers through its narrowest layer."
    )
    require(accuracy >= 0.75, f"It is small enough, but gets {accuracy:.1%} right. {advice}")
    return f"It gets {accuracy:.1%} right with {count:,} parameters."
