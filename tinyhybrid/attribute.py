"""Scopes that attach text attributes to new symbols."""

from ._mxnet.frontend.names import AttrScope
from ._mxnet.frontend.names import current_attributes as current

__all__ = ["AttrScope", "current"]
