"""The `_npi_` operators by their bare names. MXNet programs reach in here for `boolean_mask`."""

from ..._mxnet.frontend.binder import namespace, prefixed
from ..._mxnet.frontend.numpy_binder import numpy_kind

__getattr__ = namespace(globals(), prefixed("_npi_"), numpy_kind)
