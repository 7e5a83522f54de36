"""Operators of your own, with a forward and a backward pass written in Python.

Subclass `CustomOp` for the computation and `CustomOpProp` to describe it, `register` the
second, and call it as `mx.nd.Custom(x, op_type=name)`, eagerly or in a graph.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ._core import ops
from ._core.errors import ArgumentError, ShapeError
from ._core.spec import Spec
from ._core.state import state
from ._core.tensor import Tensor
from ._mxnet.frontend.context import context_of
from ._mxnet.frontend.numpy_array import default_kind
from ._mxnet.operators.custom import CUSTOM_TYPES

__all__ = ["CustomOp", "CustomOpProp", "get_all_registered_operators", "register"]
__dir__ = __all__.copy


class CustomOp:
    """The computation. One is made for each call, so `forward` may keep things on `self`."""

    def forward(self, is_train: bool, req: Any, in_data: Any, out_data: Any, aux: Any) -> None:
        """Fill `out_data` from `in_data`, with `self.assign`."""
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def backward(
        self, req: Any, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any
    ) -> None:
        """Fill `in_grad` from `out_grad`, with `self.assign`."""
        raise NotImplementedError(
            f"{type(self).__name__} must define backward to be differentiated"
        )

    def assign(self, dst: Any, req: str, src: Any) -> None:
        """Store `src` in `dst`, or add it, or do nothing, as `req` asks."""
        if req == "add":
            dst += src
        elif req != "null":
            dst[...] = src


class CustomOpProp:
    """The description. By default there is one input, and one output of the same shape.

    Keyword arguments of the call arrive in `__init__`, as strings.
    """

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> list[str]:
        """The names of the inputs."""
        return ["data"]

    def list_outputs(self) -> list[str]:
        """The names of the outputs."""
        return ["output"]

    def list_auxiliary_states(self) -> list[str]:
        """The names of further inputs, which `forward` may change and which get no gradient."""
        return []

    def infer_shape(self, in_shape: Any) -> Any:
        """Return the shapes of the inputs, of the outputs, and of the auxiliary states."""
        return in_shape, [in_shape[0]] * len(self.list_outputs()), []

    def infer_type(self, in_type: Any) -> Any:
        """Return the dtypes of the inputs, of the outputs, and of the auxiliary states."""
        first = list(in_type[:1]) or [np.float32]
        return in_type, first * len(self.list_outputs()), first * len(self.list_auxiliary_states())

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> CustomOp:
        """Return the `CustomOp` that does the work."""
        raise NotImplementedError(f"{type(self).__name__} must define create_operator")


def register(reg_name: str) -> Callable[[type[CustomOpProp]], type[CustomOpProp]]:
    """Decorate a `CustomOpProp` to make it callable with `op_type=reg_name`."""

    def add(prop_class: type[CustomOpProp]) -> type[CustomOpProp]:
        CUSTOM_TYPES[reg_name] = partial(_Described, prop_class)
        return prop_class

    return add


def get_all_registered_operators() -> list[str]:
    """The names that `op_type` may have."""
    return list(CUSTOM_TYPES)


class _Described:
    """A user's two classes, in the terms of the core."""

    def __init__(self, prop_class: type[CustomOpProp], /, **settings: Any) -> None:
        self.prop = prop_class(**settings)
        self.arguments, self.outputs = self.prop.list_arguments(), self.prop.list_outputs()
        self.auxiliary = self.prop.list_auxiliary_states()

    def specs(self, inputs: Sequence[Spec]) -> list[Spec]:
        names = [*self.arguments, *self.auxiliary]
        if len(inputs) != len(names):
            raise ArgumentError(f"it takes the inputs {names}, but was given {len(inputs)}")
        shapes, dtypes = self._shapes_and_dtypes(inputs)
        expected, made = self.prop.infer_shape(shapes)[:2]
        for name, spec, shape in zip(self.arguments, inputs, expected, strict=False):
            if tuple(shape) != spec.shape:
                raise ShapeError(
                    f"{name} has shape {spec.shape}, but infer_shape wants {tuple(shape)}"
                )
        kinds = self.prop.infer_type(dtypes)[1]
        if not len(made) == len(kinds) == len(self.outputs):
            raise ArgumentError(f"infer_shape and infer_type must describe each of {self.outputs}")
        return [Spec(tuple(map(int, s)), np.dtype(k)) for s, k in zip(made, kinds, strict=True)]

    def _shapes_and_dtypes(self, inputs: Sequence[Spec]) -> tuple[list[Any], list[Any]]:
        arguments = inputs[: len(self.arguments)]
        return [list(spec.shape) for spec in arguments], [spec.dtype.type for spec in arguments]

    def forward(self, *inputs: Tensor) -> Any:
        count, given = len(self.arguments), [tensor.spec for tensor in inputs]
        op = self.prop.create_operator(context_of(state.device), *self._shapes_and_dtypes(given))
        kind = default_kind()

        def arrays(tensors: Sequence[Tensor]) -> list[Any]:
            return list(map(kind._wrap, tensors))

        def backward(dys: Sequence[Tensor], ys: Sequence[Tensor], xs: Sequence[Tensor]) -> Any:
            grads = arrays([ops.zeros_like(x) for x in xs[:count]])
            op.backward(["write"] * count, arrays(dys), arrays(xs[:count]), arrays(ys), grads, aux)
            return [grad._tensor for grad in grads] + [None] * len(aux)

        results = arrays(
            [ops.full(shape=s.shape, value=0, dtype=s.dtype) for s in self.specs(given)]
        )
        aux = arrays(inputs[count:])
        op.forward(state.training, ["write"] * len(results), arrays(inputs[:count]), results, aux)
        return [result._tensor for result in results], backward
