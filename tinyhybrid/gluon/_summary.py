"""The table that `Block.summary` prints."""

from __future__ import annotations

import contextlib
import math
from typing import TYPE_CHECKING, Any

from .._core.state import using
from .._core.tree import flatten
from .._frontend.handle import Handle
from ._naming import walk
from ._parameter import Parameter
from .nn import HybridSequential, Sequential

if TYPE_CHECKING:
    from ._block import Block


def _shapes(value: Any) -> str:
    return ", ".join(str(array.shape) for array in flatten(value, Handle)[0])


def _size(parameters: Any) -> int:
    return sum(math.prod(each.shape) for each in parameters if each._shape_is_known)


def summarize(net: Block, inputs: tuple[Any, ...]) -> str:
    """Run `net` once, uncompiled and predicting, and list its blocks in the order they finish."""
    rows = [("Input", _shapes(inputs), "0")]
    used: list[Parameter] = []

    def note(block: Block, args: Any, output: Any) -> None:
        own = list(block.params.values())
        used.extend(own)
        rows.append((f"{type(block).__name__}-{len(rows)}", _shapes(output), str(_size(own))))

    with contextlib.ExitStack() as undo:
        for block in dict.fromkeys(block for _, block in walk(net)):
            if not isinstance(block, (Sequential, HybridSequential)):
                undo.enter_context(block.register_forward_hook(note))
            if (traces := vars(block).get("_traces")) is not None:
                undo.callback(vars(block).update, _traces=traces)
                vars(block)["_traces"] = None
        with using(training=False, recording=False):
            net(*inputs)

    header = ("Layer (type)", "Output Shape", "Param #")
    widths = [max(len(row[i]) for row in [header, *rows]) for i in range(3)]
    widths = [max(pair) for pair in zip(widths, (20, 42, 14), strict=True)]
    table = ["  ".join(map(str.rjust, row, widths)) for row in [header, *rows]]
    thin, thick = "-" * len(table[0]), "=" * len(table[0])
    total, unique = _size(used), _size(set(used))
    trainable = _size(each for each in used if each.grad_req != "null")
    totals = [
        f"Total params: {total}",
        f"Trainable params: {trainable}",
        f"Non-trainable params: {total - trainable}",
        f"Counted again because they are shared: {total - unique}",
        f"Unique params: {unique}",
    ]
    return "\n".join([thin, table[0], thick, *table[1:], thick, *totals, thin])
