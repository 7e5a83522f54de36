"""Kernels for the elementwise steps that follow a product or a convolution: see `epilogue.h`."""

from __future__ import annotations

from typing import Any

from .._core import ops
from .._core.compiler.passes.epilogue import Epilogue, follow
from .._core.device import Launch
from .._core.graph import Graph
from .._core.spec import Spec
from .._core.tensor import Tensor
from . import elementwise  # noqa: F401  (whose general offer must come first, and so be asked last)
from .launch import Call, all_float32, reference_launch
from .registry import kernel, offers

_FEWEST_PIXELS = 32


def _follow(body: Graph, value: Tensor, skipped: int) -> Epilogue:
    nodes = iter(body.nodes[skipped:])
    return follow(value, lambda _: next(nodes, None))


def _params(found: Epilogue, body: Graph) -> list[int]:
    operands = [-1 if x is None else body.inputs.index(x) for x in found.operands]
    sizes = body.outputs[0].size, found.channels, found.pixels, len(body.inputs)
    return [*sizes, *operands, found.nodes[-1].op is ops.relu]


@kernel(ops.with_epilogue)
def _(*inputs: Spec, body: Graph) -> Call | Launch | None:
    head: Any = body.nodes[0]
    (value,) = head.outputs
    offer = next(offers(head.op, inputs[:2], head.attrs), None)
    if isinstance(offer, Call):
        params = [*_params(_follow(body, value, 1), body), *offer.params]
        return offer._replace(kernel=f"{offer.kernel}_with_epilogue", params=params)
    if offer is None:
        return None
    rest = Graph((value, *body.inputs[2:]), body.nodes[1:], body.outputs)  # after a user's kernel
    finish = reference_launch(ops.with_epilogue, {"body": rest}, [body.outputs[0].spec])
    return lambda arrays: finish([*offer(arrays[:2]), *arrays[2:]])


@kernel(ops.fused)
def _(*inputs: Spec, body: Graph) -> Call | None:
    """The same steps after anything else."""
    value = (*body.nodes[0].inputs, None)[0]
    if not all_float32(*inputs) or body.outputs != body.nodes[-1].outputs or value is None:
        return None
    found = _follow(body, value, 0)
    given = {None, *body.inputs}.issuperset(found.operands)
    if len(found.nodes) < len(body.nodes) or not given or found.pixels < _FEWEST_PIXELS:
        return None
    return Call("epilogue", [*_params(found, body), body.inputs.index(value)])
