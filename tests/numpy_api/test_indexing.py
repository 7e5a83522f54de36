"""Random indices of every kind read and write the elements that NumPy's do."""

import numpy
import pytest

from tinyhybrid import MXNetError, autograd, gluon, nd, np

SHAPE = (3, 4, 2, 5)


def random_index(rng):
    """Integers, slices, new axes, an Ellipsis, index arrays and at most one mask."""
    items, axis, has_arrays, has_dots = [], 0, False, False
    with_mask = rng.random() < 0.4
    while axis < len(SHAPE) and rng.random() < 0.85:
        kind, size = rng.integers(7), SHAPE[axis]
        if kind == 0:
            items.append(int(rng.integers(-size, size)))
        elif kind == 1:
            items.append(None)
            continue
        elif kind == 2 and not has_dots:
            has_dots, axis = True, int(rng.integers(axis, len(SHAPE) + 1))
            items.append(...)
            continue
        elif kind in (3, 4) and not with_mask:
            items.append(rng.integers(-size, size, [(), (2,), (3, 1), (1,)][rng.integers(4)]))
        elif kind in (3, 4) and not has_arrays:
            covered = SHAPE[axis : axis + rng.integers(0, 3)]
            items.append(numpy.asarray(rng.random(covered) < 0.6))
            has_arrays, axis = True, axis + len(covered) - 1
        else:
            bounds = [None if rng.random() < 0.4 else int(rng.integers(-6, 7)) for _ in range(2)]
            items.append(slice(*bounds, [None, 2, -1, -2][rng.integers(4)]))
        axis += 1
    return tuple(items + [slice(None)] * (len(SHAPE) - axis) * has_dots)


class Indexer(gluon.HybridBlock):
    """The arrays in the index are inputs, so the graph must not freeze them."""

    def __init__(self, index, hybridize):
        super().__init__()
        self.index = index
        self.arrays = [np.array(item) for item in index if isinstance(item, numpy.ndarray)]
        self.hybridize(hybridize)

    def forward(self, x, value, *arrays):
        given = iter(arrays)
        index = tuple(next(given) if isinstance(i, numpy.ndarray) else i for i in self.index)
        if value is None:
            return x[index]
        y = x * 2
        y[index] = value
        return y.reshape(-1, 5).reshape(y.shape) * 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_random_indices_read_write_and_pass_gradients_as_in_numpy(seed, hybridize):
    rng = numpy.random.default_rng(seed)
    for _ in range(25):
        index, data = random_index(rng), rng.random(SHAPE, "float32")
        block, x = Indexer(index, hybridize), np.array(data)
        x.attach_grad()
        with autograd.record():
            picked = block(x, None, *block.arrays)
        picked.backward()
        numpy.testing.assert_array_equal(picked.asnumpy(), data[index], str(index), strict=True)
        uses = numpy.zeros(SHAPE)
        numpy.add.at(uses, index, 1)
        numpy.testing.assert_array_equal(x.grad.asnumpy(), uses, str(index))

        value, expected = rng.random(picked.shape[1:], "float32"), data * 2
        expected[index] = value
        written = block(x, np.array(value), *block.arrays)
        numpy.testing.assert_array_equal(written.asnumpy(), expected, str(index))


def test_lists_floats_and_truth_values_serve_as_indices():
    x = np.arange(6).reshape(2, 3)
    assert x[[0, 1], np.array([2.0, 0.0])].tolist() == [2, 3]
    assert x[np.array(1.0)].tolist() == [3, 4, 5]
    assert x[[False, True]].tolist() == [[3, 4, 5]]
    assert [x[index].shape for index in ([], True, False)] == [(0, 3), (1, 2, 3), (0, 2, 3)]


@pytest.mark.parametrize("index", [2, (0, 0, 0), [5], 1.5, "a", [True], (..., ...), slice(0, 1, 0)])
def test_a_bad_index_is_an_index_error_that_changes_nothing(index):
    x = np.ones((2, 3))
    with pytest.raises(IndexError):
        x[index]
    with pytest.raises(IndexError):
        x[index] = 0
    assert x.sum() == 6


def test_contiguous_parts_share_memory_and_other_results_are_copies():
    a = np.zeros((3, 4))
    shared = [a[1], a[1:3], a[1, :2], a.detach(), a.as_in_ctx(a.ctx), np.asarray(a)]
    copies = [a[:, 1], a[::2], a.reshape(-1), a.T, np.expand_dims(a, 0), a.astype("float32")]
    copies += [np.array(a), a.asnumpy(), a[[1]], np.sum(a, axis=()), np.clip(a, None, None)]
    a += 1
    assert [float(each.min()) for each in shared] == [1] * len(shared)
    assert [float(each.max()) for each in copies] == [0] * len(copies)


@pytest.mark.filterwarnings("ignore:.*runs eagerly")
@pytest.mark.parametrize("hybridize", [False, True])
def test_a_write_reaches_the_array_behind_a_view(hybridize):
    class Writer(gluon.HybridBlock):
        def forward(self, x):
            y = x + 1
            row = y[0]
            row[1] = 7
            y[0, 0] = 5
            return y, row

    block = Writer()
    block.hybridize(hybridize)
    assert [each.tolist() for each in block(np.zeros((1, 2)))] == [[[5, 7]], [5, 7]]


def test_recorded_arrays_cannot_be_written_but_fresh_ones_can():
    x = np.ones(2)
    x.attach_grad()
    with autograd.record():
        fresh = np.zeros(2)
        fresh[0] = 3
        with pytest.raises(MXNetError, match="in-place"):
            fresh[:] = x
        y = fresh * x
    y.backward()
    assert x.grad.tolist() == [3, 0]


@pytest.mark.filterwarnings("ignore:.*runs eagerly")
@pytest.mark.parametrize("make", [np.array, nd.array, lambda values: np.union1d(values, values)])
def test_an_array_made_in_a_hybridized_block_is_fresh_in_every_call(make):
    class Counter(gluon.HybridBlock):
        def forward(self, x):
            total = make([0.0, 1.0])
            total += x.astype(total.dtype)
            return total

    block = Counter()
    block.hybridize()
    assert [block(np.ones(2)).tolist() for _ in range(2)] == [[1, 2], [1, 2]]
