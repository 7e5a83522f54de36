"""MXNet's older way to go through data in batches. `gluon.data.DataLoader` is the newer one."""

import importlib
from typing import Any

from .._mxnet.frontend.old_names import also_importable_as as _also_importable_as
from ._arrays import CSVIter, LibSVMIter, MNISTIter, NDArrayIter
from ._base import DataBatch, DataDesc, DataIter, ResizeIter

__all__ = [
    "CSVIter",
    "DataBatch",
    "DataDesc",
    "DataIter",
    "ImageRecordIter",
    "LibSVMIter",
    "MNISTIter",
    "NDArrayIter",
    "ResizeIter",
]
__dir__ = __all__.copy
_ABSENT = ("ImageDetRecordIter", "ImageRecordInt8Iter", "ImageRecordUInt8Iter", "PrefetchingIter")


def __getattr__(name: str) -> Any:
    if name == "ImageRecordIter":
        return importlib.import_module("._images", __name__).ImageRecordIter
    if name in _ABSENT:
        raise AttributeError(f"mx.io.{name} is in MXNet, but tinyhybrid does not support it")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


_also_importable_as(__name__, "io")
