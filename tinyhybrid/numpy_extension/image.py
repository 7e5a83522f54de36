"""`mx.nd.image` for `mx.np` arrays."""

from .._mxnet.frontend.binder import namespace, prefixed
from .._mxnet.frontend.numpy_binder import numpy_kind

__getattr__ = namespace(globals(), prefixed("_npx__image_"), numpy_kind)
