"""For the checks that are handed a kernel: a compiled function, or CUDA source."""

from __future__ import annotations

import inspect
import math
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from .. import context, cuda, rtc
from .. import numpy as np
from .._core.errors import ArgumentError, Error
from ._exercise import Mistake, NotTried, call, numbers, require

#: What a CUDA kernel finds in its output.
LEFT_OVER = 1000.0
_BLOCK, _MARGIN = 256, 1024


def on_the_cpu(kernel: Any, inputs: Sequence[Any], shape: tuple[int, ...]) -> numpy.ndarray:
    """It gets read-only float32, as from the engine."""
    inputs = [_as_given(x) for x in inputs]
    # NumPy reuses the memory of these, so that what `empty` leaves unwritten shows as NaN.
    spoilt = [numpy.full(shape, numpy.nan, kind) for kind in ["float32", "float64"] * 8]
    del spoilt
    try:
        return numbers(call(kernel, *inputs))
    except ValueError as error:
        require(
            "read-only" not in str(error),
            "The inputs are read-only. Declare them `const`, and write to a new array.",
        )
        require(
            "dtype mismatch" not in str(error),
            f"{error}. C's `float` goes with `numpy.float32`, which the inputs are, and `double` "
            "with NumPy's default.",
        )
        raise


def require_compiled(kernel: Any, inputs_of: Callable[[int], Sequence[Any]]) -> None:
    """A compiled loop runs no more Python for large inputs than for small ones."""
    small, large = (_python_steps(kernel, inputs_of(size)) for size in (8, 40))
    hint = (
        "its loop runs in Python. Write it in a cell that starts with `%%cython`."
        if inspect.isfunction(kernel)
        else "it asks Python for each number. Give a C type to every array that the loop touches: "
        "the inputs, and the result too."
    )
    require(large - small < 32, f"The results are right, but {hint}")


class _Watched(numpy.ndarray):
    """Each index is a step of Python, unless it goes straight to the memory."""

    def __getitem__(self, index: Any) -> Any:
        return super().__getitem__(index)

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value)


class _WatchedNumpy:
    """Stands in for `numpy`, so that the arrays which a kernel makes are watched too."""

    def __getattr__(self, name: str) -> Any:
        found = getattr(numpy, name)
        makes_arrays = name.removesuffix("_like") in ("empty", "zeros", "ones", "full", "array")
        return (lambda *a, **k: found(*a, **k).view(_Watched)) if makes_arrays else found


def _as_given(x: Any) -> numpy.ndarray:
    x = numpy.array(x, "float32", order="C")
    x.flags.writeable = False
    return x


def _python_steps(kernel: Any, inputs: Sequence[Any]) -> int:
    steps, before = 0, sys.gettrace()

    def count(*_: Any) -> Any:
        nonlocal steps
        steps += 1
        return count

    watched = [_as_given(x).view(_Watched) for x in inputs]
    module = {} if inspect.isfunction(kernel) else getattr(kernel, "__globals__", {})
    imports = {name: value for name, value in module.items() if value is numpy}
    module.update(dict.fromkeys(imports, _WatchedNumpy()))
    sys.settrace(count)
    try:
        kernel(*watched)
    finally:
        sys.settrace(before)
        module.update(imports)
    return steps


def cuda_kernel(source: Any, name: str, parameters: str) -> Any:
    require(isinstance(source, str), f"Hand in the source as text, not {type(source).__name__}.")
    if "..." in re.sub(r"//.*|/\*[\s\S]*?\*/", "", source):
        raise NotTried("Replace the `...` in the source.")
    first_line = f'Keep the first line: `extern "C" __global__ void {name}({parameters})`.'
    require("__global__" in source, first_line)
    try:
        gpus = context.num_gpus()
    except Error as error:  # the simulator was asked for, and cannot start
        raise NotTried(f"This cannot be judged here: {error.message}.") from None
    if not gpus:
        raise NotTried(
            "There is no card here, and the simulator is not running, so this cannot be judged. "
            "`mx.cuda.use_simulator()` starts it, given Linux and a C++ compiler."
        )
    try:
        return rtc.CudaModule(source).get_kernel(name, parameters)
    except ArgumentError:
        raise Mistake(first_line) from None
    except Error as error:
        raise Mistake(f"{error.message[0].upper()}{error.message[1:]}.\n{error.hint}") from None


def on_the_gpu(
    kernel: Any, inputs: Sequence[Any], shape: tuple[int, ...], sizes: Sequence[int]
) -> numpy.ndarray:
    """A card checks no access, so there each array has a margin of NaN to show a stray one."""
    count, margin, gpu = math.prod(shape), 0 if cuda.is_simulated() else _MARGIN, context.gpu(0)
    padded = [
        np.array(numpy.pad(_as_given(x).ravel(), margin, constant_values=edge), device=gpu)
        for x, edge in [*[(x, numpy.nan) for x in inputs], (numpy.full(count, LEFT_OVER), -1)]
    ]
    arrays = [x[margin : len(x) - margin] for x in padded]
    try:
        kernel.launch([*arrays, *sizes], gpu, (-(-count // _BLOCK),), (_BLOCK,))
        before, result, after = numpy.split(padded[-1].asnumpy(), [margin, margin + count])
    except Error as error:
        raise Mistake(_explained(error, count)) from None
    require(
        (before == -1).all() and (after == -1).all(),
        f"It writes outside the output of {count} numbers. Spare threads must do nothing.",
    )
    require(
        not (margin and numpy.isnan(result).any()),
        "The result holds NaN, which lies just outside each input. Does it read out of bounds?",
    )
    if len(missed := numpy.flatnonzero(result == LEFT_OVER)):
        raise Mistake(f"Of {count} results, number {missed[0]} is never written.")
    return result.reshape(shape).astype("float64")


def _explained(error: Error, count: int) -> str:
    found, hint = re.search(r"thread (\d+) of block (\d+)", error.message), ""
    if "race" in error.message:
        hint = " Each result must belong to one thread, of one block."
    elif found and int(found[2]) * _BLOCK + int(found[1]) >= count:
        hint = " That is a spare thread, which should return at once."
    return f"With {count} results to make, {error.message}.{hint}\n{error.hint or ''}".strip()
