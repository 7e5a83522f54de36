"""Which operators keep sparse storage sparse. Any other works on dense copies, and warns once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from ..._core import ops
from ..._core.errors import ShapeError
from ..._core.op import Attrs, Op
from ..._core.ops import sparse
from ..._core.sparse import (
    RULES,
    Compressed,
    as_dense,
    check_stype,
    convert,
    from_positions,
    is_sparse,
    parts,
    run_densely,
)
from ..._core.spec import INT64, Spec
from ..._core.state import state
from ..._core.tensor import Tensor, from_numpy
from .legacy.network.dense import with_bias
from .legacy.network.embedding import embedding
from .legacy.products import dot
from .registry import OPERATORS, Operator


class _MakesSparse(Operator):
    """A compiled graph hands it to eager code. In a trace, its body only has to give the shape."""

    def runs_eagerly(self, attrs: Attrs) -> bool:
        return True

    def infer_specs(self, inputs: Sequence[Spec], attrs: Attrs) -> tuple[Spec, ...]:
        (spec,) = super().infer_specs(inputs, attrs)
        return (spec._replace(stype=attrs.get("stype", "row_sparse")),)


@partial(_MakesSparse, "cast_storage")
def cast_storage(data: Tensor, *, stype: Literal["default", "row_sparse", "csr"]) -> Tensor:
    """A copy that is stored in another way. Sparse storage leaves out zeros, or rows of them."""
    check_stype(stype, data.shape)
    return data if state.trace is not None else convert(data, stype=stype)


@partial(_MakesSparse, "_sparse_retain")
def retain(data: Tensor, indices: Tensor) -> Tensor:
    """A row-sparse array with only the given rows of `data`."""
    check_stype("row_sparse", data.shape)
    rows = ops.astype(ops.checked_indices(indices, data.shape[0], "row"), INT64)
    if state.trace is None:
        return sparse.retain(data, rows)
    counts = ops.scatter_add(ops.full(shape=rows.shape, value=1), rows, size=data.shape[0])
    return ops.keep(ops.reshaped(counts, data.shape[:1] + (1,) * (data.ndim - 1)) > 0, data)


# With some settings, what these make, or their gradients, are sparse too.
vars(embedding)["runs_eagerly"] = lambda attrs: attrs.get("sparse_grad", False)
vars(dot)["runs_eagerly"] = lambda attrs: attrs.get("forward_stype") not in (None, "default")


def rule(names: str) -> Callable[[Any], Any]:
    """Register a rule for every primitive and every operator that has one of these names."""

    def register(function: Any) -> Any:
        for name in names.split():
            RULES[name] = RULES[OPERATORS[name].name if name in OPERATORS else name] = function
        return function

    return register


def _differentiated(*inputs: Tensor) -> bool:
    return state.recording and any(each.on_tape for each in inputs)


def _by_way_of_dense(op: Op, inputs: Any, attrs: Any, stype: str) -> Tensor:
    """A zero that is not stored has a gradient too, which only the dense operator can give."""
    result = run_densely(op, tuple(inputs), attrs)[0]
    return result if stype == "default" else convert(result, stype=stype)


@rule("cast_storage _sparse_retain")
def _(op: Op, *inputs: Tensor, **attrs: Any) -> Tensor:
    return op.function(*inputs, **attrs)


@rule("Embedding")
def _(op: Op, data: Tensor, weight: Tensor, **attrs: Any) -> Tensor:
    return op.function(as_dense(data), weight, **{**attrs, "sparse_grad": True})


@rule("transfer")
def _(op: Op, x: Tensor, *, device: Any) -> Tensor:
    if _differentiated(x):
        return _by_way_of_dense(op, [x], {"device": device}, x.spec.stype)
    return parts(x).tensor(device)


@rule(
    """copy cast stop_gradient _copy Cast BlockGrad zeros_like negative abs sign square sqrt cbrt
    relu clip round rint ceil floor trunc fix sin tan arcsin arctan sinh tanh arcsinh arctanh expm1
    log1p degrees radians _mul_scalar _div_scalar _plus_scalar _minus_scalar _power_scalar
    _maximum_scalar _minimum_scalar _greater_scalar _lesser_scalar _not_equal_scalar"""
)
def _on_values(op: Op, x: Tensor, **attrs: Any) -> Tensor | None:
    """An elementwise function that turns 0 into 0 need only see what is stored."""
    if op(from_numpy(np.zeros(1, x.dtype), x.device), **attrs).numpy().any():
        return None
    if _differentiated(x):
        return _by_way_of_dense(op, [x], attrs, x.spec.stype)
    return sparse.with_values(parts(x), op(from_numpy(parts(x).values, x.device), **attrs))


@rule("add subtract elemwise_add elemwise_sub broadcast_add broadcast_sub add_n")
def _(op: Op, first: Tensor, *others: Tensor) -> Tensor:
    alike = all(each.spec == first.spec for each in others)
    if not alike or _differentiated(first, *others):
        return _by_way_of_dense(op, [first, *others], {}, first.spec.stype if alike else "default")
    total = parts(first)
    for each in others:
        total = sparse.add(total, parts(-each if "sub" in op.name else each))
    return total.tensor(first.device)


@rule("multiply elemwise_mul broadcast_mul divide elemwise_div broadcast_div")
def _(op: Op, a: Tensor, b: Tensor) -> Tensor | None:
    divides = "div" in op.name
    if divides and (is_sparse(b) or not b.numpy().all()):
        return None
    a, b = (a, b) if is_sparse(a) else (b, a)
    sizes = zip(a.shape[::-1], b.shape[::-1], strict=False)
    fits = b.ndim <= a.ndim and all(other in (1, size) for size, other in sizes)
    if not fits or (op.name.startswith("elemwise") and a.shape != b.shape):
        return None
    if _differentiated(a, b):
        return _by_way_of_dense(op, [a, b], {}, a.spec.stype)
    if a.spec == b.spec:
        stored, factors = sparse.overlap(parts(a), parts(b))
    else:
        stored = parts(a)
        factors = np.broadcast_to(b.numpy(), a.shape)[stored.positions()]
    operands = [from_numpy(each, a.device) for each in (stored.values, factors)]
    return sparse.with_values(stored, op(*operands))


@rule("sum norm")
def _(op: Op, x: Tensor, **attrs: Any) -> Tensor | None:
    """Over all the axes."""
    values = from_numpy(parts(x).values, x.device)
    if _differentiated(x) or attrs.get("keepdims"):
        return None
    if op is ops.sum_:
        return op(values, axes=tuple(range(values.ndim))) if len(attrs["axes"]) == x.ndim else None
    return op(values) if {**op.defaults, **attrs} == op.defaults else None


@rule("slice")
def _(op: Op, x: Tensor, **attrs: Any) -> Tensor | None:
    if not isinstance(op, Operator):  # a primitive has this name too
        return None
    if x.spec.stype != "csr" or any(step not in (None, 1) for step in attrs.get("step", ())):
        return None
    op.infer_specs([x.spec.with_dtype(x.dtype)], attrs)
    if _differentiated(x):
        return _by_way_of_dense(op, [x], attrs, "csr")
    rows, columns, *_ = *map(slice, attrs["begin"], attrs["end"]), slice(None), slice(None)
    return csr_part(x, np.arange(x.shape[0])[rows], columns)


@rule("take")
def _(op: Op, x: Tensor, indices: Tensor, **attrs: Any) -> Tensor | None:
    if x.spec.stype != "csr" or is_sparse(indices) or indices.ndim != 1 or attrs.get("axis"):
        return None
    if _differentiated(x):
        return _by_way_of_dense(op, [x, indices], attrs, "csr")
    rows = op(from_numpy(np.arange(x.shape[0]), x.device), indices, **attrs)
    return csr_part(x, rows.numpy(), slice(None))


@rule("Concat")
def _(op: Op, *inputs: Tensor, dim: int = 1) -> Tensor | None:
    if dim != 0 or any(x.spec.stype != "csr" for x in inputs):
        return None
    (spec,) = op.infer_specs([x.spec.with_dtype(x.dtype) for x in inputs], {"dim": 0})
    if _differentiated(*inputs):
        return _by_way_of_dense(op, inputs, {"dim": 0}, "csr")
    stored: list[Any] = list(map(parts, inputs))
    indptr = np.concatenate([[0], *[np.diff(each.indptr) for each in stored]]).cumsum()
    values, indices = map(
        np.concatenate, zip(*[(s.values, s.indices) for s in stored], strict=True)
    )
    return Compressed(spec.shape, values, indices, indptr).tensor(inputs[0].device)


def csr_part(x: Tensor, rows: Any, columns: slice) -> Tensor:
    """Some rows of a CSR matrix, and of those a slice that goes forwards."""
    stored, wanted = sparse.csr_rows(parts(x), rows), range(x.shape[1])[columns]
    row, column = stored.positions()
    column, remainder = np.divmod(column - wanted.start, wanted.step)
    kept = (remainder == 0) & (column >= 0) & (column < len(wanted))
    shape = len(rows), len(wanted)
    return from_positions(shape, stored.values[kept], row[kept], column[kept]).tensor(x.device)


@rule("FullyConnected")
def _(op: Op, data: Tensor, weight: Tensor, bias: Any = None, **attrs: Any) -> Tensor | None:
    if data.spec.stype != "csr" or weight.shape != (attrs["num_hidden"], data.shape[1]):
        return None
    return with_bias(dot(data, weight, transpose_b=True), bias, attrs.get("no_bias", False), -1)


@rule("dot")
def _(op: Op, lhs: Tensor, rhs: Tensor, **attrs: Any) -> Tensor | None:
    flip_a, flip_b = attrs.get("transpose_a", False), attrs.get("transpose_b", False)
    if "csr" not in (lhs.spec.stype, rhs.spec.stype) or not {lhs.ndim, rhs.ndim} <= {1, 2}:
        return None
    columns, rows = lhs.shape[0 if flip_a else -1], rhs.shape[-1 if flip_b else 0]
    if columns != rows:
        sizes = f"{columns} columns but {rows} rows"
        raise ShapeError(f"cannot multiply {lhs.shape} by {rhs.shape}: {sizes}")
    ops.checks.same_dtype(lhs.spec, rhs.spec)
    if lhs.spec.stype == "csr":
        result = _csr_times(lhs, rhs, flip_a, flip_b)
        usual = result.spec.stype
    else:  # A B is the transpose of B' A'
        result = _transposed(_csr_times(rhs, lhs, not flip_b, not flip_a))
        usual = "default" if flip_a or flip_b or result.ndim == 1 else "csr"
    wanted = attrs.get("forward_stype") or usual
    return result if wanted == result.spec.stype else convert(result, stype=wanted)


def _transposed(x: Tensor) -> Tensor:
    return ops.transpose(as_dense(x), axes=tuple(range(x.ndim))[::-1])


def _csr_times(a: Tensor, b: Tensor, flip_a: bool, flip_b: bool) -> Tensor:
    if b.ndim == 2:
        return sparse.product(a, _transposed(b) if flip_b else b, transpose=flip_a)
    column = sparse.product(a, ops.reshape(as_dense(b), shape=(b.size, 1)), transpose=flip_a)
    return ops.reshape(as_dense(column), shape=(column.size,))


def _lazy_step(op: Operator, weight: Tensor, grad: Tensor, *states: Tensor, **attrs: Any) -> Any:
    """An update such as `sgd_update`, on just the rows that the gradient has."""
    inputs = weight, grad, *states
    lazy = attrs.get("lazy_update", True) and grad.spec.stype == "row_sparse"
    if not lazy or any(x.shape != weight.shape or x.spec.stype == "csr" for x in inputs):
        return None
    rows = parts(grad).indices
    small = [from_numpy(sparse.read_rows(x, rows), x.device) for x in inputs]
    new, result = op(*small, **attrs), ops.copy(weight)
    for target, value in zip((result, *states), (new, *small[2:]), strict=True):
        sparse.write_rows(target, rows, value)
    return result


RULES.update({op.name: _lazy_step for op in OPERATORS.values() if "lazy_update" in op.defaults})
RULES["ftrl_update"] = _lazy_step  # which is always lazy
