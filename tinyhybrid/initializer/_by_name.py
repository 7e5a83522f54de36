"""Initialisers that choose another by the parameter's name."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from .._core.errors import ArgumentError, ShapeError
from ._base import Initializer, create, is_layers_default, register
from ._fixed import Constant


@register
class Mixed(Initializer):
    """Use the initialiser of the first regular expression that matches the parameter's name.

    That is its flat name, its path, or the last part of its path. A bias, or a term of a
    normalisation, keeps its 0 or 1 unless a pattern asks for it: ".*bias" does, and ".*" does not.
    """

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Any]) -> None:
        if len(patterns) != len(initializers):
            raise ArgumentError(f"{len(patterns)} patterns, but {len(initializers)} initialisers")
        super().__init__(patterns=patterns, initializers=initializers)
        self.map = list(zip(map(re.compile, patterns), map(create, initializers), strict=True))

    def _matching(self, names: Sequence[str]) -> Initializer:
        for pattern, init in self.map:
            if any(map(pattern.match, names)):
                return init
        raise ArgumentError(f"no pattern matches {names[0]!r}", hint="Add '.*' last, for the rest.")

    def _singling_out(self, names: Sequence[str]) -> Initializer | None:
        """That of the first pattern which matches for the sake of the last word, such as "bias"."""
        for pattern, init in self.map:
            for name in filter(pattern.match, names):
                if not pattern.match(re.sub(r"[^._]+$", "x", name)):
                    return init
        return None

    def _for_parameter(self, names: Sequence[str], own: Any) -> Initializer:
        if own is None:
            return self._matching(names)._for_parameter(names, None)
        if is_layers_default(own) and (named := self._singling_out(names)):
            return named._for_parameter(names, None)
        matched = any(pattern.match(name) for pattern, _ in self.map for name in names)
        return self._matching(names)._for_parameter(names, own) if matched else create(own)

    def _init_weight(self, name: str, array: Any) -> None:
        self._matching([name])._init_weight(name, array)

    def __call__(self, desc: str, arr: Any) -> None:
        named = None if getattr(desc, "attrs", {}).get("__init__") else self._singling_out([desc])
        (named._init_weight if named else self._matching([desc]))(desc, arr)


class Load(Initializer):
    """Copy arrays by name or path from a dict or a file. `default_init` fills those not in it."""

    def __init__(self, param: Any, default_init: Any = None, verbose: bool = False) -> None:
        if isinstance(param, (str, os.PathLike)):
            from ..ndarray import load

            param = load(param)
        if not isinstance(param, Mapping):
            raise ArgumentError(f"Load needs arrays with names, not a {type(param).__name__}")
        self.param = {re.sub("^(arg|aux):", "", name): array for name, array in param.items()}
        self.default_init = None if default_init is None else create(default_init)
        self.verbose = verbose
        super().__init__(param=self.param, default_init=self.default_init)

    def _source(self, name: str, array: Any) -> Initializer:
        if self.verbose:
            logging.info(
                "Initializing %s by %s", name, "loading" if name in self.param else "default"
            )
        if name not in self.param:
            if self.default_init is None:
                raise ArgumentError(f"there is no {name!r} to load, and no default_init")
            return self.default_init
        if self.param[name].shape != array.shape:
            raise ShapeError(f"{name} is {array.shape}, but was saved as {self.param[name].shape}")
        return Constant(self.param[name])

    def _for_parameter(self, names: Sequence[str], own: Any) -> Initializer:
        for name in names[:2]:  # the flat name and the path
            if name in self.param:
                return Load({names[0]: self.param[name]}, verbose=self.verbose)
        if self.default_init is None:
            return self if own is None else create(own)
        return self.default_init._for_parameter(names, own)

    def _init_weight(self, name: str, array: Any) -> None:
        self._source(name, array)._init_weight(name, array)

    def __call__(self, desc: str, arr: Any) -> None:
        source = self._source(desc, arr)
        (source._init_weight if desc in self.param else source)(desc, arr)
