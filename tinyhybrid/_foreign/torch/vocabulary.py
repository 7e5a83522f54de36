"""The shape trace reasons in Gluon's terms. This turns PyTorch's operators into those, and back."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..._core.node import GraphNode
from ..._core.spec import Spec

_FAMILIES = {
    "fullyconnected": "linear|recurrent_input|attention_input",
    "convolution": r"conv\dd",
    "deconvolution": r"conv_transpose\dd",
    "pooling": r"(adaptive_)?(max|avg)_pool\dd(_with_indices)?",
    "reshape": "view|reshape|_unsafe_view|unflatten",
    "concat": "cat|concat|concatenate",
    "swapaxes": "transpose|swapaxes|swapdims",
    "transpose": "permute|t|numpy_T|matrix_T|mT",
    "matmul": "matmul|mm|bmm",
    "expanddims": "unsqueeze",
    "max": "amax",
    "min": "amin",
    "slice": "slice|narrow|select|chunk|split_with_sizes",
    "layernorm": "rms_norm",
    "recurrent": "lstm|gru|rnn_tanh|rnn_relu",
}
#: Gluon's name for each attribute.
_SETTINGS = {"padding": "pad", "dilation": "dilate", "kernel_size": "kernel", "groups": "num_group"}
_SETTINGS |= {"output_padding": "adj", "dim": "axis", "keepdim": "keepdims", "dims": "axes"}
_SETTINGS |= {"size": "shape", "dim0": "axis1", "dim1": "axis2", "start_dim": "axis"}
_WORDS = {"units": "out_features", "channels": "out_channels", "output_dim": "embedding_dim"}
_WORDS |= {"pool_size": "kernel_size", "strides": "stride", "axis": "dim", "axes": "dims"}
_WORDS |= {"keepdims": "keepdim", "in_units": "in_features"}
_INPUT_SIZES = {
    "batch_norm": "num_features",
    "instance_norm": "num_features",
    "group_norm": "num_channels",
    "layer_norm": "normalized_shape",
    "rms_norm": "normalized_shape",
    "recurrent_input": "input_size",
    "attention_input": "embed_dim",
}


class Vocabulary:
    channels_first = "x.permute(0, 3, 1, 2)"

    def family(self, node: Any) -> str:
        name: str = node.op.title
        if len(node.attrs.get("normalized_shape", ())) > 1 or node.op.opaque:
            return "other"
        found = (family for family, names in _FAMILIES.items() if re.fullmatch(names, name))
        return next(found, name.replace("_", "").lower())

    def word(self, node: GraphNode, word: str) -> str:
        """What PyTorch calls one of Gluon's settings."""
        own = _INPUT_SIZES.get(node.op.title) if word in ("in_units", "in_channels") else None
        if (node.op.title, word) == ("flatten", "axis"):
            return "start_dim"
        return own or _WORDS.get(word, word)

    def projection(self, before: int, after: int, spatial: int, stride: int) -> str:
        """The layer that gives a shortcut another width."""
        if not spatial:
            return f"nn.Linear({before}, {after})"
        return f"nn.Conv{spatial}d({before}, {after}, 1{f', stride={stride}' * (stride > 1)})"

    def settings(self, node: Any) -> dict[str, Any]:
        name, family = node.op.title, self.family(node)
        named = node.op.named(node.inputs, node.attrs)
        found = {_SETTINGS.get(key, key): value for key, value in node.attrs.items()}
        found.pop("axis" if family == "reshape" else "alpha", None)  # neither decides a size
        weight: Any = getattr(named.get("weight"), "shape", ())
        if family == "fullyconnected":
            found |= {"flatten": False, "num_hidden": weight[0] if len(weight) == 2 else None}
        elif family == "embedding" and len(weight) == 2:
            found |= {"input_dim": weight[0], "output_dim": weight[1]}
        elif family in ("convolution", "deconvolution", "pooling"):
            _complete_window(found, name, weight)
        elif family in ("transpose", "swapaxes") and "axes" not in found and "axis1" not in found:
            axes = tuple(range(node.inputs[0].ndim))
            found["axes"] = axes[:-2] + axes[:-3:-1] if name == "mT" else axes[::-1]
        elif family == "layernorm":
            found["axis"] = -1
        return found

    def can_change(self, node: Any, setting: str) -> bool:
        """Does it have such a setting, to try another value of?"""
        own = {_SETTINGS.get(key, key) for key in node.attrs}
        return setting in own | {"num_hidden", "num_filter", "output_dim", "kernel"} or (
            setting == "pooling_convention" and "ceil_mode" in own
        )

    def attrs(self, node: Any, changes: Mapping[str, Any], specs: Sequence[Spec]) -> dict[str, Any]:
        """Its attributes after these changes. Its weights, among `specs`, show the rest."""
        found = dict(node.attrs)
        for key in found:
            found[key] = changes.get(_SETTINGS.get(key, key), found[key])
        if "pooling_convention" in changes:
            found["ceil_mode"] = changes["pooling_convention"] == "full"
        if "kernel_size" in found and not found["stride"]:  # the repair says if that follows
            found["stride"] = node.attrs["kernel_size"]
        if "normalized_shape" in found and len(specs) > 1:
            found["normalized_shape"] = specs[1].shape
        return found


def _complete_window(found: dict[str, Any], name: str, weight: tuple[int, ...]) -> None:
    """A number for each axis, and the sizes that only a weight shows."""
    rank = int(re.findall(r"(\d)d", name)[0])
    found["spatial_axes"] = rank
    if name.startswith("adaptive"):
        found["global_pool"] = True
        return
    if weight:
        found["kernel"] = weight[2:]
        found["num_filter"] = weight[1] * found["num_group"] if "transpose" in name else weight[0]
    else:
        found["stride"] = found["stride"] or found["kernel"]
        found["pooling_convention"] = "full" if found["ceil_mode"] else "valid"
    if isinstance(found["pad"], str):
        half = [found["dilate"][0] * (size - 1) // 2 for size in found["kernel"]]
        found["pad"] = tuple(half) if found["pad"] == "same" else (0,)
    for key in found.keys() & {"kernel", "stride", "pad", "dilate"}:
        found[key] = found[key] * rank if len(found[key]) == 1 else found[key]
