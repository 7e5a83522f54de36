"""Checkpoints load to transformers' numbers, or are refused by name."""

import json

import numpy as np
import pytest
import tiny_checkpoints as tiny
from language.record import IDS, RECORD

import tinyhybrid as mx
from tinyhybrid._files.arrays import save_arrays
from tinyhybrid.gluon.model_zoo.language import from_pretrained


def logits(model, **options):
    return model(mx.np.array(IDS, dtype="int64"), **options).asnumpy()


@pytest.mark.parametrize("family", tiny.CONFIGS)
def test_logits_and_greedy_text_are_those_of_transformers(tmp_path, family):
    model = from_pretrained(tiny.write(tmp_path, family))
    recorded = json.loads(RECORD.read_text())[family]
    for hybrid in False, True:
        model.hybridize(hybrid)
        np.testing.assert_allclose(logits(model)[0, ::23, ::20], recorded["logits"], atol=1e-4)
    assert model.generate(IDS[0][:9], 20, temperature=0) == recorded["greedy"]


@pytest.mark.parametrize("family", ["gpt2", "llama3"])
@pytest.mark.parametrize("storage, size", [("bfloat16", 2), ("int8", 1)])
def test_narrow_weights_are_those_that_compact_makes(tmp_path, family, storage, size):
    whole, model = from_pretrained(tiny.write(tmp_path, family)), from_pretrained(tmp_path, storage)
    exact = logits(whole)
    mx.gluon.nn.compact(whole, storage)
    np.testing.assert_array_equal(logits(model), logits(whole))
    assert 0 < np.abs(logits(model) - exact).mean() < 0.03 * exact.std()
    assert model.output.codes is model.tokens.codes
    assert model.output.codes.data().asnumpy().itemsize == size


def test_shards_and_names_without_a_prefix_give_the_same(tmp_path):
    expected = logits(from_pretrained(tiny.write(tmp_path, "gpt2")))
    arrays = tiny.weights(tiny.CONFIGS["gpt2"])
    arrays = {name.removeprefix("transformer."): each for name, each in arrays.items()}
    arrays |= {"h.0.attn.bias": np.ones((1, 1, 9, 9), bool), "lm_head.weight": arrays["wte.weight"]}
    files = {name: f"part-{i % 3}.safetensors" for i, name in enumerate(arrays)}
    for file in set(files.values()):
        save_arrays(tmp_path / file, {k: each for k, each in arrays.items() if files[k] == file})
    (tmp_path / "model.safetensors").unlink()
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": files}), "utf-16")
    model = from_pretrained(str(tmp_path))
    np.testing.assert_array_equal(logits(model), expected)
    assert model.output.weight is model.tokens.weight

    (tmp_path / "part-1.safetensors").unlink()
    with pytest.raises(FileNotFoundError, match=r"has no part-1\.safetensors"):
        from_pretrained(tmp_path)
    index.write_text(json.dumps({"weight_map": {"wte.weight": "../part-0.safetensors"}}))
    with pytest.raises(ValueError, match="in its own folder"):
        from_pretrained(tmp_path)


def test_an_output_matrix_of_its_own_is_used_even_if_the_settings_say_tied(tmp_path):
    expected = logits(from_pretrained(tiny.write(tmp_path, "llama")))
    model = from_pretrained(tiny.write(tmp_path, "llama", tie_word_embeddings=True))
    np.testing.assert_array_equal(logits(model), expected)


@pytest.mark.parametrize(
    "family, changes, words",
    [
        ("llama", {"model_type": "mistral"}, 'model_type is "mistral"'),
        ("llama", {"rope_scaling": {"type": "yarn"}}, 'rope_scaling.type is "yarn"'),
        ("llama", {"rope_parameters": {"rope_type": "dynamic"}}, "dynamic"),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ("llama", {"hidden_act": "relu"}, "hidden_act"),
        ("llama", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("llama", {"hidden_size": "24"}, "hidden_size"),
        ("llama", {"num_hidden_layers": 10**9}, "num_hidden_layers"),
        ("llama", {"num_hidden_layers": 3}, "lacks the array layers.2"),
        ("llama", {"num_hidden_layers": 1}, "no place for layers.1"),
        ("llama", {"intermediate_size": 41}, r"gate_proj.weight has shape \(40, 24\)"),
        ("qwen3", {"use_sliding_window": True}, "use_sliding_window"),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(tmp_path, family, changes, words):
    with pytest.raises(mx.MXNetError, match=words):
        from_pretrained(tiny.write(tmp_path, family, **changes))


def test_missing_and_damaged_files_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="is not a folder"):
        from_pretrained(tmp_path / "nothing")
    with pytest.raises(FileNotFoundError, match=r"has no config\.json"):
        from_pretrained(tmp_path)
    file = tiny.write(tmp_path, "gpt2") / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-10])
    with pytest.raises(ValueError, match=r"model\.safetensors: it is cut short"):
        from_pretrained(tmp_path)
    file.rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(FileNotFoundError, match=r"has no model\.safetensors"):
        from_pretrained(tmp_path)


def test_a_loaded_model_learns_and_can_be_saved(tmp_path):
    model, ids = from_pretrained(tiny.write(tmp_path, "qwen3")), mx.np.array(IDS, dtype="int64")
    trainer = mx.gluon.Trainer(model.collect_params(), "adam", {"learning_rate": 0.01})
    losses = []
    for _ in range(10):
        with mx.autograd.record():
            loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()(model(ids[:, :-1]), ids[:, 1:])
        loss.backward()
        trainer.step(1)
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2
    mx.gluon.nn.compact(model, "int8")
    model.save_parameters(tmp_path / "tuned.params")
    again = from_pretrained(tmp_path, "int8")
    again.load_parameters(tmp_path / "tuned.params")
    np.testing.assert_array_equal(logits(again), logits(model))
