"""MXNet's names that have no module or operator of their own here."""

from __future__ import annotations

import sys

from .._formats.symbol_spelling import mxnet_operators


def also_importable_as(package: str, *submodules: str) -> None:
    """MXNet spread some packages over files that programs import by name. Here they are one."""
    module = sys.modules[package]
    for name in submodules:
        sys.modules[f"{package}.{name}"] = module
        setattr(module, name, module)


def no_such_function(module: str, name: str) -> AttributeError:
    """Tells a misspelt name from an operator of MXNet's that is not supported."""
    last = module.rpartition(".")[2]
    prefix = "" if last in ("ndarray", "symbol", "op", "_internal") else f"_{last}_"
    if not name.startswith("__") and prefix + name in mxnet_operators():
        return AttributeError(f"{module}.{name} is in MXNet, but tinyhybrid does not support it")
    return AttributeError(f"module {module!r} has no attribute {name!r}")
