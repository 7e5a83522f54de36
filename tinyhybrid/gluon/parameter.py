"""The arrays that a block learns or keeps."""

from .._mxnet.frontend.legacy import NDArray
from .._mxnet.symbol import Symbol
from ._parameter import Constant, Parameter
from ._parameter_arrays import DeferredInitializationError
from ._parameter_dict import ParameterDict

__all__ = ["Constant", "DeferredInitializationError", "Parameter", "ParameterDict", "tensor_types"]
__dir__ = __all__.copy

#: The classes that `hybrid_forward` may be given.
tensor_types = (Symbol, NDArray)
