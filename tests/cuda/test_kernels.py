"""Kernels against their NumPy references, at sizes beyond one block."""

import numpy as np
import pytest
from cuda_cases import CASES
from test_registry import assert_all_close

from tinyhybrid._core import ops
from tinyhybrid._core.apply import apply_all
from tinyhybrid._core.op import as_tuple
from tinyhybrid._core.state import using
from tinyhybrid._core.tensor import from_numpy

pytestmark = pytest.mark.filterwarnings("error::tinyhybrid.cuda._backend.HostFallbackWarning")
EXACT = (ops.cast, ops.random.uniform_from)


@pytest.mark.parametrize("op, arrays, attrs", CASES, ids=[op.name for op, *_ in CASES])
def test_a_kernel_agrees_with_numpy(gpu, own_kernels, op, arrays, attrs):
    with using(device=gpu._device):
        inputs = tuple(from_numpy(np.array(array), gpu._device) for array in arrays)
        results = [result.numpy() for result in apply_all(op, inputs, attrs)]
    with np.errstate(all="ignore"):
        references = as_tuple(op.function(*arrays, **attrs))
        for result, reference in zip(results, references, strict=True):
            expected = np.asarray(reference, result.dtype)
            if result.dtype.kind != "f" or op in EXACT:
                np.testing.assert_array_equal(result, expected)
            else:
                assert_all_close([result], [expected], 1e-3 if result.itemsize == 2 else 1e-5)
