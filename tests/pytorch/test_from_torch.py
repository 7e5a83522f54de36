"""`gluon.from_torch`: the same names, outputs and gradients, at any size and in either mode."""

import copy
import pickle

import numpy as np
import pytest
import torch
from like_torch import LANGUAGE_MODELS, Code, assert_same, ours, transformers_model
from torch import nn
from torch.nn.utils import parametrizations, rnn

import tinyhybrid as mx
from tinyhybrid import autograd, gluon
from tinyhybrid import widgets as w

TRANSFORMER = {"d_model": 8, "nhead": 2, "dim_feedforward": 16, "dropout": 0}


def causal(module, x):
    mask = nn.Transformer.generate_square_subsequent_mask(x.shape[1])
    padding = torch.zeros(x.shape[:2])
    padding[:, -1] = -torch.inf
    return module.net(x, x, tgt_mask=mask, memory_key_padding_mask=padding)


def packed(module, x):
    lengths = list(range(1, len(x) + 1))
    y, state = module.net(rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False))
    return rnn.pad_packed_sequence(y, True), state


#: Each with the shape of one example.
LAYERS = {
    "Conv1d": (lambda: nn.Conv1d(4, 6, 3, 2, 2, groups=2, padding_mode="reflect"), (4, 9)),
    "Conv2d": (lambda: nn.Conv2d(2, 3, (3, 2), padding=1, dilation=2, bias=False), (2, 6, 6)),
    "Conv3d": (lambda: nn.Conv3d(2, 3, 2, padding=1, padding_mode="circular"), (2, 3, 3, 3)),
    "ConvTranspose1d": (lambda: nn.ConvTranspose1d(4, 2, 3, 2, 1, 1, groups=2), (4, 5)),
    "ConvTranspose2d": (lambda: nn.ConvTranspose2d(2, 3, 4, 2, 1), (2, 3, 3)),
    "ConvTranspose3d": (lambda: nn.ConvTranspose3d(2, 1, 2, 2), (2, 2, 2, 2)),
    "BatchNorm1d": (lambda: nn.BatchNorm1d(4, momentum=0.3, affine=False), (4,)),
    "BatchNorm2d": (lambda: nn.BatchNorm2d(3), (3, 4, 4)),
    "BatchNorm3d": (lambda: nn.BatchNorm3d(2, track_running_stats=False), (2, 2, 2, 2)),
    "InstanceNorm1d": (lambda: nn.InstanceNorm1d(3), (3, 5)),
    "InstanceNorm2d": (lambda: nn.InstanceNorm2d(2, 1e-3, 0.2, True, True), (2, 3, 3)),
    "GroupNorm": (lambda: nn.GroupNorm(2, 4), (4, 3)),
    "LayerNorm": (lambda: nn.LayerNorm((3, 4)), (2, 3, 4)),
    "RMSNorm": (lambda: nn.RMSNorm(4), (3, 4)),
    "LocalResponseNorm": (lambda: nn.LocalResponseNorm(2, 1.0), (4, 3, 3)),
    "weight_norm": (lambda: parametrizations.weight_norm(nn.Linear(3, 4)), (3,)),
    "spectral_norm": (lambda: parametrizations.spectral_norm(nn.Linear(3, 4)), (3,)),
    "RNN": (lambda: nn.RNN(3, 4, nonlinearity="relu", bias=False), (2, 3)),
    "GRU": (lambda: nn.GRU(3, 4, 2, batch_first=True), (4, 3)),
    "LSTM": (lambda: nn.LSTM(3, 4, 2, bidirectional=True, proj_size=2), (2, 3)),
    "packed": (lambda: Code(packed, net=nn.LSTM(3, 2, bidirectional=True)), (5, 3)),
    "RNNCell": (lambda: nn.RNNCell(3, 4), (3,)),
    "GRUCell": (lambda: nn.GRUCell(3, 4), (3,)),
    "LSTMCell": (lambda: nn.LSTMCell(3, 4), (3,)),
    "MultiheadAttention": (
        lambda: Code(lambda m, x: m.net(x, x, x), net=nn.MultiheadAttention(4, 2, 0, True, True)),
        (2, 4),
    ),
    "TransformerEncoderLayer": (lambda: nn.TransformerEncoderLayer(**TRANSFORMER), (2, 8)),
    "Transformer": (
        lambda: Code(causal, net=nn.Transformer(8, 2, 1, 1, 16, 0, "gelu", batch_first=True)),
        (4, 8),
    ),
}


@pytest.mark.filterwarnings("ignore:LSTM with projections", "error::UserWarning:tinyhybrid")
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_the_same_eagerly_predicting_and_hybridized_training(name):
    torch.manual_seed(0)
    make, shape = LAYERS[name]
    module, x = make(), torch.randn(3, *shape)
    for parameter in module.parameters():
        parameter.data += torch.randn_like(parameter) / 4
    module(x)  # which moves the running statistics
    assert_same(module, x, other=[torch.randn(5, *shape)])
    block = assert_same(module, x, training=True, hybridize=True)
    assert block._jit.latest.run is not None


@pytest.mark.parametrize("name", LANGUAGE_MODELS)
def test_a_model_of_transformers_is_the_same_at_another_size_and_with_padding(name):
    pytest.importorskip("transformers")
    torch.manual_seed(0)
    module, example, other = transformers_model(name)
    block = assert_same(module, *example, other=other, training=True, hybridize=True)
    assert block._jit.latest.run is not None
    if name == "ViT":
        result = block(ours(other[0]))
        assert result.logits is result["logits"] is result[0]


def test_a_layer_that_a_closure_calls_is_the_blocks_own():
    layer = nn.Linear(2, 2)
    block = gluon.from_torch(
        Code(lambda _, x: layer(x) + x @ layer.weight, layer=layer), torch.ones(2)
    )
    block.layer.weight.set_data(mx.np.eye(2))
    np.testing.assert_allclose(block(mx.np.ones(2)).asnumpy(), 2 + layer.bias.detach())


def small():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.5), nn.Linear(8, 1))


def test_the_block_trains_and_the_module_stays_as_it_was():
    module, x = small(), torch.randn(64, 3)
    module[0].bias.requires_grad = False
    before, random_state = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    block, data = gluon.from_torch(module, x), mx.nd.array(x.numpy())
    block.hybridize()
    trainer, loss = gluon.Trainer(block.collect_params(), "sgd"), gluon.loss.L2Loss()
    first = loss(block(data), data[:, 0]).mean().item()
    for _ in range(60):
        with autograd.record():
            losses = loss(block(data), data[:, 0])
        losses.backward()
        trainer.step(16)
    assert loss(block(data), data[:, 0]).mean().item() < first / 4
    assert block[1].num_batches_tracked.data().item() == 60
    np.testing.assert_array_equal(block[0].bias.data().asnumpy(), before["0.bias"])
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert module.training and torch.equal(torch.get_rng_state(), random_state)


def test_dropout_acts_in_training_unless_the_module_was_in_evaluation_mode():
    x = mx.np.ones((1, 100))
    live, frozen = (gluon.from_torch(nn.Dropout().train(mode), x) for mode in (True, False))
    with autograd.record():
        assert set(live(x).asnumpy().flat) == {0, 2} and set(frozen(x).asnumpy().flat) == {1}
    assert set(live(x).asnumpy().flat) == {1}


def test_it_can_be_copied_saved_viewed_and_called_in_parts(tmp_path):
    module, x = small().eval(), torch.randn(4, 3)
    block, expected = gluon.from_torch(module, x), module(x).detach()
    block.save_parameters(tmp_path / "net.params")
    other = gluon.from_torch(nn.Sequential(*[nn.Linear(3, 8), *module[1:]]), x)
    other.load_parameters(tmp_path / "net.params")
    for each in (other, copy.deepcopy(block), pickle.loads(pickle.dumps(block))):
        np.testing.assert_allclose(each(ours(x)).asnumpy(), expected, atol=1e-6)
    np.testing.assert_allclose(block[0](ours(x)).asnumpy(), module[0](x).detach(), atol=1e-6)
    assert w.graph(block, ours(x)).nodes["3"].shape == (4, 1)
    assert "in_features=5" in w.shapes(block, (4, 5)).error.hint
    with pytest.raises(mx.MXNetError, match="5 features, but in_features=3"):
        block(mx.np.ones((4, 5)))
    with pytest.raises(mx.MXNetError, match="are fixed"):
        block.head = gluon.nn.Dense(1)
    with pytest.raises(mx.MXNetError, match=r"onnx\.export"):
        block.export(tmp_path / "net")


def test_it_exports_to_onnx_with_a_free_batch_size(tmp_path, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    runtime = pytest.importorskip("onnxruntime")
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.AdaptiveAvgPool2d(1)
    module = Code(lambda m, x: m.net(x).view(x.size(0), -1), net=nn.Sequential(*layers)).eval()
    x = torch.randn(3, 3, 300, 300)  # at the exporter's largest batch, it would fit in no memory
    mx.onnx.export(gluon.from_torch(module, x[:1]), ours(x[:1]), path := str(tmp_path / "net.onnx"))
    (y,) = runtime.InferenceSession(path).run(None, {"data": x.numpy()})
    np.testing.assert_allclose(y, module(x).detach(), atol=1e-5)


def test_tied_weights_stay_tied_and_indices_may_be_floats():
    module = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5, bias=False))
    module[1].weight = module[0].weight
    block = assert_same(module, torch.tensor([1, 4]))
    assert block[0].weight is block[1].weight
    expected = module(torch.tensor([0, 2, 3])).detach()
    np.testing.assert_allclose(block(mx.nd.array([0, 2, 3])).asnumpy(), expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*cannot be compiled")
@pytest.mark.parametrize("hybridize", [False, True])
def test_a_branch_on_a_value_goes_the_right_way_in_each_call(hybridize):
    module = Code(lambda _, x: x * 2 if x.sum() > 0 else x * x.max().item())
    assert_same(module, torch.ones(2), other=[-3 * torch.ones(2)], hybridize=hybridize)


def test_a_buffer_that_is_assigned_is_updated():
    def averaged(module, x):
        module.mean = 0.5 * module.mean + x.detach().mean(0)
        return x - module.mean

    assert_same(Code(averaged, mean=nn.Buffer(torch.ones(3))), torch.randn(4, 3), hybridize=True)


class Twice(torch.autograd.Function):
    forward = backward = staticmethod(lambda ctx, x: 2 * x)


def test_all_that_is_missing_is_named_in_one_error():
    def forward(module, x):
        x = torch.digamma(Twice.apply(x)).cummax(0)[0] + module.spectrum(x)
        return x.cumprod(0) if module.training else x

    module = Code(forward, spectrum=Code(lambda _, x: torch.fft.fft(x).abs()))
    with pytest.raises(mx.MXNetError) as error:
        gluon.from_torch(module, torch.ones(3))
    for words in ("Twice", "digamma", "cummax", "cumprod", "in spectrum", "test_from_torch.py"):
        assert words in str(error.value)


def remembering(module, x):
    module.last = module.last + x
    return module.last


@pytest.mark.parametrize(
    ("module", "inputs", "words"),
    [
        (Code(remembering, last=torch.zeros(3)), [torch.ones(3)], "a second call"),
        (Code(lambda _, x: x * (np.random.rand() < 2)), [torch.ones(3)], "NumPy's"),
        (nn.Linear(2, 2), [torch.ones(3)], "fails on this example"),
        (Code(lambda m, x: m.all[0](x), all=[nn.Linear(3, 3)]), [torch.ones(3)], "all.0.weight"),
        (Code(lambda _, x: torch.distributions.Normal(x, 1)), [torch.ones(3)], "returns a Normal"),
        (nn.Linear(2, 2), [], "needs an example"),
        (nn.LazyLinear(2), [torch.ones(3)], "Call it once"),
        (torch.relu, [torch.ones(3)], "needs a torch.nn.Module"),
    ],
)
def test_what_no_graph_could_stand_for_is_refused(module, inputs, words):
    with pytest.raises(mx.MXNetError, match=words):
        gluon.from_torch(module, *inputs)
