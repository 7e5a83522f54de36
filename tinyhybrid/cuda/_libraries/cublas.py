"""Matrix products by cuBLAS. The tests hold these declarations against `cublas_v2.h`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from ctypes import POINTER, byref, c_double, c_float, c_int, c_longlong, c_size_t, c_void_p
from typing import TYPE_CHECKING, Any

from ..._core.spec import FLOAT32, FLOAT64, DType, Spec
from .._driver import Driver, Handle
from .._loading import declared, open_first, places

if TYPE_CHECKING:
    from .._card import Card

_MATRICES = [c_void_p, c_int, c_longlong]  # the first, and the strides of columns and of matrices
_GEMM = [Handle, *[c_int] * 5, c_void_p, *_MATRICES, *_MATRICES, c_void_p, *_MATRICES, c_int]
PROTOTYPES: dict[str, list[Any]] = {
    "cublasGetStatusString": [c_int],  # returns text; all the others return a status
    "cublasCreate_v2": [POINTER(Handle)],
    "cublasSetMathMode": [Handle, c_int],
    "cublasSetStream_v2": [Handle, Handle],
    "cublasSetWorkspace_v2": [Handle, c_void_p, c_size_t],
    "cublasSgemmStridedBatched": _GEMM,
    "cublasDgemmStridedBatched": _GEMM,
}
CUBLAS_OP_N = 0
CUBLAS_OP_T = 1
CUBLAS_DEFAULT_MATH = 0
CUBLAS_TF32_TENSOR_OP_MATH = 3

_WORKSPACE = Spec((2**20,), FLOAT32)


def load_cublas(newest: int, oldest: int = 12) -> Any:
    """The library, for one of these versions of CUDA."""
    pattern = "cublas64_{}.dll" if sys.platform == "win32" else "libcublas.so.{}"
    return open_first(places("cublas", [pattern.format(n) for n in range(newest, oldest - 1, -1)]))


class Cublas:
    name = "cuBLAS"

    def __init__(self, library: Any, card: Card, tf32: bool) -> None:
        self._api = api = declared(library, PROTOTYPES, "cublasGetStatusString")
        self._handle, self._stream = Driver.get(Handle, api.cublasCreate_v2), 0
        api.cublasSetMathMode(
            self._handle, CUBLAS_TF32_TENSOR_OP_MATH if tf32 else CUBLAS_DEFAULT_MATH
        )
        # Left to itself, cuBLAS would allocate inside a graph. Products never overlap, so they
        # can all share this.
        self._workspace = card.empty(_WORKSPACE)

    def product(
        self, dtype: DType, sizes: tuple[int, int, int, int], transposed: tuple[bool, bool]
    ) -> Callable[..., None]:
        """A function of a stream and three addresses, which launches `c = a @ b`.

        cuBLAS reads matrices by columns, and so sees each of ours transposed. We therefore ask it
        for `c.T = b.T @ a.T`.
        """
        api, (batch, rows, columns, depth) = self._api, sizes
        gemm, number = api.cublasSgemmStridedBatched, c_float
        if dtype == FLOAT64:
            gemm, number = api.cublasDgemmStridedBatched, c_double  # type: ignore[assignment]
        ways = [CUBLAS_OP_T if each else CUBLAS_OP_N for each in reversed(transposed)]
        problem = self._handle, *ways, columns, rows, depth
        of_a = rows if transposed[0] else depth, rows * depth
        of_b = depth if transposed[1] else columns, depth * columns
        of_c = columns, rows * columns
        one, zero = byref(number(1)), byref(number(0))

        def launch(stream: int, a: int, b: int, c: int) -> None:
            self._use(stream)
            gemm(*problem, one, b, *of_b, a, *of_a, zero, c, *of_c, batch)

        return launch

    def _use(self, stream: int) -> None:
        if stream != self._stream:
            self._stream = 0  # in case Ctrl-C comes half way
            self._api.cublasSetStream_v2(self._handle, stream)  # which forgets the workspace
            self._api.cublasSetWorkspace_v2(
                self._handle, self._workspace.address, _WORKSPACE.nbytes
            )
            self._stream = stream
