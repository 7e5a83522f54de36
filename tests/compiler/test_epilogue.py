"""The kernel for what follows a convolution gives the very bits that eager code does."""

import numpy as np
import pytest
from native_kernels import SPECIAL

import tinyhybrid as mx
from tinyhybrid._cpu import backend, machine

relu = mx.npx.relu


@pytest.mark.native
@pytest.mark.parametrize(
    "function, suits",
    [
        (lambda x, r, a, b, c: relu(r + ((x - a) * b + c)), True),
        (lambda x, r, a, b, c: (x - a) * b + c, True),
        (lambda x, r, a, b, c: relu(x + c), True),
        (lambda x, r, a, b, c: relu(x + r), True),
        (lambda x, r, a, b, c: x * b + x, True),
        (lambda x, r, a, b, c: relu(x + x), False),
        (lambda x, r, a, b, c: relu(a - x), False),
        (lambda x, r, a, b, c: (x + c) * b, False),
        (lambda x, r, a, b, c: relu(x * r), False),
        (lambda x, r, a, b, c: relu(x + 1), False),
    ],
)
def test_at_every_instruction_set(function, suits, monkeypatch):
    rng, kernels, launch = np.random.default_rng(0), [], backend.native_launch
    arrays = [rng.standard_normal(s, "float32") for s in [(2, 3, 5, 7)] * 2 + [(3, 1, 1)] * 3]
    arrays[0].flat[: len(SPECIAL)] = SPECIAL
    inputs = list(map(mx.np.array, arrays))
    expected = function(*inputs).asnumpy()
    spy = lambda call, *specs: kernels.append(call.kernel) or launch(call, *specs)  # noqa: E731
    monkeypatch.setattr(backend, "native_launch", spy)
    for level in range(machine.native.BEST_LEVEL + 1):
        monkeypatch.setattr(machine, "level", level)
        net = mx.gluon.nn.HybridLambda(lambda F, *x: function(*x))
        net.hybridize()
        np.testing.assert_array_equal(net(*inputs).asnumpy(), expected)
    assert ("per_channel" in kernels) == suits
