"""The step of object detection that is a loop over data."""

from __future__ import annotations

import numpy as np

from ..._core.ops.boxes import suppress
from ..._core.program import Operand
from ..._core.spec import FLOAT64
from .elementwise import convert
from .plan import BLOCK, NoKernel, Plan, kernel, kernel_file


@kernel(suppress)
def _(plan: Plan, *operands: Operand, threshold: float) -> None:
    boxes, groups, candidates, kept = operands
    if boxes.spec.dtype.kind != "f":
        raise NoKernel(" for boxes of integers")
    images, count = kept.spec.shape
    numbers = plan.temporary(groups.spec.with_dtype(FLOAT64))
    convert(plan, groups, numbers)
    convert(plan, candidates, kept)
    arguments = boxes, numbers, kept, np.float64(threshold), count
    plan.launch(kernel_file("boxes.cu", boxes.spec.dtype), "suppress", images * BLOCK, *arguments)
