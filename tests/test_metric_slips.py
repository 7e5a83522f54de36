"""A metric refuses what it would misread, and is then as it was."""

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import metric
from tinyhybrid.gluon import metric as second

OF_CLASSES = [
    lambda: metric.Accuracy(axis=-1),
    lambda: metric.TopKAccuracy(2),
    metric.PCC,
    lambda: second.F1(class_type="multiclass"),
]
OF_PROBABILITIES = [metric.CrossEntropy, metric.Perplexity, second.CrossEntropy, second.Perplexity]
YES_OR_NO = [metric.BinaryAccuracy, metric.F1, metric.MCC, second.F1, second.MCC]
THIRDS = np.full((4, 3), 1 / 3)


def assert_refused(make, label, pred, message):
    made = make()
    with pytest.raises(mx.MXNetError, match=message):
        made.update(mx.nd.array(label), mx.nd.array(pred))
    assert made.num_inst == 0


@pytest.mark.parametrize("make", OF_CLASSES + OF_PROBABILITIES)
def test_classes_are_not_read_from_other_things(make):
    for shape in (2,), (2, 1):
        one_score = np.reshape([0.2, 0.9], shape)
        assert_refused(make, [0, 0], one_score, "BinaryAccuracy|only one|do not fit")
    assert_refused(make, np.eye(3), THIRDS[:3], "one-hot|do not fit")
    assert_refused(make, np.zeros((2, 5)), np.full((5, 2, 3), 1 / 3), "Transpose")
    for label in 3, -1, 0.5:
        assert_refused(make, [0, 1, 2, label], THIRDS, f"{label} is not a class")


@pytest.mark.parametrize("make", OF_CLASSES)
def test_a_column_of_classes_is_read_as_classes(make):
    def score(pred):
        made = make()
        made.update(mx.nd.array([0, 1, 2, 2]), mx.nd.array(pred))
        return made.get()[1]

    assert score([[0], [1], [2], [2]]) == 1 > score([[0], [1], [2], [0]]) == score([0, 1, 2, 0])


@pytest.mark.parametrize("make", YES_OR_NO)
def test_raw_scores_are_not_cut_at_a_half(make):
    assert_refused(make, [0, 1, 1], [-2, 0.3, 4], "Apply sigmoid")
    assert_refused(make, np.zeros((2, 5)), np.zeros((5, 2)), "Transpose")


def test_raw_scores_can_be_cut_at_zero():
    made = metric.BinaryAccuracy(threshold=0)
    made.update(mx.nd.array([0, 1, 1]), mx.nd.array([-2, 0.3, 4]))
    assert made.get()[1] == 1


@pytest.mark.parametrize("make", OF_PROBABILITIES)
def test_raw_scores_are_not_taken_for_probabilities(make):
    for scores in [0.5, 3], [0.5, -1]:
        assert_refused(make, [0], [scores], "Apply softmax")
