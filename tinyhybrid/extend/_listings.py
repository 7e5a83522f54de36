"""A graph as plain data: what a tracer of your own writes, and a whole pass of yours edits."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from .._core.apply import apply_all
from .._core.errors import ArgumentError, Error
from .._core.graph import Graph
from .._core.node import GraphNode
from .._core.op import Primitive
from .._core.spec import FLOAT32
from .._core.state import state, using
from .._core.tensor import PRIMITIVES, Tensor
from .._mxnet.frontend.handle import Handle


class Line(NamedTuple):
    """One operation: the value called `name` is the primitive `op`, of the values in `inputs`.

    `attrs` are its settings. A number is `Line("two", "full", (), {"value": 2})`.
    """

    name: str
    op: str
    inputs: Sequence[str] = ()
    attrs: Mapping[str, Any] = {}

    def __str__(self) -> str:
        settings = [f"{key}={_brief(value)}" for key, value in self.attrs.items()]
        return f"{self.name} = {self.op}({', '.join([*map(str, self.inputs), *settings])})"


class Listing(NamedTuple):
    """A graph: the names of its `inputs`, its `lines` in running order, and its `outputs`."""

    inputs: Sequence[str]
    lines: Sequence[Line]
    outputs: Sequence[str]

    def __str__(self) -> str:
        inputs, outputs = (", ".join(map(str, names)) for names in (self.inputs, self.outputs))
        return "\n  ".join([f"graph({inputs}):", *map(str, self.lines), f"return {outputs}"])


def from_listing(listing: Listing) -> Callable[..., Any]:
    """Turn a listing into a function of arrays, which can be recorded, hybridized and viewed.

    It takes an array for each input. It returns an array, or a tuple if there are several outputs.
    """
    own = checked(listing, "the listing")

    def listed(*arrays: Any) -> Any:
        if not arrays or len(arrays) != len(own.inputs):
            raise ArgumentError(f"the listing has {len(own.inputs)} input(s), not {len(arrays)}")
        for name, array in zip(own.inputs, arrays, strict=True):
            if not isinstance(array, Handle) or array._is_symbol:
                kind = f"{type(array).__module__}.{type(array).__name__}"
                raise ArgumentError(f"{name} must be an mx.np or mx.nd array, not {kind}")
        tensors = [array._tensor for array in arrays]
        with using(device=tensors[0].device):
            results = evaluate(own, tensors, {}, "the listing")
        outputs = tuple([arrays[0]._wrap(each) for each in results])
        return outputs[0] if len(outputs) == 1 else outputs

    with suppress(TypeError, ValueError):  # if they can be, the names are those that views show
        named = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in own.inputs]
        vars(listed)["__signature__"] = inspect.Signature(named)
    listed.__name__ = "listing"
    return listed


def listing_of(graph: Graph) -> tuple[Listing, dict[str, GraphNode]]:
    """Also returns the node of each line. A "result" line picks one of a node's several outputs."""
    names = {tensor: f"x{number}" for number, tensor in enumerate(graph.inputs)}
    inputs, lines, nodes = list(names.values()), [], {}
    for number, node in enumerate(graph.nodes):
        name, outputs = f"v{number}", node.outputs
        operands, nodes[name] = tuple([names[tensor] for tensor in node.inputs]), node
        lines.append(Line(name, node.op.name, operands, dict(node.attrs)))
        if len(outputs) == 1:
            names[outputs[0]] = name
            continue
        for index, tensor in enumerate(outputs):
            names[tensor] = f"{name}_{index}"
            lines.append(Line(names[tensor], "result", (name,), {"index": index}))
    return Listing(inputs, lines, [names[tensor] for tensor in graph.results]), nodes


def checked(listing: Any, whose: str, hint: str = "") -> Listing:
    """A copy, in which each name is defined once, and before it is read."""

    def require(condition: Any, otherwise: str) -> None:
        if not condition:
            raise ArgumentError(f"{whose} {otherwise}", hint)

    def is_list(value: Any, *lengths: int) -> bool:
        return isinstance(value, (list, tuple)) and (not lengths or len(value) in lengths)

    def names(given: Any, what: str) -> tuple[str, ...]:
        is_names = is_list(given) and all(isinstance(each, (str, int)) for each in given)
        require(is_names, f"needs a list or a tuple of names for {what}, not {given!r:.60}")
        return tuple(given)

    def define(name: str) -> None:
        require(name not in defined, f"defines {name} twice")
        defined.add(name)

    is_listing = is_list(listing, 3) and is_list(listing[1]) and not isinstance(listing[0], Line)
    require(is_listing, f"must be a Listing(inputs, lines, outputs), not {listing!r:.60}")
    inputs, outputs = names(listing[0], "its inputs"), names(listing[2], "its outputs")
    defined: set[str] = set()
    lines = []
    for name in inputs:
        define(name)
    for given in listing[1]:
        require(is_list(given, 2, 3, 4), f"has {given!r:.60} where a Line should be")
        name, op, operands, attrs = Line(*given)
        require(isinstance(name, (str, int)), f"has a line whose name is {name!r:.60}")
        is_known = isinstance(op, str) and (op in PRIMITIVES or op == "result")
        require(is_known, f"makes {name} with {op!r:.60}, which is not the name of a primitive")
        require(isinstance(attrs, Mapping), f"needs a dict for the attrs of {name}")
        lines.append(Line(name, op, names(operands, f"the inputs of {name}"), dict(attrs)))
        for each in operands:
            if each not in defined:
                require(False, f"reads {each} in `{lines[-1]}`, but nothing before that defines it")
        define(name)
    for name in outputs:
        require(name in defined, f"returns {name}, but nothing defines it")
    return Listing(inputs, lines, outputs)


def evaluate(
    listing: Listing,
    inputs: Sequence[Tensor],
    nodes: Mapping[str, GraphNode],
    whose: str,
    hint: str = "",
) -> list[Tensor]:
    """Apply each line. One that has a node in `nodes` keeps that node's origin and mode."""
    values: dict[str, Any] = dict(zip(listing.inputs, inputs, strict=True))
    dtype = next((x.spec.dtype for x in inputs if x.spec.dtype.kind == "f"), FLOAT32)
    origin, training = state.origin, state.training
    for line in listing.lines:
        node = nodes.get(line.name)
        mode = training if node is None or node.training is None else node.training
        try:
            with using(origin=node.origin if node else origin, training=mode):
                operands = [values[each] for each in line.inputs]
                values[line.name] = _applied(line, operands, node, dtype)
        except Error as error:
            error.hint = "\n".join(filter(None, [f"At `{line}` in {whose}.", error.hint, hint]))
            raise
        except (TypeError, ValueError, LookupError) as error:
            raise ArgumentError(f"{whose} cannot run `{line}`: {error}", hint) from None
    for name in listing.outputs:
        if not isinstance(values[name], Tensor):
            raise ArgumentError(f"{whose} returns {name}, which is several results", hint)
    return [values[name] for name in listing.outputs]


def _applied(line: Line, operands: list[Any], node: Any, dtype: Any) -> Any:
    as_traced = node and (node.op.name, len(node.inputs), node.attrs)
    is_ours = as_traced == (line.op, len(operands), line.attrs)
    if line.op == "result" and not is_ours:
        if len(operands) != 1 or isinstance(operands[0], Tensor):
            raise TypeError("result takes one line that has several results")
        return operands[0][line.attrs["index"]]
    if not all(isinstance(each, Tensor) for each in operands):
        raise TypeError('one of its inputs is several results; pick one with a "result" line')
    op = node.op if is_ours else PRIMITIVES[line.op]
    attrs = {"shape": (), "dtype": dtype, **line.attrs} if line.op == "full" else line.attrs
    if not is_ours:
        _require_arguments(op, operands, attrs)
    outputs = apply_all(op, tuple(operands), attrs)
    return outputs[0] if len(outputs) == 1 else outputs


def _require_arguments(op: Primitive, operands: list[Tensor], attrs: Mapping[str, Any]) -> None:
    """Shape rules count on being called properly, and kernels count on shape rules."""
    hash(tuple(attrs.values()))
    formula = getattr(op, "c", None)  # of an elementwise primitive, in a, b and c
    if formula is None:
        inspect.signature(op.function).bind(*operands, **attrs)
    elif (count := len(set(re.findall(r"\b[abc]\b", formula)))) != len(operands):
        raise TypeError(f"{op.name} takes {count} input(s)")
    if op.name == "full" and not isinstance(attrs["value"], (int, float)):
        raise TypeError("its value must be a Python number")


def _brief(value: Any) -> str:
    text = "{...}" if isinstance(value, Graph) else str(value)
    return text if len(text) <= 40 else text[:37] + "..."
