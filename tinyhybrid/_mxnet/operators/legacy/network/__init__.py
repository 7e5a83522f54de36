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
    masked_softmax,
    normalization,
    outputs,
    pooling,
    rectifiers,
    recurrent,
    resize,
    sample_weights,
    sync_norm,
)
