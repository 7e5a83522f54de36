"""The size of the thread pool is fixed at import, so this file runs itself in new processes."""

import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest
from native_kernels import native, random_array
from sliding_windows import passes, square

from tinyhybrid._core import ops

LAYERS = {  # the input's shape, the filters, the window and the groups
    "Winograd with many tiles": ((8, 32, 30, 30), 40, square(3, 1, 1), 1),
    "Winograd with few tiles": ((2, 100, 12, 12), 90, square(3, 1, 1), 1),
    "batch in lanes": ((64, 6, 14, 14), 16, square(5), 1),
    "depthwise": ((8, 40, 30, 30), 40, square(3, 2, 1), 40),
    "channels in lanes": ((3, 20, 40, 40), 4, square(7, 2, 3), 1),
    "flipped": ((3, 40, 30, 30), 2, square(5, 1, 2), 1),
    "im2col": ((6, 20, 40, 40), 70, square(4, 2, 1), 1),
    "a deep product": ((200, 40, 10, 10), 30, square(10), 1),
}
PRODUCTS = [(14, 900, 700), (301, 70, 300), (5, 3000, 500), (130, 130, 3000)]


def print_digests():
    rng = np.random.default_rng(0)
    cases = [(name, *case) for name in LAYERS for case in passes(rng, *LAYERS[name], random_array)]
    x, attrs = random_array(rng, (4, 10, 90, 90)), {"window": square(3, 2, 1)}
    (y,) = native(ops.max_pool, x, **attrs)
    for m, n, depth in PRODUCTS:
        a, b = random_array(rng, (m, depth)), random_array(rng, (n, depth))
        cases.append(("product", ops.matmul, (a, b), {"transpose_b": True}))
    for name, op, arrays, settings in [*cases, ("pooling", ops.unpool, (y, x, y), attrs)]:
        print(name, op.name, hashlib.sha256(*native(op, *arrays, **settings)).hexdigest())


def digests(threads):
    path = os.pathsep.join(sys.path)
    variables = {**os.environ, "PYTHONPATH": path, "TINYHYBRID_NUM_THREADS": str(threads)}
    return subprocess.check_output([sys.executable, __file__], env=variables).splitlines()


@pytest.mark.native
def test_results_are_the_same_to_the_last_bit_on_any_number_of_threads():
    alone = digests(1)
    assert len(alone) == 3 * len(LAYERS) + len(PRODUCTS) + 1
    assert digests(2) == alone
    assert digests(5) == alone


if __name__ == "__main__":
    print_digests()
