"""A folder as transformers saves it. It is only data: nothing in it is run, or unpickled."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from ...._files.atomic import PathLike, expand
from ...._files.reader import FormatError, naming, parse_json
from ...._files.safetensors import Stored, contents
from .._pretrained import MissingWeightsError, hub

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_SMALL_FILES = ["config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"]
_SMALL_FILES += ["special_tokens_map.json", "chat_template.jinja", _INDEX]


class Source(NamedTuple):
    """Where a parameter is stored: in which array, and in which of its equal parts."""

    name: str
    transposed: bool = False
    part: int = 0
    parts: int = 1


class Checkpoint:
    """A folder or, if there is none of that name, a model on Hugging Face."""

    def __init__(self, name: PathLike) -> None:
        self.name, self.folder = os.fspath(name), Path(expand(name))
        self._is_remote = not self.folder.is_dir()
        is_repository = isinstance(name, str) and re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name)
        if self._is_remote and (self.folder.exists() or not is_repository):
            hint = (
                "Give the folder that holds config.json, or a name such as 'openai-community/gpt2'."
            )
            raise MissingWeightsError(f"{self.name} is not a folder", hint)
        self._fetch(_SMALL_FILES)

    def optional(self, file: str) -> bytes | None:
        return (self.folder / file).read_bytes() if (self.folder / file).is_file() else None

    def settings(self, file: str, required: bool = False) -> dict[str, Any]:
        """What a JSON file holds. Empty if there is none."""
        if not (required or (self.folder / file).is_file()):
            return {}
        path = self._path(file)
        with naming(str(path)):
            if not isinstance(values := parse_json(path.read_bytes()), dict):
                raise FormatError("it does not hold named settings")
        return values

    def arrays(self) -> dict[str, Stored]:
        """By name, without the prefix that depends on the class that saved them."""
        files = [_WEIGHTS]
        if not (self.folder / _WEIGHTS).is_file() and (index := self.settings(_INDEX)):
            shards = index.get("weight_map")
            files = sorted(set(map(str, shards.values()))) if isinstance(shards, dict) else []
            if not (files and all(re.fullmatch(r"[\w.-]+", each) for each in files)):
                raise FormatError(f"the weight_map of {_INDEX} must name files in its own folder")
        self._fetch(files)
        found = [contents(str(self._path(file))) for file in files]
        prefix = re.compile(r"^(model|transformer)\.")
        return {prefix.sub("", name): each for shard in found for name, each in shard.items()}

    def _path(self, file: str) -> Path:
        if not (self.folder / file).is_file():
            hint = "Only safetensors are read: a .bin file can run code." * (file == _WEIGHTS)
            raise MissingWeightsError(f"{self.name} has no {file}", hint)
        return self.folder / file

    def _fetch(self, files: list[str]) -> None:
        if self._is_remote:
            with hub(self.name, "Give the folder of a model that you have saved.") as library:
                self.folder = Path(library.snapshot_download(self.name, allow_patterns=files))
