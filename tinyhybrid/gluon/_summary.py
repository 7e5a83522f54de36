"""The table that `Block.summary` prints."""

from __future__ import annotations

import contextlib
import math
from typing import TYPE_CHECKING, Any

from .._core.state import using
from .._core.tree import flatten
from .._mxnet.frontend.handle import Handle
from ._naming import collect, own_parameters, walk
from ._parameter import Parameter

if TYPE_CHECKING:
    from ._block import Block


def _shapes(value: Any) -> str:
    return ", ".join(str(array.shape) for array in flatten(value, Handle)[0])


def _size(parameters: Any) -> int:
    return sum(math.prod(each.shape) for each in parameters if each._shape_is_known)


def _count(parameters: list[Parameter]) -> str:
    return str(_size(parameters)) if all(each._shape_is_known for each in parameters) else "unknown"


def _own(block: Block) -> list[Parameter]:
    return list(dict.fromkeys(parameter for *_, parameter in own_parameters(block)))


def summarize(net: Block, inputs: tuple[Any, ...]) -> str:
    """Run `net` once, uncompiled and predicting, and list its blocks in the order they finish."""
    rows = [("Input", _shapes(inputs), "0")]
    used: list[Parameter] = []

    def note(block: Block, args: Any, output: Any) -> None:
        own = _own(block)
        used.extend(own)
        rows.append((f"{type(block).__name__}-{len(rows)}", _shapes(output), _count(own)))

    with contextlib.ExitStack() as undo:
        for block in dict.fromkeys(block for _, block in walk(net)):
            if _own(block) or not hasattr(block, "_is_sequence"):
                undo.enter_context(block.register_forward_hook(note))
            if (traces := vars(block).get("_jit")) is not None:
                undo.callback(vars(block).update, _jit=traces)
                vars(block)["_jit"] = None
        with using(training=False, recording=False):
            net(*inputs)

    # Some blocks are never called: one that is unused, or a cell that its parent unrolls.
    for _, block in walk(net):
        if unseen := [each for each in _own(block) if each not in used]:
            used.extend(unseen)
            rows.append((f"{type(block).__name__}-{len(rows)}", "not called", _count(unseen)))

    header = ("Layer (type)", "Output Shape", "Param #")
    widths = [max(len(row[i]) for row in [header, *rows]) for i in range(3)]
    widths = [max(pair) for pair in zip(widths, (20, 42, 14), strict=True)]
    table = ["  ".join(map(str.rjust, row, widths)) for row in [header, *rows]]
    thin, thick = "-" * len(table[0]), "=" * len(table[0])
    collected = collect(net, None).values()  # which lists a shared parameter under each path
    total, unique = _size(collected), _size(set(collected))
    trainable = _size(each for each in collected if each.grad_req != "null")
    totals = [
        f"Total params: {total}",
        f"Trainable params: {trainable}",
        f"Non-trainable params: {total - trainable}",
        f"Counted again because they are shared: {total - unique}",
        f"Unique params: {unique}",
    ]
    if unknown := sum(not each._shape_is_known for each in set(used)):
        totals.append(f"Not counted, because their shapes wait for an input: {unknown} array(s)")
    return "\n".join([thin, table[0], thick, *table[1:], thick, *totals, thin])
