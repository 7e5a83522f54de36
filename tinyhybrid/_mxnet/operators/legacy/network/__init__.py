"""The operators that neural networks are made of."""

from . import (
    activation,
    convolution,
    ctc,
    dense,
    label_ranges,
    losses,
    normalization,
    outputs,
    pooling,
    recurrent,
    resize,
    softmax,
    sync_norm,
)
