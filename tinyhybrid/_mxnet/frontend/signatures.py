"""What `?` and Shift-Tab show for a function, such as one that is made from an operator.

Nothing here wraps a function, so no call is slower for it.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter
from typing import Any, TypeVar

import numpy as np

from ..operators import Operator

Function = TypeVar("Function", bound=Callable[..., Any])
REQUIRED: Any = Parameter.empty


def by_position(defaults: Mapping[str, Any]) -> list[Parameter]:
    """Parameters that may be given by position or by name."""
    kind = Parameter.POSITIONAL_OR_KEYWORD
    return [Parameter(name, kind, default=default) for name, default in defaults.items()]


def by_name(**defaults: Any) -> list[Parameter]:
    return [each.replace(kind=Parameter.KEYWORD_ONLY) for each in by_position(defaults)]


def parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    """Without their annotations, which speak of our own types."""
    found = inspect.signature(function).parameters.values()
    return [each.replace(annotation=Parameter.empty) for each in found]


def present(
    function: Function, parameters: Iterable[Parameter], name: str = "", doc: str | None = None
) -> Function:
    """Give `function` a signature, and perhaps a name and a docstring.

    Python cannot write a required parameter after an optional one, as MXNet's operators have
    them, so from there on they are shown as keywords.
    """
    shown: list[Parameter] = []
    after_optional = keywords_only = False
    for each in sorted(parameters, key=lambda each: each.kind):
        if each.kind is Parameter.POSITIONAL_OR_KEYWORD:
            keywords_only |= after_optional and each.default is REQUIRED
            after_optional |= each.default is not REQUIRED
            each = each.replace(kind=Parameter.KEYWORD_ONLY) if keywords_only else each
        is_dtype = isinstance(each.default, np.dtype)
        shown.append(each.replace(default=each.default.name) if is_dtype else each)
    function.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    if name:
        function.__name__ = function.__qualname__ = name
    function.__doc__ = doc or function.__doc__
    return function


def forwards(*positional: str, **keywords: Any) -> Callable[[Function], Function]:
    """Name what a function passes on: `positional` for its `*args`, `keywords` for `**kwargs`."""
    replaced = (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL if positional else None)

    def decorate(function: Function) -> Function:
        own = [each for each in parameters_of(function) if each.kind not in replaced]
        return present(function, own + by_position(dict.fromkeys(positional)) + by_name(**keywords))

    return decorate


def requires(name: str) -> Callable[[Function], Function]:
    """For a parameter whose default is there only so that leaving it out gets a clear error."""

    def decorate(function: Function) -> Function:
        own = parameters_of(function)
        return present(
            function, [p.replace(default=REQUIRED) if p.name == name else p for p in own]
        )

    return decorate


def operator_parameters(op: Operator) -> list[Parameter]:
    """Its inputs, its attributes, and what every function of `mx.nd` takes besides."""
    own = parameters_of(op.function)
    if not op.variadic:
        own = by_position({each.name: each.default for each in own})
    place = {} if op.input_names or op.variadic else {"ctx": None, "device": None}
    shared = by_name(**place, out=None, name=None)
    return own + [each for each in shared if each.name not in {p.name for p in own}]


def operator_doc(op: Operator) -> str:
    """Its own docstring, and then what each attribute may be."""
    accepted = [f"{key} : {words}" for key, (_, words) in op.converters.items()]
    lines = [line for line in accepted if not line.endswith(" : hashable")]
    heading = ["", "Parameters", "----------"] if lines else []
    return "\n".join([inspect.cleandoc(op.__doc__ or ""), *heading, *lines])
