"""Scopes that attach text attributes to new symbols."""

from ._frontend.names import AttrScope
from ._frontend.names import current_attributes as current

__all__ = ["AttrScope", "current"]
