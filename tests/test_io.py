import numpy as np
import pytest

import tinyhybrid as mx


@pytest.mark.parametrize(
    "handling, first, second",
    [
        ("pad", [([0, 1, 2], 0), ([3, 4, 0], 1)], [([0, 1, 2], 0), ([3, 4, 0], 1)]),
        ("discard", [([0, 1, 2], 0)], [([0, 1, 2], 0)]),
        ("roll_over", [([0, 1, 2], 0)], [([3, 4, 0], 2), ([1, 2, 3], 0)]),
    ],
)
def test_two_epochs_are_as_in_mxnet(handling, first, second):
    batches = mx.io.NDArrayIter(np.arange(5), batch_size=3, last_batch_handle=handling)
    for expected in first, second:
        assert [(batch.data[0].tolist(), batch.pad) for batch in batches] == expected
        batches.reset()


def test_shuffling_keeps_data_and_labels_together():
    batches = mx.io.NDArrayIter({"x": np.arange(20)}, mx.nd.arange(20), 20, shuffle=True)
    (batch,) = batches
    assert batch.data[0].tolist() == batch.label[0].tolist() != list(range(20))
    assert batches.provide_data + batches.provide_label == [("x", (20,)), ("softmax_label", (20,))]


def test_csv_files_and_resizing(tmp_path):
    (tmp_path / "a.csv").write_text("1,2\n3,4\n")
    batches = mx.io.ResizeIter(mx.io.CSVIter(tmp_path / "a.csv", (2,)), 3)
    assert [batch.data[0].tolist() for batch in batches] == [[[1, 2]], [[3, 4]], [[1, 2]]]
