"""How to define an MXNet operator. Its signature is all that `nd`, `sym`, `np` and `npx` need."""

from __future__ import annotations

import copy
import difflib
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from ..._core.errors import ArgumentError
from ..._core.op import Attrs, Composite, Rule, Tensors
from ..._core.tensor import Tensor
from .attrs import Converter, converter_for
from .titles import title_of

#: Every operator, under its name and under each alias.
OPERATORS: dict[str, Operator] = {}
#: Settings that tuned MXNet's engine and never changed a result. Any operator accepts them.
HINTS = frozenset({"workspace", "cudnn_tune", "cudnn_off", "num_args"})
#: Settings that MXNet ignores and libraries pass, which ask for what the operator does anyway.
_REDUNDANT = frozenset({("broadcast_mul", "axis", "-1")})


class Operator(Composite):
    """A composite under MXNet's name for it.

    Parameters
    ----------
    aliases
        Other names. A prefix picks the namespace: `_contrib_`, `_npx_`, and so on.
    needs
        For each input that defaults to None, whether the attributes call for it.
    auxiliary
        The inputs that it updates, and that get no gradient.
    outputs
        The names of the outputs, or a function from the attributes to those.
    view
        Its result may share the memory of its input. Other operators' results are copied.
    """

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        aliases: Sequence[str] = (),
        needs: Mapping[str, Callable[[Attrs], bool]] | None = None,
        auxiliary: Sequence[str] = (),
        outputs: Sequence[str] | Callable[[Attrs], Sequence[str]] = ("output",),
        view: bool = False,
    ) -> None:
        super().__init__(name, function)
        self.title = title_of(name)
        self.needs, self.auxiliary, self.is_view = needs or {}, tuple(auxiliary), view
        self._outputs = outputs
        self.relate_rule: Callable[..., Any] | None = None
        code = function.__code__
        #: The inputs by name. With `variadic`, any number of others may follow them.
        self.input_names = code.co_varnames[: code.co_argcount]
        self.attr_names = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        self.variadic = bool(code.co_flags & inspect.CO_VARARGS)
        self.required_inputs = code.co_argcount - len(function.__defaults__ or ())
        self._required_attrs = frozenset(self.attr_names) - set(self.defaults)
        for each in (name, *aliases):
            assert each not in OPERATORS, f"{each} is defined twice"
            OPERATORS[each] = self

    def relate(self, rule: Rule) -> Rule:
        """`rule(data_shape, **attrs)` gives the shapes of its other inputs, by name.

        This is how a weight gets its shape from the data. `attrs` includes the defaults.
        """
        self.relate_rule = rule
        return rule

    def overwritten(self, inputs: Tensors, attrs: Attrs, training: bool) -> list[Tensor]:
        if "use_global_stats" in self.defaults and (attrs.get("use_global_stats") or not training):
            return []
        own = [
            x for name, x in zip(self.input_names, inputs, strict=False) if name in self.auxiliary
        ]
        return own + super().overwritten(inputs, attrs, training)

    def as_view(self) -> Operator:
        """The same operator, except that its result is not copied."""
        twin = copy.copy(self)
        twin.is_view = True
        return twin

    def output_names(self, attrs: Attrs) -> Sequence[str]:
        if callable(self._outputs):
            return self._outputs({**self.defaults, **attrs})
        return self._outputs

    def count_outputs(self, attrs: Attrs) -> int:
        return len(self.output_names(attrs))

    def needed_inputs(self, attrs: Attrs) -> list[str]:
        """The inputs that must be given, with these attributes."""
        settings = {**self.defaults, **attrs}
        optional = [name for name, needed in self.needs.items() if needed(settings)]
        return [*self.input_names[: self.required_inputs], *optional]

    def convert(self, given: Attrs) -> dict[str, Any]:
        """Check attributes as a user or a file gave them, and give each its declared type."""
        if not (given or self._required_attrs):
            return {}
        attrs, converters = {}, self.converters
        for key, value in given.items():
            if key in converters:
                try:
                    attrs[key] = converters[key][0](value)
                except (TypeError, ValueError, OverflowError):
                    raise self.error(f"{key} must be {converters[key][1]}, not {value!r}") from None
            elif key not in HINTS and (self.name, key, str(value)) not in _REDUNDANT:
                raise self._unknown(key)
        if not self._required_attrs <= attrs.keys():
            missing = ", ".join(sorted(self._required_attrs - attrs.keys()))
            raise self.error(f"missing the argument {missing}")
        return attrs

    def error(self, message: str, hint: str = "") -> ArgumentError:
        error = ArgumentError(message, hint)
        error.blame(self.title, ())
        return error

    @cached_property
    def converters(self) -> dict[str, tuple[Converter, str]]:
        """For each attribute its converter, and what that accepts in words."""
        notes = self.function.__annotations__
        return {name: converter_for(notes.get(name, "Any")) for name in self.attr_names}

    def _unknown(self, key: str) -> ArgumentError:
        names = [*self.input_names, *self.attr_names]
        close = difflib.get_close_matches(key, names, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It takes {', '.join(names)}."
        return self.error(f"there is no argument {key!r}", hint)


def operator(name: str, *aliases: str, **options: Any) -> Callable[[Callable[..., Any]], Operator]:
    """Register the decorated function as an `Operator`.

    Its docstring becomes the public function's. Attribute annotations are those of `attrs`.
    """
    return lambda function: Operator(name, function, aliases, **options)
