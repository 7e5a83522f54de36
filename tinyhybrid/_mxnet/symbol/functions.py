"""`mx.sym` mirrors `mx.nd`: each of its functions is made from the one for arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping
from inspect import Parameter
from types import ModuleType
from typing import Any

import numpy as np

from ..._core.errors import ArgumentError
from ..._core.state import state, using
from ..._core.tree import flatten, unflatten
from ..._files.codes import STYPES
from ..frontend.binder import Lookup, bind, list_names
from ..frontend.handle import Handle
from ..frontend.legacy import NDArray
from ..frontend.modes import modes
from ..frontend.names import AttrScope, checked_notes, current_names, current_notes
from ..frontend.numpy_array import ndarray
from ..frontend.old_names import no_such_function
from ..frontend.signatures import by_name, parameters_of, present
from ..operators.attrs import to_dtype
from ..symbol_format import nodes
from .graph import OpenTrace, building_symbols, refuse_values
from .handle import NumpySymbol, Symbol, symbol_of
from .traced import TracedSymbol, is_free, symbol_kind

_LIKE_INFIX = {"maximum", "minimum", "hypot", "power"}  # for shape inference, as `a + b` is


def var(
    name: str,
    attr: Mapping[str, str] | None = None,
    shape: Any = None,
    lr_mult: float | None = None,
    wd_mult: float | None = None,
    dtype: Any = None,
    init: Any = None,
    stype: str | None = None,
    profiler_scope: str | None = None,
    **kwargs: Any,
) -> Symbol:
    """A named input of a graph.

    `shape` and `dtype` are hints for inference, where 0 or -1 marks an unknown size. `attr` holds
    any text, and so do further arguments with names such as `__mood__`.
    """
    if not isinstance(name, str):
        raise ArgumentError(f"a variable's name must be a string, not {type(name).__name__}")
    if stype is not None and stype not in STYPES:
        raise ArgumentError(f"stype must be one of {STYPES}, not {stype!r}")
    for key in kwargs:
        if not nodes.is_dunder(key):
            raise ArgumentError(
                f"a variable has no setting {key!r}", f"Write __{key}__ to keep it."
            )
    hints = {
        "__shape__": shape if shape is None or isinstance(shape, int) else tuple(map(int, shape)),
        "__lr_mult__": lr_mult,
        "__wd_mult__": wd_mult,
        "__dtype__": None if dtype is None else nodes.dtype_note(to_dtype(dtype)),
        "__init__": init.dumps() if hasattr(init, "dumps") else init,
        "__storage_type__": stype and STYPES.index(stype),
        "__profiler_scope__": profiler_scope,
        **kwargs,
    }
    notes = {nodes.note_key(key): value for key, value in _notes_from(attr).items()}
    notes.update((key, str(value)) for key, value in hints.items() if value is not None)
    return Symbol._wrap(nodes.variable(name, {**current_notes(), **notes}))


def group(symbols: Any) -> Symbol:
    """One symbol with the outputs of all of `symbols`."""
    members = [symbols] if isinstance(symbols, Handle) else list(symbols)
    if not members or not all(isinstance(each, Handle) for each in members):
        raise ArgumentError("a group needs a list of one or more symbols")
    heads = [head for x in members for head in getattr(x, "_heads", None) or [x._tensor]]
    refuse_values(heads)
    return symbol_of(heads)


def mirror(module: dict[str, Any], source: ModuleType, unlisted: Collection[str] = ()) -> Lookup:
    """The `__getattr__` for a module, given by its `globals()`, that is `source` for symbols.

    The `unlisted` ones are for arrays. They are there only for `F.array` and the like in a block.
    """

    def missing(name: str) -> Any:
        if name.startswith("__") or not hasattr(source, name):
            raise no_such_function(module["__name__"], name)
        found = getattr(source, name)
        if isinstance(found, ModuleType):
            module[name] = ModuleType(f"{module['__name__']}.{name}")
            module[name].__getattr__ = mirror(vars(module[name]), found)
        elif callable(found) and not isinstance(found, type) and not _is_numpys(found, name):
            op, numpy = getattr(found, "_operator", None), ".numpy" in source.__name__
            direct = bind(op, name, symbol_kind) if op and not numpy else None
            module[name] = for_symbols(found, name, direct, numpy)
            module[name].__module__ = module["__name__"]
        else:
            module[name] = found
        return module[name]

    list_names(module, set(getattr(source, "__all__", ())).difference(unlisted))
    return missing


def _is_numpys(function: Any, name: str) -> bool:
    """Tools such as `can_cast` involve no arrays, and are the same for symbols."""
    return function is getattr(np, name, None)


def for_symbols(
    for_arrays: Callable[..., Any], name: str, direct: Any = None, numpy: bool = False
) -> Callable[..., Any]:
    """`direct` builds the node itself. Without it, the code for arrays runs on symbols."""

    @functools.wraps(for_arrays)
    def function(*args: Any, **kwargs: Any) -> Any:
        notes = _take_notes(kwargs)
        handles = flatten((args, kwargs), Handle)[0]
        symbols = any(map(is_free, handles))
        if not symbols and not building_symbols():
            return _converted(for_arrays(*args, **kwargs), _as_traced)
        if not symbols and any(each._tensor.data is not None for each in handles):
            raise ArgumentError(f"mx.sym.{name} needs symbols", f"For arrays, use mx.nd.{name}.")
        with AttrScope(**notes):
            if name in _LIKE_INFIX and len(handles) == 2 and not numpy:
                with modes.using(name_hint=f"_{name}"):
                    result = _through_array_code(for_arrays, args, kwargs, numpy)
                result._node.notes[nodes.INFIX] = "True"
                return result
            if direct is None:
                return _through_array_code(for_arrays, args, kwargs, numpy)
            with modes.using(name_hint=name.lower()):
                return direct(*args, **kwargs)

    return function if numpy else present(function, _for_a_node(for_arrays, direct), name)


def _for_a_node(for_arrays: Callable[..., Any], direct: Any) -> list[Parameter]:
    """A node has a `name` and an `attr`, and no `out`. An input left out becomes a variable."""
    inputs = getattr(getattr(direct, "_operator", None), "input_names", ())
    own = [
        each.replace(default=None) if each.name in inputs else each
        for each in parameters_of(for_arrays)
        if each.name != "out" or each.kind is not each.KEYWORD_ONLY
    ]
    names = {each.name for each in own}
    return own + [each for each in by_name(name=None, attr=None) if each.name not in names]


def _notes_from(attr: Mapping[str, Any] | None) -> dict[str, str]:
    """All must be text, but for an initialiser."""
    notes = dict(attr or {})
    if hasattr(notes.get("__init__"), "dumps"):
        notes["__init__"] = notes["__init__"].dumps()
    return checked_notes(notes)


def _take_notes(kwargs: dict[str, Any]) -> dict[str, str]:
    notes = _notes_from(kwargs.pop("attr", None))
    for key in [key for key in kwargs if key in nodes.PLAIN_NOTES or nodes.is_dunder(key)]:
        notes[key] = str(kwargs.pop(key))
    return notes


def _through_array_code(function: Any, args: Any, kwargs: dict[str, Any], numpy: bool) -> Any:
    name = kwargs.pop("name", None) if not _takes_name(function) else None
    if state.trace is None:
        with using(trace=OpenTrace()):
            result = function(*args, **kwargs)
    else:
        result = function(*args, **kwargs)
    result = _converted(result, lambda x: as_symbol(x, numpy or isinstance(x, ndarray)))
    if name is not None and is_free(result) and result._node and result._node.op.name != "input":
        result._node.name = current_names().get(name, "")
    return result


def _takes_name(function: Any) -> bool:
    code = getattr(function, "__code__", None)
    if code is None:
        return False
    return "name" in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def as_symbol(handle: Handle, numpy: bool) -> Handle:
    """The symbol for an array handle around a symbolic tensor."""
    if is_free(handle) and len(handle._heads) != 1:  # type: ignore[attr-defined]
        return handle
    refuse_values([handle._tensor])
    return (NumpySymbol if numpy else Symbol)._wrap(handle._tensor)


def _as_traced(handle: Handle) -> Handle:
    is_traced = type(handle) is NDArray and handle._tensor.data is None
    return TracedSymbol._wrap(handle._tensor) if is_traced else handle


def _converted(result: Any, convert: Callable[[Handle], Handle]) -> Any:
    handles, structure = flatten(result, Handle)
    return unflatten(structure, map(convert, handles))
