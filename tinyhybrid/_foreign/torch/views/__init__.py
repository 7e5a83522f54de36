"""What the views ask about PyTorch's modules and tensors, by way of `widgets._network.foreign`."""

from ..values import numbers_of, version_of
from .capture import examine
from .monitor import TorchLayers, predict
from .tape import TorchTape
