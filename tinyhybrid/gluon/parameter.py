"""The arrays that a block learns or keeps."""

from ._parameter import Constant, Parameter
from ._parameter_arrays import DeferredInitializationError
from ._parameter_dict import ParameterDict

__all__ = ["Constant", "DeferredInitializationError", "Parameter", "ParameterDict"]
