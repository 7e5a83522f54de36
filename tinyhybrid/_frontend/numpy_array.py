"""The dialect of `mx.np`: NumPy's rules, with float32 as the default dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.spec import FLOAT32
from .handle import Handle, arithmetic
from .indexing import get_item
from .legacy import NDArray
from .modes import modes


def _pair(name: str) -> tuple[Any, Any]:
    forward = arithmetic(f"_npi_{name}", f"_npi_{name}_scalar")
    return forward, arithmetic(f"_npi_{name}", f"_npi_r{name}_scalar", reflected=True)


class ndarray(NDArray):
    """The array of `mx.np`. Make one with `mx.np.array`, `mx.np.zeros` and the like."""

    __slots__ = ()
    __hash__ = Handle.__hash__

    __add__, __radd__ = _pair("add")
    __sub__, __rsub__ = _pair("subtract")
    __mul__, __rmul__ = _pair("multiply")
    __truediv__, __rtruediv__ = _pair("true_divide")
    __floordiv__, __rfloordiv__ = _pair("floor_divide")
    __mod__, __rmod__ = _pair("mod")
    __pow__, __rpow__ = _pair("power")
    __eq__, __ne__ = _pair("equal")[0], _pair("not_equal")[0]
    __lt__, __le__ = _pair("less")[0], _pair("less_equal")[0]
    __gt__, __ge__ = _pair("greater")[0], _pair("greater_equal")[0]

    @property
    def dtype(self) -> Any:
        """The type of the elements."""
        return self._tensor.dtype

    def __getitem__(self, index: Any) -> Any:
        return get_item(self, index, legacy=False)

    def __str__(self) -> str:
        return repr(self) if self._tensor.data is None else str(self._tensor.numpy())

    def __repr__(self) -> str:
        if self._tensor.data is None:
            return super().__repr__()
        parts = [np.array2string(self._tensor.numpy(), separator=", ", prefix="array(")]
        parts += [f"dtype={self.dtype}"] if self.dtype not in (FLOAT32, bool) else []
        parts += [f"ctx={self.context}"] if self._tensor.device.kind != "cpu" else []
        return f"array({', '.join(parts)})"


def default_kind() -> type[NDArray]:
    """The kind of array to make where no input decides."""
    return ndarray if modes.np_array else NDArray
