"""Making a `Model` of whatever a view is given."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from ..._core.errors import ArgumentError, UnknownShapeError
from ..._core.state import state
from ..._core.tree import flatten
from ..._frontend.context import context_of
from ..._frontend.handle import Handle
from ..._frontend.symbol import Symbol
from ...gluon import Block, _naming
from .arguments import as_arrays, home_of, last_inputs, require_flags, split_label
from .look import borrowed
from .model import Model, built_in_layers, named_parameters
from .nodes import Frame, Node
from .symbols import examine_symbol
from .tracer import ComputingTrace, Tracer


def capture(
    subject: Any,
    inputs: Sequence[Any] = (),
    *,
    y: Any = None,
    loss: Any = None,
    training: bool | None = None,
) -> Model:
    """Trace a block, a function, a Symbol or a symbol file, and leave it as it was."""
    with borrowed(subject, loss):
        return examine(subject, inputs, y=y, loss=loss, training=training)


def examine(subject: Any, inputs: Sequence[Any], *, y: Any, loss: Any, training: Any) -> Model:
    """`capture`, for code that has `borrowed` the network already."""
    training = state.training if training is None else training
    require_flags(training=training)
    training = bool(training)
    if isinstance(subject, (Symbol, str, os.PathLike)):
        return examine_symbol(subject, inputs, y, loss, training)
    if not callable(subject) or isinstance(subject, type):
        raise ArgumentError(
            f"expected a block, a function, a Symbol or a -symbol.json file, not {subject!r:.60}",
            hint="Make an instance of it first." if isinstance(subject, type) else "",
        )
    inputs, labels = split_label(subject, inputs, y, loss)
    name = getattr(subject, "__name__", type(subject).__name__).replace("<lambda>", "function")
    model = Model(subject, name, training, home_of(subject)[0], loss=loss)
    model.inputs, real = as_arrays(subject, inputs)
    if not inputs:
        model.inputs, real = last_inputs(subject), False
    if not model.inputs:
        return _outline(model)
    if not real:
        model.no_values = "Only shapes are known. Pass an array to see numbers: w.graph(net, x)."
    arrays = flatten(model.inputs, Handle)[0]
    model.labels = as_arrays(subject, [arrays[0], *labels])[0][1:]
    model.device = arrays[0]._tensor.device
    _initialize(model)
    tracer = Tracer(model)
    if tracer.needs_values():
        refusal, tracer = tracer.exception, Tracer(model, ComputingTrace)
        if isinstance(refusal, UnknownShapeError):  # perhaps only a parameter needed that shape
            draws, refusal = model.draws, Tracer(model).exception
            model.draws = draws
        model.eager_only = refusal is not None
    tracer.describe()
    return model


def _initialize(model: Model) -> None:
    for path, parameter in named_parameters(model):
        model.declared[path] = parameter._declared_shape
        if not parameter._copies and parameter._deferred_init is None:
            model.notes[:] = ["It is not initialised, so this shows a copy with default values."]
            parameter._allow_deferred_init = True
            parameter.initialize(ctx=context_of(model.device))


def _outline(model: Model) -> Model:
    """With no input there is no graph, so list the layers."""
    model.no_values = "No input seen yet: w.graph(net, x)."
    tree = dict(_naming.walk(model.subject)) if isinstance(model.subject, Block) else {}
    layers = built_in_layers(model)
    for path, block in tree.items():
        above = [path[: end + 1] for end, letter in enumerate(path[:-1]) if letter == "."]
        is_leaf = path[:-1] in layers or not block._children
        if is_leaf and layers.isdisjoint(each[:-1] for each in ["", *above] if each != path):
            frames = [Frame(p[:-1], p[:-1], type(tree[p]).__name__) for p in above if p in tree]
            name = path[:-1] or model.name
            node = Node(name, type(block).__name__, block=path[:-1], _frames=tuple(frames))
            node._title = name
            model.nodes[name] = node
    return model
