"""Gluon: networks as trees of blocks, with their parameters, losses, data and training."""

from . import block, contrib, data, loss, metric, model_zoo, nn, parameter, rnn, utils
from ._from_torch import from_torch
from .block import Block, HybridBlock, SymbolBlock
from .parameter import Constant, DeferredInitializationError, Parameter, ParameterDict, tensor_types
from .trainer import Trainer

__all__ = [
    "Block",
    "Constant",
    "DeferredInitializationError",
    "HybridBlock",
    "Parameter",
    "ParameterDict",
    "SymbolBlock",
    "Trainer",
    "block",
    "contrib",
    "data",
    "from_torch",
    "loss",
    "metric",
    "model_zoo",
    "nn",
    "parameter",
    "rnn",
    "tensor_types",
    "utils",
]
__dir__ = __all__.copy
