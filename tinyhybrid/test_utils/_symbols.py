"""Checking a symbol's outputs, gradients and speed."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import ndarray
from .._core.errors import ArgumentError, DTypeError
from .._mxnet.frontend.checks import one_of
from .._mxnet.frontend.legacy import NDArray
from ._compare import (
    assert_almost_equal,
    default_numeric_eps,
    get_tolerance,
    to_numpy,
)


def _by_name(names: Sequence[str], given: Any, what: str, whole: bool = True) -> dict[str, Any]:
    found = dict(given) if isinstance(given, Mapping) else dict(zip(names, given, strict=False))
    too_many = not isinstance(given, Mapping) and len(given) > len(names)
    if too_many or found.keys() - set(names) or (whole and set(names) - found.keys()):
        raise ArgumentError(f"{what} must have a value for each of {list(names)}, and no other")
    return found


def _arrays(names: Sequence[str], given: Any, what: str, ctx: Any, dtype: Any) -> dict[str, Any]:
    """Arrays are taken as they are. NumPy's become `dtype`, or with "asnumpy" keep theirs."""

    def converted(value: Any) -> Any:
        if isinstance(value, NDArray):
            return value if ctx is None else value.as_in_context(ctx)
        keeps = isinstance(dtype, str) and dtype == "asnumpy"
        return ndarray.array(value, ctx, np.asarray(value).dtype if keeps else dtype)

    found = _by_name(names, [] if given is None else given, what)
    return {name: converted(found[name]) for name in names}


def _inputs(sym: Any, location: Any, aux_states: Any, ctx: Any, dtype: Any) -> tuple[Any, Any]:
    args = _arrays(sym.list_arguments(), location, "location", ctx, dtype)
    return args, _arrays(sym.list_auxiliary_states(), aux_states, "aux_states", ctx, dtype)


def simple_forward(sym: Any, ctx: Any = None, is_train: bool = False, **inputs: Any) -> Any:
    """Run a symbol on NumPy arrays. Returns a NumPy array, or a list of several."""
    args = {name: ndarray.array(value, ctx) for name, value in inputs.items()}
    outputs = list(map(to_numpy, sym.bind(ctx, args, aux_states=args).forward(is_train)))
    return outputs[0] if len(outputs) == 1 else outputs


def _differences(
    executor: Any, names: Sequence[str], eps: float, is_train: bool, total: Callable[[Any], float]
) -> dict[str, Any]:
    """The slope of `total(outputs)` along each element of the named arguments."""
    states = {name: state.asnumpy() for name, state in executor.aux_dict.items()}
    slopes = {}
    for name in names:
        point = executor.arg_dict[name].asnumpy()
        slopes[name] = np.zeros(point.shape)
        for place in np.ndindex(point.shape) if point.dtype.kind == "f" else ():
            middle, ends = point[place], []
            for step in (eps / 2, -eps / 2):
                point[place] = middle + step
                executor.copy_params_from({name: point}, states)
                ends.append((total(executor.forward(is_train)), float(point[place])))
            point[place] = middle
            if ends[0][1] == ends[1][1]:
                raise ArgumentError(f"a step of {eps} is lost in rounding beside {middle}")
            slopes[name][place] = (ends[0][0] - ends[1][0]) / (ends[0][1] - ends[1][1])
        executor.copy_params_from({name: point}, states)
    return slopes


def numeric_grad(
    executor: Any,
    location: Mapping[str, Any],
    aux_states: Mapping[str, Any] | None = None,
    eps: float = 1e-4,
    use_forward_train: bool = True,
    dtype: Any = np.float32,
) -> dict[str, Any]:
    """The gradient of the sum of the first output at `location`, by central differences."""
    executor.copy_params_from(location, aux_states)

    def total(outputs: Any) -> float:
        return outputs[0].asnumpy().sum(dtype=np.float64)

    slopes = _differences(executor, list(location), eps, use_forward_train, total)
    return {name: slope.astype(dtype) for name, slope in slopes.items()}


def check_numeric_gradient(
    sym: Any,
    location: Any,
    aux_states: Any = None,
    numeric_eps: Any = None,
    rtol: Any = None,
    atol: Any = None,
    grad_nodes: Any = None,
    use_forward_train: bool = True,
    ctx: Any = None,
    grad_stype_dict: Mapping[str, str] | None = None,
    dtype: Any = np.float32,
    check_eps: float | None = None,
) -> None:
    """Compare a symbol's gradients with finite differences, for random output gradients.

    `location` and `aux_states` are lists, or dicts by name. `grad_nodes` names the arguments to
    check, or maps them to a `grad_req`. `check_eps` is the old name of `rtol`. The differences
    are taken in float64 wherever the graph allows it.
    """
    if check_eps is not None:
        rtol, atol = check_eps, 1e-2 if atol is None else atol
    args, states = _inputs(sym, location, aux_states, ctx, dtype)
    requests = grad_nodes if isinstance(grad_nodes, Mapping) else None
    requests = requests or dict.fromkeys(args if grad_nodes is None else grad_nodes, "write")
    _by_name(list(args), requests, "grad_nodes", whole=False)

    def copies(arrays: Mapping[str, Any], wide: bool) -> dict[str, Any]:
        values = {name: array.asnumpy() for name, array in arrays.items()}
        return {
            name: ndarray.array(x, ctx, np.float64 if wide and x.dtype.kind == "f" else x.dtype)
            for name, x in values.items()
        }

    try:
        probe = sym.bind(ctx, copies(args, True), aux_states=copies(states, True))
    except DTypeError:
        probe = sym.bind(ctx, copies(args, False), aux_states=copies(states, False))
    executor, before = _with_gradients(sym, ctx, args, states, requests, grad_stype_dict)
    weights = [np.random.uniform(0.1, 1.1, y.shape) for y in executor.forward(use_forward_train)]
    executor.backward([ndarray.array(w, ctx, w.dtype) for w in weights], use_forward_train)

    def total(outputs: Any) -> float:
        return sum((y.asnumpy() * w).sum() for y, w in zip(outputs, weights, strict=True))

    eps = get_tolerance(np.zeros(0, dtype), numeric_eps, default_numeric_eps())
    wanted = [name for name, request in requests.items() if request != "null"]
    slopes = _differences(probe, wanted, eps, use_forward_train, total)
    _compare_gradients(executor, before, slopes, requests, "NUMERICAL", rtol, atol)


def _with_gradients(
    sym: Any, ctx: Any, args: Any, states: Any, requests: Mapping[str, str], stypes: Any
) -> tuple[Any, dict[str, Any]]:
    """An executor whose gradients begin as noise, so that "write" and "add" can be told apart."""
    before = {
        name: np.random.normal(0, 0.1, args[name].shape).astype(args[name].dtype)
        for name in requests
    }
    grads: dict[str, Any] = {
        name: ndarray.array(noise, ctx, noise.dtype) for name, noise in before.items()
    }
    for name, stype in _by_name(list(args), stypes or {}, "the gradients' stypes", False).items():
        if name in grads and stype not in (None, "default"):
            grads[name] = grads[name].tostype(stype)
    return sym.bind(ctx, args, grads, requests, states), before


def _compare_gradients(
    executor: Any,
    before: Mapping[str, Any],
    expected: Mapping[str, Any],
    requests: Mapping[str, str],
    label: str,
    rtol: Any,
    atol: Any,
    equal_nan: bool = False,
) -> None:
    for name, request in requests.items():
        actual, names = executor.grad_dict[name].asnumpy(), (f"BACKWARD_{name}", f"{label}_{name}")
        if request == "null":
            assert_almost_equal(actual, before[name], 0, 0, names)
        elif name in expected:
            wanted = to_numpy(expected[name]) + (before[name] if request == "add" else 0)
            assert_almost_equal(actual, wanted, rtol, atol, names, equal_nan)


def check_symbolic_forward(
    sym: Any,
    location: Any,
    expected: Any,
    rtol: Any = None,
    atol: Any = None,
    aux_states: Any = None,
    ctx: Any = None,
    equal_nan: bool = False,
    dtype: Any = np.float32,
) -> list[Any]:
    """Compare a symbol's outputs in predict mode with a list or a dict, and return them."""
    args, states = _inputs(sym, location, aux_states, ctx, dtype)
    outputs, names = sym.bind(ctx, args, aux_states=states).forward(), sym.list_outputs()
    wanted = [expected[name] for name in names] if isinstance(expected, Mapping) else expected
    for name, output, value in zip(names, outputs, wanted, strict=False):
        labels = f"FORWARD_{name}", f"EXPECTED_{name}"
        assert_almost_equal(output, value, rtol, atol, labels, equal_nan)
    return outputs


def check_symbolic_backward(
    sym: Any,
    location: Any,
    out_grads: Any,
    expected: Any,
    rtol: Any = None,
    atol: Any = None,
    aux_states: Any = None,
    grad_req: Any = "write",
    ctx: Any = None,
    grad_stypes: Any = None,
    equal_nan: bool = False,
    dtype: Any = np.float32,
) -> dict[str, Any]:
    """Compare a symbol's gradients with a list or a dict, and return them by name."""
    args, states = _inputs(sym, location, aux_states, ctx, dtype)
    expected = _by_name(list(args), expected, "expected", whole=False)
    if isinstance(grad_req, str):
        grad_req = dict.fromkeys(args, grad_req)
    requests = _by_name(list(args), grad_req, "grad_req", whole=False)
    executor, before = _with_gradients(sym, ctx, args, states, requests, grad_stypes)
    executor.forward(is_train=True)
    if out_grads is not None and not isinstance(out_grads, NDArray):
        out_grads = list(_arrays(sym.list_outputs(), out_grads, "out_grads", ctx, dtype).values())
    executor.backward(out_grads)
    _compare_gradients(executor, before, expected, requests, "EXPECTED", rtol, atol, equal_nan)
    return {name: executor.grad_dict[name] for name in requests}


def check_speed(
    sym: Any,
    location: Mapping[str, Any] | None = None,
    ctx: Any = None,
    N: int = 20,
    grad_req: Any = None,
    typ: str = "whole",
    **kwargs: Any,
) -> float:
    """The mean seconds for a "forward" pass, or for a "whole" one with `backward`."""
    one_of("typ", typ, "whole", "forward")
    shapes = {name: value.shape for name, value in (location or {}).items()}
    executor = sym.simple_bind(ctx, grad_req or "write", **shapes, **kwargs)
    noise = {name: np.random.normal(size=x.shape) for name, x in executor.arg_dict.items()}
    executor.copy_params_from({**noise, **(location or {})})
    times = []
    for _ in range(N + 1):  # the first run compiles
        executor.forward(is_train=typ == "whole")
        if typ == "whole":
            executor.backward()
        ndarray.waitall()
        times.append(time.perf_counter())
    return (times[-1] - times[0]) / N
