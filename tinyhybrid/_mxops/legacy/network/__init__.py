"""The operators that neural networks are made of."""

from . import activation, convolution, dense, losses, normalization, pooling, softmax
