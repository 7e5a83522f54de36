"""Each rule of the table gives PyTorch's values and gradients, at kinks and ties too."""

import pytest
import torch
import torch.nn.functional as F
from like_torch import Code, assert_same

import tinyhybrid as mx
from tinyhybrid import autograd, gluon

#: `x` and `y` are (2, 4, 5, 6), `p` is in (0, 1), `k` has whole numbers, and `i` is (2, 5, 6).
CASES = """
*[f(p) for f in (t.exp, t.expm1, t.log, t.log1p, t.log2, t.log10, t.exp2, t.sqrt, t.rsqrt, t.erf)]
*[f(p) for f in (t.sin, t.cos, t.tan, t.sinh, t.cosh, t.tanh, t.asin, t.acos, t.atan, t.atanh)]
p.reciprocal(), p.lgamma(), p.erfinv(), x.asinh(), (p + 1).acosh(), x.sigmoid(), i.sqrt()
x.floor(), x.ceil(), x.trunc(), (k / 2).round(), k.abs(), -x, k.sign(), x.square(), i.floor()
x.isnan(), (1 / k).isinf().sum(), x.isfinite(), ~(x > 0), ~i, k.logical_not()
x + y, t.add(x, y, alpha=2), x - 1, 1 - x, x * y[0], x / (p + 1), 2 / (p + 1), i / 2, i * 0.5
i + x[:, 0], x.double() + y, x + y.double().sum(), i * 2, (x > 0) + 1, (x > 0) * (y > 0)
x.detach() // 0.7, x % 0.7, x.fmod(0.7), (i - 2) // 2, (i - 2) % 3
t.div(i - 2, 2, rounding_mode="trunc")
p**2, p**x, 2**x, i**2, x.lerp(y, 0.3), x.addcmul(y, p, value=2), t.atan2(x, y)
t.maximum(k, k.flip(0)), t.minimum(k, k.flip(1)), t.max(x, y), t.min(x, y)
k == 1, k != 1, k < 1, k <= 1, k > y, k >= 1, (x > 0) & (y > 0), (x > 0) | (y > 0), i ^ 1, i & 2
k.clamp(-1, 2), k.clamp(min=0), k.clamp_max(1), x.clamp(y, y + 1), k.clip(0, 1)
t.where(x > 0, x, 0.0), t.where(x > 0, 1, 2), x.masked_fill(y > 0, -1e9), x.where(y > 0, y)
x.long(), x.bool(), i.float(), x.type_as(y.double()), x.to(t.float64), x.clone(), x.detach() * x
x @ y.mT, x[0, 0] @ y[0, 0, 0], x[0, 0].mm(y[0, 0].T), x[0].bmm(y[0].mT), x[0, 0, 0].dot(y[0, 0, 0])
t.addmm(x[0, 0, :, 0], x[0, 0], y[0, 0].t(), beta=2), t.baddbmm(x[0, ..., :5], x[0], y[0].mT)
t.einsum("bhqd,bhkd->bhqk", x, y), t.outer(x[0, 0, 0], y[0, 0, 0]), t.tensordot(x, y[0], 3)
F.relu(k), F.leaky_relu(k, 0.2), F.prelu(k, x[0, :, 0, 0]), F.threshold(k, 1, 7), F.relu6(2 * k)
F.hardtanh(k), F.hardsigmoid(k), F.hardswish(k), F.hardshrink(k, 1), F.softshrink(k, 1)
F.elu(k, 0.7), F.selu(k), F.celu(k, 0.7), F.gelu(x), F.gelu(x, approximate="tanh"), F.silu(x)
F.mish(x), F.softplus(x, 2, 1), F.logsigmoid(x), F.glu(x, 1), F.softsign(x), F.tanhshrink(x)
x.softmax(1), x.log_softmax(-1), F.softmin(x, 2), F.normalize(x), F.cosine_similarity(x, y)
t.zeros(2), t.ones_like(i), x.new_full((2,), 3), t.arange(1, 4, 0.5), t.eye(3)
t.linspace(0, 1, 6) * x
x.view(8, -1), x.mT.reshape(-1), x.flatten(1, 2), x.unflatten(1, (2, -1)), x[:1].squeeze(), x[None]
x.permute(0, -1, 1, 2), x.transpose(1, 3).contiguous(), x.movedim(0, 2), x.view_as(y.flatten(2))
x[:1].expand(3, 2, -1, -1, -1), x[0].expand_as(y), x.repeat(2, 1, 2, 1, 1)
x.repeat_interleave(2, 1)
t.cat([x, y, i[:, None]], 1), t.cat([t.zeros(0), x], -2), t.stack([x, y], -1), t.hstack([x, y])
x[1, 1:, ::2, -4:-1], x.narrow(2, -3, 2), *x.split(4, 3), *x.split([1, 3], 1), *x.chunk(2, 2)
x[0, :9, ..., :6], x[..., :7, 0], x[:2, :4], x[:5]
*x.unbind(0), x.flip(1, 3), x.roll((1, -2), (2, 3)), x.roll(7), x.tril(), x.triu(1), x.tile(2)
*[F.pad(x, (1, 2, 0, 3), mode) for mode in ("reflect", "replicate", "circular")]
F.pad(x, (2, -1, -2, 1), value=3), F.pad(i, (1, 1)), F.unfold(x, (2, 3), (2, 1), (1, 0), (1, 2))
F.pixel_shuffle(x, 2), F.pixel_unshuffle(x[:, :, 1:], 2), F.channel_shuffle(x, 2)
x[:, i[0, 0]], x[i[0, 0] % 2, :, i[0, 1]], x[:, i[0], i[1] - 4], x[[1, 0]]
x.index_select(1, i[0, 0])
x.gather(1, i[:, None, :3]), x.scatter(1, i[:, None], 2.0), x.scatter(1, i[:, None], y[:, :1])
x.scatter_add(1, i[:, None], y[:, :1]), x.index_add(1, i[0, 0, :4], y), F.one_hot(i, 5)
x.index_put((i[0, 0] % 2,), y[0], accumulate=True), x.unfold(2, 2, 2), x.diagonal(1, 2, 3)
F.embedding(i, x[0, 0]), F.embedding(i, y[0, 0], padding_idx=1)
x.sum(), x.sum((1, -1), True), (x > 0).sum(1), x.mean(), x.mean(2), k.prod(1), x.cumsum(2)
(k > 2).any(1), (k > -3).all(), k.max(), k.amin((1, 2)), *k.max(1), *k.min(2, True), k.argmax()
x.logsumexp(1), x.var(), x.var(1, False), x.std((2, 3), keepdim=True), x.std(1, correction=0)
x.norm(), k.relu().norm(dim=0), x.norm(1, 2), x.norm(3, 1, True), x.norm(float("inf"), 1)
*x.sort(2, True), *k.sort(dim=1, stable=True), *x.topk(2), *x.topk(2, 1, False), x.argsort()
F.linear(x, y[0, 0], y[0, 0, :, 0]), F.linear(x, y[0, 0, 0])
F.bilinear(x, y, y[0, :, :1].expand(4, 6, 6))
attend(x, y, p), attend(x, y[:, :, 1:], p[:, :, 1:], is_causal=True, scale=2)
attend(x, y, p, k[..., :5] > 1), attend(x, y, p, k[0, 0, :, :5])
attend(x, y[:, :2], p[:, :2], enable_gqa=True)
F.conv2d(x, y[..., :2, :3], padding="same"), F.conv2d(x[0], y[..., :3, :2], None, 2, (1, 0), (1, 2))
F.conv_transpose2d(x, y.view(4, 2, 5, 6), None, (2, 1), 1, 1, 2, 2)
F.max_pool2d(k, 3, 2, 1, ceil_mode=True), F.max_pool2d(k, 2, dilation=2), F.max_pool1d(k[0], 2)
*F.max_pool2d(k, 3, 2, 1, return_indices=True), F.max_pool3d(x, 2), F.lp_pool2d(p, 2, 2)
*F.adaptive_max_pool2d(k, (3, 4), True), F.adaptive_max_pool1d(k[0], 1), F.adaptive_avg_pool3d(x, 2)
F.avg_pool2d(x, 3, 2, 1, True), F.avg_pool2d(x, 3, 2, 1, True, False)
F.avg_pool2d(x, 2, 2, 1, True)
F.avg_pool2d(x, 2, divisor_override=3), F.avg_pool1d(x[0], 2), F.adaptive_avg_pool2d(x, (7, 4))
*[F.interpolate(x, (7, 4), mode=m) for m in ("nearest", "nearest-exact", "area")]
*[F.interpolate(x, (7, 4), mode=m) for m in ("bilinear", "bicubic")]
*[F.interpolate(x, None, 1.7, m, a) for m in ("bilinear", "bicubic") for a in (True, False)]
F.interpolate(x[0], 9, mode="linear"), F.interpolate(x[None], None, 2, "trilinear")
F.cross_entropy(x, i), F.cross_entropy(x, i, w, ignore_index=1, label_smoothing=0.1)
F.cross_entropy(x, y.softmax(1), w, label_smoothing=0.2), F.nll_loss(x, i, reduction="none")
F.cross_entropy(x[0, :, 0, 0], i[0, 0, 0]), F.kl_div(x, p, reduction="batchmean")
F.mse_loss(x, y), F.l1_loss(k, k.flip(0)), F.smooth_l1_loss(x, y, beta=0.5)
F.huber_loss(x, y, "sum")
F.binary_cross_entropy(p, y.sigmoid()), F.binary_cross_entropy_with_logits(x, p, pos_weight=w[0])
"""
#: These write in place.
WRITES = """
x += y; x.clamp_(-1, 1); x.relu_(); z = x
z = x * 1; z[:, 0] = y[:, 1]; z[0] += 1; z[..., ::2] *= 2
z = x * 1; a, b = z[0], z.view(8, 30); a.mul_(y[0]); b.add_(1); z = t.cat([a.ravel(), z.ravel()])
z = x * 1; a = z.mT; z.sigmoid_(); z = a
z = x * 1; z[y > 0] = 0; z[:, [0, 2]] = y[:, :2]; z.masked_fill_(p > 0.5, 1)
z = t.zeros(3, 6); z[1] = x[0, 0, 0]; z.T[0].copy_(y[0, 0, 0, :3]); z.diagonal().fill_(2)
z = x * 1; z.data.clamp_(-1, 1); z = z * y
z = x * 1; z.data = y.sign(); z = z * p
z = x * 1; z[0].detach().zero_(); z = z * y
z = x * 1; z.unsqueeze_(0); z.transpose_(1, 2)
z = t.empty_like(x); t.add(x.detach(), 1, out=z); z = z * y
a = t.no_grad()(lambda: x * y)(); z = a * x
z = x * 1; t.no_grad()(lambda: z.mul_(2))(); z = z * y
z = x > 0; z &= y > 0; z |= p > 0.9
"""


def inputs():
    torch.manual_seed(0)
    x, y, p = torch.randn(2, 4, 5, 6), torch.randn(2, 4, 5, 6), torch.rand(2, 4, 5, 6) * 0.9 + 0.05
    return x, y, p, torch.randint(-3, 4, x.shape).float(), torch.randint(4, (2, 5, 6))


def running(source):
    def function(module, *given):
        names = {"t": torch, "F": F, "attend": F.scaled_dot_product_attention}
        names |= dict(zip("xypki", given, strict=True), w=torch.arange(1.0, 5))
        exec(source, names)
        return names["z"]

    return Code(function)


@pytest.mark.filterwarnings("ignore:Using padding")
@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_operators_are_as_in_pytorch(case):
    assert_same(running(f"z = [{case}]"), *inputs())


@pytest.mark.parametrize("case", WRITES.strip().splitlines())
def test_writes_in_place_are_as_in_pytorch(case):
    assert_same(running(case), *inputs(), hybridize=True)


@pytest.mark.parametrize(
    ("draw", "mean", "std"),
    [
        (torch.rand_like, 1 / 2, 12**-0.5),
        (torch.randn_like, 0, 1),
        (lambda x: torch.normal(x, 2), 1, 2),
        (lambda x: torch.empty(x.shape).uniform_(-1, 1), 0, 3**-0.5),
        (lambda x: torch.empty_like(x).bernoulli_(0.2), 0.2, 0.4),
        (lambda x: torch.empty_like(x).exponential_(2), 0.5, 0.5),
        (lambda x: torch.randint(1, 3, x.shape).float(), 1.5, 0.5),
        (lambda x: (torch.randperm(len(x)) < 800).float(), 0.2, 0.4),
        (lambda x: torch.distributions.Normal(x, x / 2).rsample(), 1, 0.5),
        (lambda x: F.dropout(x, 0.2), 1, 0.5),
        (lambda x: F.dropout2d(x, 0.2), 1, 0.5),
    ],
)
def test_random_operators_draw_afresh_from_the_right_distribution(draw, mean, std):
    block = gluon.from_torch(Code(lambda _, x: draw(x)), torch.ones(1, 2, 1, 2))
    block.hybridize()
    mx.random.seed(0)
    with autograd.train_mode():
        first, second = (block(mx.np.ones((4000, 2, 1, 2))).asnumpy() for _ in range(2))
    assert (first.mean(), first.std()) == pytest.approx((mean, std), abs=0.05)
    assert (first != second).any() and block._jit.latest.run is not None
