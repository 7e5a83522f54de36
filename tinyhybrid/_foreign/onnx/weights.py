"""Which of a model's stored arrays are parameters, and which of those learn.

ONNX does not say. It stores weights, running statistics, masks and shapes all alike.
"""

from __future__ import annotations

import re

import numpy as np
import onnx

from .program import Program, Value

#: Our exporter's note on an initializer that has no gradient.
NOT_LEARNED = "not learned"
_LARGEST_CONSTANT = 1024  # elements. A larger one is a parameter, to stay on its device
_NO_GRADIENT = """ArgMax ArgMin Ceil Equal EyeLike Floor Greater GreaterOrEqual IsInf IsNaN Less
    LessOrEqual NonMaxSuppression NonZero QuantizeLinear Round Shape Sign Size"""
#: For some operators, how many of their first inputs can be weights, or lead to some.
_WEIGHT_INPUTS = {
    **dict.fromkeys(_NO_GRADIENT.split(), 0),
    **dict.fromkeys(
        ("CastLike", "Clip", "DequantizeLinear", "Gather", "Pad", "RotaryEmbedding"), 1
    ),
    **dict.fromkeys(("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"), 1),
    **dict.fromkeys(("Attention", "BatchNormalization"), 3),
}


def needed_early(program: Program) -> set[Value]:
    """The settings that follow from stored arrays and shapes alone, and all that leads to them."""
    nodes, static = list(program.main.every_node()), set(program.stored)
    for node in nodes:
        if node.op_type in ("Shape", "Size") or static.issuperset(node.reads):
            static.update(node.outputs)
    needed: set[Value] = set()
    for node in reversed(nodes):
        needed.update(node.settings.values())
        if node.op_type not in ("Shape", "Size") and needed & static & set(node.outputs):
            needed.update(node.reads, *[body.outputs for body in node.bodies])
    return needed & static


def parameters_of(program: Program, graph: onnx.GraphProto, early: set[Value]) -> dict[Value, bool]:
    """The stored arrays that become parameters, and whether each learns."""
    nodes, has_gradient = list(program.main.every_node()), set[Value | None](program.main.outputs)
    statistics = {
        x for node in nodes if node.op_type == "BatchNormalization" for x in node.inputs[3:]
    }
    for node in reversed(nodes):
        if has_gradient.intersection(node.outputs):
            has_gradient.update(node.inputs[: _WEIGHT_INPUTS.get(node.op_type)])
            has_gradient.update(*[body.outputs for body in node.bodies])
    noted = {tensor.name for tensor in graph.initializer if tensor.doc_string == NOT_LEARNED}
    pytorchs = _pytorchs_parameters(graph)
    found = {}
    for value, array in program.stored.items():
        is_weight = array.dtype.kind == "f" and value not in program.constants
        if value in early or not (is_weight or array.size > _LARGEST_CONSTANT):
            continue
        if not is_weight or value.name in noted or value in statistics or value not in has_gradient:
            found[value] = False
        elif pytorchs is not None:
            found[value] = value.name in pytorchs
        else:
            found[value] = array.ndim > 0 and bool(np.isfinite(array).all())
    return found


def _pytorchs_parameters(graph: onnx.GraphProto) -> set[str] | None:
    """PyTorch's exporter notes its parameters, and the arrays that it worked out from them."""
    notes = {each.key: str(each.value) for each in graph.metadata_props}
    if (signature := notes.get("pkg.torch.export.ExportedProgram.graph_signature")) is None:
        return None
    names = set(re.findall(r"PARAMETER target='([^']*)'", signature))
    biases = {f"{name}_bias" for name in names}  # of convolutions that took in a batch norm
    folded = {
        value.name
        for value in graph.value_info
        for note in value.metadata_props
        if note.key.endswith("folded_from") and names.intersection(str(note.value).split("'"))
    }
    return names | biases | folded
