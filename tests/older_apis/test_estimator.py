import os

import pytest
from older_apis.programs import estimator_of

import tinyhybrid as mx


def test_a_resumed_run_does_not_replace_a_better_model():
    api, estimator, data = estimator_of(mx)
    for epochs, rate in (2, 0.2), (3, 1e4):
        loss = estimator.val_metrics[1]
        saving = api.CheckpointHandler(
            "saved", monitor=loss, save_best=True, resume_from_checkpoint=True
        )

        class Rate(api.EpochBegin):
            def epoch_begin(self, estimator, rate=rate):
                estimator.trainer.set_learning_rate(rate)

        estimator.fit(data, data, epochs, [saving, Rate()])
    best, latest = (mx.nd.load(f"saved/model-{x}.params") for x in ("best", "epoch1batch4"))
    assert best["0.weight"].tolist() == latest["0.weight"].tolist()
    assert os.path.exists("saved/model-epoch2batch6.params")
    with pytest.raises(ValueError, match="has reached the max_epoch of 3"):
        estimator.fit(data, data, 3, saving)


def test_the_limit_of_a_stopping_handler_holds():
    api, estimator, data = estimator_of(mx)
    estimator.fit(data, epochs=5, event_handlers=api.StoppingHandler(max_batch=3))
    assert estimator.trainer.optimizer.num_update == 3


def test_training_stops_early_once_the_loss_is_nan():
    api, estimator, data = estimator_of(mx)
    estimator.trainer.set_learning_rate(float("nan"))
    stopping = api.EarlyStoppingHandler(estimator.train_metrics[1], patience=2)
    estimator.fit(data, epochs=9, event_handlers=stopping)
    assert stopping.stopped_epoch == 1


def test_a_new_network_is_initialised_and_metrics_may_go_by_their_older_name():
    api, _, data = estimator_of(mx)
    net, loss = mx.gluon.nn.Dense(3), mx.gluon.loss.SoftmaxCELoss()
    with pytest.warns(UserWarning, match="no trainer"):
        estimator = api.Estimator(net, loss, metrics=mx.metric.create(["acc"]), initializer="ones")
    estimator.evaluate(data)
    assert net.weight.data().tolist() == [[1] * 4] * 3
    assert [each.name for each in estimator.val_metrics] == ["validation accuracy"]
    with pytest.raises(ValueError, match="either epochs or batches"):
        estimator.fit(data)
    with pytest.raises(ValueError, match="no batch"):
        estimator.fit(iter(data), batches=9)
