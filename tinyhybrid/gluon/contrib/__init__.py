"""Where Gluon 1 kept its newer layers."""

from . import data, estimator, nn, rnn

__all__ = ["data", "estimator", "nn", "rnn"]
