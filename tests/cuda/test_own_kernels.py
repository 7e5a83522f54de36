"""`extend.cuda_kernel` for operators that change the shape, and for built-in primitives."""

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import extend

MARKER = """
extern "C" __global__ void matmul(const float *a, const float *b, float *c, int count, int depth) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) c[i] = 100 + depth;
}"""


@pytest.fixture(autouse=True)
def _nothing_stays_added():
    with extend.temporarily():
        yield


def sizes(a, b, c, *, transpose_a, transpose_b):
    return (c[0] * c[1], a[1]) if a[1] != 4 else None


def product(gpu, depth, dtype="float32"):
    a, b = (mx.np.ones(shape, dtype, device=gpu) for shape in [(20, depth), (depth, 15)])
    return np.unique((a @ b).asnumpy()).tolist()


def test_a_built_in_primitive_takes_a_kernel_until_it_is_removed(gpu):
    for _ in range(2):
        extend.cuda_kernel("matmul", MARKER, sizes=sizes)
    assert product(gpu, 3) == [103]
    assert product(gpu, 4) == [4] and product(gpu, 3, "float64") == [3]
    with extend.temporarily():
        extend.cuda_kernel("matmul", MARKER.replace("100", "200"), sizes=sizes)
        assert product(gpu, 3) == [203]
    assert product(gpu, 3) == [103]
    extend.remove("matmul")
    assert product(gpu, 3) == [3]


def test_an_operator_that_changes_the_shape_takes_a_kernel(gpu):
    @extend.operator(shape=lambda x, *, step: (x[0] // step,))
    def thinned(x, *, step=2):
        raise AssertionError("the reference ran")

    source = """
    extern "C" __global__ void thinned(const float *x, float *y, int count, int step) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < count) y[i] = x[i * step];
    }"""
    extend.cuda_kernel(thinned, source, sizes=lambda x, y, *, step: (y[0], step))
    assert thinned(mx.np.array([0, 1, 2, 3, 4, 5], device=gpu), step=3).tolist() == [0, 3]


def test_a_kernel_that_cannot_serve_is_refused(gpu):
    with pytest.raises(ValueError, match="needs sizes="):
        extend.cuda_kernel("matmul", MARKER)
    with pytest.raises(ValueError, match="exp has no CUDA kernel of its own"):
        extend.cuda_kernel("exp", MARKER, sizes=sizes)
    for given, words in [((1.5, 2), "tuple of integers"), ((1,), r"Declare: .*float \*, int\)")]:
        extend.cuda_kernel("matmul", MARKER, sizes=lambda *_, given=given, **__: given)
        with pytest.raises(ValueError, match=words):
            product(gpu, 3)
