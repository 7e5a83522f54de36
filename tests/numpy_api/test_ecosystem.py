"""Other libraries take `mx.np` arrays as they are."""

import copy
import gc
import pickle

import numpy
import pytest

from tinyhybrid import autograd, nd, np, npx


def test_numpys_functions_give_our_arrays_and_keep_the_gradient():
    x = np.array([1.0, 2.0])
    x.attach_grad()
    with autograd.record():
        y = numpy.sum(numpy.float64(3) * numpy.square(x)) + numpy.linalg.norm(x, 1)
    y.backward()
    assert (repr(y), x.grad.tolist()) == ("array(18.)", [7, 13])


def test_numpy_computes_what_we_do_not_have():
    x, total = np.array([1.0, 2.0]), numpy.ones(2)
    assert numpy.fft.fft(x).tolist() == [3, -1]
    assert numpy.add.reduce(x) == 3
    assert numpy.pad(x, 1, "linear_ramp").tolist() == [0, 1, 2, 0]
    assert numpy.linalg.svd(x[None])[2].shape == (2, 2)
    total += x
    assert (type(total), total.tolist()) == (numpy.ndarray, [2, 3])
    numpy.copyto(x, total)
    numpy.add.at(x, [0, 0], 1)
    numpy.testing.assert_allclose(x, [4, 3])
    numpy.testing.assert_array_equal(x, numpy.array([4, 3]))


def test_dlpack_shares_memory_with_numpy_in_both_directions():
    ours, theirs = np.zeros(3, "int32"), numpy.zeros((2, 2), "float32")
    seen_by_numpy, seen_by_us = numpy.from_dlpack(ours), np.from_dlpack(theirs)
    ours += 1
    theirs += 2
    assert (seen_by_numpy.tolist(), float(seen_by_us.sum())) == ([1, 1, 1], 8)
    assert np.shares_memory(npx.from_numpy(theirs), seen_by_us)
    assert npx.from_dlpack(npx.to_dlpack_for_read(ours)).tolist() == [1, 1, 1]
    assert numpy.from_dlpack(nd.ones(2)).tolist() == [1, 1]
    assert np.from_dlpack(theirs[:, 0]).tolist() == [2, 2]
    with pytest.raises(BufferError, match="contiguous"):
        np.from_dlpack(theirs[:, 0], copy=False)


def test_shared_memory_outlives_the_array():
    seen = numpy.from_dlpack(np.ones(100_000) * 2)
    gc.collect()
    later = [np.ones(100_000) * 3 for _ in range(3)]
    assert (seen.max(), later[0].max()) == (2, 3)


def test_dlpack_shares_memory_with_pytorch_in_both_directions():
    torch = pytest.importorskip("torch")
    ours, theirs = np.zeros(2), torch.zeros(2)
    seen_by_torch, seen_by_us = torch.from_dlpack(ours), np.from_dlpack(theirs)
    seen_by_torch += 1
    seen_by_us += 2
    assert (ours.tolist(), theirs.tolist()) == ([1, 1], [2, 2])


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_arrays_copy_and_pickle(clone):
    x = np.array([1, 2], dtype="int8")
    y = clone(x)
    x += 1
    assert repr(y) == "array([1, 2], dtype=int8)"


def test_functions_pickle_by_name():
    for function in np.exp, np.amax, np.linalg.inv, np.random.normal, np.nansum, np.union1d:
        assert pickle.loads(pickle.dumps(function)) is function


def test_matplotlib_draws_arrays_even_recorded_ones():
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    x = np.arange(4)
    x.attach_grad()
    with autograd.record():
        y = x * x
    (line,) = axes.plot(x, y)
    (of_scalars,) = axes.plot(list(y))
    grid = np.outer(x, y)
    assert (
        line.get_xydata().tolist()
        == of_scalars.get_xydata().tolist()
        == [[n, n * n] for n in range(4)]
    )
    assert axes.scatter(x, y, c=y, s=y).get_offsets().tolist() == line.get_xydata().tolist()
    assert axes.imshow(grid).get_array().tolist() == grid.tolist()
    assert [bar.get_height() for bar in axes.bar(x, y)] == [0, 1, 4, 9]
    assert axes.hist(y, bins=3)[0].tolist() == [2, 1, 1]
    axes.axhline(y.mean())
    axes.contour(*np.meshgrid(x, x), grid)
    axes.fill_between(x, y, y + 1)
    axes.errorbar(x, y, yerr=x)
    axes.pcolormesh(x, x, grid)
    axes.quiver(x, x, y, y)
    axes.boxplot(grid)
    axes.text(x[1], y[1], "here")
    axes.set_xlim(x.min(), x.max())
    axes.figure.draw_without_rendering()


def test_pandas_takes_arrays():
    pandas = pytest.importorskip("pandas")
    x = np.arange(4).reshape(2, 2)
    for table in pandas.DataFrame(x), pandas.DataFrame({0: x[:, 0], 1: x[:, 1]}):
        assert (table.to_numpy().tolist(), table[0].dtype) == (x.tolist(), "float32")
    assert pandas.Series(x[1]).dtype == "float32"
    assert np.array(pandas.DataFrame(x)).tolist() == x.tolist()


def test_memory_is_shared_though_numpy_marks_every_import_read_only(monkeypatch):
    """NumPy 2.1 does."""
    imported = numpy.from_dlpack

    def read_only(source):
        array = imported(source)
        array.flags.writeable = False
        return array

    monkeypatch.setattr(numpy, "from_dlpack", read_only)
    theirs = numpy.zeros(3)
    np.from_dlpack(theirs, copy=False)[1] = 5
    assert theirs.tolist() == [0, 5, 0]


@pytest.mark.skipif(numpy.__version__.startswith("2.0."), reason="it cannot export read-only")
def test_read_only_memory_is_never_written():
    class Library:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    theirs = numpy.zeros(3)
    np.from_dlpack(Library(theirs))[0] = 1
    theirs.flags.writeable = False
    for source in theirs, Library(theirs):
        np.from_dlpack(source)[1] = 5
    assert theirs.tolist() == [1, 0, 0]
