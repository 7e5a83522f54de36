"""Calling user-written operators: `Custom` and `autograd.Function`."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any

from ..._core import ops
from ..._core.control import call_python
from ..._core.errors import ArgumentError
from ..._core.jit import Untraceable
from ..._core.spec import UNKNOWN, Spec
from ..._core.state import state, using
from ..._core.tensor import Tensor
from ..operators import custom
from .arguments import store
from .binder import KindRule
from .handle import Handle
from .legacy import NDArray
from .modes import modes
from .signatures import REQUIRED, by_name, parameters_of, present


def bind_custom(kind_of: KindRule) -> Callable[..., Any]:
    def Custom(*args: Any, name: str | None = None, out: Any = None, **kwargs: Any) -> Any:
        """Run the operator that was registered as `op_type`, with `mx.operator.register`.

        Arrays are its inputs, by position or by name. Other keywords are its settings.
        """
        named = {key: value for key, value in kwargs.items() if isinstance(value, Handle)}
        attrs = custom.custom.convert({k: v for k, v in kwargs.items() if k not in named})
        names = custom.custom.needed_inputs(attrs)
        inputs = [*args, *[named.pop(key, None) for key in names[len(args) :]]]
        if named or not all(isinstance(each, Handle) for each in args):
            raise custom.custom.error(f"the inputs of {attrs['op_type']!r} are the arrays {names}")
        result = kind_of(inputs)._call(custom.custom, inputs, attrs, name)
        return store(result, out)

    inputs, *_, settings = parameters_of(Custom)
    own = by_name(op_type=REQUIRED, out=None, name=None)
    return present(Custom, [inputs, *own, settings], "Custom")


class Function:
    """A function with a backward pass of your own. Define `forward` and `backward`, and call it.

    `forward` is not recorded. It may keep arrays with `save_for_backward`, for `backward` to
    find in `saved_tensors`.
    """

    saved_tensors: tuple[Any, ...] = ()

    def save_for_backward(self, *arrays: Any) -> None:
        """Keep arrays for `backward`."""
        self.saved_tensors = arrays

    def forward(self, *inputs: Any) -> Any:
        """Return an array, or a tuple of arrays."""
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def backward(self, *output_grads: Any) -> Any:
        """Return one gradient for each input, from one for each output."""
        raise NotImplementedError(f"{type(self).__name__} must define backward")

    def __call__(self, *inputs: Any) -> Any:
        if not inputs or not all(isinstance(each, Handle) for each in inputs):
            raise ArgumentError(f"{type(self).__name__} takes arrays; give settings to __init__")
        tensors, call = [each._tensor for each in inputs], _FunctionCall(self, type(inputs[0]))
        if state.trace is None and all(tensor.data is not None for tensor in tensors):
            results = list(map(type(inputs[0])._wrap, call_python(call, tensors)))
            return results[0] if call.single else tuple(results)
        if state.watch is not None and state.watch.strict:  # only real numbers give true shapes
            raise Untraceable(f"it calls {type(self).__name__}, an autograd.Function")
        attrs: dict[str, Any] = {
            "forward": call,
            "specs": call.probe(tensors),
        }
        result = inputs[0]._call(custom.function, inputs, attrs)
        return result if call.single else tuple(result if len(attrs["specs"]) > 1 else [result])


class _FunctionCall:
    """A `Function` as a function of tensors."""

    def __init__(self, function: Function, kind: type[Handle]) -> None:
        self.function, self.single = function, True
        self.kind = kind if issubclass(kind, NDArray) else NDArray

    def __call__(self, *inputs: Tensor) -> Any:
        returned = self.function.forward(*map(self.kind._wrap, inputs))
        self.single = not isinstance(returned, (tuple, list))
        this_call = copy.copy(self.function)  # a later call may save other arrays

        def backward(dys: Sequence[Tensor], *unused: Any) -> list[Any]:
            return self._tensors(this_call.backward(*map(self.kind._wrap, dys)), "backward")

        return self._tensors(returned, "forward"), backward

    def probe(self, inputs: Sequence[Tensor]) -> tuple[Spec, ...]:
        if any(tensor.spec is UNKNOWN for tensor in inputs):
            return (UNKNOWN,)
        with using(trace=None, recording=False, observers=()):
            if modes.look is not None:  # a view has better numbers than zeros
                return modes.look.probe(self, inputs)
            zeros = [ops.full(shape=each.shape, value=0, dtype=each.dtype) for each in inputs]
            return tuple(tensor.spec for tensor in self(*zeros)[0])

    def _tensors(self, returned: Any, method: str) -> list[Any]:
        arrays = returned if isinstance(returned, (tuple, list)) else [returned]
        for each in arrays:
            if not isinstance(each, NDArray) and not (each is None and method == "backward"):
                name = f"{type(self.function).__name__}.{method}"
                raise ArgumentError(f"{name} must return arrays, not {type(each).__name__}")
        return [None if each is None else each._tensor for each in arrays]

    def __repr__(self) -> str:
        return type(self.function).__name__
