"""The base classes of all layers and networks."""

from ._block import Block
from ._hybrid import HybridBlock

__all__ = ["Block", "HybridBlock"]
