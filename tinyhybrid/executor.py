"""What `Symbol.bind` and `Symbol.simple_bind` return."""

from ._mxnet.symbol.executor import Executor

__all__ = ["Executor"]


def __dir__() -> list[str]:
    return __all__
