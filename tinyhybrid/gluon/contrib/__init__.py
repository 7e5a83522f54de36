"""Where Gluon 1 kept its newer layers."""

from . import data, nn

__all__ = ["data", "nn"]
