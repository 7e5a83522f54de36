"""What `Symbol.bind` and `Symbol.simple_bind` return."""

from ._frontend.executor import Executor

__all__ = ["Executor"]
