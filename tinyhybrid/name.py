"""Scopes that decide the automatic names of symbols and blocks."""

from ._mxnet.frontend.names import NameManager, Prefix
from ._mxnet.frontend.names import current_names as current

__all__ = ["NameManager", "Prefix", "current"]
