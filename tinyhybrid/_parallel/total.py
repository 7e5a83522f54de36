"""Sums over devices and ranks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.assign import overwrite
from .._core.device import Device
from .._core.errors import AutogradError
from .._core.node import record, tick
from .._core.op import Attrs, Primitive, Tensors
from .._core.ops import transfer
from .._core.state import state, using
from .._core.tensor import Tensor, from_numpy
from . import ranks, team


def over_devices(parts: Sequence[Tensor]) -> Tensor:
    """The sum, on the device of the first part. A single part is returned as it is."""
    with using(recording=False):
        total = parts[0]
        for part in parts[1:]:
            total = total + transfer(part, device=total.device)
        return total


def copy_to(targets: Sequence[Tensor], source: Tensor) -> None:
    """Overwrite tensors on any devices."""
    with using(recording=False):
        for target in targets:
            if target is not source:
                beside = target.device is source.device
                overwrite(target, source if beside else transfer(source, device=target.device))


def over_ranks(world: ranks.World, tensors: Sequence[Tensor]) -> None:
    """Overwrite each tensor with its sum. Sparse ones, and a GPU's, travel as dense host arrays."""
    arrays = [tensor.numpy() for tensor in tensors]
    world.add_up(arrays)
    for tensor, array in zip(tensors, arrays, strict=True):
        if array is tensor.data:
            tensor.written[0] = tick()
        else:
            overwrite(tensor, from_numpy(array, tensor.device))


def over_everyone(x: Tensor, place: str) -> Tensor:
    """The sum of `x` over this thread's team and all ranks, with a gradient."""
    if team.current.team is None:
        return _share([x])[0]
    return team.current.team.meet(f"{place} {x.spec}", x, _share)


def _share(parts: Sequence[Tensor]) -> Tensors:
    return all_sum.run(tuple(parts), {}, parts[0].device)  # `apply` allows only one device


class _AllSum(Primitive):
    def run(self, inputs: Tensors, attrs: Attrs, device: Device) -> Tensors:
        total = self.function(*[tensor.numpy() for tensor in inputs])
        outputs = tuple(from_numpy(total.copy(), tensor.device) for tensor in inputs)
        if state.recording:
            record(self, inputs, attrs, outputs)
        return outputs


def _all_sum(*parts: Any) -> Any:
    """One input and one output for each device. Every output is the sum of all ranks' inputs."""
    total = np.array(sum(parts[1:], parts[0]))  # a sum of 0-d arrays is not itself an array
    if world := ranks.others():
        world.agree("is in a SyncBatchNorm", f"statistics of {total.dtype}{list(total.shape)}")
        world.add_up([total])
    return total


all_sum = _AllSum("all_sum", _all_sum)


@all_sum.joint_grad
def _(wanted: Sequence[bool], dys: Sequence[Any], ys: Tensors, inputs: Tensors) -> Any:
    """Each input went into every output, so its gradient is the same kind of sum."""
    if any(dy is None for dy in dys):
        raise AutogradError(
            "SyncBatchNorm ties the devices together, so their losses need one backward pass",
            hint="Call autograd.backward(losses), instead of loss.backward() for each.",
        )
    return [dx if want else None for dx, want in zip(_share(dys), wanted, strict=True)]
