"""The rows of pandas' objects are samples by position, whatever their index says."""

import numpy as np
import pandas as pd
import pytest

import tinyhybrid as mx
from tinyhybrid.gluon.data import ArrayDataset, DataLoader, FilterSampler, SimpleDataset

WHOLE = pd.DataFrame({"x": [0.5, 1.5, 2.5, 3.5], "odd": [False, True] * 2, "y": [0, 1, 2, 3]})
FRAMES = {
    "sorted": WHOLE.sort_values("x", ascending=False),
    "filtered": WHOLE[WHOLE.odd],
    "named": WHOLE.set_axis(list("abcd")),
    "joined": pd.concat([WHOLE, WHOLE]),
    "nullable": WHOLE.convert_dtypes().iloc[::-1],
    "categories": WHOLE.astype({"y": "category"}).iloc[::-1],
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_rows_go_by_position(frame):
    features, labels = frame[["x", "odd"]], frame["y"]
    expected = [[[y + 0.5, y % 2] for y in labels], list(labels)]
    for dataset in (ArrayDataset(features, labels), ArrayDataset(expected[0], labels)):
        assert [part.tolist() for part in next(iter(DataLoader(dataset, 8)))] == expected
    batch = next(mx.io.NDArrayIter(features, labels, len(frame)))
    assert [batch.data[0].tolist(), batch.label[0].tolist()] == expected
    for make in (mx.nd.array, mx.np.array, lambda rows: next(iter(DataLoader(rows, 8)))):
        assert [make(features).tolist(), make(labels).tolist()] == expected
    assert list(SimpleDataset(labels)) == expected[1]
    assert next(iter(FilterSampler(lambda y: y == 3, labels))) == expected[1].index(3)


@pytest.mark.parametrize("make", [ArrayDataset, mx.io.NDArrayIter])
def test_two_orders_of_one_index_are_not_paired_by_guess(make):
    with pytest.raises(mx.MXNetError, match="different orders"):
        make(FRAMES["sorted"][["x"]], WHOLE["y"])


def test_a_shuffled_iterator_follows_from_numpys_generator_alone():
    def order(epochs_before):
        batches = mx.io.NDArrayIter(np.arange(20), batch_size=20, shuffle=True)
        for _ in range(epochs_before):
            batches.reset()
        np.random.seed(1)
        batches.reset()
        return next(batches).data[0].tolist()

    assert order(0) == order(3) != list(range(20))


@pytest.mark.parametrize("make", [mx.nd.array, mx.np.array])
@pytest.mark.parametrize("kind", ["float64", "Int64", "boolean"])
def test_a_missing_value_is_nan_and_never_some_integer(make, kind):
    frame = pd.DataFrame({"a": [1, None], "b": [0, 1]}, index=[4, 9]).astype({"a": kind})
    np.testing.assert_array_equal(make(frame).asnumpy(), [[1, 0], [np.nan, 1]])
    with pytest.raises(mx.MXNetError, match="index 9 has a missing value"):
        make(frame["a"], dtype="int32")
