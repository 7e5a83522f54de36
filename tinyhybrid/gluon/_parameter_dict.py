"""A dictionary of parameters, with methods that act on all of them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core.errors import ArgumentError
from .._files.atomic import PathLike
from .._mxnet.frontend.pickles import Pickled
from .._mxnet.frontend.private_names import ParameterDictNames
from .._mxnet.operators.attrs import to_dtype
from . import _saving
from ._misplaced import MISPLACED, misplaced_setting
from ._parameter import Constant, Parameter

_NO_DEFAULT: Any = object()


class ParameterDict(Pickled, ParameterDictNames, dict[str, Parameter]):
    """Parameters by name. Looking one up takes its flat name or its path, whichever is the key.

    Parameters
    ----------
    prefix : str
        What `get` puts in front of the names that it is given.
    shared : ParameterDict
        Where `get` looks before it creates a parameter.
    """

    def __init__(self, prefix: str = "", shared: Mapping[str, Parameter] | None = None) -> None:
        super().__init__()
        self._prefix, self._shared = prefix, shared
        self._aliases: dict[str, Parameter] = {}
        self._paths: dict[Parameter, str] = {}  # within the block that they were collected from
        self._asked_by_name = False  # has user code called `get`, as Gluon 1 code does?

    @property
    def prefix(self) -> str:
        """What the flat names of its parameters begin with."""
        return self._prefix

    def __setattr__(self, name: str, value: Any) -> None:
        if name in MISPLACED:
            raise misplaced_setting(self, name)
        super().__setattr__(name, value)

    def __missing__(self, key: str) -> Parameter:
        return self._aliases[key]

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or key in self._aliases

    def get(self, name: str, default: Any = _NO_DEFAULT, **settings: Any) -> Any:
        """The parameter `prefix + name`, which is created from `settings` if it does not exist.

        With a `default`, this is the ordinary `dict.get`.
        """
        if default is not _NO_DEFAULT or (name in self and not settings):
            return self[name] if name in self else default  # noqa: SIM401
        self._asked_by_name = True
        return self._declare(name, **settings)

    def get_constant(self, name: str, value: Any = None) -> Parameter:
        """The constant `prefix + name`, which is created from `value` if it does not exist."""
        self._asked_by_name = True
        found = self._find(self._prefix + name)
        if found is None:
            if value is None:
                raise KeyError(f"there is no constant {self._prefix + name!r}; give its value")
            found = self[self._prefix + name] = Constant(self._prefix + name, value)
        elif value is not None and not (
            isinstance(found, Constant)
            and np.array_equal(found.value, np.asarray(value, found.dtype))
        ):
            raise ArgumentError(f"{found.name!r} exists already, and is not this constant")
        return found

    def _declare(self, name: str, **settings: Any) -> Parameter:
        found = self._find(self._prefix + name)
        if found is None:
            found = self[self._prefix + name] = Parameter(self._prefix + name, **settings)
            return found
        if settings.get("shape") is not None:
            found.shape = settings["shape"]
        if settings.get("dtype") is not None and to_dtype(settings["dtype"]) != found.dtype:
            raise ArgumentError(f"{found} exists already, so it cannot be {settings['dtype']}")
        return found

    def _find(self, name: str) -> Parameter | None:
        if name not in self and self._shared is not None and name in self._shared:
            self[name] = self._shared[name]
        return self[name] if name in self else None  # noqa: SIM401

    def _distinct(self) -> list[Parameter]:
        """A tied parameter has several paths, but is listed here once."""
        return list(dict.fromkeys(self.values()))

    def update(self, other: Mapping[str, Parameter]) -> None:  # type: ignore[override]
        """Add another dictionary's parameters. None is ever replaced: of two different parameters
        with one path, the newcomer goes by its flat name."""
        for key, parameter in other.items():
            free = [
                name for name in (key, parameter.name) if self.get(name, parameter) is parameter
            ]
            if not free:
                raise ArgumentError(f"two different parameters are both called {key!r}")
            self[free[0]] = parameter
        self._aliases = {**getattr(other, "_aliases", {}), **self._aliases}
        self._paths = {**getattr(other, "_paths", {}), **self._paths}

    def initialize(
        self,
        init: Any = None,
        ctx: Any = None,
        verbose: bool = False,
        force_reinit: bool = False,
        device: Any = None,
    ) -> None:
        """Initialise every parameter. `init` serves those that have no initialiser of their own."""
        for parameter in self._distinct():
            parameter.initialize(None, ctx, init, force_reinit, device)
            if verbose:
                print(f"Initializing {parameter}")

    def zero_grad(self) -> None:
        """Set every gradient to 0."""
        for parameter in self._distinct():
            parameter.zero_grad()

    def reset_ctx(self, ctx: Any) -> None:
        """Move every parameter to another device, or to several."""
        for parameter in self._distinct():
            parameter.reset_ctx(ctx)

    def list_ctx(self) -> list[Any]:
        """The devices that any parameter is on."""
        return list(dict.fromkeys(ctx for each in self.values() for ctx in each.list_ctx()))

    def setattr(self, name: str, value: Any) -> None:
        """Set an attribute of every parameter: `setattr("grad_req", "null")` freezes them."""
        for parameter in self._distinct():
            if not hasattr(parameter, name):
                raise ArgumentError(f"a parameter has no setting {name!r}")
            setattr(parameter, name, value)

    def save(self, filename: PathLike, strip_prefix: str = "") -> None:
        """Save the parameters under their keys, less `strip_prefix`."""
        _saving.save(filename, self._without(strip_prefix))

    def load(
        self,
        filename: PathLike,
        ctx: Any = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        cast_dtype: bool = False,
        dtype_source: str = "current",
        device: Any = None,
    ) -> None:
        """Load what `save` wrote; `restore_prefix` is its `strip_prefix`. All or nothing."""
        options = _saving.Options(
            ctx, device, allow_missing, ignore_extra, cast_dtype, dtype_source
        )
        self._load(*_saving.read(filename), restore_prefix, options)

    def load_dict(
        self,
        param_dict: Mapping[str, Any],
        ctx: Any = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        filename: str | None = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        device: Any = None,
    ) -> None:
        """As `load`, from a dict of arrays. `filename` is what errors call it."""
        options = _saving.Options(
            ctx, device, allow_missing, ignore_extra, cast_dtype, dtype_source
        )
        saved, label = _saving.read(param_dict)
        self._load(saved, filename or label, restore_prefix, options)

    def _load(
        self, saved: dict[str, Any], label: str, prefix: str, options: _saving.Options
    ) -> None:
        names = {key: self[prefix + key] for key in saved if prefix + key in self}
        found = set(names.values())
        names |= {key: each for key, each in self._without(prefix).items() if each not in found}
        _saving.load(names, saved, label, options)

    def _without(self, prefix: str) -> dict[str, Parameter]:
        """The parameters by what follows `prefix` in their keys, or else in their flat names."""
        shortened: dict[str, Parameter] = {}
        for key, parameter in self.items():
            name = key if key.startswith(prefix) else parameter.name
            if not name.startswith(prefix):
                raise _saving.LoadError(f"the name {name!r} does not start with {prefix!r}")
            if shortened.setdefault(name.removeprefix(prefix), parameter) is not parameter:
                raise _saving.LoadError(f"two different parameters are both called {name!r}")
        return shortened

    def __repr__(self) -> str:
        lines = [f"  {parameter}" for parameter in self._distinct()]
        return "\n".join([f"{self._prefix} (".lstrip(), *lines, ")"])
