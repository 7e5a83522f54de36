"""Running one primitive both ways: as a native kernel, and as its NumPy reference."""

import numpy as np
import pytest
from emulated_arm import Emulated, kernels_on_arm

from tinyhybrid._core.device import CPU
from tinyhybrid._core.spec import Spec
from tinyhybrid._cpu import machine
from tinyhybrid._cpu.launch import is_native, reference_launch

SPECIAL = np.array(
    [
        0,
        -0.0,
        1,
        -1,
        0.5,
        -2.5,
        2,
        3,
        1e-40,
        -1e-40,
        1e-20,
        88.5,
        -100,
        3e38,
        np.inf,
        -np.inf,
        np.nan,
    ],
    "float32",
)
_GUARD = 64  # bytes on each side of an output, which the kernel must leave alone
_LEVELS = [*machine.LEVELS[: machine.native.BEST_LEVEL + 1 if machine.native else 1], "neon"]


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.native) for name in _LEVELS])
def level(request, monkeypatch, tmp_path_factory):
    """Each instruction set that this processor has, and Arm's in an emulator."""
    if request.param == "neon":
        with kernels_on_arm(tmp_path_factory.getbasetemp(), monkeypatch):
            yield
    else:
        monkeypatch.setattr(machine, "level", machine.LEVELS.index(request.param))
        yield


def _plan(op, arrays, attrs):
    specs, attrs = [Spec(a.shape, a.dtype) for a in arrays], {**op.defaults, **attrs}
    return specs, attrs, op.infer_specs(specs, attrs)


def bind(op, *arrays, **attrs):
    launch = CPU.backend.bind(op, *_plan(op, arrays, attrs))
    has_kernel = is_native(launch) or isinstance(launch, Emulated)
    assert has_kernel, f"{op.name} has no kernel for {_plan(op, arrays, attrs)}"
    return launch


def native(op, *arrays, **attrs):
    launch = bind(op, *arrays, **attrs)
    buffers = [np.full(spec.nbytes + 2 * _GUARD, 0xA5, "uint8") for spec in launch.outputs]
    pairs = zip(launch.outputs, buffers, strict=True)
    outputs = [np.ndarray(spec.shape, spec.dtype, buffer, _GUARD) for spec, buffer in pairs]
    launch.run([np.array(array, order="C") for array in arrays] + outputs)
    for buffer in buffers:
        assert (buffer[:_GUARD] == 0xA5).all() and (buffer[-_GUARD:] == 0xA5).all()
    return outputs


def reference(op, *arrays, **attrs):
    _, attrs, outputs = _plan(op, arrays, attrs)
    return reference_launch(op, attrs, outputs)([np.asarray(array) for array in arrays])


def check(op, *arrays, rtol=0, atol=0, **attrs):
    """The kernel agrees with the reference: exactly, unless a tolerance is given."""
    label = f"{op.name} {[(a.shape, str(a.dtype)) for a in arrays]} {attrs}"
    pairs = zip(native(op, *arrays, **attrs), reference(op, *arrays, **attrs), strict=True)
    for got, wanted in pairs:
        if rtol or atol:
            np.testing.assert_allclose(got, wanted, rtol, atol, err_msg=label)
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=label, strict=True)


def random_shape(
    rng, most_axes=4, most_elements=20_000, sizes=(1, 2, 3, 5, 8, 10, 16, 33, 70, 300)
):
    while True:
        shape = tuple(rng.choice(sizes, rng.integers(1, most_axes + 1)).tolist())
        if np.prod(shape) <= most_elements:
            return shape


def random_array(rng, shape, dtype="float32"):
    if np.dtype(dtype).kind == "f":
        return np.asarray(rng.standard_normal(shape), dtype)
    return np.asarray(rng.integers(0, 2 if dtype == "bool" else 100, shape), dtype)
