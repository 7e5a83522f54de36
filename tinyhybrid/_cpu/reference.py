"""Running a primitive's NumPy reference in place of a kernel."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._core.device import Launch
from .._core.op import Attrs, Primitive, as_tuple
from .._core.ops.source import Array
from .._core.spec import Spec


def reference_launch(op: Primitive, attrs: Attrs, outputs: Sequence[Spec]) -> Launch:
    """Like a kernel, it gives fresh contiguous arrays of the promised dtypes, and never warns."""

    def launch(inputs: Sequence[Array]) -> tuple[Array, ...]:
        with np.errstate(all="ignore"):
            results = zip(as_tuple(op.function(*inputs, **attrs)), outputs, strict=True)
            return tuple([_fresh(result, spec, inputs) for result, spec in results])

    def _fresh(result: Array, spec: Spec, inputs: Sequence[Array]) -> Array:
        array = np.asarray(result, spec.dtype if spec.known else None, order="C")
        if spec.known and array.shape != spec.shape:  # a kernel would read past its end
            raise RuntimeError(
                f"{op.name} made {array.shape}, but its shape rule said {spec.shape}"
            )
        shared = not array.flags.writeable or any(np.may_share_memory(array, x) for x in inputs)
        return array.copy() if shared else array

    return launch
