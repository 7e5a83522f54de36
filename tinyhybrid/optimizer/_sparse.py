"""Steps with sparse gradients. A lazy one reads and writes only the rows that the gradient has."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .._core import ops
from .._core.assign import overwrite
from .._core.ops.sparse import read_rows, write_rows
from .._core.sparse import as_dense, parts
from .._core.spec import FLOAT64
from .._core.state import using
from .._core.tensor import Tensor, from_numpy


def sparse_step(
    rule: Callable[..., list[Tensor]], numbers: dict[str, float], slot: Sequence[Tensor], lazy: bool
) -> Callable[[], None]:
    """Work out a step, and return the function that stores it.

    This runs eagerly, since the number of rows changes from step to step.
    """
    weight, grad, *state = slot
    rows = None
    with using(device=weight.device):
        scalars = {name: ops.full(shape=(), value=x, dtype=FLOAT64) for name, x in numbers.items()}
        if lazy and grad.spec.stype == "row_sparse" and weight.spec.stype != "csr":
            rows = parts(grad).indices
            results = rule(scalars, tuple(from_numpy(read_rows(x, rows), x.device) for x in slot))
        else:
            results = list(ops.unshared(rule(scalars, tuple(map(as_dense, slot))), slot))

    def store() -> None:
        for target, new in zip((weight, *state), results, strict=True):
            if rows is None:
                overwrite(target, new)
            else:
                write_rows(target, rows, new)

    return store
