"""The names in the pickles of tinyhybrid 0.1, whose package of this name has since moved."""

import sys
from types import ModuleType
from typing import Any

from . import pickling
from .context import Context
from .ndarray import NDArray
from .numpy import ndarray


def _array(kind: type, values: Any, ctx: Context) -> Any:
    return pickling.array_from(values, "np" if issubclass(kind, ndarray) else "nd", ctx)


_NAMES: dict[str, dict[str, Any]] = {
    "array": {"_restore": _array},
    "context": {"Context": Context},
    "legacy": {"NDArray": NDArray},
    "numpy_array": {"ndarray": ndarray},
    "sparse": {"_restore": pickling.sparse_from},
    "symbol": {"__path__": []},
    "symbol.handle": {"from_json": pickling.symbol_from},
}
__path__: list[str] = []
for _name, _members in _NAMES.items():
    sys.modules[f"{__name__}.{_name}"] = ModuleType(f"{__name__}.{_name}")
    vars(sys.modules[f"{__name__}.{_name}"]).update(_members)
