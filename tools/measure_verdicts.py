"""Measure `w.shapes` and `w.gradients` as classifiers, on generated networks.

    python tools/measure_verdicts.py [shapes] [gradients] [--torch] [--count 1000] [--first 0] [-v]

Each network is judged twice: as it is, and with one slip planted at a random place.
With --torch, the networks are PyTorch modules.

false alarm     the unharmed network is not `ok`
false tick      the harmed network is `ok`
wrong culprit   the verdict names one cause, and it is not the place of the slip
named           the verdict's sentence names that place: as the cause, or as one of the
                first three candidates
named alone     it is the cause, with no other candidate

The exit status is 1 if there is a false tick or a false alarm, if over 1% have a wrong culprit,
or if under 90% are named.
"""

from __future__ import annotations

import argparse
import importlib
import sys
import warnings
from collections import Counter, defaultdict
from typing import Any

import faulty_gradients
import faulty_shapes

from tinyhybrid import gluon
from tinyhybrid import widgets as w

SCORES = ("false alarm", "false tick", "wrong culprit", "named", "named alone", "listed")


def place_of(node: str) -> str:
    """The outermost block of a node, or the name of an input."""
    return node.partition("/")[0].partition(".")[0]


def scores(unharmed: Any, harmed: Any, suspects: list[str], place: str) -> dict[str, int]:
    places = [place_of(node) for node in suspects]
    return {
        "false alarm": not unharmed.ok,
        "false tick": harmed.ok,
        "wrong culprit": len(places) == 1 and places != [place],
        "named": place in places[:3],
        "named alone": places == [place],
        "listed": place in places,
        "candidates": len(places),
    }


def judge_shapes(seed: int, torch: Any = None) -> tuple[Any, ...]:
    *networks, kind, place = torch.shapes_case(seed) if torch else faulty_shapes.case(seed)
    loss = torch.nn.CrossEntropyLoss() if torch else gluon.loss.SoftmaxCrossEntropyLoss()
    unharmed, harmed = (w.shapes(net, x, y, loss=loss) for net, x, y in networks)
    suspects = harmed.error.candidates if harmed.error else []
    ticked = {"ticked": unharmed.verdict.startswith("All shapes fit")}
    return kind, place, scores(unharmed, harmed, suspects, place) | ticked, (unharmed, harmed)


def judge_gradients(seed: int, torch: Any = None) -> tuple[Any, ...]:
    *networks, kind, place = torch.gradients_case(seed) if torch else faulty_gradients.case(seed)
    faulty_gradients.reseed()  # the views then draw what the ordinary backward pass drew
    unharmed, harmed = (w.gradients(net, x, **options) for net, x, options in networks)
    suspects = [each.node for each in (harmed.first_divergence, harmed.error) if each]
    ticked = {"ticked": unharmed.complete}
    return kind, place, scores(unharmed, harmed, suspects, place) | ticked, (unharmed, harmed)


JUDGES = {"shapes": judge_shapes, "gradients": judge_gradients}


def measure(
    view: str, seeds: range, verbose: bool = False, in_torch: bool = False
) -> dict[str, Counter[str]]:
    """The counts for each kind of slip, and under "all" their sums."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    torch = importlib.import_module("faulty_torch") if in_torch else None
    for seed in seeds:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as that a block which reads a value stays eager
            kind, place, found, reports = JUDGES[view](seed, torch)
        for key in (kind, "all"):
            counts[key].update(networks=1, **{name: int(value) for name, value in found.items()})
        faults = [name for name in SCORES[:3] if found[name]] + ["unnamed"] * (not found["named"])
        if verbose and faults:
            verdict = reports[not found["false alarm"]].verdict
            print(f"{seed}: {', '.join(faults)}; {kind} at {place}: {verdict}", flush=True)
    return counts


def passes(total: Counter[str]) -> bool:
    if total["false alarm"] or total["false tick"]:
        return False
    networks = total["networks"]
    return total["wrong culprit"] <= 0.01 * networks and total["named"] >= 0.9 * networks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("views", nargs="*", metavar="view", help="shapes or gradients")
    parser.add_argument("--count", type=int, default=1000, help="the number of networks")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--torch", action="store_true", help="judge PyTorch modules")
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="print each verdict that misses"
    )
    arguments, passed = parser.parse_args(), True
    if arguments.count < 1 or not JUDGES.keys() >= set(arguments.views):
        parser.error("the views are shapes and gradients, and the count is at least 1")
    for view in arguments.views or JUDGES:
        seeds = range(arguments.first, arguments.first + arguments.count)
        counts = measure(view, seeds, arguments.verbose, arguments.torch)
        columns = ["networks", *SCORES]
        print(f"{view:14}" + "".join(f"{column:>15}" for column in columns))
        for kind in (*faulty_shapes.KINDS, "all"):
            print(f"{kind:14}" + "".join(f"{counts[kind][column]:15}" for column in columns))
        total = counts["all"]
        print(f"Candidates in a verdict, on average: {total['candidates'] / arguments.count:.2f}.")
        print(f"Unharmed networks with every row checked: {total['ticked']}.\n")
        passed &= passes(total)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
