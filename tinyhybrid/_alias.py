"""Making `import mxnet` give this package, for those who ask."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
import warnings
from types import ModuleType
from typing import Any

_OURS, _THEIRS = __name__.partition(".")[0], "mxnet"
_THEIR_VERSION = "1.9.1"  # libraries check it before they do anything else


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Answers for `mxnet.anything` with the module `tinyhybrid.anything` itself, not a copy."""

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> Any:
        if fullname.partition(".")[0] != _THEIRS:
            return None
        module = _our_module(fullname)
        spec = importlib.machinery.ModuleSpec(fullname, self, loader_state=module)
        spec.submodule_search_locations = getattr(module, "__path__", None)
        return spec

    def exec_module(self, module: Any) -> None:
        # An import gives whatever is in sys.modules afterwards, so the blank `module` is dropped.
        sys.modules[module.__name__] = module.__spec__.loader_state


def _our_module(alias: str) -> ModuleType:
    name = _OURS + alias.removeprefix(_THEIRS)
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name is None or not f"{name}.".startswith(f"{error.name}."):
            raise
    # MXNet has some modules that here are attributes, such as `mxnet.gluon.metric`.
    parent, _, last = alias.rpartition(".")
    found = getattr(_our_module(parent), last, None)
    if not isinstance(found, ModuleType):
        raise ModuleNotFoundError(f"{_OURS}, which stands in for MXNet, has no {alias}", name=alias)
    return found


def alias_mxnet(force: bool = False) -> None:
    """From now on in this process, and in its DataLoader workers, `import mxnet` gives tinyhybrid.

    `__version__` becomes that of the MXNet release that it stands in for.
    If MXNet itself is installed, this warns that it is hidden, unless `force` is set.
    If MXNet has been imported already, it is too late, and this raises ImportError.
    """
    package = sys.modules[_OURS]
    if sys.modules.get(_THEIRS) not in (None, package):
        raise ImportError(
            f"MXNet itself has been imported already, so {_OURS} cannot take its name. "
            "Restart Python or the kernel, and ask for the alias before `import mxnet`."
        )
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        installed = None if _THEIRS in sys.modules else importlib.util.find_spec(_THEIRS)
        if installed is not None and installed.origin is not None and not force:
            warnings.warn(
                f"`import mxnet` now gives {_OURS}, and not the MXNet in {installed.origin}",
                stacklevel=2,
            )
        sys.meta_path.insert(0, _Finder())
        sys.path.insert(0, os.path.join(os.path.dirname(__file__), "_stand_in"))
    sys.modules[_THEIRS] = package
    vars(package)["__version__"] = _THEIR_VERSION
    if context := sys.modules.get(f"{_OURS}.context"):  # or else it does this when it is imported
        context._follow_alias()


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext tinyhybrid` runs."""
    alias_mxnet()
