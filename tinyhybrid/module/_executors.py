"""A module's executors for one size of batch: one on each device, for its share of the samples."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import ndarray
from .._core.errors import ShapeError
from .._core.spec import UNKNOWN, Spec
from .._mxnet.frontend.context import device_of
from .._mxnet.symbol.executor import Executor, fresh_zeros
from .._mxnet.symbol.graph import briefly, names_of
from .._mxnet.symbol.inference import solve_shapes
from ..io import DataDesc
from ._weights import Weights


def batch_axis(desc: DataDesc) -> int:
    return DataDesc.get_batch_axis(desc.layout)


def specs_of(symbol: Any, descs: Sequence[DataDesc]) -> dict[str, Spec]:
    """The shape and dtype of every variable, given those of the inputs."""
    layout = symbol._layout
    shapes, dtypes = {x.name: x.shape for x in descs}, {x.name: x.dtype for x in descs}
    solver = solve_shapes(layout, (), shapes, dtypes)
    specs = dict(zip(names_of(layout.inputs), map(solver.spec, layout.inputs), strict=True))
    if unknown := [name for name, spec in specs.items() if spec is UNKNOWN]:
        hint = "An input belongs in data_shapes or label_shapes. A weight may be given a shape=."
        raise ShapeError(f"cannot infer the shape of {briefly(unknown)} from {shapes}", hint)
    return specs


class Executors:
    """`descs` are the inputs that batches bring. Other inputs, such as states, start as zeros."""

    def __init__(
        self,
        symbol: Any,
        descs: Sequence[DataDesc],
        weights: Weights,
        own: Sequence[str],
        requests: Mapping[str, str],
        loads: Sequence[float],
    ) -> None:
        self._symbol, self._descs = symbol, {desc.name: desc for desc in descs}
        self._size = descs[0].shape[batch_axis(descs[0])]
        ends = np.rint(np.cumsum([0, *loads]) / sum(loads) * self._size).astype(int).tolist()
        self._shares = list(itertools.pairwise(ends))
        if len(loads) > 1 and len(set(ends)) < len(ends):
            raise ShapeError(f"a batch of {self._size} is too small for {len(loads)} devices")
        self.each: list[Executor] = []
        for ctx, (begin, end) in zip(weights.contexts, self._shares, strict=True):
            arrays, grads = {}, {}
            for name, spec in specs_of(symbol, [self._cut(x, end - begin) for x in descs]).items():
                learns = requests.get(name, "null") != "null"
                if name in own:
                    arrays[name] = fresh_zeros(spec, device_of(ctx), ndarray.NDArray)
                    grads[name] = arrays[name].copy() if learns else None
                    continue
                parameter = weights.parameters[name]
                if parameter.shape != spec.shape:
                    shapes = {desc.name: desc.shape for desc in descs}
                    raise ShapeError(
                        f"inputs of {shapes} need {name!r} to have the shape {spec.shape}, "
                        f"but it has {parameter.shape}"
                    )
                arrays[name] = parameter.data(ctx).as_nd_ndarray()
                grads[name] = parameter.grad(ctx).as_nd_ndarray() if learns else None
            self.each.append(Executor(symbol, ctx, arrays, grads, requests, arrays))
        self._names = symbol.list_arguments()

    def _cut(self, desc: DataDesc, size: int) -> DataDesc:
        shape, axis = list(desc.shape), batch_axis(desc)
        if len(self._shares) > 1 and axis >= 0:
            if shape[axis] != self._size:
                raise ShapeError(f"{desc.name!r} of shape {desc.shape} is no batch of {self._size}")
            shape[axis] = size
        return DataDesc(desc.name, tuple(shape), desc.dtype, desc.layout)

    def _split(self, array: Any, axis: int) -> list[Any]:
        if len(self._shares) == 1 or axis < 0:
            return [array] * len(self._shares)
        rows, rest = divmod(array.shape[axis], self._size)  # a sample may have several
        if rest:
            raise ShapeError(f"an array of shape {array.shape} is no batch of {self._size}")
        cuts = [slice(begin * rows, end * rows) for begin, end in self._shares]
        return [array[(*[slice(None)] * axis, cut) if axis else cut] for cut in cuts]

    def take_over(self, other: Executors, states: Sequence[str]) -> None:
        """States go on from one shape of batch to the next, wherever they fit."""
        for new, old in zip(self.each, other.each, strict=False):
            for name in states:
                position, state = self._names.index(name), old.arg_arrays[other._names.index(name)]
                if new.arg_arrays[position].shape == state.shape:
                    new.arg_arrays[position] = state

    def forward(self, inputs: Mapping[str, Any], is_train: bool) -> None:
        for name, array in inputs.items():
            position, desc = self._names.index(name), self._descs[name]
            parts = self._split(array, batch_axis(desc))
            for executor, part in zip(self.each, parts, strict=True):
                bound = executor.arg_arrays[position]
                if part.stype == bound.stype == "default":
                    part.detach().copyto(bound)
                else:  # sparse data stays sparse
                    moved = part.as_in_context(bound.context)
                    executor.arg_arrays[position] = moved.astype(bound.dtype)
        for executor in self.each:
            executor.forward(is_train)

    def backward(self, out_grads: Any) -> None:
        given = out_grads if isinstance(out_grads, list | tuple | None) else [out_grads]
        parts = list(map(self._split, given or (), self._output_axes()))
        parts += [[each] * len(self.each) for each in (given or ())[len(parts) :]]
        for number, executor in enumerate(self.each):
            executor.backward([each[number] for each in parts])

    def _output_axes(self) -> list[int]:
        return [DataDesc.get_batch_axis(output.attr("__layout__")) for output in self._symbol]

    def outputs(self, merge: bool) -> list[Any]:
        parts = zip(*[executor.outputs for executor in self.each], strict=True)
        return _gathered(parts, self._output_axes(), merge)

    def input_grads(self, names: Sequence[str], merge: bool) -> list[Any]:
        parts = [[executor.grad_dict[name] for executor in self.each] for name in names]
        return _gathered(parts, [batch_axis(self._descs[name]) for name in names], merge)

    def arguments(self, names: Sequence[str], merge: bool) -> list[Any]:
        parts = [[executor.arg_dict[name] for executor in self.each] for name in names]
        return _gathered(parts, [0] * len(names), merge)


def _gathered(arrays: Any, axes: Sequence[int], merge: bool) -> list[Any]:
    def merged(parts: Sequence[Any], axis: int) -> Any:
        if len(parts) == 1 or axis < 0:
            return parts[0]
        return ndarray.concat(*[x.as_in_context(parts[0].context) for x in parts], dim=axis)

    return list(map(merged, arrays, axes) if merge else map(list, arrays))
