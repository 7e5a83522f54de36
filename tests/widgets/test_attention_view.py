"""`w.attention`. Expected numbers come from NumPy, or from a network whose weights were edited."""

import copy
import gc
import json
import weakref
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
import tiny_checkpoints as tiny
from view_models import Net, data, ready

import tinyhybrid as mx
from tinyhybrid import autograd, nd, npx
from tinyhybrid import widgets as w
from tinyhybrid.gluon import nn
from tinyhybrid.gluon.model_zoo import language
from tinyhybrid.widgets._attention.panels import percent
from tinyhybrid.widgets._drawing.assets import script

IDS, OTHER = [5, 17, 200, 17, 9], [8, 17, 31, 4, 9]
HOSTILE = '<script>alert(1)</script>&"\n\u202e卷'


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=2e-4, atol=1e-6)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def array(*rows):
    return mx.np.array(rows, dtype="int64")


def after(model, ids):
    return softmax(model(array(ids)).asnumpy()[0, -1])


def used_fully(report):
    json.dumps(report.to_dict())
    report._payload()
    return "".join(ElementTree.fromstring(report._picture()).itertext())


@pytest.fixture(params=["gpt2", "qwen3"])
def model(request, tmp_path):
    return language.from_pretrained(tiny.write(tmp_path, request.param))


@pytest.fixture
def gpt():
    tokenizer = language.CharacterTokenizer("abc " + HOSTILE)
    made = ready(language.GPT2(tokenizer.get_vocab_size(), 40, 8, layers=2, heads=2))
    made.tokenizer = tokenizer
    return made


def test_the_weights_are_those_that_the_layers_use(model):
    seen = {}
    attention = model.layers[1].attention
    attention.value.register_forward_hook(lambda _, x, y: seen.update(values=y.asnumpy()))
    attention.output.register_forward_hook(lambda _, x, y: seen.update(mixed=x[0].asnumpy()))
    expected = after(model, IDS)
    report = w.attention(model, IDS)
    values = seen["values"].reshape(5, attention.num_kv_heads, -1)
    for head in range(4):
        weights = report.weights(layer=1, head=head)
        assert weights.shape == (5, 5) and not np.triu(weights, 1).any()
        own = values[:, head * attention.num_kv_heads // 4]
        close(weights @ own, seen["mixed"].reshape(5, 4, -1)[:, head])
    close(report.probabilities(), expected)
    close(w.attention(model, [IDS]).probabilities(), expected)
    close(report.probabilities(2), after(model, IDS[:3]))
    assert report.heads == [4, 4] and report.tokens == [f"#{i}" for i in IDS]
    assert report.prediction[0][0] == f"#{expected.argmax()}"
    everyone = np.stack([report.weights(layer)[:, 3, 1] for layer in (0, 1)])
    assert report.strongest(3, 1)[0][:2] == divmod(everyone.argmax(), 4)


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("lead", [(), (2,), (2, 3)])
@pytest.mark.parametrize("masking", ["none", "causal", "boolean", "additive"])
def test_the_bare_operator_in_a_block(masking, lead, hybridize):
    q, k, v = (data(*lead, n, 4, seed=i) for i, n in enumerate([3, 5, 5]))
    bias, options, more = np.zeros((3, 5)), {"scale": 0.3}, []
    if masking == "causal":
        bias, options["causal"] = np.triu(np.full((3, 5), -np.inf), 3), True
    elif masking != "none":
        bias = np.where(np.eye(3, 5), -np.inf, (masking == "additive") * np.arange(5.0))
        options["additive"] = masking == "additive"
        more = [nd.array(bias) if options["additive"] else nd.array(bias == 0, dtype="bool")]
    net = Net(lambda _, *x: nd.contrib.scaled_dot_product_attention(*x, **options))
    net.hybridize(hybridize)
    report = w.attention(net, q, k, v, *more, example=-1)
    expected = softmax(q.asnumpy() @ k.asnumpy().mT * 0.3 + bias)[(-1,) * len(lead)]
    close(report.weights(0, -1), expected)
    assert "on 3 tokens" in used_fully(report)
    silenced = report.switch_off(0, -1).output
    assert not (silenced[:, -1] if len(lead) == 2 else silenced).any()
    assert len(lead) < 2 or silenced[:, :-1].all()


def test_the_lens_is_what_a_shorter_model_predicts(model):
    shorter = copy.deepcopy(model)
    shorter.layers = shorter.layers[:1]
    report = w.attention(model, IDS)
    close(report.lens(), [after(shorter, IDS), after(model, IDS)])
    close(report.lens(1)[0], after(shorter, IDS[:2]))


def test_a_head_that_is_off_is_one_whose_output_is_not_read(model):
    report, before = w.attention(model, IDS), after(model, IDS)
    edited = copy.deepcopy(model)
    attention = edited.layers[0].attention
    attention.output.weight.data()[:, 2 * attention.head_size : 3 * attention.head_size] = 0
    close(report.switch_off(0, 2).probabilities(), after(edited, IDS))
    close(report.weights(1), w.attention(edited, IDS).weights(1))
    close(report.lens(), w.attention(edited, IDS).lens())
    assert "layer 0 head 2 is off" in used_fully(report) and "edits" in report.verdict
    written = edited.generate(IDS, 2, temperature=0, stop=[])
    assert report.step().step().tokens == [f"#{i}" for i in written]
    close(report.switch_on(0, 2).probabilities(), after(model, written))
    close(after(model, IDS), before)
    assert report.step(7).tokens[-1] == "#7" and report.edits == []


def test_a_patch_puts_in_the_other_prompts_values(model):
    report = w.attention(model, IDS)
    close(report.patch(OTHER, layer=0).probabilities(), after(model, OTHER))
    close(report.reset().patch([1, 2], layer=1, position=-1).probabilities(), after(model, [1, 2]))
    close(report.probabilities(3), after(model, IDS[:4]))

    kept, attention = [], model.layers[0].attention
    columns = np.s_[0, 3, attention.head_size : 2 * attention.head_size]

    def swap(_, inputs):
        kept.append(inputs[0][columns].copy())
        inputs[0][columns] = kept[0]

    with attention.output.register_forward_pre_hook(swap):
        model(array(OTHER))
        expected = after(model, IDS)
    assert not np.allclose(expected, after(model, IDS), 1e-3)
    close(report.reset().patch(OTHER, layer=0, head=1, position=3).probabilities(), expected)
    assert report.edits == ["layer 0 head 1 at token 3 is patched from another input"]


def test_it_follows_the_network_and_keeps_its_edits(gpt):
    report = w.attention(gpt, "abca").switch_off(0, 1).patch("cc b", layer=1, head=0)
    assert report._outdated() == ""
    gpt.layers[0].attention.value.weight.data()[:] *= -2
    assert report._outdated() == "the parameters have changed"
    fresh = w.attention(gpt, "abca").switch_off(0, 1).patch("cc b", layer=1, head=0)
    close(report.probabilities(), fresh.probabilities())
    assert report.verdict == fresh.verdict and report._outdated() == ""
    gpt.layers = gpt.layers[:1]
    close(report.probabilities(), w.attention(gpt, "abca").probabilities())
    assert report.edits == [] and "no longer fit" in str(report)


def test_it_lets_go_of_a_network_that_was_dropped():
    net = ready(language.GPT2(9, 8, 8, 1, 2))
    report = w.attention(net, [1, 2]).patch([3, 4], layer=0)
    report._outdated()
    twin = weakref.ref(report._experiment.edits[0].donor.model.twin)
    del net
    gc.collect()
    assert report._outdated() == "the network no longer exists"
    gc.collect()
    assert twin() is None
    with pytest.raises(mx.MXNetError, match="no longer exists"):
        report.weights(0)


@pytest.mark.parametrize("hybridize", [False, True])
def test_looking_changes_nothing(hybridize):
    def history(look):
        net, x = ready(language.GPT2(9, 8, 8, 1, 2, dropout=0.5)), array([1, 2, 3])
        net.hybridize(hybridize)
        cache = net.new_cache(1, 6)
        net(x, cache=cache)
        with autograd.record():
            y = net(x)
            look(net, x, cache)
        y.backward()
        arrays = [x, cache[0].keys, cache[0].length, net.tokens.weight.grad(), nd.random.uniform()]
        return [each.tolist() for each in arrays]

    def look(net, x, cache):
        used_fully(w.attention(net, x).switch_off(0, 0).patch([3, 2, 1], layer=0).step())
        cached = w.attention(net, x, cache=cache).weights(0)
        close(cached, w.attention(net, [1, 2, 3] * 2).weights(0)[:, 3:])

    assert history(look) == history(lambda *_: None)


def test_a_batch_with_padding_and_compact_weights(tmp_path):
    model = language.from_pretrained(tiny.write(tmp_path, "llama"), weights="int8")
    batch, padding = array(IDS, [0, 0, 1, 2, 3]), mx.np.array([0, 2], dtype="int64")
    report = w.attention(model, batch, padding=padding, example=1)
    close(report.weights(1)[:, 2:, 2:], w.attention(model, [1, 2, 3]).weights(1))
    assert not report.weights(1)[:, :, :2].any() and "example 1" in used_fully(report)
    assert report.step().tokens[-1] == f"#{after(model, [1, 2, 3]).argmax()}"


def test_names_go_only_on_the_axes_that_they_belong_to():
    def body(n, x, memory):
        return n.cross(n.own(x), memory)

    net = ready(Net(body, own=nn.MultiHeadAttention(4, 2), cross=nn.MultiHeadAttention(4, 1)))
    x, memory = data(1, 2, 4), data(1, 2, 4, seed=1)
    report = w.attention(net, x, memory, tokens=["le", "chat"])
    assert report.heads == [2, 1] and "up to 2 heads" in report.verdict
    assert report._on_head(0, 0, 0)["keys"] == ["le", "chat"]
    assert [report._on_head(1, 0, 0)[a] for a in ("queries", "keys")] == [["le", "chat"], ["", ""]]
    assert {layer for layer, *_ in report.strongest(0, 1)} == {0}
    named = w.attention(net, x, memory, tokens={"x1": ["the", "cat"]})
    assert named._on_head(1, 0, 0)["keys"] == ["the", "cat"]
    other = data(1, 2, 4, seed=2)
    close(report.patch(other, layer=0).output, net(other, memory).asnumpy())
    assert "move the output" in report.verdict


@pytest.mark.parametrize("ending", [lambda x: x, npx.softmax, npx.log_softmax])
@pytest.mark.parametrize("causal", [True, False])
def test_a_students_own_model_predicts_if_it_never_looks_ahead(causal, ending):
    attention, scores = nn.MultiHeadAttention(4, 2, causal=causal), nn.Dense(7, flatten=False)
    net = ready(Net(words=nn.Embedding(7, 4), attention=attention, scores=scores))
    whole = Net(lambda n, x: ending(n.net(x)), net=net)
    report = w.attention(whole, [1, 2, 3])
    used_fully(report)
    if causal:
        close(report.probabilities(), after(net, [1, 2, 3]))
    with pytest.raises(mx.MXNetError, match="no logit lens" if causal else "does not predict"):
        report.lens()


def test_each_turn_of_a_loop_is_a_layer():
    def body(n, x):
        return nd.contrib.foreach(lambda _, y: ([], n.attend(y)), nd.arange(2), x)[1]

    net, x = ready(Net(body, attend=nn.MultiHeadAttention(4, 2, in_units=4))), data(1, 3, 4)
    report = w.attention(net, x)
    close(report.weights(1), w.attention(net.attend, net.attend(x)).weights(0))
    assert not report.switch_off(1).output.any()


def test_an_edit_is_refused_if_python_would_not_see_it():
    def body(n, x):
        y = n.attend(x)
        return y / float(y.max().asscalar())

    report = w.attention(ready(Net(body, attend=nn.MultiHeadAttention(4, 2))), data(1, 3, 4))
    assert report.weights(0, 0).shape == (3, 3)
    with pytest.raises(mx.MXNetError, match="reads a value"):
        report.switch_off(0, 0)


def test_a_head_leads_to_its_node_its_source_and_its_kernel(gpt):
    graph = w.attention(gpt, "abc", layer=1).graph()
    assert graph.selected == "layers.1.attention/scaled_dot_product_attention"
    assert w.graph(gpt, array([1, 2])).selected == graph.selected
    (kernel,) = graph.kernels(graph.selected)
    assert kernel.primitive == "attention" and "def attention(" in kernel.reference
    assert graph.kernels("ids") == []


@pytest.mark.native
def test_the_kernel_that_is_named_is_the_one_that_runs():
    for dtype, name in (("float32", "attention"), ("float64", "")):
        x = data(3, 4).astype(dtype)
        graph = w.attention(nd.contrib.scaled_dot_product_attention, x, x, x).graph()
        (kernel,) = graph.kernels(graph.selected)
        assert kernel.name == name
        assert not name or "KERNEL(attention)" in kernel.code.splitlines()[kernel.line - 1]


def test_prompt_text_stays_text(gpt, tmp_path):
    report = w.attention(gpt, HOSTILE).patch(HOSTILE[::-1], layer=0)
    assert "".join(report.tokens) == HOSTILE
    shown = used_fully(report)
    assert "\\n" in shown and "\u202e" not in shown and "卷" in shown
    named = w.attention(gpt, "ab", tokens=["<script>", "</svg>"])
    assert "<script>" in used_fully(named)
    for each in (report, named):
        each.save(tmp_path / "view.html")
        assert (tmp_path / "view.html").read_text("utf-8").count("<script") == 1


def test_a_real_tokenizer_and_a_conversation(tmp_path):
    pytest.importorskip("tokenizers")
    model = language.from_pretrained(tiny.write(tmp_path, "llama", text=True))
    assert w.attention(model, "a é<end>").tokens == ["a", " ", "Ã", "©", "<end>"]
    chat = w.attention(model, [{"role": "user", "content": "hi"}])
    assert "".join(chat.tokens) == "[user]hi<end>[assistant]"


def test_what_cannot_be_shown_is_said(gpt):
    gpt.layers[0].attention.key.weight.data()[0, 0] = np.nan
    for report, words in [
        (w.attention(gpt, "a" * 41), "the model takes 40"),
        (w.attention(gpt, (1, 4)), "needs numbers"),
        (w.attention(nn.MultiHeadAttention(4, 2)), "needs numbers"),
        (w.attention(nn.Dense(2), data(2, 3)), "no attention operator"),
        (w.attention(gpt, "ab"), "NaN"),
    ]:
        assert words in report.verdict and report._status() and used_fully(report)
        with pytest.raises(mx.MXNetError):
            report.step()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net, _: w.attention(net, ""), "at least one token"),
        (lambda net, _: w.attention(net, "a" * 2000), "at most 1,024 tokens"),
        (lambda net, _: w.attention(net, "xyz"), "'x' was not in the text"),
        (lambda net, _: w.attention(net, ["a", "b"]), "one prompt"),
        (lambda net, _: w.attention(net, "ab", example=1), "example must be"),
        (lambda net, _: w.attention(net, "ab", tokens=["a"] * 3), "3 names"),
        (lambda net, _: w.attention(net, "ab", haed=1), "an argument 'haed'"),
        (lambda net, _: w.attention(net.layers[0], "ab"), "has a .tokenizer"),
        (lambda *_: w.attention(mx.sym.relu(mx.sym.var("x")), data(2)), "not a Symbol"),
        (lambda _, look: look.strongest(1, 0, count=-1), "count must be"),
        (lambda _, look: look.weights(2, 0), "layer must be a number from 0 to 1, not 2"),
        (lambda _, look: look.switch_off(0, 1.0), "head must be"),
        (lambda _, look: look.lens(40), "position must be"),
        (lambda _, look: look.patch("ab", layer=0), "has 2 tokens, and this one 40"),
        (lambda _, look: look.patch("ab", layer=0, position=5), "position must be"),
        (lambda _, look: look.step(), "the model takes 40"),
        (lambda _, look: look.step(99), "token must be"),
    ],
)
def test_a_wrong_argument_is_named_and_changes_nothing(gpt, call, message):
    look = w.attention(gpt, "abca" * 10).switch_off(1, 1)
    before = look.to_dict()
    with pytest.raises(mx.MXNetError, match=message) as raised:
        call(gpt, look)
    assert "test_attention_view.py" in str(raised.value) and look.to_dict() == before


def test_a_share_is_never_rounded_to_all_or_nothing():
    shares = [0, 1e-7, 0.00123, 0.5, 0.994, 0.9999, 1]
    assert list(map(percent, shares)) == ["0%", "<0.01%", "0.12%", "50%", "99%", "99.9%", "100%"]


def test_the_script_is_small():
    assert len(script("attention.js").encode()) < 40_000
