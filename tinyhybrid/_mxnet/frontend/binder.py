"""Public functions, made from the signatures of operators. No source code is generated."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..._core.state import using
from ..operators import OPERATORS, Operator
from .arguments import default_to_those_of, name_positional, not_an_array, split_variadic, store
from .array import DIALECTS
from .context import device_of
from .handle import Handle
from .old_names import no_such_function
from .signatures import operator_doc, operator_parameters, present

#: Chooses the class of the result from the inputs. Any of them may be None.
KindRule = Callable[[Any], type[Handle]]
#: From a name to what a module has under it.
Lookup = Callable[[str], Any]


def bind(op: Operator, name: str, kind_of: KindRule) -> Any:
    """The function `name(inputs..., attributes..., out=None, name=None)` for an operator.

    One with no inputs takes `ctx=` or `device=` too.
    """
    input_names, count = op.input_names, len(op.input_names)
    is_source = not (count or op.variadic)
    usual = count if count and not op.variadic else None  # every input, by position

    def function(*args: Any, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
        if len(args) == usual and out is None and _all_handles(args):
            return kind_of(args)._call(op, args, op.convert(kwargs), name)
        inputs, rest = (
            split_variadic(args, count) if op.variadic else (list(args[:count]), args[count:])
        )
        if len(inputs) < count and kwargs:
            inputs += [kwargs.pop(key, None) for key in input_names[len(inputs) :]]
        if rest:
            name_positional(op, rest, kwargs)
        for position, each in enumerate(inputs):
            if not isinstance(each, Handle) and each is not None:
                raise not_an_array(op, position, each)
        if is_source:
            if hasattr(out, "_receive"):
                default_to_those_of(out, op, kwargs)
            with using(device=device_of(kwargs.pop("ctx", None), kwargs.pop("device", None))):
                result = kind_of(inputs)._call(op, inputs, op.convert(kwargs), name)
        else:
            result = kind_of(inputs)._call(op, inputs, op.convert(kwargs), name)
        return store(result, out)

    function._operator = op  # type: ignore[attr-defined]
    return present(function, operator_parameters(op), name, operator_doc(op))


def kind_of_first(inputs: list[Any]) -> type[Handle]:
    """Legacy functions return the kind of their first array, so a layer serves every kind."""
    for each in inputs:
        if each is not None:
            return type(each)
    return DIALECTS["nd"]


def for_any_kind(name: str) -> Any:
    """The function for an operator, for a layer that serves arrays and symbols of every kind."""
    return bind(OPERATORS[name], name, kind_of_first)


def offer(
    module: dict[str, Any], names: Iterable[str], make: Lookup, unlisted: Iterable[str] = ()
) -> Lookup:
    """The `__getattr__` for a module, given by its `globals()`, that has `make(name)` for `names`.

    Each is made on first use, which keeps importing fast, and what the module defines itself wins.
    They become its globals, so its own code must use no builtin of such a name, such as `min`.
    """
    offered = set(names)

    def missing(name: str) -> Any:
        if name not in offered:
            raise no_such_function(module["__name__"], name)
        module[name] = make(name)
        if getattr(module[name], "__module__", None) == __name__:
            module[name].__module__ = module["__name__"]
        return module[name]

    list_names(module, offered.difference(unlisted))
    return missing


def list_names(module: dict[str, Any], names: Iterable[str]) -> None:
    """Add to a module's `__all__`, and let Tab offer only that."""
    module["__all__"] = sorted({*module.get("__all__", ()), *names})
    module["__dir__"] = lambda: module["__all__"]


def namespace(
    module: dict[str, Any],
    names: Mapping[str, str],
    kind_of: KindRule,
    unlisted: Iterable[str] = (),
) -> Lookup:
    """`offer` a function for each `{public name: operator name}`."""
    return offer(module, names, lambda name: bind(OPERATORS[names[name]], name, kind_of), unlisted)


def prefixed(prefix: str) -> dict[str, str]:
    """The operators of a namespace, such as "_contrib_". With "", those that are in none."""
    short = {name.removeprefix(prefix): name for name in OPERATORS if name.startswith(prefix)}
    return {name: full for name, full in short.items() if not name.startswith("_")}


def _all_handles(args: tuple[Any, ...]) -> bool:
    for each in args:  # noqa: SIM110  (a generator would cost as much as a small kernel)
        if not isinstance(each, Handle):
            return False
    return True
