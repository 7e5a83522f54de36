"""From a checkpoint to a model, in little more memory than the model's own."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._core.errors import UnsupportedError
from ...._core.tensor import from_numpy
from ...._files.atomic import PathLike
from ...._files.reader import FormatError
from ...._files.safetensors import Stored
from ...._mxnet.frontend.checks import one_of
from ... import nn
from ..._naming import walk
from ..._parameter_values import devices_of
from ...nn._compact import CODE_TYPES, encode
from ...parameter import Parameter
from ._checkpoint import Checkpoint, Source
from ._config import Config
from ._gpt2 import GPT2
from ._llama import Llama
from ._model import LanguageModel
from ._qwen3 import Qwen3
from ._text import chat_settings

_FAMILIES: dict[str, Any] = {"gpt2": GPT2, "llama": Llama, "qwen3": Qwen3}
_THEIR_KINDS = {"gamma": "weight", "beta": "bias", "codes": "weight", "scales": "weight"}
#: Tables that older versions of transformers saved, and that follow from the settings.
_DERIVED = re.compile(r"\.(attn\.bias|attn\.masked_bias|rotary_emb\.inv_freq)$")
_PIECE = 1 << 17  # numbers that are read and converted at a time


def from_pretrained(name: PathLike, weights: str = "float32", device: Any = None) -> LanguageModel:
    """A trained GPT-2, Llama or Qwen3: from a folder as transformers saves it, or Hugging Face.

    `weights` is how its matrices are stored: "float32", or frozen as "bfloat16" or "int8".
    """
    one_of("weights", weights, "float32", *CODE_TYPES)
    devices, checkpoint = devices_of(device), Checkpoint(name)
    config = Config(checkpoint.settings("config.json", required=True))
    if "model_type" not in config.values:
        raise FormatError("config.json does not say its model_type")
    family = _FAMILIES[config.choice("model_type", *_FAMILIES)]
    config.choice("quantization_config", None)
    config.choice("pruned_heads", {})
    model = family._from_config(config)  # first, so that a refusal costs no download
    arrays = checkpoint.arrays()
    if model.output.weight is model.tokens.weight and not _drop_repeated_output(model, arrays):
        model = family._from_config(Config({**config.values, "tie_word_embeddings": False}))
    if weights != "float32":
        nn.compact(model, weights)

    sources = _sources(model, arrays)
    values = _side_by_side(list(sources))
    for source, kind, layer in sources.values():
        if kind == "scales":
            continue
        for rows, piece in _pieces(arrays[source.name], source):
            for key, part in (encode(piece, weights) if kind == "codes" else {kind: piece}).items():
                values[getattr(layer, key)][rows] = part
    for parameter, array in values.items():
        parameter._place(from_numpy(array), devices)

    model._tokenizer = checkpoint.optional("tokenizer.json")
    model.chat_template, model._special_tokens = chat_settings(checkpoint)
    stop = {**config.values, **checkpoint.settings("generation_config.json")}.get("eos_token_id")
    model.stop_tokens = [] if stop is None else stop if isinstance(stop, list) else [stop]
    return model


def _drop_repeated_output(model: Any, arrays: dict[str, Stored]) -> bool:
    """A tied matrix may be stored twice. False if the two differ, and so are not tied after all."""
    sources = [model._source_of(layer, "weight") for layer in ("tokens", "output")]
    first, second = (arrays.get(source.name) for source in sources)
    if first and second and first.shape == second.shape != ():
        pairs = zip(_pieces(first, sources[0]), _pieces(second, sources[1]), strict=True)
        if all(np.array_equal(a, b) for (_, a), (_, b) in pairs):
            del arrays[sources[1].name]
    elif second and not first:
        arrays[sources[0].name] = arrays.pop(sources[1].name)
    return sources[1].name not in arrays


def _sources(model: Any, arrays: dict[str, Stored]) -> dict[Parameter, tuple[Source, str, Any]]:
    """Each parameter's source, its own name and its layer. Everything must fit, and be used."""
    found: dict[Parameter, tuple[Source, str, Any]] = {}
    for path, layer in walk(model):
        for kind, parameter in layer._reg_params.items():
            if parameter in found:
                continue
            source = model._source_of(path[:-1], _THEIR_KINDS.get(kind, kind))
            found[parameter] = source, kind, layer
            if (stored := arrays.get(source.name)) is None:
                raise FormatError(f"the checkpoint lacks the array {source.name}")
            rows, *rest = layer._reg_params["codes" if kind == "scales" else kind].shape
            shape = (rows * source.parts, *rest)[:: -1 if source.transposed else 1]
            if stored.shape != shape:
                raise FormatError(
                    f"{source.name} has shape {stored.shape}, but config.json calls for {shape}"
                )
            if "F" not in stored.dtype:
                raise UnsupportedError(f"{source.name} is stored as {stored.dtype}, not as floats")
    used = {source.name for source, *_ in found.values()}
    if extra := [name for name in arrays if name not in used and not _DERIVED.search(name)]:
        raise FormatError(f"config.json describes a model with no place for {extra[0][:200]}")
    return found


def _side_by_side(parameters: list[Parameter]) -> dict[Parameter, NDArray[Any]]:
    """Memory for them all, in one block: the system then uses huge pages, which read faster."""
    sizes = [-(-math.prod(p.shape) * p._dtype.itemsize // 64) * 64 for p in parameters]
    block = np.empty(sum(sizes) + 64, "uint8")
    starts = np.cumsum([-block.ctypes.data % 64, *sizes[:-1]]).tolist()
    pairs = zip(parameters, starts, strict=True)
    return {p: np.ndarray(p.shape, p._dtype, block, start) for p, start in pairs}


def _pieces(stored: Stored, source: Source) -> Iterator[tuple[slice, NDArray[Any]]]:
    """A parameter's values, some rows at a time."""
    if source.transposed:
        yield slice(None), np.split(stored.rows().T, source.parts)[source.part]
        return
    step = max(1, _PIECE // max(1, math.prod(stored.shape[1:])))
    for start in range(0, stored.shape[0], step):
        yield slice(start, start + step), stored.rows(start, start + step)
