"""A setting, a changed gradient and a sampler's place all count, or are refused."""

import json

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import autograd, gluon
from tinyhybrid.gluon.data import DataLoader, ShardSampler


def test_a_rate_that_the_scheduler_would_override_is_refused():
    optimizer = mx.optimizer.SGD(learning_rate=0.5, lr_scheduler=mx.lr_scheduler.FactorScheduler(9))
    with pytest.raises(mx.MXNetError, match=r"(?s)lr would be ignored.*base_lr"):
        optimizer.lr = 0.25
    assert optimizer.learning_rate == optimizer.lr == 0.5
    optimizer.lr_scheduler = None
    optimizer.lr = 0.25
    assert optimizer.learning_rate == 0.25


@pytest.mark.parametrize("finish", ["step", "update"])
def test_gradients_that_were_added_up_and_changed_are_not_added_again(finish):
    devices, weight = [mx.cpu(0), mx.cpu(1)], gluon.Parameter("w", shape=(1,), init="zeros")
    weight.initialize(ctx=devices)
    trainer = gluon.Trainer([weight], "sgd", {"learning_rate": 1})

    def backward():
        with autograd.record():
            losses = [3 * each for each in weight.list_data()]
        autograd.backward(losses)

    for done in range(1, 3):
        backward()
        trainer.allreduce_grads()
        for grad in weight.list_grad():
            grad *= 0.5
        trainer.allreduce_grads()
        getattr(trainer, finish)(1)
        assert [each.item() for each in weight.list_data()] == [-3 * done] * 2
    backward()
    trainer.allreduce_grads()  # and then this batch is skipped
    backward()
    trainer.step(1)
    assert [each.item() for each in weight.list_data()] == [-12] * 2
    with pytest.raises(UserWarning, match="no gradient since"):
        trainer.step(1)


def epoch_of(source):
    if isinstance(source, DataLoader):
        return [batch.tolist() for batch in source]
    source.reset()
    return [batch.data[0].tolist() for batch in source]


@pytest.mark.parametrize("made_first", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda x: DataLoader(x, 4, shuffle=True, last_batch="rollover"),
        lambda x: DataLoader(x, 2, sampler=ShardSampler(len(x), 2, 1), last_batch="rollover"),
        lambda x: mx.io.NDArrayIter(x, batch_size=4, last_batch_handle="roll_over"),
    ],
)
def test_a_resumed_run_gets_the_batches_of_the_unbroken_one(make, made_first):
    def sources():
        return [make(np.arange(size, dtype="float32")) for size in (11, 7, 7)]

    unbroken = sources()
    for source in [*unbroken, unbroken[2]]:
        epoch_of(source)
    saved = json.dumps(mx.random.get_state())
    expected = [epoch_of(source) for source in unbroken * 2]
    resumed = sources() if made_first else None
    mx.random.set_state(json.loads(saved))
    resumed = resumed or sources()
    assert [epoch_of(source) for source in resumed * 2] == expected


def test_an_epoch_that_is_set_after_resuming_counts():
    sampler = ShardSampler(8, 1, 0)
    first, saved = list(sampler), mx.random.get_state()
    mx.random.set_state(saved)
    sampler.epoch = 0
    assert list(sampler) == first
