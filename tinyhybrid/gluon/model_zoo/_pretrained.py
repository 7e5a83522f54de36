"""Finding trained weights: first MXNet's own files on this machine, then Hugging Face."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..._core.errors import Error
from ..._files.arrays import load_arrays
from ..._files.download import mxnet_home
from ..block import Block

#: The networks that timm builds exactly as MXNet does, and its repository for each.
_ON_THE_HUB = {
    "resnet18_v1": "timm/resnet18.a1_in1k",
    "resnet34_v1": "timm/resnet34.a1_in1k",
}
_RESNET_PARTS = {
    "conv1": "body.0",
    "bn1": "body.1",
    "conv2": "body.3",
    "bn2": "body.4",
}


class MissingWeightsError(Error, FileNotFoundError):
    """Pretrained weights that could not be found."""


def weights_folder(root: Any) -> Path:
    return Path(Path(mxnet_home(), "models") if root is None else root).expanduser()


def files_of(name: str, folder: Path) -> list[Path]:
    """A network's weight files. MXNet's names end in the first eight digits of a checksum."""
    patterns = (f"{glob.escape(name)}{end}.params" for end in ("", "-" + "[0-9a-f]" * 8))
    return [file for pattern in patterns for file in sorted(folder.glob(pattern))]


def where_to_put(name: str, folder: Path) -> str:
    return f"Put MXNet's {name}-xxxxxxxx.params, or your own {name}.params, in {folder}."


def load_pretrained(net: Block, name: str, ctx: Any, device: Any, root: Any) -> None:
    """Fill every parameter of `net` with trained values, or raise."""
    folder = weights_folder(root)
    if files := files_of(name, folder):
        net.load_parameters(files[0], ctx, device=device)
        return
    where = where_to_put(name, folder)
    if name not in _ON_THE_HUB:
        others = " and ".join(_ON_THE_HUB)
        hint = f"{where}\nOnly the weights of {others} can be downloaded."
        raise MissingWeightsError(f"there are no pretrained weights for {name} here", hint)
    with hub(_ON_THE_HUB[name], where) as library:
        file = library.hf_hub_download(_ON_THE_HUB[name], "model.safetensors")
    arrays: Any = load_arrays(file)
    trained = {key: array for key, array in arrays.items() if "num_batches" not in key}
    net.load_dict({_resnet_path(key): array for key, array in trained.items()}, ctx, device=device)


@contextmanager
def hub(repository: str, otherwise: str) -> Iterator[Any]:
    """Gives `huggingface_hub` to download with, and says what else to do if that fails."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import huggingface_hub
    except ImportError:
        raise MissingWeightsError(
            f"downloading {repository} needs the package huggingface_hub",
            hint=f"Run: pip install huggingface_hub\nOr: {otherwise}",
        ) from None
    try:
        yield huggingface_hub
    except Exception as error:  # its HTTP library's errors have no common base
        raise MissingWeightsError(f"cannot download {repository}: {error}", otherwise) from error


def _resnet_path(key: str) -> str:
    """Our path for one of timm's: "layer1.0.bn2.weight" is "features.4.0.body.4.gamma"."""
    layer, _, kind = key.rpartition(".")
    if re.search(r"bn\d$|downsample\.1$", layer):
        kind = {"weight": "gamma", "bias": "beta"}.get(kind, kind)
    if found := re.fullmatch(r"layer(\d)\.(\d+)\.(.*)", layer):
        stage, unit, part = found.groups()
        return f"features.{int(stage) + 3}.{unit}.{_RESNET_PARTS.get(part, part)}.{kind}"
    ends = {"conv1": "features.0", "bn1": "features.1", "fc": "output"}
    return f"{ends.get(layer, layer)}.{kind}"
