"""Making a `Model` of a module, or of a function of tensors."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import MethodType
from typing import Any

import numpy as np
import torch
from torch import nn

from ...._core.device import CPU
from ...._core.errors import ArgumentError
from ...._core.spec import FLOAT32, INT64, Spec
from ...._core.tensor import from_numpy
from ...._mxnet.frontend.modes import modes
from ...._mxnet.frontend.numpy_array import ndarray
from ....gluon import Block
from ....widgets._network import arguments
from ....widgets._network.chance import private_generators
from ....widgets._network.foreign import module_behind
from ....widgets._network.look import aside, draws_so_far, quietly
from ....widgets._network.model import ONLY_SHAPES, weakly
from ....widgets._network.nests import arrays_in, map_arrays, with_arrays
from ....widgets._network.twins import Twins
from ....widgets._network.versions import is_users, mark
from ..calls import Calls, Scope
from ..opaque import Opaque
from ..recorder import Recorder
from ..recording import record
from ..twins import Twins as TorchTwins
from ..values import OUR_DTYPES, as_ours, version_of
from .model import TorchModel


def examine(
    subject: Any,
    inputs: Sequence[Any],
    y: Any,
    loss: Any,
    training: Any,
    keywords: Mapping[str, Any],
) -> TorchModel:
    if isinstance(loss, Block):
        raise ArgumentError("a PyTorch module needs one of PyTorch's losses, such as nn.MSELoss()")
    subject = getattr(subject, "_orig_mod", subject)  # of `torch.compile`
    model = TorchModel(None, _name_of(subject), False, CPU, loss=loss, mode=training)
    model.original, model.recapture = weakly(subject), _again
    arguments.require_keywords(subject, keywords, model.name)
    inputs = [tuple(each) if isinstance(each, torch.Size) else each for each in inputs]
    given, labels = arguments.split_label(subject, inputs, y, loss)
    has_tensors = bool(arrays_in(list(given), torch.Tensor))
    shaped = [arguments.is_shape(each) and not has_tensors for each in given]
    shaped += map(arguments.is_shape, labels)
    dtype, call = _dtype_of(subject), list[Any]()
    for each, is_shape in zip([*given, *labels], shaped, strict=True):
        if is_shape:
            each = arguments.made_up(Spec(tuple(map(int, each)), dtype), ndarray, CPU)
            each = arguments.as_label(each) if len(call) >= len(given) else each
        elif isinstance(each, np.ndarray):
            each = torch.from_numpy(np.array(each, dtype if each.dtype.kind == "f" else None))
        elif arrays_in(each):
            each = map_arrays(lambda x: torch.tensor(x._tensor.numpy()), each)
        call.append(each)
    needing: set[int] = set()

    def converted(tensor: torch.Tensor) -> Any:
        array = ndarray._wrap(as_ours(tensor))
        needing.update([id(array)] * tensor.requires_grad)
        return array

    call, model.keywords = map_arrays(converted, (call, dict(keywords)), torch.Tensor)
    model.inputs, model.labels = call[: len(given)], call[len(given) :]
    model.requires_grad = [id(each) in needing for each in model.arrays()]
    if given and not model.arrays():
        raise ArgumentError(
            f"the input must be a tensor, or a shape such as (8, 3, 32, 32), not {given[0]!r:.60}"
        )
    model.no_values = ONLY_SHAPES * any(shaped)
    made_up = [each for each, is_shape in zip(call, shaped, strict=True) if is_shape]
    return _with_the_best_dtypes(model, subject, made_up)


def _with_the_best_dtypes(blank: TorchModel, subject: Any, made_up: list[Any]) -> TorchModel:
    """A shape does not say if it is that of classes or tokens, which must be integers."""
    best = _captured(blank, subject)
    labels = [each for each in made_up if any(each is label for label in blank.labels)]
    for chosen in (labels, made_up[:1], made_up[:1] + labels, made_up) if made_up else ():
        if best.error is None or best.misfit or not chosen:
            continue

        def whole(array: Any, chosen: list[Any] = chosen) -> Any:
            if not any(array is each for each in chosen):
                return array
            return array._wrap(from_numpy(array._tensor.numpy().round().astype(INT64)))

        inputs, targets = map_arrays(whole, (blank.inputs, blank.labels))
        other = _captured(blank, subject, inputs=inputs, labels=targets)
        if other.error is None or len(other.graph.nodes) > len(best.graph.nodes):
            best = other
    return best


def _again(model: Any, **changes: Any) -> TorchModel:
    if "training" in changes:
        changes["mode"] = changes.pop("training")
    return _captured(model, model.subject, **changes)


def _captured(old: TorchModel, subject: Any, goes_back: bool = False, **changes: Any) -> TorchModel:
    kept = "inputs keywords labels loss mode requires_grad no_values original recapture _was_kept"
    fields = {name: getattr(old, name) for name in kept.split()} | changes
    model = TorchModel(None, old.name, False, CPU, **fields)
    module = module_behind(subject)
    books = model.twins = modes.look or model.twins  # a view may have borrowed the network already
    for code in (subject, model.loss):
        _note(books, code)
    if not model.arrays():
        calls = Calls(twins := TorchTwins())
        model.twin = twins.of(subject)
        calls.adopt(twins.of(module), "")
        model.list_modules(calls.modules, calls.names)
        model.outline()
        return model
    with aside(), private_generators(books.modules), books.active(), quietly():
        model.draws = draws_so_far(CPU, lasting=True)
        tensors = [array._tensor for array in model.arrays()]
        setup = partial(_setup, model, subject)
        recording = record(setup, tensors, model.requires_grad, shapes_only=bool(model.no_values))
        if recording.needs_numbers:
            recording = record(setup, tensors, model.requires_grad)
        twins = recording.recorder.twins
        model.twin = twins.of(subject)
        model.training = twins.of(module).training if module is not None else bool(model.mode)
        names = arguments.input_names(subject, model.inputs, model.keywords)
        model.describe(recording, names + ["label"] * len(arrays_in(model.labels)))
        if goes_back and model.error is None:
            model.blame_write(recording)
    opaque = [node.op for node in model.graph.nodes if isinstance(node.op, Opaque)]
    noted = {
        id(each)
        for root in (module, module_behind(model.loss))
        if root is not None
        for each in root.modules()
    }
    others = [original for original, _ in twins.modules if id(original) not in noted]
    for code in (*others, *[each for op in opaque for each in op.users_code]):
        _note(books, code)
    if any(x.dtype not in OUR_DTYPES for each, _ in twins.modules for x in each.parameters(False)):
        model.notes.append("Weights of a type that NumPy lacks are shown in float32.")
    return model


def _setup(
    model: TorchModel, subject: Any, recorder: Recorder, tensors: list[torch.Tensor]
) -> Callable[[], Any]:
    twin, loss = recorder.twins.of(subject), recorder.twins.of(model.loss)
    inputs, keywords, labels = with_arrays((model.inputs, model.keywords, model.labels), tensors)
    if (module := module_behind(twin)) is not None:
        recorder.calls.adopt(module, "")
        if model.mode is not None and module.training != model.mode:
            module.train(model.mode)
    if isinstance(loss, nn.Module):
        recorder.calls.adopt(loss, "loss")

    def call() -> Any:
        result = twin(*inputs, **keywords)
        if loss is None or isinstance(loss, nn.Module):
            return result if loss is None else loss(result, *labels)
        with recorder.calls.inside(Scope("loss", _name_of(loss), True)):
            return loss(result, *labels)

    return call


def _name_of(code: Any) -> str:
    code = code.func if isinstance(code, partial) else code
    if isinstance(code, MethodType) and isinstance(code.__self__, type):  # `MyFunction.apply`
        code = code.__self__
    return getattr(code, "__name__", type(code).__name__).replace("<lambda>", "function")


def _dtype_of(subject: Any) -> Any:
    weights = module.parameters() if (module := module_behind(subject)) is not None else ()
    return next(
        (OUR_DTYPES.get(x.dtype, FLOAT32) for x in weights if x.is_floating_point()), FLOAT32
    )


def _note(books: Twins, code: Any) -> None:
    """So that what it writes to outer variables is undone, and a change to it is noticed."""
    module = module_behind(code)
    functions = [code.func if isinstance(code, partial) else code]
    for each in module.modules() if module is not None else ():
        books.versions.note(each, _marks)
        books.modules.update(kind.__module__ for kind in type(each).__mro__ if is_users(kind))
        for hooks in (each._forward_hooks, each._forward_pre_hooks, each._backward_hooks):
            functions += hooks.values()
    if isinstance(code, type):
        functions = [getattr(code, name, None) for name in ("forward", "backward")]
    for function in [getattr(each, "__func__", each) for each in functions]:
        books.versions.note_code(function)
        books.modules.update(filter(None, [getattr(function, "__module__", None)]))
    books.cover_new_code()


def _marks(module: nn.Module, numbers: list[Any]) -> Any:
    own = {name: each for name, each in list(vars(module).items()) if not name.startswith("_")}
    tensors = [
        each
        for each in (*module._parameters.values(), *module._buffers.values(), *own.values())
        if isinstance(each, torch.Tensor)
    ]
    for tensor in tensors:
        grad = tensor.grad if tensor.is_leaf else None
        numbers += [version_of(tensor), grad is not None and version_of(grad)]
    weights = [
        x for x in module._parameters.values() if x is not None and not nn.parameter.is_lazy(x)
    ]
    return (
        [
            (name, child is not None and weakref.ref(child))
            for name, child in module._modules.items()
        ],
        [(x.shape, x.dtype, x.requires_grad) for x in weights],
        {name: mark(value, numbers) for name, value in own.items()},
    )
