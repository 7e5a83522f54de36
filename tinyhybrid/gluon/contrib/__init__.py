"""Where Gluon 1 kept its newer layers."""

from . import data, nn, rnn

__all__ = ["data", "nn", "rnn"]
