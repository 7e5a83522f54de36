"""Control flow in symbols, and how MXNet's files wire a node to the graphs that it holds.

Our graphs take all the inputs of their node. MXNet's take only those that they use, and settings
that end in `_locs` say which is which.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..._core.graph import Graph
from ..._core.node import GraphNode
from ..._core.tensor import Tensor
from ..._files.reader import FormatError
from ..operators.attrs import converter_for
from .nodes import closed, node_of, variable

CONTROL = {"_foreach": 1, "_while_loop": 2, "_cond": 3}  # how many subgraphs each has in a file
NUMPY_NOTE = "__np_slices__"  # on a `_foreach` for which an element of a vector has no axes

#: Builds subgraph number k on the given tensors, one for each of its variables. Gives its heads.
Build = Callable[[int, Sequence[Tensor]], Sequence[Tensor]]
#: Writes a graph, keeping the given inputs even if they are unused. Gives the positions of the
#: inputs that became its variables.
Write = Callable[[Graph, Sequence[int]], list[int]]


def bodies_of(node: GraphNode) -> list[tuple[Graph, list[int]]]:
    """Each graph that `node` holds, and for each of its inputs the position of the node's."""
    graphs = [value for value in node.attrs.values() if isinstance(value, Graph)]
    count = len(node.inputs)
    return [(graph, list(range(count - len(graph.inputs), count))) for graph in graphs]


@functools.lru_cache(256)
def _integers(text: str) -> tuple[int, ...]:
    return converter_for("Shape")[0](text)


def read_control(
    op: str, settings: Mapping[str, str], inputs: Sequence[Tensor], build: Build
) -> tuple[list[Tensor], dict[str, Any]]:
    """The inputs and attributes of our operator."""

    def numbers(key: str, limit: int | None = len(inputs)) -> tuple[int, ...]:
        try:
            found = _integers(settings[key])
        except (KeyError, TypeError, ValueError, OverflowError):
            raise FormatError(f"{key} must be given, as integers") from None
        if any(number < 0 or (limit is not None and number >= limit) for number in found):
            raise FormatError(f"{key} is out of range: {found}")
        return found

    def graph(number: int, own: Sequence[Tensor], feeds: Sequence[int]) -> Graph:
        return closed(own, build(number, [own[position] for position in feeds]))

    def fresh(positions: Sequence[int]) -> list[Tensor]:
        return [variable(node_of(inputs[position]).name) for position in positions]

    if op == "_foreach":
        data, states, rest = map(numbers, ["in_data_locs", "in_state_locs", "remain_locs"])
        places = [*data, *states, *rest]
        if sorted(places) != list(range(len(inputs))) or not data:
            raise FormatError("its inputs do not feed each variable of its body once")
        body = graph(0, fresh(range(len(inputs))), sorted(places, key=places.__getitem__))
        attrs = {"body": body, "num_data": len(data), "num_states": len(states)}
        _check_outputs(body, len(states))
        return list(inputs), {**attrs, "legacy": NUMPY_NOTE not in settings}
    if op == "_cond":
        (predicate, *extra) = build(0, [inputs[k] for k in numbers("cond_input_locs")])
        arms = numbers("then_input_locs"), numbers("else_input_locs")
        used = sorted({*arms[0], *arms[1]})
        place = {position: index for index, position in enumerate(used)}
        then, other = (graph(1 + i, fresh(used), [place[k] for k in arms[i]]) for i in (0, 1))
        if extra or len(then.outputs) != len(other.outputs):
            raise FormatError("it needs one condition, and as many outputs from each branch")
        return [predicate, *[inputs[k] for k in used]], {"then_graph": then, "else_graph": other}
    tested, fed = numbers("cond_input_locs"), numbers("func_input_locs")
    holders = numbers("func_var_locs", len(fed))
    state_of = {holder: index for index, holder in enumerate(holders)}
    initial = {fed[holder]: index for index, holder in enumerate(holders)}
    others = {k for v, k in enumerate(fed) if v not in state_of} | (set(tested) - set(initial))
    order = [*[fed[holder] for holder in holders], *sorted(others)]
    place = {position: index for index, position in enumerate(order)}
    test = graph(0, fresh(order), [initial.get(k, place[k]) for k in tested])
    body = graph(1, fresh(order), [state_of.get(v, place[k]) for v, k in enumerate(fed)])
    _check_outputs(body, len(holders))
    limit = numbers("max_iterations", None)
    if len(limit) != 1:
        raise FormatError("max_iterations must be one integer")
    attrs = {"cond": test, "body": body, "num_states": len(holders), "max_iterations": limit[0]}
    return [inputs[k] for k in order], attrs


def _check_outputs(body: Graph, states: int) -> None:
    if len(body.outputs) < states:
        raise FormatError(f"its body has fewer outputs than its {states} states")


def write_control(node: GraphNode, write: Write) -> tuple[list[int], dict[str, Any]]:
    """The positions of the inputs that MXNet's node has, and its settings."""
    attrs, everything = node.attrs, range(len(node.inputs))
    settings: dict[str, Any] = {"num_outputs": len(node.specs)}
    if node.op.name == "_cond":
        test = variable("condition")
        graphs = [Graph((test,), (), (test,)), attrs["then_graph"], attrs["else_graph"]]
        keys = ["cond_input_locs", "then_input_locs", "else_input_locs"]
        feeds = [[k + bool(i) for k in write(graph, ())] for i, graph in enumerate(graphs)]
    elif node.op.name == "_while_loop":
        states = range(attrs["num_states"])
        keys = ["cond_input_locs", "func_input_locs"]
        feeds = [write(attrs["cond"], ()), write(attrs["body"], states)]
        settings["func_var_locs"] = [feeds[1].index(state) for state in states]
        settings["max_iterations"] = attrs["max_iterations"]
    else:
        first, last = attrs["num_data"], attrs["num_data"] + attrs["num_states"]
        keys, feeds = [], [write(attrs["body"], range(last))]
        places = [feeds[0].index(k) for k in everything if k in feeds[0]]
        settings["in_data_locs"], settings["in_state_locs"] = places[:first], places[first:last]
        settings["remain_locs"] = places[last:]
        if not attrs.get("legacy"):
            settings[NUMPY_NOTE] = True
    kept = [k for k in everything if any(k in feed for feed in feeds)]
    for key, feed in zip(keys, feeds, strict=False):
        settings[key] = list(map(kept.index, feed))
    if "num_states" in attrs:
        settings["num_out_data"] = len(node.specs) - attrs["num_states"]
    return kept, {**settings, "num_args": len(kept) + len(feeds)}
