"""`mx.npx`: the neural-network operators for `mx.np` arrays, and the NumPy-mode switches."""

from .._mxnet.frontend.binder import namespace, prefixed
from .._mxnet.frontend.context import waitall
from .._mxnet.frontend.control import cond_on_inputs as cond
from .._mxnet.frontend.control import foreach, while_loop
from .._mxnet.frontend.dlpack import to_dlpack_for_read, to_dlpack_for_write
from .._mxnet.frontend.numpy_binder import numpy_kind
from ..context import cpu, cpu_pinned, current_context, current_device, gpu, num_gpus
from ..numpy import from_dlpack
from ..random import seed
from ..util import (
    is_np_array,
    is_np_default_dtype,
    is_np_shape,
    np_array,
    np_shape,
    reset_np,
    set_np,
    use_np,
    use_np_array,
    use_np_shape,
)
from . import image, random
from ._exchange import from_numpy, load, save, savez

__all__ = [
    "cond",
    "cpu",
    "cpu_pinned",
    "current_context",
    "current_device",
    "foreach",
    "from_dlpack",
    "from_numpy",
    "gpu",
    "image",
    "is_np_array",
    "is_np_default_dtype",
    "is_np_shape",
    "load",
    "np_array",
    "np_shape",
    "num_gpus",
    "random",
    "reset_np",
    "save",
    "savez",
    "seed",
    "set_np",
    "to_dlpack_for_read",
    "to_dlpack_for_write",
    "use_np",
    "use_np_array",
    "use_np_shape",
    "waitall",
    "while_loop",
]
__getattr__ = namespace(globals(), prefixed("_npx_"), numpy_kind)
