"""The operators that neural networks are made of."""

from . import (
    activation,
    convolution,
    ctc,
    deformable,
    dense,
    dropout,
    embedding,
    interleaved,
    label_ranges,
    losses,
    normalization,
    outputs,
    pooling,
    recurrent,
    resize,
    sample_weights,
    softmax,
    sync_norm,
)
