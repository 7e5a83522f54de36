"""cuBLAS and cuDNN give what NumPy gives. Most of this needs a card, with both installed."""

import ctypes
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from cuda_cases import CASES
from samples import values
from test_registry import assert_all_close

import tinyhybrid as mx
from tinyhybrid._core import ops
from tinyhybrid._core.spec import Spec
from tinyhybrid.cuda import _libraries, _loading
from tinyhybrid.cuda._binders import product
from tinyhybrid.cuda._launch import Call, Kernels
from tinyhybrid.cuda._libraries import cublas


def convolutions(shape, filters, kernel, stride=1, pad=0, dilation=1, groups=1, dtype="float32"):
    size = shape[2:]
    window = ops.Window(*[(n,) * len(size) for n in (kernel, stride, pad, pad, dilation)])
    w = values(filters, shape[1] // groups, *window.kernel).astype(dtype)
    x, dy = values(*shape), values(shape[0], filters, *window.output_size(size), salt=1)
    x, dy, attrs = x.astype(dtype), dy.astype(dtype), {"window": window, "groups": groups}
    return [
        (ops.conv, (x, w), attrs),
        (ops.conv_data_grad, (dy, w), attrs | {"size": size}),
        (ops.conv_weight_grad, (x, dy), attrs),
    ]


LARGE = [(ops.matmul, (values(300, 512), values(512, 256)), {})]
LARGE += convolutions((8, 64, 16, 16), 64, 3, pad=1)
VARIED = [
    *[case for case in CASES if case[0] is ops.matmul and case[1][0].dtype.kind == "f"],
    *LARGE,
    (ops.matmul, (values(8, 9000), values(9000, 8)), {}),
    *convolutions((4, 16, 50), 8, 5, stride=2, pad=1),
    *convolutions((2, 4, 7, 8, 9), 6, 3, pad=1),
    *convolutions((4, 3, 33, 32), 16, 7, stride=2, pad=3),
    *convolutions((4, 32, 9, 9), 64, 1, stride=2),
    *convolutions((4, 32, 12, 12), 32, 3, pad=1, groups=32),
    *convolutions((4, 12, 12, 11), 18, 3, pad=3, dilation=2, groups=3),
    *convolutions((2, 8, 9, 9), 8, 3, dtype="float64"),
    *convolutions((2, 8, 9, 9), 8, 3, dtype="float16"),
]


@pytest.fixture
def at_any_size(restart_libraries, monkeypatch):
    restart_libraries(TINYHYBRID_CUDA_LIBRARIES="1")
    monkeypatch.setattr(product, "LEAST_FOR_CUBLAS", 0)
    monkeypatch.setattr(product, "LEAST_FOR_CUDNN", 0)


def bound(gpu, op, arrays, attrs):
    specs, attrs = [Spec(a.shape, a.dtype) for a in arrays], op.defaults | attrs
    launch = gpu._device.backend.bind(op, specs, attrs, (op.spec_rule(*specs, **attrs),))
    return launch, {step.name for step in launch.steps if isinstance(step, Call)}


def exact(op, arrays, attrs):
    return op.function(*[a.astype("float64") for a in arrays], **op.defaults | attrs)


def uploaded(card, array, skipped=0):
    whole = card.upload(np.concatenate([np.zeros(skipped, array.dtype), array.ravel()]))
    return card.view(whole, skipped, Spec(array.shape, array.dtype))


@pytest.mark.parametrize("skipped", [0, 1], ids=["aligned", "a view"])
@pytest.mark.parametrize("op, arrays, attrs", VARIED, ids=[op.name for op, *_ in VARIED])
def test_a_library_agrees_with_numpy_and_repeats_in_a_graph(
    card, at_any_size, calls, op, arrays, attrs, skipped
):
    launch, libraries = bound(card, op, arrays, attrs)
    assert libraries == {"cuBLAS" if op is ops.matmul else "cuDNN"}
    backend = card._device.backend
    twice = Kernels(backend, launch.steps * 2, launch.outputs, launch.scratch, as_graph=True)
    inputs, results = [uploaded(backend, array, skipped) for array in arrays], []
    for _ in range(4):
        (result,) = twice(inputs)
        results.append(backend.download(result))
        backend.write(result, backend.upload(np.full_like(results[0], np.nan)))
        del result
    assert "cuGraphLaunch" in calls
    assert len({result.tobytes() for result in results}) == 1
    expected = exact(op, arrays, attrs).astype(arrays[0].dtype)
    assert_all_close(results[:1], [expected], {2: 1e-3, 4: 1e-5, 8: 1e-12}[expected.itemsize])


@pytest.mark.parametrize("op, arrays, attrs", LARGE[:2], ids=["cuBLAS", "cuDNN"])
def test_tf32_is_used_only_when_asked_for(card, restart_libraries, op, arrays, attrs):
    def error(**variables):
        restart_libraries(TINYHYBRID_CUDA_LIBRARIES="1", **variables)
        backend, expected = card._device.backend, exact(op, arrays, attrs)
        (result,) = bound(card, op, arrays, attrs)[0](list(map(backend.upload, arrays)))
        return np.linalg.norm(backend.download(result) - expected) / np.linalg.norm(expected)

    assert error(TINYHYBRID_TF32="") < 1e-5 < error(TINYHYBRID_TF32="1") < 1e-2


@pytest.mark.parametrize("transposed", [(a, b) for a in (False, True) for b in (False, True)])
def test_cublas_is_asked_for_the_right_product(monkeypatch, transposed):
    """With no card: `gemm` does in the host's memory what the BLAS standard says."""

    def matrices(start, leading, stride, way, count, rows, columns):
        numbers = np.ctypeslib.as_array((ctypes.c_float * (count * stride)).from_address(start))
        strides = (stride, leading, 1) if way == cublas.CUBLAS_OP_T else (stride, 1, leading)
        return np.ndarray((count, rows, columns), "float32", numbers, 0, [4 * n for n in strides])

    def gemm(handle, way_a, way_b, m, n, k, alpha, *rest):
        a, b, beta, c, count = rest[:3], rest[3:6], rest[6], rest[7:10], rest[10]
        result = matrices(*c, cublas.CUBLAS_OP_N, count, m, n)
        product = matrices(*a, way_a, count, m, k) @ matrices(*b, way_b, count, k, n)
        result[:] = alpha._obj.value * product + beta._obj.value * result

    monkeypatch.setattr(cublas, "declared", lambda *_: mock.Mock(cublasSgemmStridedBatched=gemm))
    a, b, c = values(2, 3, 5), values(2, 5, 4), np.ones((2, 3, 4), "float32")
    stored = [x.swapaxes(1, 2).copy() if t else x for x, t in zip((a, b), transposed, strict=True)]
    launch = cublas.Cublas(None, mock.Mock(), False).product(a.dtype, (2, 3, 4, 5), transposed)
    launch(1, *[x.ctypes.data for x in (*stored, c)])
    np.testing.assert_allclose(c, a @ b, atol=1e-5)


def test_what_a_library_cannot_do_is_left_to_our_kernels(card, at_any_size):
    lopsided = {"window": ops.Window((3,), (1,), (2,), (0,), (1,))}
    assert not bound(card, ops.conv, (values(2, 3, 9), values(4, 3, 3)), lopsided)[1]
    assert not bound(card, ops.matmul, (np.ones((9, 9), "int32"),) * 2, {})[1]


@pytest.mark.parametrize("op, arrays, attrs", LARGE[:2], ids=["cuBLAS", "cuDNN"])
def test_the_libraries_can_be_switched_off(gpu, own_kernels, op, arrays, attrs):
    launch, libraries = bound(gpu, op, arrays, attrs)
    assert launch.steps and not libraries


def test_a_missing_library_is_silent_and_a_broken_one_warns(
    gpu, restart_libraries, monkeypatch, tmp_path, recwarn
):
    (tmp_path / "broken.so").write_text("not a library")
    places = {"load_cublas": Path("absent.so"), "load_cudnn": tmp_path / "broken.so"}
    for name, path in places.items():
        monkeypatch.setattr(_libraries, name, lambda _, path=path: _loading.open_first([path]))
    restart_libraries().wanted = True
    assert not any(bound(gpu, *case)[1] for case in LARGE)
    (warning,) = recwarn
    assert "cuDNN cannot be used" in str(warning.message) and "broken.so" in str(warning.message)


def test_a_mistyped_switch_is_refused(restart_libraries):
    with pytest.raises(mx.MXNetError, match="TINYHYBRID_TF32 must be 0, 1 or empty, not 'yes'"):
        restart_libraries(TINYHYBRID_TF32="yes")
