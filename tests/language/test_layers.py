"""The layers of transformers, against PyTorch's or against their formulas."""

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid.gluon import nn


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, "float32")


def like_torch(ours, theirs, *arrays):
    """Results and gradients, eager and hybridized."""
    torch = pytest.importorskip("torch")
    tensors = [torch.tensor(each, requires_grad=True) for each in arrays]
    expected = theirs(torch.nn.functional, torch, *tensors)
    head = normal(*expected.shape)
    expected.backward(torch.tensor(head))
    net = ours if isinstance(ours, nn.HybridBlock) else nn.HybridLambda(lambda F, *x: ours(*x))
    net.initialize()
    for hybrid in False, True:
        net.hybridize(hybrid)
        inputs = list(map(mx.np.array, arrays))
        for x in inputs:
            x.attach_grad()
        with mx.autograd.record():
            y = net(*inputs)
        y.backward(mx.np.array(head))
        pairs = zip(
            [y, *[x.grad for x in inputs]], [expected, *[t.grad for t in tensors]], strict=True
        )
        for got, wanted in pairs:
            np.testing.assert_allclose(got.asnumpy(), wanted.detach().numpy(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("kind", ["plain", "causal", "mask", "additive"])
def test_attention_with_grouped_keys(kind):
    mask = {"mask": normal(2, 1, 70, 70) > 0, "additive": normal(70, 70)}.get(kind)
    ours = None if mask is None else mx.np.array(mask, dtype=mask.dtype)
    options = {"causal": kind == "causal", "additive": kind == "additive"}
    like_torch(
        lambda *x: mx.npx.scaled_dot_product_attention(*x, ours, **options),
        lambda F, torch, *x: F.scaled_dot_product_attention(
            *x, None if mask is None else torch.tensor(mask), 0, kind == "causal", enable_gqa=True
        ),
        normal(2, 6, 70, 8),
        normal(2, 2, 70, 8) * 2,
        normal(2, 2, 70, 5),
    )


@pytest.mark.parametrize(
    "ours, theirs",
    [
        (nn.GELU("tanh"), lambda F, _, x: F.gelu(x, approximate="tanh")),
        (nn.RMSNorm(0.1), lambda F, _, x: F.rms_norm(x, [7], eps=0.1)),
        (lambda x: mx.npx.logsumexp(x, axis=1), lambda F, _, x: x.logsumexp(1)),
        (nn.Upsample(3), lambda F, _, x: F.interpolate(x, scale_factor=3)),
        (nn.Upsample(size=(9, 4)), lambda F, _, x: F.interpolate(x, (9, 4))),
        (nn.Upsample(2, "bilinear"), lambda F, _, x: F.interpolate(x, None, 2, "bilinear")),
        (
            nn.Upsample(None, "bilinear", True, 8),
            lambda F, _, x: F.interpolate(x, 8, None, "bilinear", True),
        ),
    ],
)
def test_small_layers(ours, theirs):
    like_torch(ours, theirs, normal(2, 3, 5, 7) * 9)


@pytest.mark.parametrize("smoothing", [0, 0.2])
def test_cross_entropy_leaves_out_ignored_labels(smoothing):
    labels = np.array([[1, -100, 3], [-100, -100, -100], [0, 4, 4]])
    loss = mx.gluon.loss.SoftmaxCrossEntropyLoss(ignore_index=-100, label_smoothing=smoothing)
    ours = mx.np.array(labels, dtype="int64")

    def theirs(F, torch, x):
        each = F.cross_entropy(
            x.mT, torch.tensor(labels), reduction="none", label_smoothing=smoothing
        )
        return each.sum(1) / torch.tensor([2, 1, 3])

    like_torch(lambda x: loss(x, ours), theirs, normal(3, 3, 5))


def test_smoothing_is_the_same_for_one_hot_labels():
    make, scores = mx.gluon.loss.SoftmaxCrossEntropyLoss, mx.nd.array(normal(2, 3))
    dense = make(sparse_label=False, label_smoothing=0.1)(scores, mx.nd.eye(2, 3))
    sparse = make(label_smoothing=0.1)(scores, mx.nd.array([0, 1]))
    np.testing.assert_allclose(dense.asnumpy(), sparse.asnumpy(), rtol=1e-6)


def test_extremes():
    big = mx.np.array([[3e38, -3e38], [-np.inf, -np.inf], [np.inf, 0]])
    assert mx.npx.logsumexp(big, axis=1).tolist() == [np.float32(3e38), -np.inf, np.inf]
    assert mx.npx.rms_norm(big[:1], mx.np.ones(2)).tolist() == [[1, -1]]
    assert nn.GELU("tanh")(big[:1]).tolist() == [[np.float32(3e38), 0]]


@pytest.mark.parametrize("dropout", [0, 1e-9])  # which takes the way that stores the scores
def test_what_is_hidden_does_not_reach_the_result(dropout):
    q, k, v = (mx.np.array(normal(1, 20, 4) * n) for n in (1, 2, 3))
    with mx.autograd.train_mode():
        clean = mx.npx.scaled_dot_product_attention(q, k, v, causal=True, dropout=dropout)
        k[0, 18], v[0, 17] = np.nan, np.inf
        y = mx.npx.scaled_dot_product_attention(q, k, v, causal=True, dropout=dropout)
    np.testing.assert_allclose(y.asnumpy()[0, :17], clean.asnumpy()[0, :17], atol=1e-5)
    assert not np.isfinite(y.asnumpy()[0, 17:]).any()


@pytest.mark.parametrize("module", [mx.np, mx.nd])
def test_multi_head_attention_with_memory_and_padding(module):
    torch = pytest.importorskip("torch")
    x, memory, real = normal(2, 3, 8), normal(2, 5, 8), np.arange(5) < [[5], [2]]
    layer, theirs = nn.MultiHeadAttention(8, 2), torch.nn.MultiheadAttention(8, 2, batch_first=True)
    layer.initialize(mx.init.Normal(0.5))
    masks = {"key_mask": module.array(real, dtype=bool), "mask": module.ones((3, 5), dtype=bool)}
    y = layer(module.array(x), module.array(memory), **masks)
    *inner, outer = (
        torch.tensor(each.weight.data().asnumpy()) for each in layer._children.values()
    )
    theirs.in_proj_weight.data, theirs.out_proj.weight.data = torch.cat(inner), outer
    expected, _ = theirs(*map(torch.tensor, (x, memory, memory, ~real)))
    np.testing.assert_allclose(y.asnumpy(), expected.detach().numpy(), atol=1e-5)


def test_a_hybridized_layer_with_a_cache_goes_on_where_it_was():
    layer = nn.MultiHeadAttention(8, 2, num_kv_heads=1, causal=True, rotary=nn.RotaryEmbedding())
    layer.initialize(mx.init.Normal(0.5))
    x = mx.np.array(normal(2, 6, 8))
    whole, cache = layer(x), layer.new_cache(2, 6)
    layer.hybridize()
    parts = [layer(x[:, start : start + 2], cache=cache) for start in (0, 2, 4)]
    np.testing.assert_allclose(mx.np.concatenate(parts, 1).asnumpy(), whole.asnumpy(), atol=1e-5)
    with pytest.raises(IndexError, match="the cache is full"):
        layer(x[:, :2], cache=cache)
    assert cache.length == 6


def test_a_write_that_reads_the_old_numbers_is_made_once_even_if_the_call_fails():
    def forward(F, counts, index, wrong):
        counts[index] = counts.sum() + 1
        return (counts * 1)[wrong]

    net, counts, zero = nn.HybridLambda(forward), mx.np.zeros(3), mx.np.zeros(1)
    net.hybridize()
    net(counts, zero, zero + 0)
    with pytest.raises(IndexError):
        net(counts, zero, zero + 9)
    assert counts.tolist() == [2, 0, 0]


def test_masks_that_could_be_misread_are_refused():
    x = mx.np.ones((2, 2, 3, 4))
    with pytest.raises(TypeError, match="additive=True"):
        mx.npx.scaled_dot_product_attention(x, x, x, mx.np.ones((3, 3)))
    with pytest.raises(ValueError, match="an axis for the heads"):
        mx.npx.scaled_dot_product_attention(x, x, x, mx.np.ones((2, 3, 3), dtype=bool))


@pytest.mark.parametrize("storage, error", [("bfloat16", 2**-8), ("int8", 1 / 254)])
def test_compact_layers_compute_with_the_nearest_weights_and_pass_gradients(storage, error):
    net, x = nn.HybridSequential(), mx.np.array(normal(9, 2, 20))
    net.add(nn.Dense(7, "tanh", bias_initializer="ones"))
    net.initialize()

    def run():
        x.attach_grad()
        with mx.autograd.record():
            y = net(x)
        y.backward()
        return np.hstack([y.asnumpy(), x.grad.asnumpy().reshape(9, -1)])

    net.hybridize()
    exact, weight = run(), net[0].weight.data().asnumpy()
    nn.compact(net, storage)
    stored = net[0].widened().asnumpy()
    assert 0 < np.abs(stored - weight).max() <= error * np.abs(weight).max()
    np.testing.assert_allclose(run(), exact, atol=0.01)
    np.testing.assert_allclose(
        run()[:, :7], np.tanh(x.asnumpy().reshape(9, -1) @ stored.T + 1), atol=1e-5
    )
    with pytest.raises(ValueError, match="float32 only"):
        net.cast("float16")


def test_a_subclass_replaces_the_step_between_splitting_and_merging_heads():
    calls = []

    class OwnValue(nn.MultiHeadAttention):
        def attend(self, q, k, v, mask, causal):
            calls.append((q.shape, mask, causal))
            return v

    layer, x = OwnValue(6, 2, causal=True), mx.np.array(normal(1, 4, 5))
    layer.initialize()
    np.testing.assert_array_equal(layer(x).asnumpy(), layer.output(layer.value(x)).asnumpy())
    assert calls == [((1, 2, 4, 3), None, True)]
