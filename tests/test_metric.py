import json
import math

import numpy as np
import pytest

import tinyhybrid as mx

CLASSES = [
    ([0, 1, 1], [[0.3, 0.7], [0, 1], [0.4, 0.6]]),
    ([1, 0, 0, 1, 0], [[0.8, 0.2], [0.9, 0.1], [0.6, 0.4], [0.3, 0.7], [0.2, 0.8]]),
]
NUMBERS = [([1, 2, 3], [1.5, 2, 5]), ([[1, 2], [3, 5]], [[0, 2], [1, 9]])]
THREE = [([0, 2, 1, 2], [[0.5, 0.2, 0.3], [0.1, 0.6, 0.3], [0.2, 0.7, 0.1], [0.1, 0.2, 0.7]])]
TAGS = [([[1, 0, 1], [0, 1, 1]], [[0.9, 0.6, 0.2], [0.1, 0.8, 0.7]])]
FIRST, SECOND = mx.metric, mx.gluon.metric


# The values are those of MXNet 1.9.1 and 2.0, except for the last three, which are by hand.
@pytest.mark.parametrize(
    "module, name, settings, batches, expected",
    [
        (FIRST, "acc", {}, CLASSES, 0.625),
        (FIRST, "top_k_acc", {"top_k": 2}, THREE, 1),
        (FIRST, "f1", {}, CLASSES, 0.65),
        (FIRST, "f1", {"average": "micro"}, CLASSES, 0.6666667),
        (FIRST, "mcc", {}, CLASSES, 0.08333333),
        (FIRST, "pcc", {}, THREE, 0.7),
        (FIRST, "nll_loss", {}, CLASSES, 0.738317),
        (FIRST, "perplexity", {"ignore_label": 0}, CLASSES, 1.8575058),
        (FIRST, "loss", {}, CLASSES, 0.5),
        (FIRST, "mae", {}, NUMBERS, 1.2916667),
        (FIRST, "mse", {}, NUMBERS, 3.3333333),
        (FIRST, "rmse", {}, NUMBERS, 1.7407629),
        (FIRST, "pearsonr", {}, NUMBERS, 0.9164236),
        (SECOND, "f1", {}, CLASSES, 0.6666667),
        (SECOND, "f1", {"class_type": "multiclass", "average": "macro"}, THREE, 0.7777777),
        (
            SECOND,
            "fbeta",
            {"class_type": "multilabel", "average": "macro", "beta": 2},
            TAGS,
            0.7962963,
        ),
        (SECOND, "mcc", {}, CLASSES, 0.2581989),
        (SECOND, "ce", {"from_logits": True}, [([0, 1], [[1, 2], [3, -1]])], 2.6657057),
        (SECOND, "perplexity", {}, CLASSES, 2.0924109),
        (SECOND, "mae", {}, NUMBERS, 1.2),
        (SECOND, "rmse", {}, NUMBERS, 1.7175564),
        (SECOND, "pearsonr", {}, NUMBERS, 0.8773824),
        (SECOND, "binary_accuracy", {"threshold": 0.6}, [([0, 1, 0], [0.7, 1, 0.6])], 2 / 3),
        (SECOND, "mpd", {}, [([[0, 0], [1, 1]], [[3, 4], [1, 2]])], 3),
        (SECOND, "cos_sim", {}, [([[1, 0], [1, 1]], [[3, 4], [2, 2]])], 0.8),
    ],
)
def test_values_locally_globally_and_from_a_config(module, name, settings, batches, expected):
    config = module.create(name, **settings).get_config()
    metric = module.create(json.dumps(config))
    assert metric.get_config() == config
    for _ in range(2):
        metric.reset_local()
        assert math.isnan(metric.get()[1])
        for label, pred in batches:
            metric.update(mx.nd.array(label), [mx.np.array(pred)])
        assert [metric.get()[1], metric.get_global()[1]] == pytest.approx([expected] * 2, rel=1e-6)


def test_a_composite_joins_names_functions_and_subclasses():
    class Count(FIRST.EvalMetric):
        def update(self, labels, preds):
            self.sum_metric += len(labels[0])
            self.num_inst += 1

    metric = FIRST.create(["acc", lambda label, pred: pred.max(), Count("count")])
    metric.update_dict({"y": mx.nd.array([1, 0])}, {"out": mx.nd.array([[0, 2], [0, 1]])})
    assert metric.get() == (["accuracy", "custom(<lambda>)", "count"], [0.5, 2, 2])


@pytest.mark.parametrize(
    "name, label, pred, message",
    [
        ("acc", [0, 1, 1], [[1, 0], [0, 1]], r"\(3,\).*\(2, 2\)"),
        ("mse", [1, 2], [[1, 2], [3, 4]], r"\(2,\).*\(2, 2\)"),
        ("ce", [-1], [[0.5, 0.5]], "-1 is not a class"),
        ("ce", [0], [[-3, 2]], "softmax"),
        ("f1", [2], [[0.5, 0.5]], "2 is not a class"),
    ],
)
def test_a_batch_that_does_not_fit_is_refused(name, label, pred, message):
    with pytest.raises(mx.MXNetError, match=message):
        FIRST.create(name).update(mx.nd.array(label), mx.nd.array(pred))


def test_a_composite_finds_its_members_in_its_own_generation():
    first = mx.metric.CompositeEvalMetric(["mae"])
    second = mx.gluon.metric.CompositeEvalMetric(["mae"])
    for metric in (first, second):
        metric.update(np.zeros(1), np.full(1, 4.0))
        metric.update(np.zeros(3), np.zeros(3))
    assert (first.get()[1], second.get()[1]) == ([2], [1])  # over batches, and over samples
    second.add("fbeta")
    again = mx.gluon.metric.create(second.get_config())
    assert list(map(type, again.metrics)) == [mx.gluon.metric.MAE, mx.gluon.metric.Fbeta]
    assert isinstance(mx.gluon.metric.create(["acc"]), mx.gluon.metric.CompositeEvalMetric)
