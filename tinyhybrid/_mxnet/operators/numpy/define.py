"""`@numpy_op` makes a composite an operator, and notes how `mx.np` is to offer it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...._core.tensor import Tensor
from ..registry import Operator

#: Annotates an input of positions or truth values. A Python number given for any other input
#: takes the dtype of the arrays beside it.
Indices = Tensor


class Function(NamedTuple):
    """A function of `mx.np`, as the front end will make it."""

    op: Operator
    #: NumPy's parameters in order, each with the name that the operator knows it by.
    parameters: dict[str, str]
    #: How many of them may be given by position.
    positional: int
    #: Attributes that may be arrays. An array becomes the next input, and the attribute None.
    flexible: Sequence[str]
    #: Those of them whose default, to a caller, is None.
    optional: Sequence[str]
    #: `list`, if even a single result comes in one; or a named tuple for several results.
    returns: type | None


#: By public name, such as "sum" or "linalg.inv".
FUNCTIONS: dict[str, Function] = {}
#: The elementwise functions: public name, then NumPy's name and the number of operands.
UFUNCS: dict[str, tuple[str, int]] = {}


def numpy_op(
    *names: str,
    public: str | None = None,
    signature: str = "",
    flexible: str = "",
    optional: str = "",
    returns: type | None = None,
    **options: Any,
) -> Callable[[Callable[..., Any]], Operator]:
    """Register `def f(...)` as the operator `_npi_f` and the function `mx.np.f`.

    `names` replaces the operator's names, and `public` the function's. `signature` is needed
    where NumPy's parameters are not the inputs followed by the attributes. In it, "axis1:dim1"
    is one that the operator knows by another name, and those after a "*" are keywords.
    """

    def register(function: Callable[..., Any]) -> Operator:
        name = function.__name__.rstrip("_")
        first, *aliases = names or [f"_npi_{name}"]
        op = Operator(first, function, aliases, **options)
        sequence = ["arrays"] if op.variadic and not flexible else []
        words = signature.split() or [*op.input_names, *sequence, *op.attr_names, "out"]
        parameters = {each.split(":")[0]: each.split(":")[-1] for each in words if each != "*"}
        positional = [*words, "*"].index("*")
        public_names = (name if public is None else public).split()
        op.title = f"np.{public_names[0]}"
        for each in public_names:
            FUNCTIONS[each] = Function(
                op, parameters, positional, flexible.split(), optional.split(), returns
            )
        return op

    return register
