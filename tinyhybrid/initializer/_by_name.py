"""Initialisers that choose another by the parameter's name."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from .._core.errors import ArgumentError, ShapeError
from ._base import Initializer, create, register
from ._fixed import Constant


@register
class Mixed(Initializer):
    """Use the initialiser of the first regular expression that matches the parameter's name."""

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Any]) -> None:
        if len(patterns) != len(initializers):
            raise ArgumentError(f"{len(patterns)} patterns, but {len(initializers)} initialisers")
        super().__init__(patterns=patterns, initializers=initializers)
        self.map = list(zip(map(re.compile, patterns), map(create, initializers), strict=True))

    def _matching(self, name: str) -> Initializer:
        for pattern, init in self.map:
            if pattern.match(name):
                return init
        raise ArgumentError(f"no pattern matches {name!r}", hint="Add '.*' last, for the rest.")

    def _init_weight(self, name: str, array: Any) -> None:
        self._matching(name)._init_weight(name, array)

    def __call__(self, desc: str, arr: Any) -> None:
        self._matching(desc)(desc, arr)


class Load(Initializer):
    """Copy arrays by name from a dictionary or a file. `default_init` fills those not in it."""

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

    def _init_weight(self, name: str, array: Any) -> None:
        self._source(name, array)._init_weight(name, array)

    def __call__(self, desc: str, arr: Any) -> None:
        source = self._source(desc, arr)
        (source._init_weight if desc in self.param else source)(desc, arr)
