"""MXNet's names that have no module or operator of their own here."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from types import ModuleType

from ..symbol_format.spelling import mxnet_operators


def also_importable_as(package: str, *submodules: str) -> None:
    """MXNet spread some packages over files that programs import by name. Here they are one."""
    module = sys.modules[package]
    for name in submodules:
        sys.modules[f"{package}.{name}"] = module
        setattr(module, name, module)


def imported_when_used(package: str, *submodules: str) -> Callable[[str], ModuleType]:
    """The `__getattr__` for a package with submodules that few programs need."""

    def missing(name: str) -> ModuleType:
        if name not in submodules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return importlib.import_module(f"{package}.{name}")

    return missing


def no_such_function(module: str, name: str) -> AttributeError:
    """Tells a misspelt name from an operator of MXNet's that is not supported."""
    within = module.split(".")[2:]  # as in tinyhybrid.ndarray.contrib
    is_legacy = module.split(".")[1] in ("ndarray", "symbol") and "numpy" not in module
    prefix = "".join(f"_{each}_" for each in within if each not in ("op", "_internal"))
    if is_legacy and not name.startswith("__") and prefix + name in mxnet_operators():
        return AttributeError(f"{module}.{name} is in MXNet, but tinyhybrid does not support it")
    return AttributeError(f"module {module!r} has no attribute {name!r}")
