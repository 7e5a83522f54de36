"""Is the graph that was written down all that the network's Python code does?"""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence

import numpy as np

from ..._core.tensor import Tensor
from ..._core.trace import Trace
from ...gluon import HybridBlock
from .._drawing.arrays import Array
from .._network import engine
from .._network.look import copied
from .._network.model import Model
from .._network.run import fresh_arguments, replaying, statistics_kept
from .comparison import compare
from .reference import Reference, is_users


def reads_values(model: Model) -> bool:
    """What the code reads out of an array is a constant in the graph."""
    if model.why_eager is None:
        return model.reads_values
    with replaying(model, model.device, model.draws, model.training):
        return engine.reads_values(*model.given())


def varies_by_call(model: Model) -> bool:
    """Does the code draw from NumPy or count its calls? A graph holds just one outcome of that."""
    if not model.arrays():  # a Symbol has no code
        return False

    def code() -> Sequence[Tensor]:
        arrays = [array._wrap(copied(array._tensor)) for array in model.arrays()]
        return [each._tensor for each in model.call_on(arrays)]

    def second_call(function: Callable[[], Sequence[Tensor]]) -> list[Array]:
        with statistics_kept(model), replaying(model, model.device, model.draws, model.training):
            function()
            outputs = [each.numpy() for each in function()]
            return [*outputs, np.array([np.random.random()]), np.array([random.random()])]

    graph = second_call(lambda: model.graph.evaluate(fresh_arguments(model)))
    return not _agree(second_call(code), graph)


def differs_when_traced(run: Reference) -> str:
    """The node, if any, from which the code goes another way when `hybridize()` traces it."""
    model, arrays = run.model, run.model.arrays()
    # To trace an operator of the user's, it would have to be run on zeros.
    is_traced = isinstance(model.twin, HybridBlock) and (
        model.why_eager is None or model.why_eager.node == "loss"
    )
    if not is_traced or any(map(is_users, model.graph.nodes)):
        return ""
    with statistics_kept(model), replaying(model, model.device, model.draws, model.training):
        try:
            trace = Trace(device=model.device)

            def call(*inputs: Tensor) -> list[Tensor]:
                given = [x._wrap(tensor) for x, tensor in zip(arrays, inputs, strict=True)]
                return [each._tensor for each in model.call_on(given)]

            graph = trace.run(call, [array._tensor.spec for array in arrays])
        except Exception:  # such as a loss that takes no symbols, and that nothing would trace
            return ""
        given = [*[copied(array._tensor) for array in arrays], *trace.captured]
        outputs = graph.evaluate([each.detached() for each in given])
    if _agree([each.numpy() for each in outputs], [each.numpy() for each in run.outputs]):
        return ""
    for ours, theirs in zip(model.graph.nodes, graph.nodes, strict=False):
        if ours.op is not theirs.op or repr(ours.attrs) != repr(theirs.attrs):
            return model.of[ours].id
    return run.steps[-1].id


def _agree(first: list[Array], second: list[Array]) -> bool:
    pairs = zip(first, second, strict=False)
    same = all(compare(a, b, 1e-3, 1e-6).status == "ok" for a, b in pairs)
    return same and len(first) == len(second)
