"""Symbols and `-symbol.json` files as models. Their blocks are guessed from their nodes' names."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ... import symbol as sym
from ..._core.apply import apply_all
from ..._core.errors import ArgumentError, Error
from ..._core.graph import Graph, Tensors
from ..._core.node import GraphNode
from ..._core.origin import BlockFrame, Origin
from ..._core.spec import UNKNOWN, Spec
from ..._core.state import state, using
from ..._core.tensor import Tensor, from_numpy
from ..._core.trace import Trace
from ..._mxnet.symbol import Symbol
from ..._mxnet.symbol.graph import Layout
from ..._mxnet.symbol.run import Runner
from ..._mxnet.symbol.solver import Solver
from ..._mxnet.symbol_format.nodes import PATH, node_of
from .arguments import as_arrays
from .look import copied, draws_so_far
from .model import Model
from .nodes import Lister, bodies_of, failure_at
from .run import leaf

_PARAMETER_ENDINGS = ("weight", "bias", "gamma", "beta", "_mean", "_var")


def examine_symbol(subject: Any, inputs: Sequence[Any], y: Any, loss: Any, training: bool) -> Model:
    if loss is not None or y is not None:
        raise ArgumentError("a Symbol takes no loss or label here", "Make the loss part of it.")
    is_file = not isinstance(subject, Symbol)
    symbol = sym.load(subject) if is_file else subject
    name = os.path.basename(subject) if is_file else symbol.name or "Group"
    layout, model = symbol._layout, Model(subject, name, training, state.device)
    data = _data_variables(layout)
    given, real = _match(layout, data, inputs)
    model.device = next((tensor.device for tensor in given.values()), model.device)
    shapes, dtypes = ({v: tensor.spec[i] for v, tensor in given.items()} for i in (0, 1))
    solver, graph = Solver(layout.nodes, shapes, dtypes), layout.graph(layout.inputs)  # type: ignore[arg-type]
    with contextlib.suppress(Error):  # the trace below meets the same fault, and keeps its place
        solver.solve()
        sized = [solver.spec(variable) for variable in layout.inputs]
        graph = Runner(layout, layout.inputs)._graph_for(sized)
    failure, trace = None, Trace(device=model.device)
    try:
        with using(training=training):
            rule = partial(_copy_node, is_file, True)
            specs = [solver.spec(variable) for variable in layout.inputs]
            model.graph = trace.run(lambda *symbols: graph.evaluate(symbols, rule), specs)
    except Error as error:
        failure, model.graph = error, trace.finish(())
    lister = Lister({}, set(), named=True)
    for variable, each in zip(layout.inputs, trace.inputs, strict=True):
        lister.entry(each, node_of(variable).name, "input" if variable in data else "parameter")
    lister.operators(model.graph.nodes)
    model.nodes, model.of, model.draws = lister.nodes, lister.of, draws_so_far(model.device)
    if failure is not None:
        model.error = failure_at(model.of[model.graph.nodes[-1]], failure)
    _supply_values(model, layout, given, real)
    return model


def _data_variables(layout: Layout) -> list[Tensor]:
    weights = {
        tensor
        for node in layout.nodes
        if getattr(node.op, "relate_rule", None)
        for tensor in node.inputs[1:]
        if not node_of(tensor).name.endswith("label")
    }
    return [
        each
        for each in layout.arguments
        if each not in weights and PATH not in node_of(each).notes
        if not node_of(each).name.endswith(_PARAMETER_ENDINGS)
    ]


def _match(
    layout: Layout, data: list[Tensor], inputs: Sequence[Any]
) -> tuple[dict[Tensor, Tensor], bool]:
    """Inputs come in order, or by name in a dict, which may be that of a `.params` file."""
    named = {
        str(key).removeprefix("arg:").removeprefix("aux:"): value
        for each in inputs
        if isinstance(each, Mapping)
        for key, value in each.items()
    }
    in_order = [each for each in inputs if not isinstance(each, Mapping)]
    values = layout.match(in_order, {}, among=data) | layout.match((), named)
    arrays = {key: as_arrays(None, [value]) for key, value in values.items()}
    real = bool(arrays) and all(is_real for _, is_real in arrays.values())
    return {key: array._tensor for key, ((array,), _) in arrays.items()}, real


def _copy_node(from_file: bool, keep_failure: bool, node: GraphNode, inputs: Tensors) -> Tensors:
    """Add a node to the open trace, with its shapes, and with blocks that follow from its name."""
    trace, old = state.trace, node.origin
    assert trace is not None
    keys = [key for key in node.name.split("_")[:-1] if key] if keep_failure else []
    blocks = old.blocks if old and old.blocks else tuple(BlockFrame(key, "", key) for key in keys)
    file, line = (old.file, old.line) if old and not from_file else ("", 0)
    with using(origin=Origin(file, line, blocks)):
        try:
            bodies = {
                key: _sized(from_file, node, body, inputs) for key, body in bodies_of(node).items()
            }
            outputs = apply_all(node.op, inputs, {**node.attrs, **bodies})
        except Error:
            if keep_failure:
                plain = {key: v for key, v in node.attrs.items() if key not in bodies_of(node)}
                node_of(trace.append(node.op, inputs, plain, [UNKNOWN])[0]).name = node.name
            raise
    trace.nodes[-1].name = node.name
    return outputs


def _sized(from_file: bool, owner: GraphNode, body: Graph, inputs: Tensors) -> Graph:
    specs = [tensor.spec for tensor in inputs[len(inputs) - len(body.inputs) :]]
    for position in range(owner.attrs.get("num_data", 0)):
        if (spec := specs[position]).known:
            specs[position] = spec.with_shape(*spec.shape[1:] or [1] * owner.attrs.get("legacy", 0))
    return Trace().run(lambda *x: body.evaluate(x, partial(_copy_node, from_file, False)), specs)


def _supply_values(model: Model, layout: Layout, given: dict[Tensor, Tensor], real: bool) -> None:
    specs = [symbol.spec for symbol in model.graph.inputs]
    if not real or UNKNOWN in specs:
        model.arguments = [None] * len(specs)
        model.no_values = "A Symbol has no numbers. Pass arrays to see some: w.graph(symbol, x)."
        return
    for number, (variable, symbol) in enumerate(
        zip(layout.inputs, model.graph.inputs, strict=True)
    ):
        if variable in given:
            tensor = copied(given[variable])
        else:
            tensor = _made_up(node_of(variable).name, symbol.spec, number, model)
            model.notes[:] = ["Variables that were not given hold made-up numbers."]
        learns = model.of[symbol.node].op == "parameter" and variable not in layout.states
        model.arguments.append(leaf(tensor, learns))


def _made_up(name: str, spec: Spec, seed: int, model: Model) -> Tensor:
    values = np.random.default_rng(seed).uniform(-0.07, 0.07, spec.shape)
    values = values + 1 if name.endswith(("gamma", "_var")) else values
    return from_numpy(np.array(values, spec.dtype), model.device)
