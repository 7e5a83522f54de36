import itertools

import numpy
from attempts import ON_A_GPU, Compiled, right, wrong


def padded(mode, weights=(0.25, 0.5, 0.25)):
    return lambda x: numpy.convolve(numpy.pad(x, 1, mode), weights, "valid")


def in_a_list(x):
    return [(x[max(i - 1, 0)] + 2 * x[i] + x[min(i + 1, len(x) - 1)]) / 4 for i in range(len(x))]


def by_slices(x):
    longer = numpy.concatenate([x[:1], x, x[-1:]])
    x[:] = (longer[:-2] + 2 * x + longer[2:]) / 4
    return x


def overwriting(x):
    for i in range(len(x)):
        x[i] = (x[max(i - 1, 0)] + 2 * x[i] + x[min(i + 1, len(x) - 1)]) / 4
    return x


name = "kernels.blur"
right(name, padded("edge"), in_a_list, by_slices)
wrong(name, "You take 0", padded("constant"))
wrong(name, "the other for its neighbour", padded("wrap"))
wrong(name, "Only the ends", padded("reflect"))
wrong(name, "counts twice", padded("edge", [1 / 3] * 3))
wrong(name, "Divide the sum", padded("edge", [1, 2, 1]))
wrong(name, "overwrite", overwriting)
wrong(name, "ends are missing", lambda x: (x[:-2] + 2 * x[1:-1] + x[2:]) / 4)

LOOP = """
result = numpy.empty(x.shape[0], numpy.float32)
cdef float[::1] y = result
cdef int i
y[0] = x[0]
for i in range(1, x.shape[0]):
    y[i] = 0.9 * y[i - 1] + 0.1 * x[i]
return result
"""
IN_DOUBLES = """
cdef double[:] y = numpy.zeros(len(x))
cdef double last = x[0]
for i in range(len(x)):
    last += (x[i] - last) / 10
    y[i] = last
return y
"""
FLOATS = "const float[::1] x"


def changed(old, new):
    assert old in LOOP
    return Compiled(FLOATS, LOOP.replace(old, new))


def python_loop(x):
    y = [x[0]]
    for value in x.tolist()[1:]:
        y.append(0.9 * y[-1] + 0.1 * value)
    return y


name, loop = "kernels.smooth", Compiled(FLOATS, LOOP)
right(name, loop, Compiled("const float[:] x", IN_DOUBLES))
right(name, changed("numpy.empty(x.shape[0], numpy.float32)", "numpy.array(x)"))
wrong(name, "runs in Python", python_loop)
wrong(name, "runs in Python", lambda x: [*itertools.accumulate(x, lambda y, x: 0.9 * y + 0.1 * x)])
wrong(name, "asks Python for each number", Compiled("x", LOOP))
wrong(name, "the result too", changed("cdef float[::1] y", "y"))
wrong(name, "first input", changed("y[0] = x[0]", ""), changed("= x[0]", "= 0.1 * x[0]"))
wrong(name, "swapped", changed("0.9 * y[i - 1] + 0.1", "0.1 * y[i - 1] + 0.9"))
wrong(name, "previous result", changed("y[i - 1]", "x[i - 1]"))
wrong(name, "stop too soon", changed("range(1, x.shape[0])", "range(1, x.shape[0] - 1)"))
wrong(name, "Declare them `const`", Compiled("float[::1] x", LOOP))
wrong(name, "goes with `numpy.float32`", changed(", numpy.float32", ""))

BLUR = """
extern "C" __global__ void blur(const float *x, float *out, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    out[i] = (x[max(i - 1, 0)] + 2 * x[i] + x[min(i + 1, count - 1)]) / 4;
}"""
STRIDING = """
extern "C" __global__ void blur(const float *in, float *y, int n) {  // one block does it all...
    for (int i = threadIdx.x; blockIdx.x == 0 && i < n; i += blockDim.x)
        y[i] = 0.25f * (i ? in[i - 1] : in[0]) + 0.5f * in[i] + 0.25f * in[i + (i < n - 1)];
}"""
SHARING = """
extern "C" __global__ void blur(const float *x, float *out, int count) {
    __shared__ float tile[258];
    int first = blockIdx.x * 256, t = threadIdx.x;
    for (int s = t; s < 258; s += 256) tile[s] = x[min(max(first + s - 1, 0), count - 1)];
    __syncthreads();
    if (first + t < count) out[first + t] = (tile[t] + 2 * tile[t + 1] + tile[t + 2]) / 4;
}"""

name = "kernels.blur_cuda"
ON_A_GPU.add(name)
right(name, BLUR, STRIDING, SHARING)
for phrase, old, new in [
    ("pare thread", "if (i >= count) return;", ""),
    ("out of bounds", "max(i - 1, 0)", "i - 1"),
    ("Only the ends", "x[max(i - 1, 0)]", "(i ? x[i - 1] : 0)"),
    ("never written", "i >= count", "i == 0 || i >= count - 1"),
    ("`1 / 4` is 0", "/ 4", "* (1 / 4)"),
    ("does not start at 0", "out[i] =", "out[i] +="),
    ("does not compile", "return;", "return"),
    ("Keep the first line", 'extern "C" ', ""),
]:
    wrong(name, phrase, BLUR.replace(old, new))
