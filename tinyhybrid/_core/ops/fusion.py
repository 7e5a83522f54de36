"""Several primitives as one kernel. Only the compiler makes these, after differentiating."""

from __future__ import annotations

import numpy as np

from ..graph import Graph
from ..op import primitive
from ..spec import Spec
from .source import Array


@primitive
def fused(*inputs: Array, body: Graph) -> tuple[Array, ...]:
    """Run `body`: elementwise nodes of one shape, and `full` nodes with no axes.

    A kernel must allow an output to be the very memory of an input with the same Spec.
    """
    values = dict(zip(body.inputs, inputs, strict=True))
    for node in body.nodes:
        result = node.op.function(*[values[tensor] for tensor in node.inputs], **node.attrs)
        values[node.outputs[0]] = np.asarray(result, node.specs[0].dtype)
    return tuple(values[tensor] for tensor in body.outputs)


fused.elementwise = True


@primitive
def with_epilogue(*inputs: Array, body: Graph) -> tuple[Array, ...]:
    """Run `body`: a product or a convolution of the first two inputs, then elementwise steps."""
    return fused.function(*inputs, body=body)


def _body_specs(*inputs: Spec, body: Graph) -> tuple[Spec, ...]:
    assert inputs == tuple(tensor.spec for tensor in body.inputs)
    return tuple(tensor.spec for tensor in body.outputs)


FUSIONS = fused, with_epilogue
for _op in FUSIONS:
    _op.infer(_body_specs)
