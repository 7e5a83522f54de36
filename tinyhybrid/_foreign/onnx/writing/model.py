"""From a block and an example to a checked model, and its file."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from onnx import helper

from .... import _VERSION
from ...._core.errors import ArgumentError, TraceError, UnsupportedError, warn
from ...._core.jit import tracing_lock
from ...._core.state import using
from ...._core.tree import flatten
from ...._files.atomic import expand
from ...._files.reader import no_collections
from ...._mxnet.frontend.array import Array
from ....gluon import Block
from ..files import write_model
from ..weights import NOT_LEARNED
from .builder import Builder, type_code
from .free_axes import General, Search
from .outline import Tied
from .tracing import Example
from .writers import IR_VERSION, OPSET


def export(net: Block, x: Any, path: Any) -> None:
    """The work of `mx.onnx.export`."""
    path, args = expand(path), list(x) if isinstance(x, (list, tuple)) else [x]
    if not isinstance(net, Block):
        raise ArgumentError(f"needs a Gluon block, not {type(net).__name__}")
    arrays = flatten(args, (Array, np.ndarray))[0]
    if not arrays or not all(isinstance(each, Array) for each in arrays):
        hint = "Convert them with mx.np.array(...)."
        raise ArgumentError("the example must be one of our arrays, or a list of them", hint)
    if any(each._deferred_init is not None for each in net.collect_params().values()):
        with using(training=False, recording=False):
            net(*args)  # so that the block keeps the first values that go into the file
    net._follow(type(arrays[0]))
    try:
        with tracing_lock(), no_collections():
            search = Search(Example(net, args))
    except TraceError as error:
        error.message = f"{type(net).__name__} cannot be written as a graph: {error.message}"
        raise
    model, weights = _model_of(search.example, search.best)
    write_model(model, weights, path)
    _warn_of_fixed_sizes(search, [each.name for each in model.graph.input])


def _model_of(example: Example, general: General) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """The model with empty initializers, and the arrays for those."""
    b, outline = Builder(), general.outline

    def numbered(stem: str, count: int) -> list[str]:
        return [b.fresh(stem if count == 1 else f"{stem}{number}") for number in range(count)]

    inputs, outputs = numbered("data", len(example.specs)), numbered("output", len(outline.outputs))
    owners = [example.owners.get(x, ("constant", None)) for x in general.traced.stored]
    stored = [b.fresh(name) for name, _ in owners]
    b.free = [(inputs[group[0][0]], group[0][1]) for group in general.free]
    results = b.write(outline, inputs + stored)
    for result, name in zip(results, outputs, strict=True):
        b.nodes.append(helper.make_node("Identity", [result.name], [name], name))
    graph = helper.make_graph(
        b.prelude + b.nodes,
        type(example.block).__name__,
        list(map(b.describe, inputs + stored, outline.inputs)),
        list(map(b.describe, outputs, results)),
    )
    model = helper.make_model(
        graph,
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="tinyhybrid",
        producer_version=_VERSION,
    )
    try:  # while the weights are only inputs, which spares the checker a copy of them
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise UnsupportedError(f"cannot write it as ONNX: {str(error).strip()}") from None
    del model.graph.input[len(inputs) :]
    used = {i for step in outline.steps for i in step.inputs}.union(outline.outputs)
    weights = {}
    for i, (name, x, (_, parameter)) in enumerate(
        zip(stored, general.traced.stored, owners, strict=True)
    ):
        if len(inputs) + i in used:
            tensor = model.graph.initializer.add(
                name=name, dims=x.shape, data_type=type_code(x.dtype)
            )
            if parameter is None or not parameter._differentiable:
                tensor.doc_string = NOT_LEARNED
            weights[name] = x.numpy()
    return model, weights


def _warn_of_fixed_sizes(search: Search, names: list[str]) -> None:
    """Of the first axis, unless the block rejects other sizes there and has its batch elsewhere."""
    for (number, axis), error in list(search.obstacles.items())[:1]:
        if axis == 0 and (not search.best.free or (number == 0 and isinstance(error, Tied))):
            size, origin = search.example.specs[number].shape[axis], getattr(error, "origin", None)
            reason = getattr(error, "message", None) or str(error) or type(error).__name__
            reason = reason if isinstance(error, Tied) else f"another size gave the error: {reason}"
            warn(
                f"axis 0 of {names[number]} is fixed at {size} in the file, because {reason}"
                + (f" ({origin})" if origin else "")
            )
