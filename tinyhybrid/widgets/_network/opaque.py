"""Code that cannot be written down, such as code that differentiates, as a single node."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ..._core.autodiff.reverse import gradients, place_of
from ..._core.node import ancestors
from ..._core.state import state, using
from ..._mxnet.frontend.custom import Function
from ..._mxnet.frontend.modes import modes
from ...gluon import Block, _naming
from .arguments import own_copies
from .look import draws_so_far, rewind
from .nests import arrays_in, map_arrays, with_arrays


def as_one_node(block: Block, *args: Any, **keywords: Any) -> Any:
    """In place of `block.forward`. The node reads the call's arrays, and then the parameters."""
    parameters = list(dict.fromkeys(p for *_, p in _naming.named_parameters(block)))
    if any(parameter._deferred_init for parameter in parameters):
        with using(trace=None, observers=(), recording=False):
            given, named = own_copies((args, keywords))
            type(block).forward(block, *given, **named)
    return _node(partial(type(block).forward, block), args, keywords, parameters)


def function_as_one_node(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function owns no parameters, so a first run finds those that it uses."""

    def call(*args: Any, **keywords: Any) -> Any:
        used: dict[Any, None] = {}
        outer, device = modes.stand_in, arrays_in((args, keywords))[0]._tensor.device

        def note(parameter: Any) -> Any:
            used[modes.look.twin_of(parameter)] = None
            return outer(parameter)

        with using(trace=None, recording=True), modes.using(stand_in=note):
            draws, (given, named) = draws_so_far(device), own_copies((args, keywords))
            _attach_grads(arrays_in((given, named)))
            function(*given, **named)
            rewind(device, draws)
        return _node(function, args, keywords, list(used))

    call.__name__ = getattr(function, "__name__", type(function).__name__)
    return call


def _attach_grads(arrays: list[Any]) -> None:
    for array in arrays:
        if array._tensor.dtype.kind == "f":
            array.attach_grad()


def _node(function: Callable[..., Any], args: Any, keywords: Any, parameters: list[Any]) -> Any:
    parameters = [parameter for parameter in parameters if parameter._copies]
    arrays = arrays_in((args, keywords))
    device = arrays[0]._tensor.device
    results: list[Any] = []
    weights = [arrays[0]._wrap(parameter._tensor_on(device)) for parameter in parameters]
    outputs = Python(function, (args, keywords), parameters, results.append)(*arrays, *weights)
    return with_arrays(results[0], outputs)


class Python(Function):
    """Runs the code eagerly, on a tape of its own."""

    def __init__(self, function: Any, call: Any, parameters: list[Any], tell: Any) -> None:
        self._function, self._parameters, self._tell = function, parameters, tell
        self._call, self._training = own_copies(call), state.training

    def forward(self, *inputs: Any) -> Any:
        self._leaves = own_copies(list(inputs))
        count = len(inputs) - len(self._parameters)
        weights = dict(zip(self._parameters, self._leaves[count:], strict=True))
        learning = [array for each, array in weights.items() if each.grad_req != "null"]
        _attach_grads([*self._leaves[:count], *learning])
        args, keywords = with_arrays(self._call, self._leaves)
        tensors = {parameter: array._tensor for parameter, array in weights.items()}
        mode = using(recording=True, training=self._training, observers=())
        with mode, modes.using(stand_in=lambda each: tensors.get(modes.look.twin_of(each))):
            result = self._function(*args, **keywords)
        self._heads = [array._tensor for array in arrays_in(result)]
        result = map_arrays(lambda array: array.detach(), result)
        self._tell(result)
        self._tell = id  # only the first call's nest is wanted
        return tuple(arrays_in(result))

    def backward(self, *dys: Any) -> Any:
        heads, places = self._heads, [place_of(array._tensor) for array in self._leaves]
        seeds = [dy._tensor if head.node else None for dy, head in zip(dys, heads, strict=True)]
        sources = [place for place in places if place[0]]  # no integer, no frozen parameter
        found = dict(zip(sources, gradients(ancestors(heads), heads, seeds, sources), strict=True))
        return [None if grad is None else dys[0]._wrap(grad) for grad in map(found.get, places)]
