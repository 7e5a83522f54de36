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


def test_a_long_list_of_arrays_keeps_its_order():
    batch = next(mx.io.NDArrayIter([np.full(1, number) for number in range(12)]))
    assert [array.asscalar() for array in batch.data] == list(range(12))


def test_a_resized_iterator_can_be_stepped_by_hand():
    batches = mx.io.ResizeIter(mx.io.NDArrayIter(np.arange(2), np.arange(2) + 5), 3)
    seen = []
    while batches.iter_next():
        seen.append((batches.getdata()[0].asscalar(), batches.getlabel()[0].asscalar()))
    assert seen == [(0, 5), (1, 6), (0, 5)]


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_record_file_that_could_not_be_made_is_dropped_in_silence():
    with pytest.raises(TypeError):
        mx.recordio.MXIndexedRecordIO("only one argument")
