"""Making a `Model` of whatever a view is given."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..._core.errors import ArgumentError, ShapeError
from ..._core.state import state
from ..._core.tensor import from_numpy
from ..._mxnet.frontend.context import context_of
from ..._mxnet.frontend.legacy import NDArray
from ..._mxnet.frontend.modes import modes
from ..._mxnet.frontend.numpy_array import ndarray
from ..._mxnet.symbol import Symbol
from ...gluon import _naming
from . import engine
from .arguments import (
    as_arrays,
    as_label,
    home_of,
    is_shape,
    last_call,
    own_copies,
    require_flags,
    require_keywords,
    split_label,
    with_numbers,
)
from .foreign import is_onnx, load_onnx, module_behind, pytorch
from .look import borrowed, rewind
from .model import ONLY_SHAPES, Model, block_behind, built_in_layers, named_parameters, weakly
from .nests import arrays_in, map_arrays
from .nodes import Frame, Node
from .symbols import examine_symbol
from .tracer import Tracer


def capture(
    subject: Any,
    inputs: Sequence[Any] = (),
    *,
    y: Any = None,
    loss: Any = None,
    training: bool | None = None,
    keywords: Mapping[str, Any] | None = None,
) -> Model:
    """Run a block, a module or a function, or read a Symbol or a file, and leave it as it was."""
    with borrowed(subject, loss):
        return examine(subject, inputs, y=y, loss=loss, training=training, keywords=keywords)


def examine(
    subject: Any,
    inputs: Sequence[Any],
    *,
    y: Any,
    loss: Any,
    training: Any,
    keywords: Mapping[str, Any] | None = None,
) -> Model:
    """`capture`, for code that has `borrowed` the network already."""
    if is_pytorch_code(subject, (inputs, keywords)):
        require_flags(training=training is None or training)
        return pytorch().examine(subject, inputs, y, loss, training, keywords or {})
    if is_onnx(subject):
        block, name = load_onnx(subject)
        model = examine(block, inputs, y=y, loss=loss, training=training, keywords=keywords)
        model.name = name
        return model
    if training is None:  # a loss is what a training step computes
        training = state.training or loss is not None
    require_flags(training=training)
    keywords = dict(keywords or {})
    if isinstance(subject, (Symbol, str, os.PathLike)):
        require_keywords(lambda: None, keywords, "a Symbol")
        model = examine_symbol(subject, inputs, y, loss, bool(training))
        again = partial(capture, subject, inputs)
        model.recapture = lambda _, **changes: again(training=changes.get("training", training))
        return model
    if not callable(subject) or isinstance(subject, type):
        raise ArgumentError(
            "expected a block, a PyTorch module, a function, a Symbol, or a -symbol.json or .onnx "
            f"file, not {subject!r:.60}",
            hint="Make an instance of it first." if isinstance(subject, type) else "",
        )
    model = _new_model(subject, loss, bool(training))
    require_keywords(subject, keywords, model.name)
    inputs, labels = split_label(subject, inputs, y, loss)
    has_dialect = bool(arrays_in((inputs, keywords, labels)) or getattr(subject, "_kind", None))
    if inputs or arrays_in(keywords):
        given, real = as_arrays(subject, inputs, like=arrays_in((keywords, labels)))
    else:
        (given, last_keywords), real = last_call(subject), False
        keywords = last_keywords | keywords
    like = arrays_in((given, keywords))
    if not like:
        return _outline(model)
    if not real or any(map(is_shape, labels)):
        model.no_values = ONLY_SHAPES
    arrays = [as_arrays(subject, [each], like, "the label")[0][0] for each in labels]
    labels = [as_label(y) if is_shape(each) else y for each, y in zip(labels, arrays, strict=True)]
    model.inputs, model.keywords, model.labels = own_copies((given, keywords, labels), real)
    found = _traced(model)
    if found.error and not has_dialect and not isinstance(found.error.exception, ShapeError):
        # A shape does not say whether the code expects `mx.nd` arrays or `mx.np` ones.
        kind = NDArray if type(like[0]) is ndarray else ndarray
        inputs, labels = map_arrays(lambda x: kind._wrap(x._tensor), (model.inputs, model.labels))
        other = _again(model, inputs=inputs, labels=labels)
        if other.error is None or len(other.graph.nodes) > len(found.graph.nodes):
            return other
    return found


def is_pytorch_code(subject: Any, arguments: Any) -> bool:
    """A module, or a function that is given PyTorch's tensors."""
    if module_behind(subject) is not None:
        return True
    is_function = callable(subject) and not isinstance(subject, (type, Symbol))
    if "torch" not in sys.modules or not is_function or block_behind(subject) is not None:
        return False
    return bool(arrays_in(arguments, sys.modules["torch"].Tensor))


def _new_model(subject: Any, loss: Any, training: bool) -> Model:
    twins, named = modes.look, subject.func if isinstance(subject, partial) else subject
    name = getattr(named, "__name__", type(named).__name__).replace("<lambda>", "function")
    home = home_of(subject)
    model = Model(twins.twin_of(subject), name, training, home[0], loss=loss, home=home)
    model.twins, model.original, model.recapture = twins, weakly(subject), _again
    roots = [("", block_behind(model.twin)), ("loss.", block_behind(twins.twin_of(loss)))]
    model.roots = [(prefix, root) for prefix, root in roots if root is not None]
    return model


def _again(model: Model, weights: Any = None, draws: int | None = None, **changes: Any) -> Model:
    with borrowed(model.subject, model.loss, weights=weights):
        new = _new_model(model.subject, model.loss, model.training)
        kept = "name", "inputs", "keywords", "labels", "no_values", "original", "_was_kept"
        new = replace(new, **{name: getattr(model, name) for name in kept} | changes)
        if new.home != model.home and "inputs" not in changes:
            new.inputs, new.keywords, new.labels = _moved(model, new)
        if draws is not None:
            rewind(new.arrays()[0]._tensor.device, draws)
        return _traced(new) if new.arrays() else _outline(new)


def _moved(old: Model, new: Model) -> Any:
    """After `cast` or `reset_ctx`, the input goes along with the parameters."""

    def moved(array: Any) -> Any:
        numbers = array._tensor.numpy()
        dtype = new.home[1] if numbers.dtype == old.home[1] else numbers.dtype
        return array._wrap(from_numpy(numbers.astype(dtype), new.device))

    return map_arrays(moved, (new.inputs, new.keywords, new.labels))


def _traced(model: Model) -> Model:
    """Real inputs are simply run. For shapes nothing is computed, unless the code needs numbers."""
    model.device = model.arrays()[0]._tensor.device
    _initialize(model)
    hybridized = engine.is_hybridized(block_behind(model.subject))
    tracer = Tracer(model, bool(model.no_values), hybridized)
    if tracer.gives_symbols and tracer.needs_values():
        if model.no_values:
            model.inputs = with_numbers(model.inputs)
        rewind(model.device, tracer.start)
        tracer = Tracer(model, False, False)
    opaque = []
    while (block := tracer.untraceable()) is not None:
        opaque.append(block)
        rewind(model.device, tracer.start)
        tracer = Tracer(model, False, False, opaque)
    tracer.describe()
    return model


def _initialize(model: Model) -> None:
    for _, parameter in named_parameters(model):
        if not parameter._copies and parameter._deferred_init is None:
            model.notes[:] = ["It is not initialised, so this shows a copy with default values."]
            parameter._allow_deferred_init = True
            parameter.initialize(ctx=context_of(model.device))


def _outline(model: Model) -> Model:
    """With no input there is no graph, so list the layers."""
    model.no_values = "No input seen yet: w.graph(net, x)."
    root = block_behind(model.twin)
    tree = {} if root is None else dict(_naming.walk(root))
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
