import numpy as np
import pytest
from view_models import data

import tinyhybrid as mx
from tinyhybrid import nd
from tinyhybrid import widgets as w
from tinyhybrid.widgets._reports.page import packed


def test_statistics_are_numpys_of_the_finite_values():
    values = np.array([[0, 1.5, -2], [np.nan, np.inf, 7]], "float32")
    report, finite = w.tensor(nd.array(values)), np.array([0, 1.5, -2, 7])
    assert (report.shape, report.dtype) == ((2, 3), "float32")
    expected = {"mean": finite.mean(), "std": finite.std(), "min": -2, "max": 7, "zeros": 0.25}
    assert report.stats == pytest.approx({**expected, "nan": 1, "inf": 1, "sampled": False})
    assert "1 NaN, 1 infinite" in report.verdict
    counts, edges = report.histogram
    np.testing.assert_array_equal(counts, np.histogram(finite, edges)[0])


def test_a_tile_is_a_slice_of_the_array_as_it_was():
    array = data(2, 3, 4, 5)
    values, report = array.asnumpy(), w.tensor(array)
    array[:] = 0
    np.testing.assert_array_equal(report.tile((1, 2)), values[1, 2])
    np.testing.assert_array_equal(report.tile(1), values[1, 0])
    with pytest.raises(IndexError, match="cannot take 2"):
        report.tile(2)


def test_a_huge_array_is_pooled_and_keeps_its_spike_and_its_nan():
    values = np.random.default_rng(0).random((1500, 2000), "float32")
    values[700, 900], values[3, 4] = -50, np.nan
    report = w.tensor(values)
    tile = report.tile()
    assert tile.shape == (256, 256) and np.nanmin(tile) == -50 and np.isnan(tile).sum() == 1
    assert (report.stats["min"], report.stats["nan"]) == (-50, 1)
    assert "sample" in str(report) and "Pooled" in report._picture()
    assert report._on_cell("", [[696, 704], [896, 904]]) == "[700, 900] = -50.0, the largest of 64"
    pair = w.tensor(values, values[::-1])
    assert len(pair._static_output()) + len(packed(pair)) < 250_000


def test_two_arrays_are_compared():
    report = w.tensor([[1, 2], [3, np.nan]], [[1, 2.5], [1, np.nan]])
    np.testing.assert_array_equal(report.difference.tile(), [[0, -0.5], [2, 0]])
    assert "2 of 4 values differ, most at [1, 0]: 3.0 against 1.0" in report.verdict
    assert w.tensor(np.uint8([1]), np.uint8([2])).difference.stats["min"] == -1
    assert "equal" in w.tensor(data(3), data(3)).verdict


def test_any_axes_can_be_rows_and_columns():
    values = np.arange(24).reshape(2, 3, 4)
    sheet = w.tensor(values)._on_sheet(axes=[None, 2, 0], at=[0, 1, 0], window=[[1, 3], [0, 2]])
    assert sheet["panels"][0]["values"] == [str(each) for each in values[:, 1, 1:3].T.flat]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: 2.5, "scalar float64: 2.5"),
        (lambda: np.zeros((0, 3)), "empty"),
        (lambda: np.full((20, 20), np.nan), "400 NaN"),
        (lambda: np.array([True, False]), "50% zeros"),
        (lambda: np.ones((70, 1, 13, 13), "float16"), "mean 1"),
        (lambda: np.array([-1e308, 1e308]), "from -1.0e+308"),
        (lambda: mx.np.ones((2, 1, 2, 1, 2)), "mean 1"),
        (lambda: nd.array([[0, 0], [1, 2]]).tostype("row_sparse"), "1 of 2 rows stored"),
        (lambda: nd.sparse.zeros("csr", (100_000, 100_000)), "just what is stored"),
    ],
)
def test_unusual_arrays_are_labelled(make, words):
    report = w.tensor(make())
    assert words in str(report)
    assert "<svg" in report._picture() and "<svg" in report._payload()["sheet"]["svg"]


@pytest.mark.parametrize("given", [("text",), ([[1], [1, 2]],), (None,), ([1], [1, 2]), (1j,)])
def test_what_is_no_array_is_refused_at_the_users_line(given):
    with pytest.raises(ValueError, match=r"test_tensor_view\.py"):
        w.tensor(*given)
