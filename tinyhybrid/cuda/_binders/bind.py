"""From a primitive and its Specs to a launch, by way of its binder."""

from __future__ import annotations

from collections.abc import Sequence

from ..._core.device import Launch
from ..._core.op import Attrs, Primitive
from ..._core.ops import concat
from ..._core.program import Operand
from ..._core.spec import FLOAT16, FLOAT32, Spec
from .._card import Card
from .._launch import Kernels
from .elementwise import binder_of, convert
from .plan import BINDERS, WAITING, NoKernel, Plan

_MOST_ELEMENTS = 2**31 - 2**24  # positions are `int`, and spare threads count past the end


def bind_kernels(
    card: Card, op: Primitive, inputs: Sequence[Spec], attrs: Attrs, outputs: Sequence[Spec]
) -> Launch:
    specs = [*inputs, *outputs]
    if any(spec.size > _MOST_ELEMENTS for spec in specs):
        raise NoKernel(f" for more than {_MOST_ELEMENTS:,} elements")
    if all(spec.size == 0 for spec in outputs):
        return Kernels(card, (), outputs)
    if op is not concat and any(spec.size == 0 for spec in specs):
        raise NoKernel(" for empty arrays")
    if op in WAITING:
        return WAITING[op](card, *inputs)
    binder, takes_half = BINDERS.get(op) or (binder_of(op), True)

    plan = Plan(card, len(specs))
    given = [Operand(base, 0, spec) for base, spec in enumerate(specs)]
    used = list(given)
    halves = [i for i, spec in enumerate(specs) if spec.dtype == FLOAT16 and not takes_half]
    for i in halves:
        used[i] = plan.temporary(specs[i].with_dtype(FLOAT32))
        if i < len(inputs):
            convert(plan, given[i], used[i])
    binder(plan, *used, **attrs)
    for i in halves:
        if i >= len(inputs):
            convert(plan, used[i], given[i])
    return Kernels(card, plan.steps, outputs, plan.scratch)
