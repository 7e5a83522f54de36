"""MXNet's Module API, which Gluon replaced. Its classes only say what to use instead."""

from __future__ import annotations

from typing import Any

from ._core.errors import UnsupportedError

__all__ = ["BucketingModule", "Module", "SequentialModule"]
__dir__ = __all__.copy


class Module:
    """Not supported. Wrap the symbol in a `gluon.SymbolBlock`, and use a `gluon.Trainer`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise UnsupportedError(
            "the Module API is not supported",
            hint="Load a checkpoint with gluon.SymbolBlock.imports(json, input_names, params), "
            "or wrap a symbol in gluon.SymbolBlock. Train it with gluon.Trainer.",
        )

    @classmethod
    def load(cls, *args: Any, **kwargs: Any) -> Module:
        """Not supported. Use `gluon.SymbolBlock.imports`."""
        return cls()


BucketingModule = SequentialModule = Module
