"""NVIDIA's driver API through ctypes. The tests hold every declaration here against `cuda.h`."""

from __future__ import annotations

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_ulonglong, c_void_p
from typing import Any

from .._core.errors import DeviceError

Handle, Address = c_void_p, c_ulonglong  # a context, stream, module or graph; a device pointer

#: By exported symbol. `cuda.h` renames many functions to `_v2`, and the plain names are older
#: functions with 32-bit sizes. Every one returns a status.
PROTOTYPES: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuDriverGetVersion": [POINTER(c_int)],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuGetErrorString": [c_int, POINTER(c_char_p)],
    "cuDeviceGetCount": [POINTER(c_int)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetName": [c_char_p, c_int, c_int],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(Handle), c_int],
    "cuCtxSetCurrent": [Handle],
    "cuMemGetInfo_v2": [POINTER(c_size_t), POINTER(c_size_t)],
    "cuMemAlloc_v2": [POINTER(Address), c_size_t],
    "cuMemFree_v2": [Address],
    "cuMemcpyHtoDAsync_v2": [Address, c_void_p, c_size_t, Handle],
    "cuMemcpyDtoHAsync_v2": [c_void_p, Address, c_size_t, Handle],
    "cuMemcpyDtoDAsync_v2": [Address, Address, c_size_t, Handle],
    "cuStreamCreate": [POINTER(Handle), c_uint],
    "cuStreamSynchronize": [Handle],
    "cuModuleLoadData": [POINTER(Handle), c_void_p],
    "cuModuleGetFunction": [POINTER(Handle), Handle, c_char_p],
    "cuFuncGetParamInfo": [Handle, c_size_t, POINTER(c_size_t), POINTER(c_size_t)],
    "cuFuncSetAttribute": [Handle, c_int, c_int],
    "cuLaunchKernel": [Handle, *[c_uint] * 7, Handle, POINTER(c_void_p), POINTER(c_void_p)],
    "cuStreamBeginCapture_v2": [Handle, c_int],
    "cuStreamEndCapture": [Handle, POINTER(Handle)],
    "cuGraphInstantiateWithFlags": [POINTER(Handle), Handle, c_ulonglong],
    "cuGraphLaunch": [Handle, Handle],
    "cuGraphDestroy": [Handle],
    "cuGraphExecDestroy": [Handle],
}
_SINCE_12_4 = {"cuFuncGetParamInfo"}  # we can do without these

CUDA_ERROR_INVALID_VALUE = 1
CUDA_ERROR_OUT_OF_MEMORY = 2
CUDA_ERROR_NOT_FOUND = 500
CUDA_ERROR_ILLEGAL_ADDRESS = 700
CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES = 701
CUDA_ERROR_LAUNCH_FAILED = 719
CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75
CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76
CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97
CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
CU_STREAM_NON_BLOCKING = 1
CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1

LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
WITHOUT_A_CARD = "Use mx.cpu(), or call mx.cuda.use_simulator() to practise without a card."
_UPDATE = "Install NVIDIA's driver, version 525 or later."


class Driver:
    """Each function is an attribute, which raises if its status is not success.

    The exception's `status` says which it was.
    """

    simulated = False

    def __init__(self, library: Any) -> None:
        self._library = library
        for name, parameters in PROTOTYPES.items():
            if hasattr(library, name):
                function = library[name]
                function.argtypes, function.restype = parameters, c_int
                if not name.startswith("cuGetError"):
                    function.errcheck = self._check
                setattr(self, name, function)
            elif name not in _SINCE_12_4:
                raise DeviceError(f"the NVIDIA driver is too old: it lacks {name}", hint=_UPDATE)
        self.version = self.get(c_int, self.cuDriverGetVersion)  # 12040 means CUDA 12.4
        if self.version < 12000:
            raise DeviceError("the NVIDIA driver is too old: it predates CUDA 12", hint=_UPDATE)
        try:
            self.cuInit(0)
        except DeviceError as error:
            error.hint = f"See whether `nvidia-smi` lists a card.\n{WITHOUT_A_CARD}"
            raise
        self.device_count: int = self.get(c_int, self.cuDeviceGetCount)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the driver has no function {name}")

    @staticmethod
    def get(kind: Any, function: Any, *arguments: Any) -> Any:
        """Call a function that puts its result in its first parameter."""
        result = kind()
        function(byref(result), *arguments)
        return result.value

    def identify(self, index: int) -> tuple[str, int]:
        """A card's name, and its architecture, such as 75 for compute capability 7.5."""
        device, name = self.get(c_int, self.cuDeviceGet, index), ctypes.create_string_buffer(256)
        self.cuDeviceGetName(name, len(name), device)
        major, minor = (
            self.get(c_int, self.cuDeviceGetAttribute, which, device)
            for which in (
                CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )
        )
        return name.value.decode(errors="replace"), 10 * major + minor

    def describe(self, status: int) -> tuple[str, str]:
        name = self.get(c_char_p, lambda result: self.cuGetErrorName(status, result))
        text = self.get(c_char_p, lambda result: self.cuGetErrorString(status, result))
        return (name or b"error %d" % status).decode(), (text or b"").decode(errors="replace")

    def failure(self, function: str, status: int) -> DeviceError:
        error = DeviceError("{} failed with {}: {}".format(function, *self.describe(status)))
        if status == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
            error.hint = "This kernel needs too many registers for so large a block."
        elif CUDA_ERROR_ILLEGAL_ADDRESS <= status <= CUDA_ERROR_LAUNCH_FAILED:
            error.hint = (
                "A kernel that was launched earlier crashed, and CUDA cannot recover from that.\n"
                "Restart Python. TINYHYBRID_CUDA=simulator can show the line that is at fault."
            )
        return error

    def _check(self, status: int, function: Any, arguments: Any) -> int:
        if status:
            error = self.failure(function.__name__, status)
            error.status = status  # type: ignore[attr-defined]
            raise error
        return status


def status_of(error: DeviceError) -> int:
    return getattr(error, "status", 0)


def load_driver() -> Driver:
    try:
        library = ctypes.CDLL(LIBRARY)
    except OSError:
        raise DeviceError(
            f"there is no NVIDIA driver on this computer ({LIBRARY} cannot be loaded)",
            hint=f"If it has an NVIDIA card, install the driver.\n{WITHOUT_A_CARD}",
        ) from None
    return Driver(library)
