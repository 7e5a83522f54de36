"""ONNX files, in and out. They need `pip install "tinyhybrid[onnx]"`."""

from __future__ import annotations

import importlib.util
from typing import Any

from .gluon import Block, HybridBlock

__all__ = ["export", "load"]
__dir__ = __all__.copy


def load(model: Any, ctx: Any = None, device: Any = None) -> HybridBlock:
    """A block that runs an ONNX model, and can be trained. `model` is a path or a `ModelProto`.

    The block takes the graph's inputs in their order or by name, and gives several outputs in a
    list. Its parameters keep their names. One error names everything that cannot be run.
    """
    _require_onnx()
    from ._foreign.onnx import block

    return block.load(model, device if ctx is None else ctx)


def export(net: Block, x: Any, path: Any) -> None:
    """Write what `net(x)` computes when it predicts. For several arguments, `x` is a list.

    The batch size stays free, as does the length of a sequence, unless the block's code is tied
    to them. If an operator cannot be written, it is named, and no file is touched.
    """
    _require_onnx()
    from ._foreign.onnx import writing

    writing.export(net, x, path)


def _require_onnx() -> None:
    if importlib.util.find_spec("onnx") is None:
        raise ImportError('ONNX files need the onnx package: pip install "tinyhybrid[onnx]"')
