"""The tile machine: every step, every kind of broadcasting, and whole fused programs."""

import itertools

import numpy as np
import pytest
from native_kernels import (  # noqa: F401
    SPECIAL,
    bind,
    check,
    level,
    native,
    random_array,
    random_shape,
    reference,
)

from tinyhybrid._core import ops
from tinyhybrid._core.compiler.passes.fuse import fuse_elementwise
from tinyhybrid._core.spec import Spec
from tinyhybrid._core.tensor import PRIMITIVES
from tinyhybrid._core.trace import trace_function

pytestmark = pytest.mark.usefixtures("level")

BINARY = [
    "add",
    "subtract",
    "multiply",
    "divide",
    "maximum",
    "minimum",
    "floor_divide",
    "remainder",
    "relu_grad",
]
TESTS = ["equal", "not_equal", "less", "less_equal"]
EXACT = [
    "negative",
    "absolute",
    "sign",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "sqrt",
    "relu",
    "logical_not",
]
ROUNDED = [
    "exp",
    "expm1",
    "log",
    "log1p",
    "tanh",
    "sigmoid",
    "softplus",
    "erf",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "arcsin",
    "arccos",
    "arctan",
    "arcsinh",
    "arccosh",
    "arctanh",
]
DTYPES = ["bool", "uint8", "int32", "int64", "float32", "float64"]


def floats_of_every_size():
    rng = np.random.default_rng(0)
    any_bits = rng.integers(0, 2**32, 20_000, dtype="uint32").view("float32")
    ranges = [rng.uniform(-limit, limit, 10_000) for limit in (1, 5, 110, 1e5)]
    near_turns = np.arange(2000) * np.pi / 2
    halves = np.arange(-20, 20) / 2
    ordinary = np.concatenate([*ranges, near_turns, halves]).astype("float32")
    return np.concatenate([ordinary, SPECIAL, any_bits])


def assert_within_ulps(op, *arrays, ulps=4):
    with np.errstate(all="ignore"):
        (exact,) = reference(op, *[array.astype("float64") for array in arrays])
        (got,), rounded = native(op, *arrays), exact.astype("float32")
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(got[~finite], rounded[~finite])
        assert (abs(got - exact) / np.spacing(abs(rounded)))[finite].max() <= ulps


@pytest.mark.parametrize("name", ROUNDED)
def test_functions_are_right_to_four_units_in_the_last_place(name):
    assert_within_ulps(PRIMITIVES[name], floats_of_every_size())


@pytest.mark.parametrize("op", [ops.exp, ops.sigmoid])
def test_the_short_cut_for_modest_numbers_gives_the_same_bits(op):
    x = np.random.default_rng(0).uniform(-63.9, 63.9, (400, 100)).astype("float32")
    assert_within_ulps(op, x)
    mixed = x.copy()
    mixed[:, 0] = 100
    np.testing.assert_array_equal(native(op, mixed)[0][:, 1:], native(op, x)[0][:, 1:])


@pytest.mark.parametrize("width", [1, 2, 16, 128, 1024, 2048])
def test_a_bias_reaches_every_tile(width):
    rng = np.random.default_rng(0)
    check(ops.add, random_array(rng, (150_001 // width, width)), random_array(rng, width))


@pytest.mark.parametrize("name", EXACT)
def test_simple_functions_are_exact(name):
    check(PRIMITIVES[name], floats_of_every_size())


@pytest.mark.parametrize(
    "name", ["expm1", "log1p", "tanh", "erf", "sin", "floor", "ceil", "trunc", "rint", "sqrt"]
)
def test_odd_functions_keep_the_sign_of_zero(name):
    (y,) = native(PRIMITIVES[name], np.array([0.0, -0.0], "float32"))
    assert np.signbit(y).tolist() == [False, True]


@pytest.mark.parametrize("name", [*BINARY, *TESTS, "logical_and", "logical_or"])
def test_binary_operators_are_exact_on_every_pair_of_special_values(name):
    x = np.concatenate([SPECIAL, random_array(np.random.default_rng(0), 50) * 9])
    check(PRIMITIVES[name], x[:, None], x)


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, -1, -0.5, 0.75, -2])
def test_powers_are_right_with_one_exponent(exponent):
    assert_within_ulps(ops.power, floats_of_every_size(), np.array(exponent, "float32"))


def test_a_power_of_one_half_is_the_square_root():
    x = floats_of_every_size()
    (y,) = native(ops.power, x, np.array(0.5, "float32"))
    np.testing.assert_array_equal(y, reference(ops.sqrt, x)[0])


@pytest.mark.parametrize("op", [ops.power, ops.arctan2])
def test_functions_of_two_arrays_are_right(op):
    assert_within_ulps(op, SPECIAL[:, None], SPECIAL)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integers_wrap_round_and_never_trap(dtype):
    limits = np.iinfo(dtype)
    x = np.array([0, 1, -1, 2, -7, 7, 100, limits.min, limits.max, limits.max - 1], dtype)
    check(ops.negative, x)
    for name in {*BINARY, *TESTS} - {"divide", "relu_grad"}:
        check(PRIMITIVES[name], x[:, None], x)


def test_booleans_stay_booleans():
    x = np.array([False, True])
    for name in ["add", "multiply", "maximum", "minimum", "logical_and", "logical_or", *TESTS]:
        (y,) = native(PRIMITIVES[name], x[:, None], x)
        assert y.tobytes() == reference(PRIMITIVES[name], x[:, None], x)[0].tobytes()


def test_casts_between_all_common_types():
    x = np.random.default_rng(0).uniform(-0.9, 255, 301) * (np.arange(301) % 3 > 0)
    for source, target in itertools.product(DTYPES, DTYPES):
        check(ops.cast, x.astype(source), dtype=np.dtype(target))
    check(ops.cast, SPECIAL, dtype=np.dtype("bool"))
    check(ops.cast, np.array([2**62 + 1, -(2**32), -1]), dtype=np.dtype("int32"))


@pytest.mark.parametrize("dtype", ["float32", "int64", "bool"])
def test_any_broadcasting(dtype):
    rng = np.random.default_rng(1)
    for _ in range(150):
        shape = random_shape(rng, most_axes=5, most_elements=100_000)
        own = [[n if rng.random() < 0.6 else 1 for n in shape[rng.integers(2) :]] for _ in "abc"]
        arrays = map(random_array, [rng] * 3, own, ["bool", dtype, dtype])
        check(ops.where, *arrays)


def fused_body(function, arrays):
    specs = [Spec(array.shape, array.dtype) for array in arrays]
    graph = fuse_elementwise(trace_function(function, specs, lowering=True)[0])
    (node,) = graph.nodes
    return node.attrs["body"], [arrays[graph.inputs.index(tensor)] for tensor in node.inputs]


def momentum_step(weight, gradient, velocity, rate, mask):
    velocity = 0.9 * velocity - rate * ops.keep(mask, gradient + 0.01 * weight)
    moved = weight + velocity
    return velocity, moved, moved * gradient < weight


@pytest.mark.parametrize("size", [1, 7, 8, 255, 256, 257, 1000, 70_001])
def test_any_output_of_a_fused_program_may_overwrite_any_input(size):
    rng = np.random.default_rng(size)
    arrays = [random_array(rng, shape) for shape in (size, size, size, ())]
    body, inputs = fused_body(momentum_step, [*arrays, random_array(rng, size, "bool")])
    check(ops.fused, *inputs, body=body)
    expected = reference(ops.fused, *inputs, body=body)
    for chosen in itertools.permutations(range(len(inputs)), len(expected)):
        copies = [array.copy() for array in inputs]
        outputs = [copies[position] for position in chosen]
        if [(a.shape, a.dtype) for a in outputs] == [(a.shape, a.dtype) for a in expected]:
            bind(ops.fused, *inputs, body=body).run(copies + outputs)
            np.testing.assert_equal(outputs, list(expected))


@pytest.mark.parametrize("dtype", [*DTYPES, "float16", "int16"])
def test_full_fills_any_type_and_length(dtype):
    for size in (1, 7, 100_003):
        check(ops.full, shape=(size,), value=3, dtype=np.dtype(dtype))


@pytest.mark.parametrize("dtype", DTYPES[2:])
def test_iota_counts(dtype):
    check(ops.iota, size=1001, dtype=np.dtype(dtype))
