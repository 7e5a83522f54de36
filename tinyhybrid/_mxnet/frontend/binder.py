"""Public functions, made from the signatures of operators. No source code is generated."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..._core.errors import ArgumentError
from ..._core.state import using
from ..operators import OPERATORS, Operator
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
            _split_variadic(args, count) if op.variadic else (list(args[:count]), args[count:])
        )
        if len(inputs) < count and kwargs:
            inputs += [kwargs.pop(key, None) for key in input_names[len(inputs) :]]
        if rest:
            _name_positional(op, rest, kwargs)
        for position, each in enumerate(inputs):
            if not isinstance(each, Handle) and each is not None:
                raise _not_an_array(op, position, each)
        if is_source:
            if hasattr(out, "_receive"):
                _default_to_those_of(out, op, kwargs)
            with using(device=device_of(kwargs.pop("ctx", None), kwargs.pop("device", None))):
                result = kind_of(inputs)._call(op, inputs, op.convert(kwargs), name)
        else:
            result = kind_of(inputs)._call(op, inputs, op.convert(kwargs), name)
        return result if out is None else store(result, out)

    function._operator = op  # type: ignore[attr-defined]
    return present(function, operator_parameters(op), name, operator_doc(op))


def kind_of_first(inputs: list[Any]) -> type[Handle]:
    """Legacy functions return the kind of their first array, so a layer serves every kind."""
    for each in inputs:
        if each is not None:
            return type(each)
    return DIALECTS["nd"]


def store(result: Any, out: Any) -> Any:
    """Honour an `out=` argument."""
    results, outs = (each if isinstance(each, (list, tuple)) else [each] for each in (result, out))
    if len(results) != len(outs) or not all(hasattr(each, "_receive") for each in outs):
        raise ArgumentError(f"out must be {len(results)} array(s), not {out!r}")
    for value, target in zip(results, outs, strict=True):
        target._receive(value._tensor)
    return out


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


def _all_handles(args: tuple[Any, ...]) -> bool:
    for each in args:  # noqa: SIM110  (a generator would cost as much as a small kernel)
        if not isinstance(each, Handle):
            return False
    return True


def _split_variadic(args: tuple[Any, ...], fixed: int) -> tuple[list[Any], tuple[Any, ...]]:
    """Any number of inputs come either as one list, or one after another."""
    if len(args) > fixed and isinstance(args[fixed], (list, tuple)):
        return [*args[:fixed], *args[fixed]], args[fixed + 1 :]
    end = next((i for i in range(fixed, len(args)) if not isinstance(args[i], Handle)), len(args))
    return list(args[:end]), args[end:]


def _default_to_those_of(out: Any, op: Operator, kwargs: dict[str, Any]) -> None:
    """`uniform(out=x)` fills `x`, whatever its shape and dtype."""
    for key in {"shape", "dtype"}.intersection(op.attr_names):
        kwargs.setdefault(key, getattr(out, key))


def _name_positional(op: Operator, values: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if len(values) > len(op.attr_names):
        raise op.error(f"too many arguments; it takes {', '.join(op.input_names + op.attr_names)}")
    for key, value in zip(op.attr_names, values, strict=False):
        if key in kwargs:
            raise op.error(f"got {key} twice, by position and by name")
        kwargs[key] = value


def _not_an_array(op: Operator, position: int, value: Any) -> ArgumentError:
    name = op.input_names[position] if position < len(op.input_names) else f"input {position}"
    hint = "Convert it with mx.nd.array(...), and pass settings by name."
    return op.error(f"{name} must be an array, not {type(value).__name__}", hint)
