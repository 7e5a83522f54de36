"""Write a CUDA kernel of your own, compile it while Python runs, and launch it on arrays.

>>> module = mx.rtc.CudaModule('''
... extern "C" __global__ void twice(const float *x, float *y, int count) {
...     int i = blockIdx.x * blockDim.x + threadIdx.x;
...     if (i < count) y[i] = 2 * x[i];
... }''')
>>> kernel = module.get_kernel("twice", "const float *x, float *y, int count")
>>> kernel.launch([x, y, x.size], mx.gpu(0), (4, 1, 1), (256, 1, 1))
"""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._core.assign import refuse_recorded_write
from ._core.device import Device
from ._core.errors import ArgumentError, DeviceError, DTypeError, TraceError
from ._core.node import tick
from ._core.spec import DType
from ._core.state import state
from ._mxnet.frontend.array import Array
from ._mxnet.frontend.context import Context, device_of
from .cuda import _driver
from .cuda._binders.plan import C_TYPES
from .cuda._compile import Source
from .cuda._launch import Kernels, Step

__all__ = ["CudaKernel", "CudaModule"]
__dir__ = __all__.copy

_DTYPES = {c_type: name for name, c_type in C_TYPES.items() if name != "float16"}
_DTYPES |= {f"{name}_t": name for name in C_TYPES if "int" in name}
_DTYPES |= {"__half": "float16", "char": "int8", "unsigned int": "uint32", "size_t": "uint64"}
_PARAMETER = re.compile(
    rf"({'|'.join(sorted(_DTYPES, key=len, reverse=True))})\b ?(\*)? ?(?:[A-Za-z_]\w*)?"
)
_MOST_THREADS, _LARGEST_BLOCK, _LARGEST_GRID = 1024, (1024, 1024, 64), (2**31 - 1, 65535, 65535)
_SHARED_WITHOUT_ASKING = 48 * 1024


class CudaModule:
    """CUDA source, compiled at once, so that mistakes are shown with their lines.

    Parameters
    ----------
    source : str
        Mark each kernel `extern "C" __global__`, or name it in `exports`. There are no headers.
    options : str or sequence of str
        For NVRTC, such as "-DTILE=16" or "--use_fast_math".
    exports : str or sequence of str
        The C++ names of other kernels, such as "scale<float>".
    """

    def __init__(
        self, source: str, options: str | Sequence[str] = (), exports: str | Sequence[str] = ()
    ) -> None:
        if not isinstance(source, str):
            raise ArgumentError(f"the source must be a string, not {type(source).__name__}")
        options, exports = _texts("options", options), _texts("exports", exports)
        self._source = Source("module.cu", source, options, exports)
        device: Any = state.device if state.device.kind == "gpu" else Device("gpu")
        self._card = device.backend
        self._card.module(self._source)

    def get_kernel(self, name: str, signature: str) -> CudaKernel:
        """Find a kernel. `signature` repeats its parameters, as in "const float *x, int n"."""
        if not (isinstance(name, str) and isinstance(signature, str)):
            raise ArgumentError("a kernel's name and its signature must be strings")
        parameters = [_parse(part) for part in signature.split(",")] if signature.strip() else []
        try:
            function = self._card.function(self._source, name)
        except DeviceError as error:
            if _driver.status_of(error) != _driver.CUDA_ERROR_NOT_FOUND:
                raise
            raise ArgumentError(
                f"the module has no kernel {name!r}",
                hint='Declare it extern "C" __global__, or name it in exports=[...].',
            ) from None
        actual = self._card.parameter_sizes(function)
        claimed = [8 if each.is_array else each.dtype.itemsize for each in parameters]
        if actual not in (None, claimed):
            raise ArgumentError(
                f"the signature does not match the source: {name} has parameters of {actual} "
                f"bytes, but the signature has {claimed}"
            )
        return CudaKernel(self._source, name, parameters)


class CudaKernel:
    """One kernel of a module. Get it from `CudaModule.get_kernel`."""

    def __init__(self, source: Source, name: str, parameters: Sequence[_Parameter]) -> None:
        self._source, self._name, self._parameters = source, name, parameters

    def launch(
        self,
        args: Sequence[Any],
        ctx: Context,
        grid_dims: Sequence[int],
        block_dims: Sequence[int],
        shared_mem: int = 0,
    ) -> None:
        """Queue the kernel, after all earlier work on that card. Autograd does not record it.

        Parameters
        ----------
        args : sequence
            An array on `ctx` for each pointer, and a number for each other parameter.
        ctx : Context
            Which GPU.
        grid_dims, block_dims : tuple of one to three ints
            How many blocks there are, and how many threads in each.
        shared_mem : int
            Bytes for each block's `extern __shared__` array.
        """
        device = device_of(ctx)
        if device.kind != "gpu":
            raise DeviceError(f"a CUDA kernel runs on a GPU, not on {device}")
        if state.trace is not None:
            raise TraceError(
                "launching a kernel cannot be part of a traced graph",
                hint="Launch it from a CustomOp, or do not hybridize this block.",
            )
        if not isinstance(args, (list, tuple)) or len(args) != len(self._parameters):
            expected = ", ".join(each.text for each in self._parameters)
            raise ArgumentError(f"{self._name} needs a list of one value for each of ({expected})")
        grid = _dims("grid_dims", grid_dims, _LARGEST_GRID)
        block = _dims("block_dims", block_dims, _LARGEST_BLOCK)
        if math.prod(block) > _MOST_THREADS:
            raise ArgumentError(f"a block has at most {_MOST_THREADS} threads, not {block}")
        pairs = list(zip(self._parameters, args, strict=True))
        values = tuple(parameter.pack(value, device) for parameter, value in pairs)
        written = [value._tensor for parameter, value in pairs if parameter.is_written]
        refuse_recorded_write(*written)

        card: Any = device.backend
        self._allow_shared(card, shared_mem)
        for tensor in written:
            tensor.written[0] = tick()
        Kernels(card, [Step(self._source, self._name, grid, block, values, int(shared_mem))])(())

    def _allow_shared(self, card: Any, nbytes: int) -> None:
        most = card.attribute(_driver.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
        most = max(most, _SHARED_WITHOUT_ASKING)
        if not (isinstance(nbytes, numbers.Integral) and 0 <= nbytes <= most):
            raise ArgumentError(f"shared_mem must be from 0 to {most} bytes, not {nbytes!r}")
        if nbytes > _SHARED_WITHOUT_ASKING:
            attribute = _driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            with card as driver:
                function = card.function(self._source, self._name)
                driver.cuFuncSetAttribute(function, attribute, int(nbytes))


class _Parameter(NamedTuple):
    text: str
    dtype: DType
    is_array: bool
    is_written: bool

    def pack(self, value: Any, device: Device) -> Any:
        if not self.is_array:
            return self._pack_number(value)
        if not isinstance(value, Array) or value.stype != "default":
            raise ArgumentError(f"`{self.text}` needs a dense array, not {type(value).__name__}")
        tensor = value._tensor
        if tensor.device is not device:
            raise DeviceError(
                f"the array for `{self.text}` is on {tensor.device}, but the kernel is on {device}",
                hint="Move it with .as_in_context(device).",
            )
        if tensor.dtype != self.dtype:
            raise DTypeError(f"`{self.text}` needs an array of {self.dtype}, not {tensor.dtype}")
        return tensor.data

    def _pack_number(self, value: Any) -> bytes:
        if not isinstance(value, (numbers.Real, np.bool_)):
            raise ArgumentError(f"`{self.text}` needs a number, not {type(value).__name__}")
        if self.dtype.kind != "f":
            limits = np.iinfo(self.dtype) if self.dtype.kind != "b" else None
            low, high = (limits.min, limits.max) if limits else (0, 1)
            number: Any = value
            if not (low <= number <= high and number == int(number)):
                raise ArgumentError(f"`{self.text}` cannot hold {value}")
        return np.array(value, self.dtype).tobytes()


def _parse(text: str) -> _Parameter:
    bare = " ".join(re.sub(r"\b(const|__restrict__)\b", " ", text).split())
    found = _PARAMETER.fullmatch(bare)
    if not found:
        raise ArgumentError(
            f"cannot read the parameter {text.strip()!r}: write `const float *x`, `int n` or so",
            hint=f"The types are {', '.join(_DTYPES)}.",
        )
    read_only = re.search(r"\bconst\b", text.split("*")[0])
    is_array = bool(found[2])
    return _Parameter(
        text.strip(), np.dtype(_DTYPES[found[1]]), is_array, is_array and not read_only
    )


def _texts(name: str, given: Any) -> tuple[str, ...]:
    texts = [given] if isinstance(given, str) else given
    if not (isinstance(texts, (list, tuple)) and all(isinstance(each, str) for each in texts)):
        raise ArgumentError(f"{name} must be a string or a list of strings, not {given!r}")
    return tuple(texts)


def _dims(name: str, given: Any, largest: tuple[int, int, int]) -> tuple[int, int, int]:
    sizes = (*given, 1, 1)[:3] if isinstance(given, (list, tuple)) and 0 < len(given) <= 3 else ()
    fit = [
        isinstance(n, (int, np.integer)) and 1 <= int(n) <= most
        for n, most in zip(sizes, largest, strict=False)
    ]
    if not (sizes and all(fit)):
        raise ArgumentError(
            f"{name} must be up to three integers, from 1 to {largest}, not {given!r}"
        )
    x, y, z = map(int, sizes)
    return x, y, z
