"""Where `mx.np` meets NumPy: rare functions that NumPy computes, and NumPy called on our arrays."""

from __future__ import annotations

import importlib
import inspect
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.errors import ArgumentError, AutogradError, Error, TraceError, UnsupportedError
from ..._core.state import state
from ..operators.numpy import UFUNCS
from .array import DIALECTS, Array
from .convert import users_tensor
from .handle import Handle
from .modes import modes
from .numpy_binder import finish, function_named
from .signatures import parameters_of, present

#: NumPy's functions that change their first argument.
_WRITERS = {"copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask", "at"}
#: The signatures that not every version of NumPy can tell.
_WRITTEN_IN_C: dict[str, Callable[..., None]] = {
    "copyto": lambda dst, src, casting="same_kind", where=True: None,
    "frombuffer": lambda buffer, dtype=float, count=-1, offset=0: None,
    "fromiter": lambda iter, dtype, count=-1: None,
    "lexsort": lambda keys, axis=-1: None,
    "min_scalar_type": lambda a, /: None,
    "nextafter": lambda x1, x2, /, out=None: None,
    "packbits": lambda a, /, axis=None, bitorder="big": None,
    "putmask": lambda a, /, mask, values: None,
    "ravel_multi_index": lambda multi_index, dims, mode="raise", order="C": None,
    "unpackbits": lambda a, /, axis=None, count=None, bitorder="big": None,
    "unravel_index": lambda indices, shape, order="C": None,
    "spacing": lambda x, /, out=None: None,
    **dict.fromkeys(["frexp", "modf"], lambda x, /: None),
}


def fallback(name: str, source: Any = np) -> Callable[..., Any]:
    """The function `name` of NumPy, or of one of its modules, for our arrays."""
    original = getattr(source, name)
    parameters = parameters_of(_WRITTEN_IN_C.get(name, original))
    order = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]

    def function(*args: Any, **kwargs: Any) -> Any:
        if "out" in order[: len(args)]:  # NumPy writes to a copy, so `out` must be recognised
            first = order.index("out")
            kwargs = dict(zip(order[first:], args[first:], strict=False), **kwargs)
            args = args[:first]
        return _run_in_numpy(original, args, kwargs, strict=True)

    function.__module__ = f"tinyhybrid.{source.__name__}"
    function.__dict__["_is_fallback"] = True
    note = f"NumPy computes it, so it has no gradient and no graph. See `{source.__name__}.{name}`."
    doc = f"{_summary(original)}\n\n{note}"
    return present(function, parameters, name, doc)


def _summary(function: Any) -> str:
    """The first paragraph of its docstring that is not a signature."""
    paragraphs = (inspect.getdoc(function) or "").split("\n\n")
    return next((each for each in paragraphs if not re.match(r"\w+\(", each)), "")


def _mapped(convert: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(convert, each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        items = [_mapped(convert, each) for each in value]
        return value._make(items) if hasattr(value, "_make") else type(value)(items)
    return convert(value)


def _run_in_numpy(function: Any, args: Any, kwargs: dict[str, Any], strict: bool) -> Any:
    """With `strict`, NumPy's complaints become ours, and so does a result that we cannot hold."""
    name, devices = function.__name__, []

    def to_numpy(value: Any) -> Any:
        if not isinstance(value, Handle):
            return value
        tensor = value._tensor
        if tensor.data is None or (state.trace is not None and modes.look is None):
            raise TraceError(f"{name} is computed by NumPy, so it cannot be part of a graph")
        if state.recording and tensor.on_tape:
            raise AutogradError(
                f"{name} is computed by NumPy, so no gradient could flow back through it",
                hint="Give it x.detach(), or call it outside `autograd.record()`.",
            )
        devices.append(tensor.device)
        return tensor.numpy().copy()

    def to_ours(value: Any) -> Any:
        if type(value) is not np.ndarray and not isinstance(value, np.generic):
            return value
        if value.dtype.kind in "fiub" and value.dtype.itemsize <= 8:
            return DIALECTS["np"]._wrap(users_tensor(value, None, (devices or [state.device])[0]))
        if strict:
            raise UnsupportedError(
                f"{name} gives {value.dtype}, and arrays hold only floats, integers or booleans",
                hint="Call NumPy itself, on x.asnumpy().",
            )
        return value

    out = kwargs.get("out")
    is_our_out = isinstance(out[0] if isinstance(out, tuple) else out, Handle)
    plain = _mapped(to_numpy, args)
    options = _mapped(to_numpy, kwargs)
    try:
        result = function(*plain, **options)
    except (ValueError, TypeError) as error:
        if not strict or isinstance(error, Error):
            raise
        raise ArgumentError(f"{name}: {error}") from None
    if name in _WRITERS and args and isinstance(args[0], Array):
        args[0][...] = plain[0]
    if out is not None and not is_our_out:
        return result
    return finish(_mapped(to_ours, result), out)


def array_function(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """`numpy.sum(x)` is `mx.np.sum(x)`, gradient included. NumPy computes what we cannot."""
    if not all(issubclass(each, (Handle, np.ndarray)) for each in types):
        return NotImplemented
    own = None
    # Our `svd` has another default, which callers of NumPy's would not expect.
    if function.__module__ in ("numpy", "numpy.linalg") and function is not np.linalg.svd:
        module = importlib.import_module(f"tinyhybrid.{function.__module__}")
        own = getattr(module, function.__name__, None)
    if own not in (None, function) and not hasattr(own, "_is_fallback"):
        try:
            return own(*args, **kwargs)
        except TypeError:  # an argument that only NumPy has
            pass
    return _run_in_numpy(function, args, kwargs, strict=False)


def array_ufunc(self: Any, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
    """As `array_function`, for `numpy.exp(x)` and for arithmetic with NumPy on the left."""
    is_plain = all(
        isinstance(each, (Handle, int, float))
        or (type(each) is np.ndarray and each.dtype.kind in "fiub")
        or isinstance(each, (np.floating, np.integer, np.bool_))
        for each in inputs
    )
    is_ours = all(isinstance(each, Handle) for each in kwargs.get("out", ()))
    is_known = method == "__call__" and (ufunc.__name__ in UFUNCS or ufunc is np.matmul)
    if is_known and is_plain and is_ours and kwargs.keys() <= {"out"}:
        # A NumPy number may arrive as an array with no axes, but must not widen the result.
        operands = [x[()] if type(x) is np.ndarray else x for x in inputs]
        return function_named(ufunc.__name__)(*operands, **kwargs)
    bound = ufunc if method == "__call__" else getattr(ufunc, method)
    return _run_in_numpy(bound, inputs, kwargs, strict=False)
