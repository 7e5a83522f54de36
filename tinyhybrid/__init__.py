"""A compact deep learning framework that you can look inside: `import tinyhybrid as mx`.

Submodules load when they are first used, so importing this package is quick.
"""

from __future__ import annotations

import importlib
import os as _os
from typing import Any

from ._core import hooks as _hooks
from ._cython import engine as _engine

_VERSION = "0.1.0"
__version__ = _VERSION  # until `alias_mxnet()` makes it MXNet's
_why_from_source = _engine.choose()

_MODULES = [
    "attribute",
    "autograd",
    "base",
    "callback",
    "context",
    "contrib",
    "course",
    "cuda",
    "datasets",
    "engine",
    "executor",
    "extend",
    "func",
    "gluon",
    "image",
    "initializer",
    "io",
    "kvstore",
    "lr_scheduler",
    "metric",
    "model",
    "module",
    "monitor",
    "name",
    "ndarray",
    "numpy",
    "numpy_extension",
    "onnx",
    "operator",
    "optimizer",
    "pickling",
    "profiler",
    "random",
    "recordio",
    "registry",
    "rnn",
    "rtc",
    "runtime",
    "symbol",
    "tensorboard",
    "test_utils",
    "util",
    "visualization",
    "widgets",
]
_SHORT_NAMES = {
    "device": "context",
    "img": "image",
    "mod": "module",
    "mon": "monitor",
    "rnd": "random",
    "init": "initializer",
    "kv": "kvstore",
    "nd": "ndarray",
    "np": "numpy",
    "npx": "numpy_extension",
    "sym": "symbol",
    "viz": "visualization",
}
_MEMBERS = {  # name: the module that has it
    "AttrScope": "attribute",
    "Context": "context",
    "Device": "context",
    "MXNetError": "base",
    "alias_mxnet": "_alias",
    "cpu": "context",
    "cpu_pinned": "context",
    "current_context": "context",
    "current_device": "context",
    "gpu": "context",
    "load_ipython_extension": "_alias",
    "is_np_array": "util",
    "is_np_shape": "util",
    "np_array": "util",
    "np_shape": "util",
    "set_np_shape": "util",
    "use_np": "util",
    "use_np_array": "util",
    "use_np_shape": "util",
}

__all__ = [*_MODULES, *_SHORT_NAMES, *_MEMBERS]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(
        f".{_SHORT_NAMES.get(name) or _MEMBERS.get(name, name)}", __name__
    )
    globals()[name] = getattr(module, name) if name in _MEMBERS else module
    return globals()[name]


def _view(name: str) -> Any:
    return lambda *args: getattr(importlib.import_module(".widgets._hooks", __name__), name)(*args)


_hooks.VIEWS.update(display=_view("display"), explain=_view("explain"))

if "PMI_SIZE" in _os.environ:  # started by mpiexec
    importlib.import_module("._parallel.ranks", __name__).guard_start()


def __dir__() -> list[str]:
    return __all__
