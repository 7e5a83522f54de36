"""Adapters, and the tokenizer of single characters."""

import copy
import pickle

import numpy as np
import pytest
import tiny_checkpoints as tiny
from view_models import Net, data, ready

import tinyhybrid as mx
from tinyhybrid import autograd, gluon
from tinyhybrid.gluon import nn
from tinyhybrid.gluon.model_zoo import language

IDS = mx.np.array([[5, 17, 200, 17, 9, 3]], dtype="int64")


def close(actual, expected):
    np.testing.assert_allclose(actual.asnumpy(), np.asarray(expected), rtol=1e-4, atol=1e-4)


def values(model):
    return {name: p.data().asnumpy() for name, p in model.collect_params().items()}


def train(model, parameters, steps=12):
    trainer = gluon.Trainer(parameters, "adam", {"learning_rate": 0.03})
    losses = []
    for _ in range(steps):
        with autograd.record(train_mode=False):
            loss = gluon.loss.SoftmaxCrossEntropyLoss()(model(IDS[:, :-1]), IDS[:, 1:])
        loss.backward()
        trainer.step(1)
        losses.append(float(loss))
    return losses


@pytest.mark.parametrize(
    ("family", "weights", "hybridize", "file"),
    [
        ("gpt2", "float32", True, "a.params"),
        ("llama3", "bfloat16", False, "a.safetensors"),
        ("llama3", "int8", True, "a.params"),
    ],
)
def test_adapters_learn_alone_and_are_saved_and_merged(family, weights, hybridize, file, tmp_path):
    model, fresh = (language.from_pretrained(tiny.write(tmp_path, family), weights) for _ in "ab")
    model.hybridize(hybridize)
    start, frozen = model(IDS).asnumpy(), values(model)
    requests = {name: p.grad_req for name, p in model.collect_params().items()}
    model.generate(IDS[:, :2], 4, temperature=0)  # so that there are traces to go stale
    learning = language.add_lora(model, rank=2, layers=["key", "value", "output"])
    assert len(learning) == 2 * 7
    assert {p for p in model.collect_params().values() if p.grad_req != "null"} == {
        *learning.values()
    }
    close(model(IDS), start)
    losses = train(model, model.collect_params() if hybridize else learning)
    assert losses[-1] < losses[0] / 2
    assert all(np.array_equal(values(model)[name], old) for name, old in frozen.items())
    tuned = model(IDS).asnumpy()
    assert model.generate(IDS[:, :2], 1, temperature=0)[0, -1] == tuned[0, 1].argmax()

    language.save_lora(model, tmp_path / file)
    names = set(mx.nd.load(str(tmp_path / file)))
    assert names == {*learning, *[name[:-1] + "scale" for name in learning]}
    assert "layers.0.attention.key.lora.a" in names
    assert language.load_lora(fresh, tmp_path / file).keys() == learning.keys()
    close(fresh(IDS), tuned)
    close(pickle.loads(pickle.dumps(fresh))(IDS), tuned)

    language.merge_lora(model)
    close(model(IDS), tuned)  # although its output layer was tied to the embedding
    assert model.generate(IDS[:, :2], 1, temperature=0)[0, -1] == tuned[0, 1].argmax()
    left = model.collect_params()
    assert not any("lora" in name for name in left) and "Dense(24 ->" in repr(model)
    assert all(p.grad_req == requests.get(name, "write") for name, p in left.items())


@pytest.mark.parametrize("compact", ["never", "before", "after"])
def test_a_layer_computes_with_its_weight_plus_the_product(compact):
    net, x = ready(Net(inner=nn.Dense(3, "tanh", in_units=8))), data(5, 2, 4)
    if compact == "before":
        nn.compact(net, "int8")
    language.add_lora(net, rank=2, alpha=3, layers="inner")
    if compact == "after":
        nn.compact(net, "int8")
    layer = net.inner
    layer.lora.b.set_data(data(3, 2))
    weight = (layer.weight.data() if compact == "never" else layer.widened()).asnumpy()
    weight = weight + 1.5 * layer.lora.b.data().asnumpy() @ layer.lora.a.data().asnumpy()
    expected = np.tanh(x.asnumpy().reshape(5, 8) @ weight.T)
    close(net(x), expected)
    language.merge_lora(net)
    close(net(x), expected)
    close(layer.weight.data(), weight)


def test_loading_again_switches_the_adapters_in_place(tmp_path):
    model = ready(language.GPT2(300, 8, 8, 1, 2))
    start, learning = model(IDS).asnumpy(), language.add_lora(model)
    language.save_lora(model, tmp_path / "none.params")
    train(model, learning, 2)
    assert not np.allclose(model(IDS).asnumpy(), start)
    assert list(language.load_lora(model, tmp_path / "none.params").values()) == [
        *learning.values()
    ]
    close(model(IDS), start)


def test_what_does_not_fit_is_refused_and_changes_nothing(tmp_path):
    model, path = ready(language.GPT2(300, 8, 8, 1, 2)), tmp_path / "other.params"
    adapted = copy.deepcopy(model)
    language.add_lora(adapted)

    def load(*sizes):
        other = ready(language.GPT2(300, 8, *sizes, 2))
        language.add_lora(other)
        language.save_lora(other, path)
        language.load_lora(model, path)

    before = repr(model), [p.grad_req for p in model.collect_params().values()]
    for call, message in [
        (lambda: language.add_lora(model, 0), "rank"),
        (lambda: language.add_lora(model, alpha=0), "alpha"),
        (lambda: language.add_lora(model, layers=["query", "q_proj"]), "(?s)'q_proj'.*query, key"),
        (lambda: language.add_lora(language.GPT2(9, 8, 8, 1, 2)), "no weights yet"),
        (lambda: language.add_lora(adapted), "adapters already"),
        (lambda: language.merge_lora(model), "no adapters"),
        (lambda: language.save_lora(path, model), "first argument is the model"),
        (lambda: load(16, 1), r"shape \(8, 16\)"),
        (lambda: load(8, 2), "layers.1"),
        (lambda: (model.save_parameters(path), language.load_lora(model, path)), "no adapters"),
    ]:
        with pytest.raises(mx.MXNetError, match=message):
            call()
    assert (repr(model), [p.grad_req for p in model.collect_params().values()]) == before


def test_a_tokenizer_of_characters_serves_generate():
    model = ready(language.GPT2(4, 8, 8, 1, 2))
    model.tokenizer = language.CharacterTokenizer("a cab")
    assert model.tokenizer.encode("b a").ids == [2, 0, 1]
    ids = model.generate([2, 0, 1], 4, seed=0)
    assert model.generate("b a", 4, seed=0) == "".join(" abc"[i] for i in ids)
    with pytest.raises(mx.MXNetError, match="no token -1"):
        model.tokenizer.decode([-1])
