"""Importing these fills in the table."""

from . import (
    activations,
    arithmetic,
    creation,
    indexing,
    layers,
    losses,
    norms,
    recurrent,
    reductions,
    shape,
    windows,
)
