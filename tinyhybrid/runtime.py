"""What this installation can do, under the names of MXNet's build options."""

from __future__ import annotations

from typing import NamedTuple

from .context import num_gpus

__all__ = ["Feature", "Features", "feature_list"]
__dir__ = __all__.copy

_ALWAYS = ("INT64_TENSOR_SIZE", "LAPACK")
_NEVER = ("CUDNN", "DEBUG", "MKLDNN", "NCCL", "ONEDNN", "OPENCV", "OPENMP", "TENSORRT", "TVM_OP")


class Feature(NamedTuple):
    """A build option, and whether it is on."""

    name: str
    enabled: bool


def feature_list() -> list[Feature]:
    """Each option, and whether it is on."""
    fixed = [Feature(name, name in _ALWAYS) for name in _ALWAYS + _NEVER]
    return [Feature("CUDA", num_gpus() > 0), *fixed]


class Features(dict[str, Feature]):
    """`feature_list`, by name."""

    def __init__(self) -> None:
        super().__init__((feature.name, feature) for feature in feature_list())

    def is_enabled(self, feature_name: str) -> bool:
        """Is this option on? One that tinyhybrid does not know is off."""
        return feature_name.upper() in self and self[feature_name.upper()].enabled
