"""The dialect of `mx.nd` and `mx.sym`: no 0-d results, float comparisons, and reshape codes."""

from __future__ import annotations

import functools
import itertools
import numbers
from typing import Any

from ..._core.errors import ArgumentError
from ..._core.state import state
from ..operators import OPERATORS
from .array import DIALECTS, Array
from .binder import bind, kind_of_first
from .handle import Handle, arithmetic, comparison, mask_maker
from .indexing import get_item
from .signatures import by_name, forwards, operator_parameters, present, requires

_reshape_in_place = OPERATORS["Reshape"].as_view()  # unlike the function, the method does not copy


class Fluent:
    """A method that passes its array to an operator: `sum = Fluent("sum")`."""

    def __init__(self, op_name: str) -> None:
        self.op_name = op_name

    def __set_name__(self, owner: type, name: str) -> None:
        self.owner, self.name = owner, name

    def __get__(self, instance: Any, owner: type) -> Any:
        method = bind(OPERATORS[self.op_name], self.name, lambda inputs: type(inputs[0]))
        setattr(self.owner, self.name, method)
        return method.__get__(instance, owner)


class LegacyDialect(Handle):
    """The operators and methods that `NDArray` and `Symbol` share."""

    __slots__ = ()
    __hash__ = Handle.__hash__
    _lacks_scalars, _maker = True, mask_maker

    __add__ = __radd__ = arithmetic("broadcast_add", "_plus_scalar")
    __sub__ = arithmetic("broadcast_sub", "_minus_scalar")
    __rsub__ = arithmetic("broadcast_sub", "_rminus_scalar", reflected=True)
    __mul__ = __rmul__ = arithmetic("broadcast_mul", "_mul_scalar")
    __truediv__ = arithmetic("broadcast_div", "_div_scalar")
    __rtruediv__ = arithmetic("broadcast_div", "_rdiv_scalar", reflected=True)
    __mod__ = arithmetic("broadcast_mod", "_mod_scalar")
    __rmod__ = arithmetic("broadcast_mod", "_rmod_scalar", reflected=True)
    __pow__ = arithmetic("broadcast_power", "_power_scalar")
    __rpow__ = arithmetic("broadcast_power", "_rpower_scalar", reflected=True)
    __eq__ = comparison("broadcast_equal", "_equal_scalar")
    __ne__ = comparison("broadcast_not_equal", "_not_equal_scalar")
    __lt__ = comparison("broadcast_lesser", "_lesser_scalar")
    __le__ = comparison("broadcast_lesser_equal", "_lesser_equal_scalar")
    __gt__ = comparison("broadcast_greater", "_greater_scalar")
    __ge__ = comparison("broadcast_greater_equal", "_greater_equal_scalar")
    __neg__ = Fluent("negative")
    __abs__ = Fluent("abs")

    @property
    def T(self) -> Any:
        """A copy with the axes reversed."""
        return self.transpose()

    @forwards(out=None, name=None)
    def transpose(self, *order: Any, axes: Any = None, **kwargs: Any) -> Any:
        """Reorder the axes, given as a tuple or as separate integers; by default, reverse them."""
        if order and axes is not None:
            raise ArgumentError("transpose needs the order of the axes only once")
        axes = axes if not order else order[0] if len(order) == 1 else order
        return _transpose(self, **kwargs) if axes is None else _transpose(self, axes, **kwargs)

    @requires("other")
    @forwards("lhs_axes", "rhs_axes", out=None, name=None)
    def broadcast_like(self, other: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Stretch axes of size 1 to the sizes that `other` has."""
        return run("broadcast_like", self, kwargs.pop("rhs", other), *args, **kwargs)

    def split_v2(self, indices_or_sections: Any, axis: int = 0, squeeze_axis: bool = False) -> Any:
        """Cut an axis into a number of equal parts, or at each of a tuple of positions."""
        if isinstance(indices_or_sections, numbers.Integral):
            cuts: dict[str, Any] = {"indices": (), "sections": indices_or_sections}
        elif isinstance(indices_or_sections, (tuple, list)):
            cuts = {"indices": (0, *indices_or_sections)}
        else:
            raise ArgumentError(f"cannot split at {indices_or_sections!r}: give an int or a tuple")
        return run("_split_v2", self, axis=axis, squeeze_axis=squeeze_axis, **cuts)

    def reshape(self, *sizes: Any, shape: Any = None, reverse: bool = False) -> Any:
        """The same memory with another shape, given as a tuple or as separate integers.

        0 keeps an axis and -1 takes what is left; `mx.nd.reshape` lists the other codes.
        """
        if bool(sizes) == (shape is not None):
            raise ArgumentError("reshape needs the new shape, once")
        op = OPERATORS["Reshape"]
        shape = shape if not sizes else sizes[0] if len(sizes) == 1 else sizes
        attrs = op.convert({"shape": shape, **({"reverse": True} if reverse else {})})
        is_symbol = state.trace is None and self._tensor.data is None
        return self._call(op if is_symbol else _reshape_in_place, (self,), attrs)


#: The operators that are methods too: `x.sum(axis=1)` is `mx.nd.sum(x, axis=1)`.
_METHODS = """
    abs arccos arccosh arcsin arcsinh arctan arctanh argmax argmax_channel argmin argsort
    broadcast_axes broadcast_to cbrt ceil clip cos cosh degrees depth_to_space diag
    exp expand_dims expm1 fix flatten flip floor log log10 log1p log2 log_softmax max mean min
    nanprod nansum norm one_hot ones_like pad pick prod radians rcbrt reciprocal relu repeat
    reshape_like rint round rsqrt shape_array sigmoid sign sin sinh size_array slice slice_axis
    slice_like softmax softmin sort space_to_depth split sqrt square squeeze sum swapaxes take tan
    tanh tile topk trunc zeros_like
"""
for _name in _METHODS.split():
    _method = Fluent(_name)
    _method.__set_name__(LegacyDialect, _name)
    setattr(LegacyDialect, _name, _method)


def _reshaping(name: str) -> Any:
    """A method that only changes the shape, and so with `inplace=True` need not copy."""

    def method(self: LegacyDialect, *args: Any, inplace: bool = False, **kwargs: Any) -> Any:
        result = getattr(LegacyDialect, name)(self, *args, **kwargs)
        return self.reshape(result.shape) if inplace and self.size else result

    op = OPERATORS[name]
    doc = f"{op.__doc__} With `inplace`, the memory is shared."
    return present(method, operator_parameters(op) + by_name(inplace=False), name, doc)


class NDArray(Array, LegacyDialect):
    """The array of `mx.nd`. Make one with `mx.nd.array`, `mx.nd.zeros` and the like."""

    __slots__ = ()
    __hash__ = Handle.__hash__

    def __getitem__(self, index: Any) -> Any:
        return get_item(self, index, legacy=True)

    def asscalar(self) -> Any:
        """The only element, as a NumPy number."""
        return self._only_element()

    flatten, squeeze, expand_dims = map(_reshaping, ("flatten", "squeeze", "expand_dims"))

    @property
    def writable(self) -> bool:
        """Every array can be written to."""
        return True

    def to_dlpack_for_read(self) -> Any:
        """A DLPack capsule that shares this array's memory."""
        return self.__dlpack__()

    to_dlpack_for_write = to_dlpack_for_read

    def slice_assign(self, rhs: Any, begin: Any, end: Any, step: Any = ()) -> NDArray:
        """Write an array into what `slice(begin, end, step)` reads. Returns this array."""
        self[tuple(itertools.starmap(slice, itertools.zip_longest(begin, end, step)))] = rhs
        return self

    def slice_assign_scalar(self, value: Any, begin: Any, end: Any, step: Any = ()) -> NDArray:
        """Write a number into what `slice(begin, end, step)` reads. Returns this array."""
        return self.slice_assign(value, begin, end, step)

    def tostype(self, stype: str) -> Any:
        """A copy that is stored as "default" (dense), "row_sparse" or "csr"."""
        op = OPERATORS["cast_storage"]
        return self._call(op, (self,), op.convert({"stype": stype}))

    def as_nd_ndarray(self) -> NDArray:
        """The same memory and history, following the rules of `mx.nd`."""
        return NDArray._wrap(self._tensor)

    def as_np_ndarray(self) -> Any:
        """The same memory and history, following the rules of `mx.np`."""
        return DIALECTS["np"]._wrap(self._tensor)

    def __repr__(self) -> str:
        if self._tensor.data is None:
            return f"<{type(self).__name__} {self._tensor.spec}, being traced>"
        size = "x".join(map(str, self.shape))
        return f"\n{self._tensor.numpy()}\n<{type(self).__name__} {size} @{self.context}>"


DIALECTS["nd"] = NDArray


def run(op_name: str, /, *inputs: Any, **settings: Any) -> Any:
    """Call an operator as `mx.nd` does. Settings that are None are left to its defaults."""
    given = {key: value for key, value in settings.items() if value is not None}
    return _function_for(op_name)(*inputs, **given)


@functools.cache
def _function_for(op_name: str) -> Any:
    return bind(OPERATORS[op_name], op_name, kind_of_first)


_transpose = bind(OPERATORS["transpose"], "transpose", kind_of_first)
