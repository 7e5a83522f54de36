"""Kernels of your own, for the CPU and for CUDA."""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._core.errors import ArgumentError
from .._core.jit import forget_traces
from .._core.spec import FLOAT32, Spec
from .._cpu import machine
from .._cpu import registry as cpu
from .._cpu.launch import reference_launch
from .._mxnet.operators import OPERATORS
from .._mxnet.operators.attrs import to_dtype
from ._changes import ADDED, Function, add, drop, require_callable
from ._operators import find_primitive, guarded


def cpu_kernel(op: Any, *, dtype: Any = "float32") -> Function:
    """Decorate any callable that computes what `op` does, from contiguous read-only NumPy arrays.

    `op` is an operator of yours, or a built-in primitive's name. The kernel serves inputs of
    `dtype`. Other dtypes, and empty arrays, go where they went before.
    """
    primitive = find_primitive(op, own=False)
    try:
        served = to_dtype(dtype)
    except (TypeError, ValueError):
        raise ArgumentError(f"dtype must be a dtype such as 'float32', not {dtype!r}") from None

    def register(function: Function) -> Function:
        require_callable(function)
        stand_in = copy.copy(primitive)
        stand_in.function = guarded(primitive, function)

        def binder(*inputs: Spec, **attrs: Any) -> Any:
            if any(spec.dtype != served for spec in inputs):
                return None
            launch: Any = reference_launch(stand_in, attrs, primitive.infer_specs(inputs, attrs))
            launch.kernel = getattr(function, "__name__", type(function).__name__)  # for the views
            return launch

        def uninstall() -> None:
            cpu.BINDERS[primitive].remove(binder)
            if not cpu.BINDERS[primitive]:
                del cpu.BINDERS[primitive]

        add(primitive.name, "cpu", lambda: cpu.kernel(primitive)(binder), uninstall)
        return function

    return register


@contextmanager
def kernels_off(*names: str) -> Iterator[None]:
    """Run without the named CPU kernels, or with "all" without any, inside a `with` block.

    The next best kernel takes over, or else NumPy. `w.graph` and `w.profile` show the names.
    """
    for name in set(names) - {"all"} if machine.native else ():
        try:
            machine.native.kernel_address(name, machine.level)
        except (LookupError, TypeError):
            hint = "A name is one such as 'winograd_conv', from w.profile(net, x).rows."
            raise ArgumentError(f"there is no CPU kernel {name!r}", hint) from None
    with cpu.kernels_off(*names):
        forget_traces()
        try:
            yield
        finally:
            forget_traces()


def cuda_kernel(op: Any, source: str, *, sizes: Function | None = None) -> None:
    """Give `op` a float32 kernel of the same name, which is compiled at its first use.

    For an elementwise operator of yours, it takes a pointer to each input, one to the output, each
    setting as a `float`, and `int count`. A thread or more starts for each number of the output,
    in blocks of 256.

    With `sizes`, any operator of yours will do, or a built-in primitive's name such as "matmul".
    The pointers are then followed by the `int`s that `sizes(*input_shapes, output_shape,
    **settings)` returns. If it returns None, those arrays go where they went before.
    """
    from ..cuda._binders import plan as cuda
    from ..cuda._compile import Source
    from ..rtc import CudaModule

    primitive = find_primitive(op, own=False)
    name = primitive.name
    if not isinstance(source, str):
        raise ArgumentError(f"the source must be a string, not {type(source).__name__}")
    if sizes is not None:
        require_callable(sizes)
    if (name, "operator") not in ADDED:
        if primitive not in cuda.BINDERS:
            raise ArgumentError(f"{name} has no CUDA kernel of its own to replace")
        if sizes is None:
            raise ArgumentError(f"a kernel for the built-in {name} needs sizes=")
    drop(name, "cuda")
    built_in = cuda.BINDERS.get(primitive)

    def binder(plan: Any, *operands: Any, **attrs: Any) -> None:
        specs = [each.spec for each in operands]
        try:
            if any(spec.dtype != FLOAT32 for spec in specs):
                raise cuda.NoKernel(" except for float32 arrays")
            parameters, numbers = (
                _sized(sizes, specs, attrs) if sizes else _elementwise(name, specs, attrs)
            )
        except cuda.NoKernel:
            if built_in is None:
                raise
            return built_in[0](plan, *operands, **attrs)
        try:
            CudaModule(source).get_kernel(name, ", ".join(parameters))
        except ArgumentError as error:
            error.hint = f'Declare: extern "C" __global__ void {name}({", ".join(parameters)})'
            raise
        plan.launch(Source("module.cu", source), name, specs[-1].size, *operands, *numbers)

    def uninstall() -> None:
        del cuda.BINDERS[primitive]
        if built_in is not None:
            cuda.BINDERS[primitive] = built_in

    add(name, "cuda", lambda: cuda.kernel(primitive)(binder), uninstall)


def _elementwise(name: str, specs: list[Spec], attrs: Any) -> tuple[list[str], list[Any]]:
    """A kernel's parameters, and the values of those that follow the pointers."""
    from ..cuda._binders.plan import NoKernel

    if any(spec != specs[-1] for spec in specs):
        raise NoKernel(" except for float32 arrays of one shape")
    if not all(isinstance(value, (int, float)) for value in attrs.values()):
        raise NoKernel(" for settings that are not numbers")
    declared = OPERATORS[name]
    parameters = [f"const float *{each}" for each in declared.input_names] + ["float *out"]
    parameters += [f"float {each}" for each in declared.attr_names] + ["int count"]
    return parameters, [*[np.float32(attrs[key]) for key in declared.attr_names], specs[-1].size]


def _sized(sizes: Function, specs: list[Spec], attrs: Any) -> tuple[list[str], list[Any]]:
    from ..cuda._binders.plan import NoKernel

    given = sizes(*[spec.shape for spec in specs], **attrs)
    if given is None:
        raise NoKernel(" for these shapes")
    try:
        numbers = [int(operator.index(each)) for each in given]
    except TypeError:
        raise ArgumentError(f"sizes must return a tuple of integers, not {given!r:.60}") from None
    return ["const float *"] * (len(specs) - 1) + ["float *"] + ["int"] * len(numbers), numbers
