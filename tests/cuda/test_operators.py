"""Every operator gives on a GPU what it gives on the CPU, and so does its gradient."""

import sys
import warnings

import pytest
from test_registry import CASES, assert_all_close, compiled, derivatives, eager, orders_of

from tinyhybrid._core import ops
from tinyhybrid._core.device import CPU
from tinyhybrid._core.op import Primitive
from tinyhybrid._core.state import using
from tinyhybrid._core.tensor import PRIMITIVES
from tinyhybrid.cuda._backend import HostFallbackWarning

#: Every primitive that these modules hold must have a kernel. Rarer ones may go through the host.
FAMILIES = "broadcast conv elementwise index linalg norm pool reduce shape softmax source"
HAVE_KERNELS = {"fused", "suppress", "uniform_from"} | {
    op.name
    for family in FAMILIES.split()
    for op in vars(sys.modules[f"tinyhybrid._core.ops.{family}"]).values()
    if isinstance(op, Primitive)
}


def on(gpu, function):
    def run(tensors):
        with using(device=gpu._device):
            moved = [ops.transfer(tensor, device=gpu._device) for tensor in tensors]
            return [ops.transfer(y, device=CPU) for y in function(moved)]

    return run


def compare(gpu, how, op, sample):
    gpu._device.backend._warned.clear()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", HostFallbackWarning)
        for order in orders_of(sample, 1):
            arguments = sample.arrays, sample.varied, order
            expected = derivatives(eager(op, sample), *arguments)
            assert_all_close(derivatives(on(gpu, how(op, sample)), *arguments), expected, 1e-5)
    on_host = {str(w.message).split()[0] for w in caught if w.category is HostFallbackWarning}
    assert not on_host & HAVE_KERNELS


@pytest.mark.parametrize("op, sample", CASES)
def test_eager_agrees_with_the_cpu(gpu, op, sample):
    compare(gpu, eager, op, sample)


FIRST_OF_EACH = {c.values[0]: c for c in CASES[::-1] if c.values[0] in PRIMITIVES.values()}


@pytest.mark.parametrize(
    "op, sample", [case for op, case in FIRST_OF_EACH.items() if op is not ops.transfer]
)
def test_compiled_agrees_with_the_cpu(gpu, op, sample):
    compare(gpu, compiled, op, sample)
