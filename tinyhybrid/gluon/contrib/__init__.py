"""Where Gluon 1 kept its newer layers."""

from . import nn

__all__ = ["nn"]
