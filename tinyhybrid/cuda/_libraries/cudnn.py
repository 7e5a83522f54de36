"""Convolutions by cuDNN 9. The tests hold these declarations against `cudnn.h`."""

from __future__ import annotations

import ctypes
import itertools
import sys
import weakref
from collections.abc import Iterator, Sequence
from ctypes import POINTER, byref, c_double, c_float, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._core.errors import DeviceError
from ..._core.ops import Window
from ..._core.spec import FLOAT64, Spec
from .._driver import Driver, Handle
from .._loading import declared, open_first, places
from .cublas import load_cublas

if TYPE_CHECKING:
    from .._card import Card


class Estimate(ctypes.Structure):
    """What cuDNN expects of an algorithm. The structs for the three passes are alike."""

    _fields_ = (
        ("algo", c_int),
        ("status", c_int),
        ("time", c_float),
        ("memory", c_size_t),
        ("determinism", c_int),
        ("mathType", c_int),
        ("reserved", c_int * 3),
    )


class _Pass(NamedTuple):
    name: str  # in cuDNN's functions
    described: str  # the order in which they take x, w, y and the convolution, c
    direct: tuple[int, ...]  # the algorithms that add up each window's products, and no others


CUDNN_CONVOLUTION_FWD_ALGO_FFT = 4  # the first of those that transform
CUDNN_CONVOLUTION_BWD_DATA_ALGO_1 = 1
CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1 = 1
PASSES = {
    "conv": _Pass("Forward", "xwcy", tuple(range(CUDNN_CONVOLUTION_FWD_ALGO_FFT))),
    "conv_data_grad": _Pass("BackwardData", "wycx", (CUDNN_CONVOLUTION_BWD_DATA_ALGO_1,)),
    "conv_weight_grad": _Pass("BackwardFilter", "xycw", (CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1,)),
}
_Ints, _ARRAY = POINTER(c_int), [Handle, c_void_p]
_RUN = [Handle, c_void_p, *_ARRAY, *_ARRAY, Handle, c_int, c_void_p, c_size_t, c_void_p, *_ARRAY]
PROTOTYPES: dict[str, list[Any]] = {
    "cudnnGetErrorString": [c_int],  # returns text; all the others return a status
    "cudnnCreate": [POINTER(Handle)],
    "cudnnSetStream": [Handle, Handle],
    "cudnnSetTensorNdDescriptorEx": [Handle, c_int, c_int, c_int, _Ints],
    "cudnnSetFilterNdDescriptor": [Handle, c_int, c_int, c_int, _Ints],
    "cudnnSetConvolutionNdDescriptor": [Handle, c_int, _Ints, _Ints, _Ints, c_int, c_int],
    "cudnnSetConvolutionGroupCount": [Handle, c_int],
    "cudnnSetConvolutionMathType": [Handle, c_int],
}
for _kind in ("Tensor", "Filter", "Convolution"):
    PROTOTYPES[f"cudnnCreate{_kind}Descriptor"] = [POINTER(Handle)]
    PROTOTYPES[f"cudnnDestroy{_kind}Descriptor"] = [Handle]
for _name, *_ in PASSES.values():
    PROTOTYPES[f"cudnnConvolution{_name}"] = _RUN
    PROTOTYPES[f"cudnnGetConvolution{_name}Algorithm_v7"] = [*[Handle] * 5, c_int, _Ints, c_void_p]
    PROTOTYPES[f"cudnnGetConvolution{_name}WorkspaceSize"] = [
        *[Handle] * 5,
        c_int,
        POINTER(c_size_t),
    ]
CUDNN_DATA_FLOAT = 0
CUDNN_DATA_DOUBLE = 1
CUDNN_TENSOR_NCHW = 0
CUDNN_CROSS_CORRELATION = 1
CUDNN_DEFAULT_MATH = 0  # which allows TF32
CUDNN_FMA_MATH = 3
CUDNN_DETERMINISTIC = 1

ALIGNMENT = 256  # of the workspace
_PARTS = ("graph", "ops", "cnn", "heuristic", "engines_precompiled", "engines_runtime_compiled")


def load_cudnn(newest: int) -> Any:
    """The library, if it is built for this version of CUDA or an earlier one."""
    pattern = "cudnn{}64_9.dll" if sys.platform == "win32" else "libcudnn{}.so.9"
    library = open_first(places("cudnn", [pattern.format("")]))
    if library is None:
        return None
    # cuDNN opens these by itself later on, and would end the process if one were missing.
    for part in _PARTS:
        ctypes.CDLL(str(Path(library._name).with_name(pattern.format(f"_{part}"))))
    version = library.cudnnGetCudartVersion() // 1000
    if version > newest:
        raise DeviceError(f"it is built for CUDA {version}, and this card and driver need {newest}")
    if load_cublas(version, version) is None:
        raise DeviceError(f"it needs cuBLAS {version}, which is not installed")
    return library


class Cudnn:
    name = "cuDNN"

    def __init__(self, library: Any, card: Card, tf32: bool) -> None:
        if card.architecture < 75 and library.cudnnGetVersion() >= 9_11_00:
            raise DeviceError(
                f'from 9.11 on it has no code for {card.name}. pip install "nvidia-cudnn-cu12<9.11"'
            )
        self.api = declared(library, PROTOTYPES, "cudnnGetErrorString")
        self.handle, self._stream = Driver.get(Handle, self.api.cudnnCreate), 0
        self.math = CUDNN_DEFAULT_MATH if tf32 else CUDNN_FMA_MATH
        self._try_out(card)

    def _try_out(self, card: Card) -> None:
        """A library that does not suit the card may only fail at a launch, so make one now."""
        x, w, y = (card.upload(np.full((1, 1, 4, 4), n, np.float32)) for n in (2, 3, 0))
        specs = dict.fromkeys("xw", Spec(x.shape, x.dtype)) | {"y": Spec((1, 1, 1, 1), x.dtype)}
        window = Window((4, 4), (1, 1), (0, 0), (0, 0), (1, 1))
        trial = Convolution(self, "conv", specs, window, 1)
        for algorithm in itertools.islice(trial.algorithms(), 1):
            workspace = card.empty(Spec((algorithm.workspace + ALIGNMENT,), np.dtype("uint8")))
            trial.launch(algorithm, card.stream, x.address, w.address, y.address, workspace.address)
            if (total := card.read(y).flat[0]) != 16 * 2 * 3:
                raise DeviceError(f"a trial convolution gave {total}, not 96")

    def use(self, stream: int) -> None:
        if stream != self._stream:
            self._stream = 0  # in case Ctrl-C comes half way
            self.api.cudnnSetStream(self.handle, stream)
            self._stream = stream


class Algorithm(NamedTuple):
    number: int
    workspace: int  # bytes


class Convolution:
    """One pass of one convolution, described to cuDNN. Use it inside `with card:`."""

    def __init__(
        self, cudnn: Cudnn, name: str, arrays: dict[str, Spec], window: Window, groups: int
    ) -> None:
        self._cudnn, self._pass, api = cudnn, PASSES[name], cudnn.api
        wide = arrays["x"].dtype == FLOAT64
        element, number = (CUDNN_DATA_DOUBLE, c_double) if wide else (CUDNN_DATA_FLOAT, c_float)
        self._one, self._zero = byref(number(1)), byref(number(0))
        extra = (1,) * (len(window.kernel) == 1)  # cuDNN wants at least two spatial axes

        made = {role: self._new("Tensor") for role in "xy"}
        made |= {"w": self._new("Filter"), "c": self._new("Convolution")}
        for role, spec in arrays.items():
            shape = spec.ndim + len(extra), _ints(spec.shape + extra)
            if role == "w":
                api.cudnnSetFilterNdDescriptor(made[role], element, CUDNN_TENSOR_NCHW, *shape)
            else:
                api.cudnnSetTensorNdDescriptorEx(made[role], CUDNN_TENSOR_NCHW, element, *shape)
        steps = window.before + (0,) * len(extra), window.stride + extra, window.dilation + extra
        api.cudnnSetConvolutionNdDescriptor(
            made["c"], len(steps[0]), *map(_ints, steps), CUDNN_CROSS_CORRELATION, element
        )
        api.cudnnSetConvolutionGroupCount(made["c"], groups)
        api.cudnnSetConvolutionMathType(made["c"], cudnn.math)
        self._descriptors = [made[role] for role in self._pass.described]

    def algorithms(self) -> Iterator[Algorithm]:
        """Those that repeat exactly, from the one that cuDNN expects to be fastest.

        Timing them would choose better, but not the same one on every run. Winograd's and the
        Fourier transform are left out: they spread a huge value's rounding error past its window.
        """
        problem = self._cudnn.handle, *self._descriptors
        estimates, count, size = (Estimate * 16)(), c_int(), c_size_t()
        self._function("Get", "Algorithm_v7")(*problem, len(estimates), byref(count), estimates)
        for each in estimates[: count.value]:
            if (
                each.status == 0
                and each.determinism == CUDNN_DETERMINISTIC
                and each.algo in self._pass.direct
            ):
                try:
                    self._function("Get", "WorkspaceSize")(*problem, each.algo, byref(size))
                except DeviceError:  # it was meant for other arithmetic than ours
                    continue
                yield Algorithm(each.algo, size.value)

    def launch(self, algorithm: Algorithm, stream: int, *addresses: int) -> None:
        """The addresses are of the arrays in cuDNN's order, and of a workspace to be aligned."""
        (a, b, result, workspace), (of_a, of_b, how, of_result) = addresses, self._descriptors
        self._cudnn.use(stream)
        inputs = self._cudnn.handle, self._one, of_a, a, of_b, b, how
        method = algorithm.number, workspace + -workspace % ALIGNMENT, algorithm.workspace
        self._function()(*inputs, *method, self._zero, of_result, result)

    def _function(self, before: str = "", after: str = "") -> Any:
        return getattr(self._cudnn.api, f"cudnn{before}Convolution{self._pass.name}{after}")

    def _new(self, kind: str) -> int:
        api = self._cudnn.api
        made = Driver.get(Handle, getattr(api, f"cudnnCreate{kind}Descriptor"))
        weakref.finalize(self, getattr(api, f"cudnnDestroy{kind}Descriptor"), made).atexit = False
        return made


def _ints(numbers: Sequence[int]) -> Any:
    return (c_int * len(numbers))(*numbers)
