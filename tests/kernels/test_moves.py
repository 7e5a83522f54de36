"""The kernels that move elements about, by strides or by indices, and the random numbers."""

import numpy as np
import pytest
from native_kernels import check, level, native, random_array, random_shape  # noqa: F401

from tinyhybrid._core import ops
from tinyhybrid._core.errors import BoundsError

pytestmark = pytest.mark.usefixtures("level")


def cases(seed, dtypes=("float32", "float32", "uint8", "float16", "int64"), count=150):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        x = random_array(rng, random_shape(rng, 5, 100_000), str(rng.choice(dtypes)))
        yield rng, x, int(rng.integers(x.ndim))


def test_any_transposition():
    for rng, x, _ in cases(0, count=300):
        check(ops.transpose, x, axes=tuple(rng.permutation(x.ndim).tolist()))


def test_any_broadcast():
    for rng, x, _ in cases(1):
        some = tuple(slice(None if rng.random() < 0.5 else 1) for _ in x.shape)
        check(ops.broadcast_to, x[some], shape=(2, *x.shape))
    check(ops.broadcast_to, np.array(3, "float32"), shape=(100_001,))


def test_any_window():
    for rng, x, _ in cases(2):
        starts = [int(rng.integers(n)) if rng.random() < 0.5 else 0 for n in x.shape]
        steps = rng.choice([1, 1, 1, 1, 2, -1, -3, 2**62], x.ndim).tolist()
        part = x[tuple(map(slice, starts, [None] * x.ndim, steps))]
        window = {"starts": tuple(starts), "steps": tuple(steps)}
        check(ops.slice_, x, shape=part.shape, **window)
        check(ops.unslice, part, shape=x.shape, **window)
        check(ops.update_slice, x, part + 1, **window)


def test_concat_along_any_axis():
    for rng, x, axis in cases(3):
        parts = [x.take(range(rng.integers(x.shape[axis]) + 1), axis) + i for i in range(3)]
        check(ops.concat, *parts, axis=axis)


def test_slices_are_picked_and_added_back():
    for rng, x, axis in cases(4):
        size = x.shape[axis]
        indices = np.asarray(rng.integers(-size, size, [(), (7,), (2, 3)][rng.integers(3)]))
        check(ops.wrap_index, indices, size=size)
        check(ops.take, x, indices, axis=axis)
        values = np.asarray(x.take(indices, axis), "float32")
        check(ops.scatter_add, values, indices, axis=axis, size=size)
        rows = rng.integers(-len(x), len(x), 5)
        check(ops.put, x, rows, random_array(rng, (5, *x.shape[1:]), x.dtype))


def test_elements_are_picked_and_added_back():
    for rng, x, axis in cases(5):
        size, shape = x.shape[axis], list(x.shape)
        shape[axis] = rng.integers(1, 4)
        indices = rng.integers(-size, size, shape)
        check(ops.take_along, x, indices, axis=axis)
        check(ops.scatter_along, random_array(rng, shape), indices, axis=axis, size=size)


@pytest.mark.parametrize("wrong", [4, -5, 2**32, 2**63 - 1, -(2**63)])
def test_an_index_out_of_range_is_refused_by_name(wrong):
    x, indices = np.ones(4, "float32"), np.array([0, 1, wrong, 3])
    for op, arrays, attrs in [
        (ops.wrap_index, [indices], {"size": 4}),
        (ops.take, [x, indices], {}),
        (ops.take_along, [x, indices], {"axis": 0}),
        (ops.scatter_add, [x, indices], {"size": 4}),
        (ops.scatter_along, [x, indices], {"axis": 0, "size": 4}),
        (ops.put, [x, indices, x], {}),
    ]:
        with pytest.raises(BoundsError, match=f"index {wrong} is out of range"):
            native(op, *arrays, **attrs)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_random_numbers_have_the_bits_of_the_reference(dtype):
    for key, shape in (0, ()), (-1, (3, 7)), (2**63 - 1, (100_003,)):
        check(ops.random.uniform_from, np.array([key]), shape=shape, dtype=np.dtype(dtype))
