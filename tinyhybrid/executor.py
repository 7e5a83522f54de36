"""What `Symbol.bind` and `Symbol.simple_bind` return."""

from ._frontend.symbol.executor import Executor

__all__ = ["Executor"]


def __dir__() -> list[str]:
    return __all__
