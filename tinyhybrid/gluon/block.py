"""The base classes of all layers and networks."""

from .._mxnet.frontend.private_names import _flatten  # noqa: F401
from ._block import Block
from ._hybrid import HybridBlock
from ._symbol_block import SymbolBlock

__all__ = ["Block", "HybridBlock", "SymbolBlock"]
