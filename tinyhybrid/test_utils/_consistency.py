"""Checking that two ways to compute something agree: devices, dtypes, modes or optimisers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import autograd, ndarray
from .._core.errors import ArgumentError, warn
from ._compare import (
    assert_almost_equal,
    compare_ndarray_tuple,
    to_numpy,
)
from ._random import rand_ndarray


def check_consistency(
    sym: Any,
    ctx_list: Sequence[Mapping[str, Any]],
    scale: float = 1.0,
    grad_req: Any = "write",
    arg_params: Mapping[str, Any] | None = None,
    aux_params: Mapping[str, Any] | None = None,
    rtol: Any = None,
    atol: Any = None,
    raise_on_err: bool = True,
    ground_truth: Mapping[str, Any] | None = None,
    equal_nan: bool = False,
    use_uniform: bool = False,
    rand_type: Any = np.float64,
    tol: Any = None,
) -> Mapping[str, Any]:
    """Check that a symbol, or several, give the same outputs and gradients in several settings.

    Each of `ctx_list` has the arguments for `simple_bind`. The setting with the widest dtype is
    the reference, unless `ground_truth` has arrays by name. `tol` stands for both tolerances.
    """
    symbols = list(sym) if isinstance(sym, (list, tuple)) else [sym] * len(ctx_list)
    if len(symbols) != len(ctx_list) or len(ctx_list) < 2:
        raise ArgumentError("check_consistency needs two or more settings, and a symbol for each")
    rtol, atol = (tol if each is None else each for each in (rtol, atol))
    executors = [
        s.simple_bind(grad_req=grad_req, **c) for s, c in zip(symbols, ctx_list, strict=True)
    ]

    def noise(shape: Any) -> Any:
        draw = (
            np.random.uniform(-0.92, 0.92, shape) if use_uniform else np.random.normal(size=shape)
        )
        return (draw * scale).astype(rand_type)

    args = {name: noise(x.shape) for name, x in executors[0].arg_dict.items()}
    args.update(arg_params or {})
    heads: list[Any] = []
    results = []
    for executor in executors:
        for name, array in (*executor.arg_dict.items(), *executor.aux_dict.items()):
            array[:] = {**(aux_params or {}), **args}.get(name, 0)
        names = symbols[0].list_outputs()
        found = dict(zip([f"{name} (predict)" for name in names], executor.forward(), strict=True))
        found.update(zip(names, executor.forward(is_train=grad_req != "null"), strict=True))
        heads = heads or [
            np.random.normal(size=y.shape).astype("float16") for y in executor.outputs
        ]
        executor.backward([ndarray.array(head) for head in heads])
        found.update((name, grad) for name, grad in executor.grad_dict.items() if grad is not None)
        results.append({name: array.asnumpy() for name, array in found.items()})
    truth = ground_truth or max(results, key=lambda found: next(iter(found.values())).itemsize)
    for number, found in enumerate(results):
        for name in found.keys() & truth.keys():
            labels = f"{name} in setting {number}", "the reference"
            try:
                assert_almost_equal(found[name], truth[name], rtol, atol, labels, equal_nan)
            except AssertionError as error:
                if raise_on_err:
                    raise
                warn(str(error))
    return truth


def check_gluon_hybridize_consistency(
    net_builder: Callable[[], Any],
    data_l: Sequence[Any],
    numpy_func: Callable[..., Any] | None = None,
    test_grad: bool = True,
    rtol: float = 1e-4,
    atol: float = 1e-4,
) -> None:
    """Check that a block gives the same output and input gradients, hybridized or not."""
    from ..initializer import One

    runs = []
    for hybridized in (False, True):
        net, inputs = net_builder(), [each.copy() for each in data_l]
        net.initialize(One())
        net.hybridize(hybridized)
        for each in inputs if test_grad else ():
            each.attach_grad()
        with autograd.record():
            output = net(*inputs)
        if test_grad:
            output.backward()
        runs.append([output, *[each.grad for each in inputs if test_grad]])
    for eager, compiled in zip(*runs, strict=True):
        assert_almost_equal(compiled, eager, rtol, atol, ("hybridized", "eager"))
    if numpy_func is not None:
        assert_almost_equal(runs[0][0], numpy_func(*map(to_numpy, data_l)), rtol, atol)


def compare_optimizer(
    opt1: Any,
    opt2: Any,
    shape: Any,
    dtype: Any,
    w_stype: str = "default",
    g_stype: str = "default",
    rtol: float = 1e-4,
    atol: float = 1e-5,
    compare_states: bool = True,
    ntensors: int = 1,
) -> None:
    """Check that two optimisers take the same step. Only the second gets sparse arrays."""
    shapes = list(shape) if isinstance(shape, list) else [shape] * ntensors
    for index, each in enumerate(shapes):
        pair = rand_ndarray(each, w_stype, 1, dtype), rand_ndarray(each, g_stype, dtype=dtype)
        dense = [ndarray.array(array.asnumpy(), dtype=dtype) for array in pair]
        states = []
        for optimizer, (weight, grad) in ((opt1, dense), (opt2, pair)):
            states.append(optimizer.create_state_multi_precision(index, weight))
            step = index, weight, grad, states[-1]
            in_lists = isinstance(shape, list)  # as MXNet 2 passes them
            optimizer.update_multi_precision(*[[x] if in_lists else x for x in step])
        if compare_states:
            compare_ndarray_tuple(states[0], states[1], rtol, atol)
        assert_almost_equal(dense[0], pair[0], rtol, atol)
