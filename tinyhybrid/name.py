"""Scopes that decide the automatic names of symbols and blocks."""

from ._frontend.names import NameManager, Prefix

__all__ = ["NameManager", "Prefix"]
