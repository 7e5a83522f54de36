"""Students' own kernels, and what the simulator tells them about their faults."""

import ctypes

import numpy as np
import pytest

import tinyhybrid as mx

SIGNATURE = "const float *x, float *y, int n"


def kernel_of(body):
    source = f'extern "C" __global__ void own({SIGNATURE}) {{\n'
    source += f"int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;\n{body}\n}}"
    return mx.rtc.CudaModule(source).get_kernel("own", SIGNATURE)


def run(gpu, body, blocks=1, threads=64, shared_mem=0):
    x, y = mx.nd.arange(64, ctx=gpu), mx.nd.zeros(64, ctx=gpu)
    kernel_of(body).launch([x, y, 64], gpu, (blocks, 1, 1), (threads, 1, 1), shared_mem)
    return y.tolist()


def test_a_kernel_runs(gpu):
    assert run(gpu, "if (i < n) y[i] = 2 * x[i];", 3, 30) == list(range(0, 128, 2))


@pytest.mark.parametrize("shared_mem", [256, 50_000])
def test_threads_share_memory_across_a_barrier(gpu, shared_mem):
    body = "extern __shared__ float s[]; s[t] = x[t]; __syncthreads(); y[t] = s[63 - t];"
    assert run(gpu, body, shared_mem=shared_mem) == list(range(63, -1, -1))


def test_shuffles_and_atomics_add_up(gpu):
    body = """float v = x[i];
    for (int by = 16; by; by /= 2) v += __shfl_down_sync(0xffffffff, v, by);
    if (t == 0) atomicAdd(y, v);"""
    assert run(gpu, body, 2, 32)[0] == 63 * 64 / 2


def test_templates_are_exported_and_options_apply(gpu):
    source = "template <class T> __global__ void add(T *y, T by) { y[threadIdx.x] += by * TIMES; }"
    module = mx.rtc.CudaModule(source, "-DTIMES=3", exports=["add<double>", "add<int>"])
    for c_type, dtype in [("double", "float64"), ("int", "int32")]:
        y = mx.nd.ones(2, ctx=gpu, dtype=dtype)
        module.get_kernel(f"add<{c_type}>", f"{c_type}*, {c_type}").launch([y, 2], gpu, (1,), (2,))
        assert y.tolist() == [7, 7]


def test_a_compile_error_shows_its_line(gpu):
    with pytest.raises(mx.MXNetError, match=r"line 3:  y\[i\] = nope;\n.*nope") as caught:
        kernel_of("y[i] = nope;")
    assert "test_rtc.py" in str(caught.value)


def test_autograd_notices_that_a_kernel_overwrote_a_value(gpu):
    x, scale = mx.nd.ones(64, ctx=gpu), mx.nd.ones(64, ctx=gpu)
    x.attach_grad()
    with mx.autograd.record():
        y = x * scale
    kernel_of("y[i] = 5;").launch([x, scale, 64], gpu, (1,), (64,))
    with pytest.raises(mx.MXNetError, match=r"overwritten|changed|in.place"):
        y.backward()


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda x: {"args": [x, x]}, "one value for each"),
        (lambda x: {"args": [x, np.ones(3), 1]}, "needs a dense array, not ndarray"),
        (lambda x: {"args": [x, x.astype("int32"), 1]}, "array of float32, not int32"),
        (lambda x: {"args": [x, mx.nd.ones(1), 1]}, r"is on cpu\(0\)"),
        (lambda x: {"args": [x, x, 2**31]}, "`int n` cannot hold"),
        (lambda x: {"args": [x, x, 1.5]}, "`int n` cannot hold"),
        (lambda x: {"ctx": mx.cpu()}, "runs on a GPU"),
        (lambda x: {"grid_dims": (1, 65536, 1)}, "grid_dims must be"),
        (lambda x: {"block_dims": (0,)}, "block_dims must be"),
        (lambda x: {"block_dims": (64, 32)}, "at most 1024 threads"),
        (lambda x: {"shared_mem": 2**30}, "shared_mem must be"),
    ],
)
def test_a_bad_launch_is_refused(gpu, change, message):
    x = mx.nd.ones(64, ctx=gpu)
    launch = {"args": [x, x, 64], "ctx": gpu, "grid_dims": (1,), "block_dims": (1,)}
    with pytest.raises(mx.MXNetError, match=message):
        kernel_of("y[i] = 5;").launch(**launch | change(x))


@pytest.mark.parametrize(
    "name, signature, message",
    [
        ("other", "float *y", "no kernel 'other'"),
        ("mangled", "float *y", 'extern "C"'),
        ("own", "float **y", "cannot read the parameter"),
        ("own", "float *y, int n", "does not match the source"),
    ],
)
def test_a_wrong_name_or_signature_is_refused(gpu, name, signature, message):
    source = 'extern "C" __global__ void own(float *y) {}\n__global__ void mangled(float *y) {}'
    with pytest.raises(mx.MXNetError, match=message):
        mx.rtc.CudaModule(source).get_kernel(name, signature)


@pytest.mark.parametrize(
    "body, blocks, message",
    [
        (
            "y[i] = x[i];",
            2,
            "thread 0 of block 1 reads out of bounds: element 64 of an array of 64",
        ),
        ("y[i - 1] = 0;", 1, r"writes out of bounds: element -1.*line 3:  y\[i - 1\]"),
        ("y[i + 99999999] = 0;", 1, "writes out of bounds"),
        ("*(float *)(size_t)n = 0;", 1, "not device memory"),
        (
            "__shared__ float s[32]; s[t] = 1; y[t] = s[t];",
            1,
            "shared or local array out of bounds",
        ),
        ("extern __shared__ float s[]; s[t] = 1;", 1, "only 0 bytes of shared memory"),
        (
            "__shared__ float s[64]; s[t] = x[t]; y[t] = s[63 - t];",
            1,
            r"__syncthreads\(\) is missing",
        ),
        ("if (t == 0) y[0] += x[i % n];", 2, "another block writes.*atomicAdd"),
        ("if (t < 9) __syncthreads();\nelse __syncthreads();", 1, "of line 4, but others"),
        ("y[t] = __shfl_xor_sync(0xffff, x[t], 1);", 1, "not among the lanes of its own mask"),
        ("float a[999999]; for (int k = 0; k < n; k++) a[k] = t; y[t] = a[t];", 1, "out of stack"),
        ("if (t == 0) *(float2 *)(y + 1) = *(float2 *)x;", 1, "no multiple of 8"),
    ],
)
def test_the_simulator_reports_a_fault_and_goes_on(simulator, body, blocks, message):
    with pytest.raises(mx.MXNetError, match=f"(?s){message}"):
        run(simulator, body, blocks)
    assert mx.nd.ones(3, ctx=simulator).sum().asscalar() == 3


def test_the_simulator_reports_a_host_read_of_device_memory(simulator):
    x = mx.nd.ones(3, ctx=simulator)
    ctypes.string_at(x.__cuda_array_interface__["data"][0], 4)
    with pytest.raises(mx.MXNetError, match="host code read or wrote device memory"):
        mx.nd.waitall()
    assert x.tolist() == [1, 1, 1]
