"""Layers."""

from ..._mxnet.frontend.old_names import also_importable_as as _also_importable_as
from ..block import Block, HybridBlock, SymbolBlock
from ._activations import Activation
from ._basic import Dropout, Embedding, Flatten
from ._cache import KeyValueCache
from ._compact import compact
from ._concatenate import Concatenate, HybridConcatenate, Identity
from ._containers import HybridSequential, Sequential
from ._convolution import Conv1D, Conv1DTranspose, Conv2D, Conv2DTranspose, Conv3D, Conv3DTranspose
from ._dense import Dense
from ._lambda import HybridLambda, Lambda
from ._normalization import (
    BatchNorm,
    BatchNormReLU,
    GroupNorm,
    InstanceNorm,
    LayerNorm,
    RMSNorm,
    SyncBatchNorm,
)
from ._pooling import (
    AvgPool1D,
    AvgPool2D,
    AvgPool3D,
    GlobalAvgPool1D,
    GlobalAvgPool2D,
    GlobalAvgPool3D,
    GlobalMaxPool1D,
    GlobalMaxPool2D,
    GlobalMaxPool3D,
    MaxPool1D,
    MaxPool2D,
    MaxPool3D,
)
from ._rectifiers import ELU, GELU, SELU, LeakyReLU, PReLU, SiLU, Swish
from ._spatial import PixelShuffle1D, PixelShuffle2D, PixelShuffle3D, ReflectionPad2D, Upsample
from ._transformer import MultiHeadAttention, RotaryEmbedding, SwiGLU

__all__ = [
    "ELU",
    "GELU",
    "SELU",
    "Activation",
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "BatchNorm",
    "BatchNormReLU",
    "Block",
    "Concatenate",
    "Conv1D",
    "Conv1DTranspose",
    "Conv2D",
    "Conv2DTranspose",
    "Conv3D",
    "Conv3DTranspose",
    "Dense",
    "Dropout",
    "Embedding",
    "Flatten",
    "GlobalAvgPool1D",
    "GlobalAvgPool2D",
    "GlobalAvgPool3D",
    "GlobalMaxPool1D",
    "GlobalMaxPool2D",
    "GlobalMaxPool3D",
    "GroupNorm",
    "HybridBlock",
    "HybridConcatenate",
    "HybridLambda",
    "HybridSequential",
    "Identity",
    "InstanceNorm",
    "KeyValueCache",
    "Lambda",
    "LayerNorm",
    "LeakyReLU",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
    "MultiHeadAttention",
    "PReLU",
    "PixelShuffle1D",
    "PixelShuffle2D",
    "PixelShuffle3D",
    "RMSNorm",
    "ReflectionPad2D",
    "RotaryEmbedding",
    "Sequential",
    "SiLU",
    "SwiGLU",
    "Swish",
    "SymbolBlock",
    "SyncBatchNorm",
    "Upsample",
    "compact",
]
__dir__ = __all__.copy
_also_importable_as(__name__, "activations", "basic_layers", "conv_layers")
