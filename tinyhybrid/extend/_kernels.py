"""Kernels of your own, for the CPU and for CUDA."""

from __future__ import annotations

import copy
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
from ._changes import Function, add, require_callable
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
            return reference_launch(stand_in, attrs, primitive.infer_specs(inputs, attrs))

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


def cuda_kernel(op: Any, source: str) -> None:
    """Give an elementwise operator of yours a float32 kernel, which is compiled at its first use.

    It has the operator's name, and takes a pointer to each input, one to the output, each setting
    as a `float`, and `int count`. At least `count` threads start, in blocks of 256.
    """
    from ..cuda._binders import plan as cuda
    from ..cuda._compile import Source
    from ..rtc import CudaModule

    primitive = find_primitive(op, own=True)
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

    def uninstall() -> None:
        del cuda.BINDERS[primitive]

    add(name, "cuda", install, uninstall)
