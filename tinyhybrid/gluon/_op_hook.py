"""`Block.register_op_hook`: a function that sees the result of every operator in a call."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from .._core.origin import current_origin
from .._core.state import state, using
from .._mxnet.frontend.listening import Listener
from .._mxnet.frontend.modes import modes
from .._mxnet.frontend.numpy_array import default_kind
from .._mxnet.operators import Operator
from .._mxnet.symbol.graph import name_hint

#: The layers of `gluon.nn` call these "fwd".
_OF_LAYERS = {"Activation", "BatchNorm", "Convolution", "Deconvolution", "Dropout", "Embedding"}
_OF_LAYERS |= {"FullyConnected", "InstanceNorm", "LeakyReLU", "Pooling"}
_LAYER = re.compile(
    r"Activation|Dense|Dropout|Embedding|\w+(Norm|LU)|\w*(Conv|Pool)\dD(Transpose)?"
)


class _Name(str):
    def decode(self, *how: Any) -> str:
        """MXNet gives bytes, so its callbacks decode them."""
        return str(self)


class _Hook(Listener):
    def __init__(self, block: Any) -> None:
        self._block, self._counts = block, Counter[str]()
        self._callback, self._with_inputs = block._op_hook

    def ran(self, op: Any, inputs: Any, attrs: Any, outputs: Any, *times: float) -> None:
        if not isinstance(op, Operator):
            return
        layer = current_origin().blocks[-1]
        if op.name in _OF_LAYERS and _LAYER.fullmatch(layer.kind):
            node = f"{layer.name}_fwd"
        else:
            stem = f"{layer.name}_{name_hint(op.name)}"
            node = f"{stem}{self._counts[stem]}"
            self._counts[stem] += 1
        roles = () if op.name == "Activation" else op.input_names
        roles += tuple(f"input{number}" for number in range(len(roles), len(inputs)))
        named = [*zip(roles, inputs, strict=False)] if self._with_inputs else []
        kind = self._block._kind or default_kind()
        with using(observers=(), recording=False, origin=None):
            for role, value in [*named, *zip(op.output_names(attrs), outputs, strict=False)]:
                array = kind._wrap(value.detached())
                self._callback(_Name(f"{node}_{role}"), _Name(op.name), array)


def run_hooked(block: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if state.trace is not None or modes.look is not None:  # no values, or none of the user's
        return block._run(args, kwargs)
    hook = _Hook(block)
    try:
        hook.start()
        return block._run(args, kwargs)
    finally:
        hook.stop()
