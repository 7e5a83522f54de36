"""Writing tokens: the cache, sampling, batches, text, chat and Ctrl-C."""

import copy

import numpy as np
import pytest
import tiny_checkpoints as tiny

import tinyhybrid as mx
from tinyhybrid._core.ops import put
from tinyhybrid._cpu.backend import CpuBackend
from tinyhybrid.gluon.model_zoo.language import from_pretrained
from tinyhybrid.gluon.model_zoo.language._sampling import Sampler

GREEDY = {"temperature": 0, "stop": []}


@pytest.fixture(params=["gpt2", "qwen3"])
def model(request, tmp_path):
    return from_pretrained(tiny.write(tmp_path, request.param))


@pytest.fixture
def writer(tmp_path):
    pytest.importorskip("tokenizers")
    return from_pretrained(tiny.write(tmp_path, "llama", text=True))


def without_a_cache(model, ids, count):
    for _ in range(count):
        ids = [*ids, int(model(mx.np.array([ids]))[0, -1].argmax())]
    return ids


def test_the_cache_changes_nothing_even_for_unequal_prompts_in_several_chunks(model):
    prompts = [[5], [i * i % 290 for i in range(300)], [7, 8, 9]]
    assert model.generate(prompts, 4, **GREEDY) == [without_a_cache(model, p, 4) for p in prompts]


def test_one_trace_serves_every_token_and_writes_its_cache_in_place(model, monkeypatch):
    programs, load = [], CpuBackend.load
    monkeypatch.setattr(CpuBackend, "load", lambda cpu, p: programs.append(p) or load(cpu, p))
    for prompt in [1, 2, 3], [4, 5, 6, 7]:
        model.generate(prompt, 30, **GREEDY)
    (program,) = programs
    writes = [each for each in program.instructions if each.node.op is put]
    assert len(writes) == 4 and all(each.outputs[0] == each.inputs[0] for each in writes)


def test_changed_weights_and_copies_are_followed(model):
    before, twin = model.generate([1, 2], 8, **GREEDY), copy.deepcopy(model)
    model.norm.gamma.data()[:] *= -1
    assert model.generate([1, 2], 8, **GREEDY) == without_a_cache(model, [1, 2], 8) != before
    assert twin.generate([1, 2], 8, **GREEDY) == before


def test_an_array_gives_an_array_and_a_stopped_row_repeats_its_last_id(model):
    ids = mx.np.array([[1, 2], [30, 40]], dtype="int64")
    whole = model.generate(ids, 6, **GREEDY).asnumpy()
    assert whole.shape == (2, 8) and whole.dtype == np.int64
    stop = int(whole[0, 2])
    assert model.generate(ids, 6, temperature=0, stop=[stop])[0, 2:].asnumpy().std() == 0
    assert model.generate([1, 2], 6, temperature=0, stop=[stop]) == [1, 2, stop]
    assert model.generate(ids, 0).shape == (2, 2)


def test_seeds_repeat(model):
    assert model.generate([1], 9, seed=3) == model.generate([1], 9, seed=3)
    assert model.generate([1], 9, seed=3) != model.generate([1], 9, seed=4)
    runs = [mx.random.seed(seed) or model.generate([1], 9) for seed in (0, 0, 1)]
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.parametrize(
    "settings, shares",
    [
        ((1, None, None), [1, 4, 2, 3]),
        ((0.5, None, None), [1, 16, 4, 9]),
        ((1, 2, None), [0, 4, 0, 3]),
        ((1, None, 0.75), [0, 4, 2, 3]),
        ((1, 3, 0.75), [0, 4, 0, 3]),
        ((1e-30, None, None), [0, 1, 0, 0]),
    ],
)
def test_tokens_are_drawn_in_the_right_shares(settings, shares):
    choose, logits = Sampler(*settings, seed=0), np.log([1, 4, 2, 3], dtype="float32")
    counts = np.bincount([choose(logits) for _ in range(4000)], minlength=4)
    np.testing.assert_allclose(counts / 4000, np.divide(shares, sum(shares)), rtol=0.2)


def test_a_stream_adds_up_to_the_text(writer):
    pieces = []
    text = writer.generate("né", 60, seed=1, stream=pieces.append)
    assert "né" + "".join(pieces) == text == writer.generate("né", 60, seed=1) and len(pieces) > 9
    both = writer.generate(["a", "longer"], 5, temperature=0)
    assert both == [writer.generate(each, 5, temperature=0) for each in ("a", "longer")]


def test_ctrl_c_keeps_the_text_so_far(writer, monkeypatch, capsys):
    expected, calls, choose = writer.generate("hi", 3, **GREEDY), [], Sampler.__call__

    def interrupted(sampler, logits):
        calls.append(1)
        if len(calls) > 3:
            raise KeyboardInterrupt
        return choose(sampler, logits)

    monkeypatch.setattr(Sampler, "__call__", interrupted)
    assert writer.generate("hi", 50, **GREEDY) == expected
    assert "Stopped after 3 tokens" in capsys.readouterr().err


def test_a_chat_is_laid_out_by_a_template_that_can_run_nothing(writer):
    chat = [{"role": "user", "content": "{{ 6 * 7 }}"}]
    laid_out = writer.apply_chat_template(chat)
    assert laid_out == "[user]{{ 6 * 7 }}<end>[assistant]"
    assert laid_out + writer.generate(chat, 5, **GREEDY) == writer.generate(laid_out, 5, **GREEDY)
    writer.chat_template = "{{ raise_exception.__globals__['json'] }}"
    with pytest.raises(ValueError, match="unsafe"):
        writer.generate(chat)


@pytest.mark.parametrize(
    "prompt, settings, words",
    [
        ("text", {}, "no tokenizer"),
        ([], {}, "at least one token"),
        ([1.5], {}, "token ids"),
        ([300], {}, "300 is out of range"),
        ([1], {"max_new_tokens": 600}, "600 tokens that this model takes"),
        ([1], {"temperature": -1}, "temperature"),
        ([1], {"top_p": 0}, "top_p"),
        ([1], {"top_k": 0}, "top_k"),
        ([1], {"stop": "."}, "stop must be a list of token ids"),
    ],
)
def test_bad_arguments_are_named(model, prompt, settings, words):
    with pytest.raises(mx.MXNetError, match=words):
        model.generate(prompt, **settings)
