"""Choosing and running the checks that `against` asks for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._core.errors import ArgumentError, Error
from ..._mxnet.frontend.context import Context, device_of
from ..._mxnet.frontend.handle import Handle
from .._network.arguments import as_numpy
from .._network.foreign import is_torch_tensor
from .checks import Check, Supplied
from .comparison import Comparison
from .engines import Against
from .finite import Numeric
from .reference import Reference
from .tracing import differs_when_traced, varies_by_call

USUAL = ("hybrid", "numeric")


def columns_of(against: Any, is_pytorch: bool) -> dict[str, Any]:
    """What to compare with, by the name of its column."""
    columns, words = {}, USUAL + ("pytorch",) * is_pytorch
    if against is USUAL and is_pytorch:
        against = "pytorch", "numeric"
    for each in against if isinstance(against, (list, tuple)) else [against]:
        if isinstance(each, Mapping):
            name = "supplied"
        elif isinstance(each, Context) or (isinstance(each, str) and each in words):
            name = str(each)
        else:
            listed = ", ".join(f'"{word}"' for word in words)
            raise ArgumentError(f"against takes {listed}, a device or a dict, not {each!r:.60}")
        if name in columns:
            raise ArgumentError(f"against names {name} twice")
        columns[name] = each
    return columns


def run_check(name: str, given: Any, run: Reference) -> Check:
    """Fill one column. One that cannot run is skipped, with the reason."""
    if name == "supplied":
        check: Any = Supplied(name, run, _named_arrays(given, run))
    elif name == "numeric":
        check = Numeric(name, run)
    elif name == "pytorch":
        check = Against(name, run, run.model.device, run.model.in_its_framework)
    else:
        check = Against(name, run, None if name == "hybrid" else _device(given))
    try:
        if isinstance(given, Context):
            device_of(given).backend.synchronize()
        if name == "hybrid" and run.model.reads_values:
            raise Error("hybridize() cannot compile it, as its code reads a value")
        if isinstance(check, Against) and (steps := list(filter(run.is_random, run.operators()))):
            raise Error(f"{steps[0].id} draws other random numbers in each call")
        if name == "hybrid" and varies_by_call(run.model):
            raise Error("its code differs from call to call, as with NumPy's random numbers")
        if name == "hybrid" and (node := differs_when_traced(run)):
            note = "its Python code computes something else when it is traced"
            check.blame(node, "forward", note)
            check.cells[node] = Comparison("fail", note=note)
        else:
            check.check()
    except Error as error:
        steps = [*run.entries, *run.operators()]
        left = Comparison("inconclusive" if name == "numeric" else "skipped", note=error.message)
        check.cells = dict.fromkeys([step.id for step in steps], left) | check.cells
    return check


def _named_arrays(given: Mapping[Any, Any], run: Reference) -> dict[str, Any]:
    model, found, ran = run.model, {}, {step.id for step in run.steps}
    aliases: dict[Any, str] = {p.name: name for name, p in model.parameters.items()}
    aliases |= {p: name for name, p in model.parameters.items()}
    for key, value in given.items():
        name = key if key in model.nodes else model.nodes[aliases.get(key, key)].id
        is_array = isinstance(value, Handle) or is_torch_tensor(value)
        array = as_numpy(value, name) if is_array else np.asarray(value)
        if array.dtype.kind not in "fiu":
            raise ArgumentError(f"the gradient of {name} must be an array, not {value!r:.60}")
        if name not in ran:
            raise ArgumentError(f"{name} does not run for this input, so it has no gradient")
        found[name] = array
    return found


def _device(context: Context) -> Any:
    try:
        return device_of(context)
    except Error:  # the column is skipped, with this reason
        return None


def first_not_finite(run: Reference) -> str:
    """Where NaN or infinity arises, if any of it reaches the result or a gradient."""

    def spoiled(tensors: Sequence[Any]) -> bool:
        return any(t is not None and not np.isfinite(t.numpy()).all() for t in tensors)

    if spoiled(run.outputs):
        nans = [s for s in run.steps if any(np.isnan(t.numpy()).any() for t in s.outputs)]
        step = (nans or [step for step in run.steps if spoiled(step.outputs)])[0]
        return f"the value of {step.id}"
    if not all(np.isfinite(each).all() for each in run.gradient.values()):
        norms = {t: run.norms[step] or 0 for step in run.steps for t in step.outputs}
        for step in reversed(run.steps):
            is_loop = step.node.attrs.get("body")  # its body has the better answer
            if not is_loop and not np.isfinite([norms.get(each, 0) for each in step.inputs]).all():
                return f"the backward pass of {step.id}"
    return ""
