"""What `Symbol.bind` and `Symbol.simple_bind` return."""

from ._mxnet.symbol.executor import Executor

__all__ = ["Executor"]
__dir__ = __all__.copy
