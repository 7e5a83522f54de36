"""Making MXNet 1.9.1 give our results, whatever the dtypes and the shapes.

`spelling.py` deals with operators that MXNet lacks, and `mending.py` with those in which it has
a fault or a limit. These are the differences that run through many operators.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ..._core.device import CPU
from ..._core.errors import Error
from ..._core.graph import Graph, reapply
from ..._core.node import GraphNode
from ..._core.spec import BOOL, FLOAT32, FLOAT64, INT64, DType, Shape, Spec
from ..._core.tensor import Tensor, from_numpy
from ..._core.trace import placeholder, trace_function
from ..operators.binary import holds
from ..operators.legacy.unary import FLOAT_FUNCTIONS
from . import nodes
from .control import bodies_of
from .mending import Unequal, mend
from .spelling import Add, Value

#: MXNet derives a graph's gradient even to predict, and fails at these unless they are cut off.
_NO_GRADIENT = """
    _contrib_allclose _histogram _slice_assign _slice_assign_scalar adam_update
    all_finite argmax_channel batch_take khatri_rao sgd_mom_update sgd_update
    ftrl_update nag_mom_update rmsprop_update rmspropalex_update signsgd_update signum_update
    ftml_update
    _shuffle _npi_bincount _npi_copysign_scalar _npi_rcopysign_scalar multi_sum_sq
    """.split()  # noqa: SIM905
#: Their result has shape (1,) in place of (), but MXNet's only has while NumPy mode is off.
_LEGACY_SCALARS = """
    sum mean prod nansum nanprod max min norm argmax argmin squeeze pick dot moments _getitem
    _square_sum _weighted_loss _class_loss topk SliceChannel _split_v2
    """.split()  # noqa: SIM905
#: Other operators get booleans as floats. With these, that would change the result.
_NO_DETOUR = ("clip", "_npi_clip", "GridGenerator", "_rmod_scalar", "_npi_diff")
_CONVERT = "Convert its inputs with .astype('float32')."


def signature(dtypes: Sequence[DType]) -> str:
    return ",".join(dict.fromkeys(dtype.name for dtype in dtypes))


@functools.cache
def faulty_dtypes() -> dict[str, list[str]]:
    """By operator, the signatures with which MXNet fails or gives other numbers."""
    lines = Path(__file__).with_name("mxnet_dtypes.txt").read_text().splitlines()
    return {name: rest for name, *rest in map(str.split, lines) if name != "#"}


def shapes_in(graph: Graph) -> set[Shape]:
    specs = [x.spec for x in graph.inputs] + [spec for node in graph.nodes for spec in node.specs]
    inner = [shapes_in(body) for node in graph.nodes for body, _ in bodies_of(node)]
    return {spec.shape for spec in specs if spec.known}.union(*inner)


def write_equal(
    node: GraphNode,
    inputs: Sequence[Value],
    add: Add,
    write: Callable[[GraphNode, Sequence[Value]], list[Value]],
    numpy_mode: bool,
    samples: dict[Tensor, Spec],
) -> list[Value]:
    """The outputs of `node`. `write` adds an operator as it is. May raise `Unequal`."""
    typed, name = _typed(node, samples), node.op.name
    wanted = typed.specs
    is_typed = all(spec.known for spec in (*wanted, *[x.spec for x in typed.inputs]))
    if all(x.spec.known for x in typed.inputs):
        dtypes = _dtypes_for_mxnet(typed)
        pairs = zip(inputs, typed.inputs, dtypes, strict=True)
        inputs = [
            value if x.dtype == to else add("Cast", value, dtype=to) for value, x, to in pairs
        ]
        has_true_shapes, typed = typed is node, _retyped(typed, dtypes)
        node = typed if has_true_shapes else node
    outputs = mend(node, inputs, add) or write(node, inputs)
    if name in _NO_GRADIENT:
        outputs = [add("BlockGrad", value, **{nodes.COPY: True}) for value in outputs]
    for index, spec in enumerate(wanted if is_typed else ()):
        if typed.specs[index].dtype != spec.dtype:
            outputs[index] = add("Cast", outputs[index], dtype=spec.dtype)
        if numpy_mode and name in _LEGACY_SCALARS and spec.shape == (1,):
            outputs[index] = add("Reshape", outputs[index], shape=(-1,))
    return outputs


def _typed(node: GraphNode, samples: dict[Tensor, Spec]) -> GraphNode:
    """After a shape that depends on the data, a graph knows no dtypes either.

    This gives such a node with the specs that it has for some data, and notes them in `samples`.
    """
    specs = [samples.get(x, x.spec) for x in node.inputs]
    if all(spec.known for spec in node.specs) or not all(spec.known for spec in specs):
        return node
    copy = nodes.with_inputs(node, list(map(placeholder, specs)))
    try:
        copy.specs = node.op.infer_specs(specs, node.attrs)
        if not all(spec.known for spec in copy.specs):
            ones = [from_numpy(np.ones(spec.shape, spec.dtype), CPU) for spec in specs]
            copy.specs = tuple(each.spec for each in reapply(node, tuple(ones)))
    except Error:  # other data would have given other sizes
        return node
    samples.update(zip(node.outputs, copy.specs, strict=True))
    return node if all(x.spec.known for x in node.inputs) else copy


def _dtypes_for_mxnet(node: GraphNode) -> list[DType]:
    dtypes, name, result = _promoted(node), node.op.name, node.specs[0]
    faulty = faulty_dtypes().get(name, ())
    if len(dtypes) == 1 and dtypes[0].kind != "f" and name in FLOAT_FUNCTIONS:
        dtypes[0] = FLOAT64  # MXNet would drop the fraction
    if name.endswith("_scalar") and dtypes and dtypes[0].kind != "f":
        number = node.attrs.get("scalar", 0)  # which MXNet converts to the array's dtype
        if result.known and result.dtype.kind == "f":
            dtypes[0] = result.dtype
        elif dtypes[0] == BOOL or not holds(dtypes[0], number):
            dtypes[0] = INT64 if holds(INT64, number) else FLOAT64
    is_fortran = name == "_np_reshape" and node.attrs.get("order", "C") != "C"
    if BOOL in [x.dtype for x in node.inputs] and (name in _NO_DETOUR or is_fortran):
        raise Unequal("MXNet's operator does not take booleans", _CONVERT)
    if result.known and any("bool" in each for each in faulty):
        dtypes = [FLOAT32 if dtype == BOOL else dtype for dtype in dtypes]
    for each in signature(dtypes), signature([x.dtype for x in node.inputs]):
        if each in faulty and "bool" not in each:
            raise Unequal(f"MXNet's operator fails or gives other numbers for {each}", _CONVERT)
    return dtypes


def _promoted(node: GraphNode) -> list[DType]:
    """MXNet seldom converts an input to the result's dtype. Find out where we do."""
    dtypes, result = [x.dtype for x in node.inputs], node.specs[0]
    if not result.known or {*dtypes} <= {result.dtype} or node.attrs.get("dtype") is not None:
        return dtypes
    specs = [x.spec for x in node.inputs]
    graph, _ = trace_function(lambda *xs: reapply(node, xs), specs, lowering=True)
    for position, tensor in enumerate(graph.inputs[: len(dtypes)]):
        readers = [inner for inner in graph.nodes if tensor in inner.inputs]
        targets = {inner.specs[0].dtype if inner.op.name == "cast" else None for inner in readers}
        is_comparison = result.dtype == BOOL and len(set(dtypes)) > 1
        if len(targets) == 1 and (to := targets.pop()) is not None:
            dtypes[position] = to if to == result.dtype or is_comparison else dtypes[position]
    return dtypes


def _retyped(node: GraphNode, dtypes: Sequence[DType]) -> GraphNode:
    specs = [x.spec.with_dtype(dtype) for x, dtype in zip(node.inputs, dtypes, strict=True)]
    if all(x.dtype == dtype for x, dtype in zip(node.inputs, dtypes, strict=True)):
        return node
    copy = nodes.with_inputs(node, list(map(placeholder, specs)))
    try:
        copy.specs = node.op.infer_specs(specs, node.attrs)
    except Error:
        raise Unequal("MXNet's operator does not take these dtypes", _CONVERT) from None
    return copy
