"""Where a module does better than MXNet's, and what it says about mistakes."""

import numpy as np
import pytest
from older_apis.programs import RATES, batches, by_name, numbers, perceptron

import tinyhybrid as mx


def ready(net=None, **options):
    module = mx.mod.Module(perceptron(mx) if net is None else net, **options)
    module.bind(batches(mx).provide_data, batches(mx).provide_label)
    module.init_params(by_name(mx))
    return module


def values(module):
    return {name: array.tolist() for name, array in module.get_params()[0].items()}


@pytest.mark.parametrize("size", [7, 10, 32])
def test_padding_counts_in_no_score(size):
    module, x = ready(), numbers(24, 4)
    chances = module.predict(x).asnumpy()[np.arange(24), x[:, :3].argmax(1)]
    assert module.score(batches(mx, size), "ce")[0][1] == pytest.approx(-np.log(chances).mean())


def test_an_array_is_predicted_as_an_iterator_is():
    module = ready(perceptron(mx, normalized=True))
    assert module.predict(numbers(24, 4)).tolist() == module.predict(batches(mx, 24)).tolist()


def test_predictions_have_all_the_rows_of_each_sample_and_no_others():
    module = mx.mod.Module(mx.sym.var("data").reshape(-1, 1), label_names=None)
    module.bind([("data", (10, 4))], for_training=False)
    module.init_params()
    assert module.predict(batches(mx, 10)).tolist() == numbers(24, 4).reshape(-1, 1).tolist()
    rolling = batches(mx, 10, last_batch_handle="roll_over")
    assert [len(module.predict(rolling)) for _ in range(2)] == [80, 80]


def test_a_resumed_adam_takes_the_steps_of_the_unbroken_one():
    unbroken, settings = ready(), {"optimizer": "adam", "optimizer_params": RATES}
    saving = mx.callback.module_checkpoint(unbroken, "net", save_optimizer_states=True)
    unbroken.fit(batches(mx), epoch_end_callback=saving, num_epoch=2, **settings)
    resumed = mx.mod.Module.load("net", 1, load_optimizer_states=True)
    resumed.fit(batches(mx), begin_epoch=1, num_epoch=2, **settings)
    assert values(resumed) == values(unbroken)


@pytest.mark.parametrize("saved, given", [(True, True), (True, False), (False, True)])
def test_loading_states_keeps_the_present_schedule(saved, given):
    def module(factor):
        schedule = mx.lr_scheduler.FactorScheduler(1, factor) if factor else None
        made = ready()
        made.init_optimizer(optimizer_params={"learning_rate": 0.5, "lr_scheduler": schedule})
        return made

    module(saved and 0.1).save_optimizer_states("states")
    later = module(given and 0.5)
    later.load_optimizer_states("states")
    later.fit(batches(mx), num_epoch=1)
    assert later._trainer.learning_rate == (0.125 if given else 0.5)


def test_a_factor_on_a_variable_holds_for_an_optimiser_that_is_made_too():
    weight = mx.sym.var("w_weight", lr_mult=0)
    net = mx.sym.FullyConnected(mx.sym.var("data"), weight, num_hidden=3, name="fc")
    module = ready(mx.sym.SoftmaxOutput(net, name="softmax"))
    before = values(module)
    module.fit(batches(mx), optimizer=mx.optimizer.SGD(rescale_grad=1 / 8), num_epoch=1)
    assert [values(module)[x] == before[x] for x in ("w_weight", "fc_bias")] == [True, False]


def test_binding_again_or_a_refused_value_loses_no_parameter():
    module = ready()
    before = values(module)
    module.bind([("data", (2, 4))], for_training=False, force_rebind=True)
    args = {name: array * 0 for name, array in module.get_params()[0].items()}
    with pytest.raises(ValueError, match="'fc2_bias' has the shape"):
        module.set_params({**args, "fc2_bias": mx.nd.ones(9)}, {})
    with pytest.raises(ValueError, match="need 'fc1_weight' to have the shape"):
        module.predict(numbers(2, 5))
    assert values(module) == before and module.predict(numbers(3, 4)).shape == (3, 3)


def test_a_block_can_be_trained_as_a_module():
    net = mx.gluon.nn.Dense(3)
    module = mx.mod.Module(mx.sym.SoftmaxOutput(net(mx.sym.var("data")), name="softmax"))
    module.fit(batches(mx), optimizer_params={"learning_rate": 2}, num_epoch=20)
    assert module.score(batches(mx), "acc")[0][1] > 0.9


def test_a_model_learns_from_plain_arrays():
    x = numbers(40, 4)
    y, settings = x[:, :3].argmax(1), {"learning_rate": 1, "initializer": by_name(mx)}
    model = mx.model.FeedForward.create(perceptron(mx), x, y, num_epoch=40, **settings)
    outputs, data, _ = model.predict(mx.io.NDArrayIter(x, y, 16), return_data=True)
    assert (outputs.argmax(1) == y).mean() > 0.9 and data.tolist() == x.tolist()


def spent():
    data = batches(mx)
    list(data)
    return data


def without_labels():
    module = ready()
    module.forward_backward(batches(mx).next())
    module.forward_backward(mx.io.DataBatch([mx.nd.ones((8, 4))]))


@pytest.mark.parametrize(
    "mistake, message",
    [
        (lambda: mx.mod.Module(mx.gluon.nn.Dense(1)), "needs a Symbol"),
        (lambda: mx.mod.Module(perceptron(mx), ["x"]), "no variable 'x'"),
        (lambda: mx.mod.Module(perceptron(mx)).predict(batches(mx)), r"bind\(\)"),
        (lambda: mx.mod.Module(perceptron(mx)).bind((8, 4)), "a list such as"),
        (
            lambda: mx.mod.Module(perceptron(mx)).fit(batches(mx, data_name="x"), num_epoch=1),
            "data_names",
        ),
        (
            lambda: mx.mod.Module(perceptron(mx)).fit(batches(mx, label_name="y"), num_epoch=1),
            "label_names",
        ),
        (lambda: ready().update(), r"init_optimizer\(\)"),
        (lambda: ready().fit(batches(mx)), "num_epoch"),
        (lambda: ready().fit(numbers(8, 4), num_epoch=1), "NDArrayIter"),
        (lambda: ready().fit(spent(), num_epoch=1), r"reset\(\)"),
        (lambda: ready().set_params({}, {}), "no value for 'fc1_weight'"),
        (lambda: ready().set_params({"w": mx.nd.ones(1)}, {}, allow_missing=True), "has no 'w'"),
        (lambda: ready().get_input_grads(), "inputs_need_grad"),
        (without_labels, "no labels for 'softmax_label'"),
        (lambda: mx.rnn.LSTMCell(2).pack_weights({}), "no 'lstm_i2h_i_weight'"),
        (lambda: mx.rnn.BucketSentenceIter([[1], [2]], 4), "no bucket has the 4"),
        (lambda: mx.rnn.encode_sentences([["a"]], {"b": 0}), "has no 'a'"),
    ],
)
def test_a_mistake_is_named_with_its_line(mistake, message):
    with pytest.raises(mx.MXNetError, match=message) as caught:
        mistake()
    assert "test_modules.py" in str(caught.value)


def test_an_unknown_word_gets_a_number_of_its_own():
    coded, _ = mx.rnn.encode_sentences([["a", "x", "y"]], {"a": 0, "b": 1}, unknown_token="?")
    assert coded == [[0, 2, 2]]


def test_fused_and_unfused_cells_share_a_checkpoint():
    fused, outputs = mx.rnn.FusedRNNCell(3, 2, bidirectional=True), []
    args = None
    for cell in fused, fused.unfuse():
        net = cell.unroll(3, mx.sym.var("data"), merge_outputs=True)[0]
        module = mx.mod.Module(net, label_names=None)
        module.bind([("data", (2, 3, 4))], for_training=False)
        module.init_params(by_name(mx), args and cell.pack_weights(args))
        args = cell.unpack_weights(module.get_params()[0])
        outputs.append(module.predict(numbers(2, 3, 4)).asnumpy())
    np.testing.assert_allclose(*outputs, atol=1e-6)
