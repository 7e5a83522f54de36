"""Add an operator, a kernel or a compiler pass of your own, from a script or a notebook cell.

Defining something again replaces it, and hybridized blocks compile afresh at their next call.
"""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ._compiler import pipeline
from ._core.errors import ArgumentError, AutogradError, DTypeError, ShapeError
from ._core.graph import Graph, Tensors, reapply
from ._core.op import Primitive, as_tuple
from ._core.spec import FLOAT32, Spec
from ._core.state import state
from ._core.tensor import PRIMITIVES, Tensor
from ._core.trace import rewrite
from ._frontend.binder import bind
from ._frontend.handle import Handle
from ._frontend.legacy import kind_of_first
from ._kernels import registry as cpu
from ._kernels.reference import reference_launch
from ._kernels.shortcut import forget_recipes
from ._mxops import OPERATORS, Operator
from ._mxops.attrs import to_dtype
from ._ops import checks
from ._ops.broadcast import sum_to
from .gluon._trace_cache import forget_traces
from .numpy import ndarray

__all__ = [
    "Node",
    "compiler_pass",
    "cpu_kernel",
    "cuda_kernel",
    "gradient",
    "operator",
    "passes",
    "passes_off",
    "remove",
    "temporarily",
]

Function = Callable[..., Any]
_ATTRIBUTE_TYPES = {bool: "bool", int: "Number", float: "float", str: "str"}
#: For each (name, kind) that was added here, a function to install it and one to take it out.
_added: dict[tuple[str, str], tuple[Function, Function]] = {}


def operator(reference: Function | None = None, *, shape: Function | None = None) -> Any:
    """Make an operator of a function of NumPy arrays. It then takes our arrays and symbols.

    Positional parameters are inputs, and keyword-only ones are settings. The one result has the
    inputs' dtype and their broadcast shape, or else `shape(*input_shapes, **settings)`.
    """
    if reference is None:
        return functools.partial(operator, shape=shape)
    name = _name_of(reference)
    if (name in OPERATORS or name in PRIMITIVES) and (name, "operator") not in _added:
        raise ArgumentError(f"{name} is a built-in operator", hint=f"Call yours my_{name}.")
    code = reference.__code__
    starred = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    if starred or reference.__defaults__ or not code.co_argcount:
        hint = f"As in: def {name}(x, *, scale=1.0)"
        raise ArgumentError("name one or more inputs, then a *, then any settings", hint)
    if shape is not None and not callable(shape):
        raise ArgumentError(f"shape must be a function of the inputs' shapes, not {shape!r}")
    _drop(name, "operator", "gradient", "cpu", "cuda")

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
    primitive.function = _guarded(primitive, reference)
    primitive.infer(infer)
    primitive.joint_grad(no_gradient)
    op.function = functools.wraps(reference)(lambda *inputs, **attrs: primitive(*inputs, **attrs))
    op.function.__annotations__ = {
        key: _ATTRIBUTE_TYPES.get(type(value), "Any") for key, value in op.defaults.items()
    }

    def install() -> None:
        OPERATORS[name], PRIMITIVES[name] = op, primitive

    _add(name, "operator", install, lambda: (OPERATORS.pop(name), PRIMITIVES.pop(name)))
    return bind(op, name, kind_of_first)


def gradient(op: Any) -> Function:
    """Decorate `rule(dy, y, *inputs, **settings)`, which returns the gradient of each input.

    It works on `mx.np` arrays, so it is compiled and differentiated like any other code.
    None stands for zero. The gradient of a broadcast input is summed for you.
    """
    primitive = _find(op, own=True)

    def register(rule: Function) -> Function:
        def backward(dy: Tensor, y: Tensor, *inputs: Tensor, **attrs: Any) -> Any:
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

        _require_callable(rule)
        change = functools.partial(setattr, primitive, "grad_rule")
        _add(primitive.name, "gradient", lambda: change(backward), lambda: change(None))
        return rule

    return register


def cpu_kernel(op: Any, *, dtype: Any = "float32") -> Function:
    """Decorate any callable that computes what `op` does, from contiguous read-only NumPy arrays.

    `op` is an operator of yours, or a built-in primitive's name. The kernel serves inputs of
    `dtype`. Other dtypes, and empty arrays, go where they went before.
    """
    primitive = _find(op, own=False)
    try:
        served = to_dtype(dtype)
    except (TypeError, ValueError):
        raise ArgumentError(f"dtype must be a dtype such as 'float32', not {dtype!r}") from None

    def register(function: Function) -> Function:
        _require_callable(function)
        stand_in = copy.copy(primitive)
        stand_in.function = _guarded(primitive, function)

        def binder(*inputs: Spec, **attrs: Any) -> Any:
            if any(spec.dtype != served for spec in inputs):
                return None
            return reference_launch(stand_in, attrs, primitive.infer_specs(inputs, attrs))

        def uninstall() -> None:
            cpu.BINDERS[primitive].remove(binder)
            if not cpu.BINDERS[primitive]:
                del cpu.BINDERS[primitive]
            primitive.forget_plans()

        _add(primitive.name, "cpu", lambda: cpu.kernel(primitive)(binder), uninstall)
        return function

    return register


def cuda_kernel(op: Any, source: str) -> None:
    """Give an elementwise operator of yours a float32 kernel, which is compiled at its first use.

    It has the operator's name, and takes a pointer to each input, one to the output, each setting
    as a `float`, and `int count`. At least `count` threads start, in blocks of 256.
    """
    from .cuda._binders import plan as cuda
    from .cuda._compile import Source
    from .rtc import CudaModule

    primitive = _find(op, own=True)
    if not isinstance(source, str):
        raise ArgumentError(f"the source must be a string, not {type(source).__name__}")
    name, declared = primitive.name, OPERATORS[primitive.name]
    parameters = [f"const float *{each}" for each in declared.input_names] + ["float *out"]
    parameters += [f"float {each}" for each in declared.attr_names] + ["int count"]

    def binder(plan: Any, *operands: Any, **attrs: Any) -> None:
        result = operands[-1].spec
        if result.dtype != FLOAT32 or any(each.spec != result for each in operands):
            raise cuda.NoKernel(" except for float32 arrays of one shape")
        if not all(isinstance(value, (int, float)) for value in attrs.values()):
            raise cuda.NoKernel(" for settings that are not numbers")
        try:
            CudaModule(source).get_kernel(name, ", ".join(parameters))
        except ArgumentError as error:
            error.hint = f'Declare: extern "C" __global__ void {name}({", ".join(parameters)})'
            raise
        settings = [np.float32(attrs[key]) for key in declared.attr_names]
        arguments = (*operands, *settings, result.size)
        plan.launch(Source("module.cu", source), name, result.size, *arguments)

    def install() -> None:
        cuda.kernel(primitive)(binder)
        primitive.forget_plans()

    def uninstall() -> None:
        del cuda.BINDERS[primitive]
        primitive.forget_plans()

    _add(name, "cuda", install, uninstall)


class Node(NamedTuple):
    """What a compiler pass sees of one operation."""

    op: str  # a primitive's name, or "input" for an input of the graph
    inputs: tuple[ndarray, ...]  # symbolic: they have shapes and dtypes, but no values
    attrs: dict[str, Any]

    def producer(self, position: int) -> Node:
        """The node that made `inputs[position]`. A plain number is made by "full"."""
        node: Any = self.inputs[position]._tensor.node
        return _shown(node, node.inputs)


def compiler_pass(rule: Function) -> Function:
    """Add a pass. `rule(node)` returns an array to use in place of the node's result, or None.

    Passes of yours run in the order of their definition, just before dead code is dropped.
    """
    name = _name_of(rule)
    if name in (*passes(), "lower", "all") and (name, "pass") not in _added:
        raise ArgumentError(f"{name} is the name of a built-in pass", f"Call yours my_{name}.")
    hint = f"Mend the pass, or take it out with extend.remove({name!r})."

    def visit(node: Any, inputs: Tensors) -> Sequence[Tensor]:
        result = rule(_shown(node, inputs))
        if result is None:
            return reapply(node, inputs)
        given, trace = as_tuple(result), state.trace
        if not all(isinstance(each, Handle) for each in given):
            raise ArgumentError(f"the pass {name} must return an array or None: {result!r}", hint)
        tensors = [each._tensor for each in given]
        if (trace and trace.captured) or any(tensor.data is not None for tensor in tensors):
            raise ArgumentError(f"the pass {name} used an array from outside the graph", hint)
        if [tensor.spec for tensor in tensors] != list(node.specs):
            old, new = (", ".join(map(str, x)) for x in (node.specs, [t.spec for t in tensors]))
            raise ShapeError(f"the pass {name} replaced {node.op.name} of {old} by {new}", hint)
        return tensors

    def run(graph: Graph) -> Graph:
        return rewrite(graph, visit)

    run.__doc__ = rule.__doc__ or "A pass of your own."
    step, steps = pipeline.Pass(name, run), pipeline.SIMPLIFY
    _add(name, "pass", lambda: steps.insert(-1, step), lambda: steps.remove(step))
    return rule


def passes() -> list[str]:
    """The names of the compiler's passes, in running order."""
    return [each.name for each in pipeline.SIMPLIFY + pipeline.FINISH]


@contextmanager
def passes_off(*names: str) -> Iterator[None]:
    """Compile without the named passes, or with "all" without any, inside a `with` block."""
    with pipeline.passes_off(*names):
        forget_traces("passes were switched off")
        try:
            yield
        finally:
            forget_traces("passes were switched on")


def remove(name: Any) -> None:
    """Take out whatever you added under a name: an operator and its parts, a kernel, or a pass."""
    name = getattr(name, "__name__", name)
    if not (kinds := [kind for each, kind in _added if each == name]):
        known = ", ".join(sorted({each for each, _ in _added})) or "nothing"
        raise ArgumentError(f"nothing was added as {name!r}; you have added {known}")
    _drop(name, *kinds)


@contextmanager
def temporarily() -> Iterator[None]:
    """Undo, at the end of a `with` block, all that it added, replaced or removed."""
    before = dict(_added)
    try:
        yield
    finally:
        for key in list(_added):
            _drop(*key)
        for key, actions in before.items():
            _add(*key, *actions)


def _add(name: str, kind: str, install: Function, uninstall: Function) -> None:
    _drop(name, kind)
    install()
    _added[name, kind] = install, uninstall


def _drop(name: str, *kinds: str) -> None:
    for kind in kinds:
        if (name, kind) in _added:
            _added.pop((name, kind))[1]()
    forget_recipes()
    forget_traces(f"{name} was changed")


def _name_of(function: Any) -> str:
    if not (inspect.isfunction(function) and function.__name__.isidentifier()):
        raise ArgumentError(f"this needs a function made with def, not {function!r:.80}")
    return function.__name__


def _require_callable(function: Any) -> None:
    if not callable(function):
        raise ArgumentError(f"this needs a function, not {type(function).__name__}")


def _find(op: Any, own: bool) -> Primitive:
    name = op if isinstance(op, str) else getattr(getattr(op, "_operator", None), "name", "")
    if (name, "operator") in _added:
        if not isinstance(op, str) and op._operator is not OPERATORS[name]:
            raise ArgumentError(f"this {name} has been replaced by a later definition")
    elif own or not isinstance(op, str) or name not in PRIMITIVES:
        others = "" if own else ", nor the name of a primitive, such as 'matmul'"
        shown = getattr(op, "__name__", op)
        raise ArgumentError(f"{shown!r:.80} is not an operator from @extend.operator{others}")
    return PRIMITIVES[name]


def _guarded(primitive: Primitive, function: Function) -> Function:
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


def _shown(node: Any, inputs: Tensors) -> Node:
    return Node(node.op.name, tuple(map(ndarray._wrap, inputs)), dict(node.attrs))
