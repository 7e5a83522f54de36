"""Where the exact result fits, it is the one that comes out: natively, on NumPy and on CUDA."""

import numpy
import pytest
from number_cases import CHECKS, close, normal

import tinyhybrid as mx
from tinyhybrid._cpu.registry import kernels_off
from tinyhybrid.gluon.utils import parallel_apply, split_and_load


@pytest.mark.parametrize("name", CHECKS)
def test_with_the_kernels(name):
    CHECKS[name](mx.cpu())


@pytest.mark.parametrize("name", CHECKS)
def test_with_the_references(name):
    with kernels_off("all"):
        CHECKS[name](mx.cpu())


def test_sync_batch_norm_of_inputs_whose_squares_overflow():
    devices, x, dy = [mx.cpu(0), mx.cpu(1)], normal(6, 3), normal(6, 3, seed=1)
    layer = mx.gluon.nn.SyncBatchNorm(num_devices=2)
    layer.initialize(ctx=devices)
    parts, seeds = (split_and_load(mx.nd.array(each), devices) for each in (x * 1e25, dy))
    with mx.autograd.record():
        outputs = parallel_apply(layer, parts)
    mx.autograd.backward(outputs, seeds)
    unit = (x - x.mean(0)) / x.std(0)
    close(numpy.concatenate([y.asnumpy() for y in outputs]), unit, atol=1e-5)
    close(sum(each.asnumpy() for each in layer.gamma.list_grad()), (dy * unit).sum(0), atol=1e-5)
