"""Steps with sparse gradients. A lazy one reads and writes only the rows that the gradient has."""

from __future__ import annotations

from .. import _ops as ops
from .._core.assign import overwrite
from .._core.sparse import as_dense, parts
from .._core.spec import FLOAT64
from .._core.state import using
from .._core.tensor import from_numpy
from .._ops.sparse import read_rows, write_rows
from ._compiled import Rule, Slot, apply_rule


def sparse_step(rule: Rule, numbers: dict[str, float], slot: Slot, lazy: bool) -> None:
    """Eagerly, since the number of rows changes from step to step."""
    weight, grad, *state = slot
    with using(recording=False, device=weight.device):
        scalars = {name: ops.full(shape=(), value=x, dtype=FLOAT64) for name, x in numbers.items()}
        if lazy and grad.spec.stype == "row_sparse" and weight.spec.stype != "csr":
            rows = parts(grad).indices
            small = tuple(from_numpy(read_rows(x, rows), x.device) for x in slot)
            for target, new in zip((weight, *state), apply_rule(rule, scalars, small), strict=True):
                write_rows(target, rows, new)
        else:
            results = apply_rule(rule, scalars, tuple(map(as_dense, slot)))
            for target, new in zip((weight, *state), ops.unshared(results, slot), strict=True):
                overwrite(target, new)
