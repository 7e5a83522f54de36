"""An operator written in NumPy, and gradient rules."""

from __future__ import annotations

import functools
import inspect
from typing import Any

import numpy as np

from .._core.errors import ArgumentError, AutogradError, DTypeError, ShapeError
from .._core.op import Primitive, as_tuple
from .._core.ops import checks
from .._core.ops.broadcast import sum_to
from .._core.spec import Spec
from .._core.tensor import PRIMITIVES, Tensor
from .._mxnet.frontend.binder import bind, kind_of_first
from .._mxnet.frontend.handle import Handle
from .._mxnet.operators import OPERATORS, Operator
from ..numpy import ndarray
from ._changes import ADDED, Function, add, drop, name_of, require_callable

_ATTRIBUTE_TYPES = {bool: "bool", int: "Number", float: "float", str: "str"}


def operator(reference: Function | None = None, *, shape: Function | None = None) -> Any:
    """Make an operator of a function of NumPy arrays. It then takes our arrays and symbols.

    Positional parameters are inputs, and keyword-only ones are settings. The one result has the
    inputs' dtype and their broadcast shape, or else `shape(*input_shapes, **settings)`.
    """
    if reference is None:
        return functools.partial(operator, shape=shape)
    name = name_of(reference)
    if (name in OPERATORS or name in PRIMITIVES) and (name, "operator") not in ADDED:
        raise ArgumentError(f"{name} is a built-in operator", hint=f"Call yours my_{name}.")
    code = reference.__code__
    starred = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    if starred or reference.__defaults__ or not code.co_argcount:
        hint = f"As in: def {name}(x, *, scale=1.0)"
        raise ArgumentError("name one or more inputs, then a *, then any settings", hint)
    if shape is not None and not callable(shape):
        raise ArgumentError(f"shape must be a function of the inputs' shapes, not {shape!r}")
    drop(name, "operator", "gradient", "cpu", "cuda")

    def infer(*inputs: Spec, **attrs: Any) -> Spec:
        checks.same_dtype(*inputs)
        shapes = [spec.shape for spec in inputs]
        sizes = tuple(shape(*shapes, **attrs)) if shape else checks.broadcast_shapes(*shapes)
        checks.valid_shape(sizes)
        return inputs[0].with_shape(*sizes)

    def no_gradient(*_: Any, **attrs: Any) -> Any:
        raise AutogradError(f"{name} has no gradient", f"Give it one: @extend.gradient({name}).")

    op = Operator(name, reference)
    primitive = Primitive(name, reference)
    primitive.function = guarded(primitive, reference)
    primitive.infer(infer)
    primitive.joint_grad(no_gradient)
    op.function = functools.wraps(reference)(lambda *inputs, **attrs: primitive(*inputs, **attrs))
    op.function.__annotations__ = {
        key: _ATTRIBUTE_TYPES.get(type(value), "Any") for key, value in op.defaults.items()
    }

    def install() -> None:
        OPERATORS[name], PRIMITIVES[name] = op, primitive

    add(name, "operator", install, lambda: (OPERATORS.pop(name), PRIMITIVES.pop(name)))
    return bind(op, name, kind_of_first)


def gradient(op: Any) -> Function:
    """Decorate `rule(dy, y, *inputs, **settings)`, which returns the gradient of each input.

    It works on `mx.np` arrays, so it is compiled and differentiated like any other code.
    None stands for zero. The gradient of a broadcast input is summed for you.
    `op` is an operator of yours, or the name of a built-in primitive whose rule is to give way.
    """
    primitive = find_primitive(op, own=False)
    is_own = (primitive.name, "operator") in ADDED
    if not is_own and primitive.grad_rule is None:
        raise ArgumentError(f"{primitive.name} has no gradient rule that could be replaced")

    def register(rule: Function) -> Function:
        def backward(dy: Tensor, y: Tensor, *inputs: Tensor, **attrs: Any) -> Any:
            if not isinstance(y, Tensor):
                raise AutogradError(
                    f"{primitive.name} has several results, so its rule cannot be replaced",
                    hint=f"Take yours out with extend.remove({primitive.name!r}).",
                )
            grads = as_tuple(rule(*map(ndarray._wrap, (dy, y, *inputs)), **attrs))
            if len(grads) != len(inputs):
                raise AutogradError(
                    f"{primitive.name} has {len(inputs)} input(s), "
                    f"but its gradient rule returned {len(grads)} gradient(s)"
                )
            return [
                None if dx is None else functools.partial(_fitted, primitive.name, dx, x, y)
                for dx, x in zip(grads, inputs, strict=True)
            ]

        require_callable(rule)
        drop(primitive.name, "gradient")
        change, original = functools.partial(setattr, primitive, "grad_rule"), primitive.grad_rule
        add(primitive.name, "gradient", lambda: change(backward), lambda: change(original))
        return rule

    return register


def find_primitive(op: Any, own: bool) -> Primitive:
    """The primitive behind an operator or a name. With `own`, it must have been added here."""
    name = op if isinstance(op, str) else getattr(getattr(op, "_operator", None), "name", "")
    if (name, "operator") in ADDED:
        if not isinstance(op, str) and op._operator is not OPERATORS[name]:
            raise ArgumentError(f"this {name} has been replaced by a later definition")
    elif own or not isinstance(op, str) or name not in PRIMITIVES:
        others = "" if own else ", nor the name of a primitive, such as 'matmul'"
        shown = getattr(op, "__name__", op)
        raise ArgumentError(f"{shown!r:.80} is not an operator from @extend.operator{others}")
    return PRIMITIVES[name]


def guarded(primitive: Primitive, function: Function) -> Function:
    """The user's NumPy code can neither change its inputs, nor return what does not fit."""

    def run(*arrays: Any, **attrs: Any) -> Any:
        views = [array.view() for array in arrays]
        for view in views:
            view.flags.writeable = False
        specs = primitive.infer_specs([Spec(x.shape, x.dtype) for x in arrays], attrs)
        results = as_tuple(function(*views, **attrs))
        if len(results) != len(specs) or any(each is None for each in results):
            raise ArgumentError(f"your function must return {len(specs)} NumPy array(s)")
        for result, spec in zip(map(np.asarray, results), specs, strict=True):
            if spec.known and result.shape != spec.shape:
                raise ShapeError(
                    f"your function returned shape {result.shape}, not {spec.shape}",
                    hint="If the operator changes the shape, use @extend.operator(shape=...).",
                )
            if result.dtype.kind == "f" and spec.dtype.kind != "f":
                raise DTypeError(
                    f"your function returned floats, which {spec.dtype} cannot hold",
                    hint="Convert the inputs with .astype('float32').",
                )
        return results

    return run


def _fitted(name: str, given: Any, x: Tensor, y: Tensor) -> Tensor:
    if not isinstance(given, Handle):
        kind = f"{type(given).__module__}.{type(given).__name__}"
        raise AutogradError(f"the gradient rule of {name} must return mx.np arrays, not {kind}")
    sizes = zip(x.shape[::-1], y.shape[::-1], strict=False)
    stretched = x.ndim <= y.ndim and all(mine in (1, full) for mine, full in sizes)
    if given.shape != x.shape and not (stretched and given.shape == y.shape):
        raise ShapeError(
            f"the gradient rule of {name} gave {given.shape} for an input of {x.shape}"
        )
    return sum_to(given.astype(x.dtype, copy=False)._tensor, x.shape)  # type: ignore[attr-defined]
