"""`@numpy_op` makes a composite an operator, and notes how `mx.np` is to offer it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..._core.tensor import Tensor
from ..legacy.rules import numbered
from ..registry import Operator

#: Annotates an input of positions or truth values. A Python number given for any other input
#: takes the dtype of the arrays beside it.
Indices = Tensor


class Function(NamedTuple):
    """A function of `mx.np`, as the front end will make it."""

    op: Operator
    #: NumPy's parameters in order. "axis1:dim1" is one that the operator knows by another name.
    parameters: Sequence[str]
    #: Attributes that may be arrays. An array becomes the next input, and the attribute None.
    flexible: Sequence[str] = ()
    #: `list`, if even a single result comes in one; or a named tuple for several results.
    returns: type | None = None


#: By public name, such as "sum" or "linalg.inv".
FUNCTIONS: dict[str, Function] = {}
#: The elementwise functions: public name, then NumPy's name and the number of operands.
UFUNCS: dict[str, tuple[str, int]] = {}


def numpy_op(
    *names: str,
    public: str | None = None,
    signature: str = "",
    flexible: str = "",
    returns: type | None = None,
    **options: Any,
) -> Callable[[Callable[..., Any]], Operator]:
    """Register `def f(...)` as the operator `_npi_f` and the function `mx.np.f`.

    `names` replaces the operator's names, and `public` the function's. `signature` is needed
    where NumPy's parameters are not the inputs followed by the attributes.
    """

    def register(function: Callable[..., Any]) -> Operator:
        name = function.__name__.rstrip("_")
        first, *aliases = names or [f"_npi_{name}"]
        op = Operator(first, function, aliases, **options)
        sequence = ["arrays"] if op.variadic and not flexible else []
        parameters = signature.split() or [*op.input_names, *sequence, *op.attr_names, "out"]
        for each in (name if public is None else public).split():
            FUNCTIONS[each] = Function(op, parameters, flexible.split(), returns)
        return op

    return register


def outputs(count: int) -> list[str]:
    """Names for the outputs of an operator that has several."""
    return numbered(count)
