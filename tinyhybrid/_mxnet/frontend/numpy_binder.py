"""The functions of `mx.np`, made from the operators that `@numpy_op` has noted."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from inspect import Parameter
from typing import Any

import numpy as np

from ..._core.spec import FLOAT32, FLOAT64
from ..._core.state import state, using
from ..operators import OPERATORS, Operator
from ..operators.numpy import FUNCTIONS, UFUNCS
from ..operators.numpy.define import Function
from .arguments import store
from .array import DIALECTS, Array
from .binder import Lookup, offer
from .context import context_of, device_of
from .convert import tensor_from
from .handle import NUMBERS, Handle
from .signatures import REQUIRED, by_name, by_position, forwards, parameters_of, present

_ARRAY_LIKE = (Handle, np.ndarray, list, tuple, range)
_UFUNC_DOC = """

It works element by element{}.
The operands are first converted to `dtype`, if that is given. The result may go to `out`, which
keeps its own elements where `where` is false."""


def numpy_kind(inputs: Sequence[Any]) -> Any:
    """The class of a result: `ndarray`, unless a graph is being built by hand from symbols."""
    for each in inputs:
        if isinstance(each, DIALECTS["np"]) and type(each) is not DIALECTS["np"]:
            return type(each)
        if each is not None and not isinstance(each, Array):
            return type(each.as_np_ndarray() if hasattr(each, "as_np_ndarray") else each)
    return DIALECTS["np"]


def as_handle(value: Any, others: Sequence[Any] = ()) -> Any:
    """An operand as an array. Python's floats become float32, except beside float64."""
    if isinstance(value, Handle):
        return value
    if isinstance(value, (list, tuple)) and holds_history(value):
        return function_named("stack")(value)
    tensors = [each._tensor for each in others if isinstance(each, Handle)]
    tensor = tensor_from(value, None, tensors[0].device if tensors else state.device)
    is_wide = isinstance(value, np.ndarray) or any(t.spec.dtype == FLOAT64 for t in tensors)
    if tensor.dtype == FLOAT64 and not is_wide:
        tensor = tensor_from(value, FLOAT32, tensor.device)
    return DIALECTS["np"]._wrap(tensor)


def holds_history(value: Any) -> bool:
    """Is there an array in this nest of lists that is being traced or recorded?"""
    if isinstance(value, Handle):
        return (
            state.trace is not None
            or value._tensor.data is None
            or (state.recording and value._tensor.on_tape)
        )
    if not isinstance(value, (list, tuple)) or set(map(type, value)) <= {int, float}:
        return False
    return any(map(holds_history, value))


def _as_inputs(op: Operator, given: list[Any]) -> list[Any]:
    notes = op.function.__annotations__
    exact = {i for i, name in enumerate(op.input_names) if "Indices" in notes[name]}
    peers = [x for i, x in enumerate(given) if isinstance(x, Handle) and i not in exact]

    def as_input(position: int, value: Any) -> Any:
        if isinstance(value, NUMBERS) and peers and position not in exact:
            return call("_npi_number_beside", peers[0], number=value)
        is_left_out = value is None and position < len(op.input_names)
        return None if is_left_out else as_handle(value, given)

    return [as_input(*pair) for pair in enumerate(given)]


def _apply(op: Operator, inputs: list[Any], attrs: dict[str, Any]) -> Any:
    for each in inputs:
        if type(each) is not DIALECTS["np"]:
            inputs = _as_inputs(op, inputs)
            return numpy_kind(inputs)._call(op, inputs, op.convert(attrs))
    return DIALECTS["np"]._call(op, inputs, op.convert(attrs))


def call(op_name: str, /, *inputs: Any, **attrs: Any) -> Any:
    """Apply an operator to anything like arrays."""
    return _apply(OPERATORS[op_name], list(inputs), attrs)


def finish(result: Any, out: Any) -> Any:
    """Honour `out=`, which NumPy's ufuncs pass in a tuple."""
    return store(result, out[0] if isinstance(out, tuple) and len(out) == 1 else out)


def _make_function(name: str) -> Callable[..., Any]:
    op, own_names, count, flexible, _, returns = FUNCTIONS[name]
    order, input_names = list(own_names.values())[:count], op.input_names
    keywords = {**own_names, "min": "a_min", "max": "a_max"} if name == "clip" else own_names
    takes_sequence, takes_device = "arrays" in order, "ctx" in order

    def function(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(order):
            raise op.error(f"too many arguments; it takes {', '.join(list(own_names)[:count])}")
        given = dict(zip(order, args, strict=False))
        for key, value in kwargs.items():
            if keywords.get(key, key) in given:
                raise op.error(f"got {key} twice")
            given[keywords.get(key, key)] = value
        out = given.pop("out", None)
        inputs = [given.pop(key, None) for key in input_names[: op.required_inputs]]
        inputs += [given.pop(key) for key in input_names[len(inputs) :] if key in given]
        if takes_sequence:
            inputs += _sequence(op, given.pop("arrays", None))
        for key in flexible:
            if isinstance(given.get(key), _ARRAY_LIKE):
                inputs.append(given[key])
                given[key] = None
            elif key in given and given[key] is None and key in op.defaults:
                del given[key]
        result = (_create if takes_device else _apply)(op, inputs, given)
        if type(result) is list:
            result = getattr(returns, "_make", returns or tuple)(result)
        elif returns is list:
            result = [result]
        return finish(result, out)

    shown = _shown(FUNCTIONS[name]) + by_name(device=None) * takes_device
    return present(function, shown, doc=op.__doc__)


def _shown(function: Function) -> list[Parameter]:
    """Its parameters as a caller sees them."""
    declared = {each.name: each.default for each in parameters_of(function.op.function)}
    declared.update({key: REQUIRED for key in function.flexible if declared[key] is None})
    declared.update(dict.fromkeys(["ctx", "out", *function.optional]))
    defaults = [(public, declared[own]) for public, own in function.parameters.items()]
    count = function.positional
    return by_position(dict(defaults[:count])) + by_name(**dict(defaults[count:]))


def _sequence(op: Operator, arrays: Any) -> list[Any]:
    if not hasattr(arrays, "__iter__"):
        raise op.error(f"needs a list or a tuple of arrays, not {type(arrays).__name__}")
    return list(arrays)


def _create(op: Operator, inputs: list[Any], given: dict[str, Any]) -> Any:
    ctx, device = given.pop("ctx", None), given.pop("device", None)
    if ctx is None and device is None:
        return _apply(op, inputs, given)
    with using(device=device_of(ctx, device)):
        result = _apply(op, inputs, given)
        return result.as_in_ctx(context_of(state.device)) if inputs else result


def _make_ufunc(name: str) -> Callable[..., Any]:
    base, count = UFUNCS[name]
    op = OPERATORS[f"_npi_{base}"]

    def compute(
        operands: tuple[Any, ...], out: Any, where: Any = True, dtype: Any = None, **others: Any
    ) -> Any:
        if others:
            raise op.error(
                f"there is no argument {min(others)!r}", "It takes out, where and dtype."
            )
        if dtype is not None:
            operands = tuple(as_handle(each).astype(dtype) for each in operands)
        numbers = [isinstance(each, NUMBERS) for each in operands]
        if all(numbers) and out is None and where is True:
            divides = base == "power" and operands[1] < 0  # NumPy refuses that for integers
            return getattr(np, "float_power" if divides else base)(*operands)
        if numbers == [False, True]:
            result = call(f"_npi_{base}_scalar", operands[0], scalar=operands[1])
        elif numbers == [True, False]:
            result = call(f"_npi_r{base}_scalar", operands[1], scalar=operands[0])
        else:
            result = _apply(op, list(operands), {})
        if where is not True:
            if out is None:
                raise op.error("`where` needs `out`, which gives the other elements")
            result = call("_npi_where", where, result, out[0] if isinstance(out, tuple) else out)
        return finish(result, out)

    def unary(x: Any, out: Any = None, **options: Any) -> Any:
        if type(x) is DIALECTS["np"] and out is None and not options:
            return x._call(op, (x,), {})
        return compute((x,), out, **options)

    def binary(x1: Any, x2: Any, out: Any = None, **options: Any) -> Any:
        return compute((x1, x2), out, **options)

    function: Any = forwards(where=True, dtype=None)(unary if count == 1 else binary)
    function.__doc__ = f"{op.__doc__}{_UFUNC_DOC.format(', with broadcasting' * (count - 1))}"
    return function


@functools.cache
def function_named(name: str) -> Callable[..., Any]:
    """The function for a name such as "sum" or "linalg.inv". It is made on first use."""
    function = _make_ufunc(name) if name in UFUNCS else _make_function(name)
    package, _, function.__name__ = f"tinyhybrid.numpy.{name}".rpartition(".")
    function.__module__, function.__qualname__ = package, function.__name__
    return function


def numpy_namespace(
    module: dict[str, Any], prefix: str = "", others: dict[str, Lookup] | None = None
) -> Lookup:
    """`offer` the functions whose names start with `prefix`.

    `others` has more names, each with a function that makes it.
    """
    names = [name.removeprefix(prefix) for name in (*FUNCTIONS, *UFUNCS) if name.startswith(prefix)]
    makers = dict(others or {})
    makers.update({n: lambda n: function_named(prefix + n) for n in names if "." not in n})
    return offer(module, makers, lambda name: makers[name](name))
