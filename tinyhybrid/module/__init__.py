"""MXNet's Module API: a symbol with its parameters and its optimiser, trained by `fit`."""

from .._mxnet.frontend.old_names import also_importable_as as _also_importable_as
from ._base import BaseModule
from ._bucketing import BucketingModule
from ._module import Module
from ._sequential import SequentialModule

__all__ = ["BaseModule", "BucketingModule", "Module", "SequentialModule"]
__dir__ = __all__.copy

_also_importable_as(__name__, "base_module", "bucketing_module", "module", "sequential_module")
