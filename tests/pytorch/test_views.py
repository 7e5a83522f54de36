"""PyTorch modules and tensors in the views: their own names, lines, words and numbers."""

import copy
import gc
import random
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from like_torch import Code
from torch import nn
from torch.utils.checkpoint import checkpoint

import tinyhybrid as mx
from tinyhybrid import widgets as w

ENTROPY, LOG = nn.CrossEntropyLoss(), []


class Swish(torch.autograd.Function):
    """Its backward pass lacks a term, unless `right`."""

    @staticmethod
    def forward(ctx, x, right):
        ctx.save_for_backward(x, s := x.sigmoid())
        ctx.right = right
        return x * s

    @staticmethod
    def backward(ctx, dy):
        x, s = ctx.saved_tensors
        return dy * (s + ctx.right * x * s * (1 - s)), None


swish = Swish.apply


class Net(nn.Module):
    def __init__(self, features=36, right=True, dropout=0.0):
        super().__init__()
        torch.manual_seed(0)
        layers = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.MaxPool2d(2)
        self.features, self.hidden = nn.Sequential(*layers), nn.Linear(features, 8)
        self.drop, self.out, self.right = nn.Dropout(dropout), nn.Linear(8, 3), right

    def forward(self, x):
        x = self.hidden(self.features(x).view(len(x), -1))
        return self.out(self.drop(swish(x, self.right)))


@pytest.fixture
def batch():
    torch.manual_seed(1)
    return torch.randn(5, 1, 8, 8), torch.tensor([0, 1, 2, 0, 1])


def test_the_graph_has_the_modules_names_lines_and_numbers(batch):
    net = Net()
    report, stepper = w.graph(net, *batch, loss=ENTROPY), w.backward(net, *batch, loss=ENTROPY)
    count = sum(each.numel() for each in net.parameters())
    assert report.verdict.startswith(f"Net: 10 ops, {count} parameters")
    node = report.nodes["features.0"]
    assert (node.id, node.shape, node.attrs["stride"]) == (
        "features.0/conv2d",
        (5, 4, 6, 6),
        (1, 1),
    )
    assert "self.features(x)" in node.source.code and node.source.file == __file__
    assert report.nodes["Swish"].attrs == {"op_type": "Swish", "runs_in": "PyTorch"}
    assert "runs in PyTorch" in report._picture() and "8 parameters" in report._picture()
    twin = copy.deepcopy(net)
    (loss := ENTROPY(twin(batch[0]), batch[1])).backward()
    assert report.value("loss") == pytest.approx(loss.item(), 1e-5)
    for name, parameter in twin.named_parameters():
        np.testing.assert_allclose(report.grad(name), parameter.grad, 1e-4, 1e-6)
        np.testing.assert_allclose(stepper.grads[name], parameter.grad, 1e-4, 1e-6)


@pytest.mark.parametrize("view", [w.graph, w.shapes, w.gradients, w.backward, w.memory])
@pytest.mark.parametrize("wrapped", [False, True], ids=["module", "function"])
def test_looking_changes_nothing(view, wrapped, batch):
    def forward(module, x):
        module.calls += 1
        module.seen.append(x)
        module.net.out.weight.data.clamp_(-0.1, 0.1)
        LOG.append(np.random.rand() + random.random())
        x *= 2
        return module.lazy(module.net(x + 0 * torch.rand(1, generator=module.generator)))

    lazy = sequence(nn.LazyLinear(2), nn.LazyBatchNorm1d())
    parts = {"calls": 0, "seen": [], "generator": torch.Generator(), "lazy": lazy}
    module, x = Code(forward, net=Net(dropout=0.5), **parts), batch[0]
    module.net.hidden.eval()
    module.net.hidden.register_forward_hook(lambda *_: LOG.append("hook"))
    module.net.out.bias.grad = torch.ones(3)

    def state():
        tensors = [*module.net.state_dict().values(), x, torch.get_rng_state()]
        return (
            [(each.tolist(), each._version) for each in (*tensors, module.generator.get_state())],
            [None if p.grad is None else p.grad.tolist() for p in module.net.parameters()],
            [
                (type(m), m.training, len(m._forward_hooks), *m._forward_pre_hooks)
                for m in module.modules()
            ],
            (
                module.calls,
                len(module.seen),
                list(LOG),
                random.getstate(),
                str(np.random.get_state()),
            ),
            (nn.Module.__call__, "apply" in vars(Swish.__mro__[2]), torch.is_grad_enabled()),
        )

    before = state()
    with torch.no_grad():
        report = view((lambda x: module(x)) if wrapped else module, x)
    assert report.error is None and report._payload()
    assert state() == before


def test_a_module_is_shown_in_its_own_mode_unless_told(batch):
    net, x = Net(dropout=0.5).eval(), batch[0]
    np.testing.assert_allclose(w.graph(net, x).value("out"), net(x).detach(), atol=1e-6)
    assert (w.graph(net, x, training=True).value("drop") == 0).any()


def test_a_view_notices_a_change_and_keeps_no_module_alive(batch):
    net = Net()
    report, reference = w.graph(net, batch[0]), weakref.ref(net)
    net.out.bias.data += 1
    np.testing.assert_allclose(
        report.value("out"), copy.deepcopy(net)(batch[0]).detach(), atol=1e-5
    )
    net.out = nn.Linear(8, 7)
    assert report._outdated() == "the network has changed" and report.value("out").shape == (5, 7)
    del net
    gc.collect()
    assert reference() is None


def sequence(*layers):
    return nn.Sequential(*layers)


@pytest.mark.parametrize(
    ("module", "shape", "failed", "fix"),
    [
        (Net(features=32), (5, 1, 8, 8), "hidden/linear", "Give hidden in_features=36."),
        (Net(features=72), (5, 1, 8, 8), "hidden/linear", "in_features=36"),
        (Net(), (5, 8, 8), "features.0/conv2d", "Make x 5×1×8×8."),  # noqa: RUF001
        (Net(), (5, 8, 8, 1), "features.0/conv2d", "x.permute(0, 3, 1, 2)"),
        (sequence(nn.Conv2d(1, 2, 3), nn.Linear(8, 1)), (3, 1, 4, 4), "1/linear", "x.flatten(1)"),
        (
            sequence(nn.Conv1d(1, 2, 3), nn.BatchNorm1d(3)),
            (3, 1, 4),
            "1/batch_norm",
            "out_channels=3",
        ),
        (sequence(nn.Linear(2, 3), nn.LayerNorm(4)), (5, 2), "1/layer_norm", "normalized_shape=3"),
        (sequence(nn.Linear(2, 3), nn.GRU(4, 5)), (6, 5, 2), "1/recurrent_input", "input_size=3"),
        (
            sequence(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2)),
            (1, 4, 4),
            "1/batch_norm_input",
            "Make input 1",
        ),
        (nn.TransformerEncoderLayer(4, 2), (3, 5, 6), "self_attn/attention_input", "embed_dim=6"),
        (sequence(nn.Flatten(0), nn.Linear(4, 1)), (3, 2, 2), "1/linear", "start_dim=1"),
        (sequence(nn.MaxPool2d(2), nn.MaxPool2d(2)), (1, 1, 3, 3), "1/max_pool2d", "Make input"),
        (Code(lambda _, x: x.view(-1, 7)), (2, 3, 3), "view", "has 9 elements"),
        (Code(lambda _, x: x - x.mean(1)), (2, 3), "sub", "keepdim=True"),
        (Code(lambda _, x: torch.cat([x, x[:, 1:]])), (2, 3), "cat", "dim=1"),
        (Code(lambda _, x: x @ x), (2, 3), "matmul", "transposed"),
        (
            Code(lambda m, x: m.conv(x).add_(x), conv=nn.Conv2d(2, 4, 3, 2, 1)),
            (1, 2, 8, 8),
            "add",
            "nn.Conv2d(2, 4, 1, stride=2)",
        ),
    ],
)
def test_a_shape_bug_is_explained_in_pytorchs_words(module, shape, failed, fix):
    report = w.shapes(module, torch.ones(shape))
    assert not report.ok and report.error.node == failed and fix in report.error.hint
    assert "in_units" not in str(report) and "site-packages" not in str(report.error.source)
    with pytest.raises(Exception) as real:
        copy.deepcopy(module)(torch.ones(shape))
    assert repr(report.error.exception) == repr(real.value)


@pytest.mark.parametrize(
    ("forward", "suspect"),
    [
        (lambda m, x: x[0, :, :8] * x[0, :, 2:], "slice"),
        (lambda m, x: m.conv(x).reshape(len(x), 32), "x"),
        (lambda m, x: x.mean((1, -2)), "mean"),
    ],
    ids=["a slice that takes all", "no batch axis", "one axis twice"],
)
def test_a_slip_that_pytorch_lets_pass_is_a_candidate(forward, suspect):
    error = w.shapes(Code(forward, conv=nn.Conv2d(3, 2, 1)), torch.ones(3, 4, 4)).error
    assert suspect in error.candidates[:2]


def test_the_part_before_a_failure_has_its_values(batch):
    net = Net(features=32)
    report = w.graph(net, batch[0])
    assert report.verdict == "Net stops at hidden: got 36 features, but in_features=32."
    np.testing.assert_allclose(report.value("features"), net.features(batch[0]).detach(), atol=1e-5)
    rows = w.shapes(net, batch[0]).rows
    assert [row.id for row in rows if row.status == "not reached"] == ["drop", "out"]


def test_an_error_of_the_users_own_is_shown_at_its_line():
    def forward(module, x):
        rows, columns = module.layer(x).shape
        return rows * columns

    error = w.shapes(Code(forward, layer=nn.ReLU()), torch.ones(2)).error
    assert isinstance(error.exception, ValueError) and "rows, columns =" in error.source.code


def test_shapes_alone_will_do_even_for_tokens_and_classes():
    module = sequence(nn.Embedding(9, 4), nn.Flatten(), nn.Linear(12, 2))
    assert w.shapes(module, (5, 3), (5,), loss=ENTROPY).ok
    assert w.shapes(module, (5, 3))._on_infer("5, 4")["status"] == "fail"
    plan = w.memory(sequence(nn.Linear(8, 1000), nn.ReLU()), (100_000, 8), training=False)
    assert plan.totals["output"] == 4 * 100_000 * 1000 and "Compiled by tinyhybrid" in plan.verdict


def test_shapes_far_too_large_for_memory_are_traced():
    wide = sequence(
        nn.Linear(1, 1000), Code(lambda _, x: (x[:, None] * x[..., None]).relu_().mT.flatten(1))
    )
    assert w.shapes(wide, (1_000_000, 1)).rows[-1].outputs == [(1_000_000, 1_000_000)]
    assert (
        "in_features=1000" in w.shapes(wide[:1].append(nn.Linear(3, 1)), (1_000_000, 1)).error.hint
    )
    assert w.shapes(Code(lambda _, x: x[x > 2]), (2_000_000,)).rows[-1].outputs == [(0,)]


def test_a_column_against_a_row_in_a_loss_gets_a_warning():
    assert "look at loss" in w.shapes(nn.Linear(2, 1), (4, 2), (4,), loss=nn.MSELoss()).verdict


def test_a_function_is_judged_by_its_own_backward_pass(batch):
    right, wrong = (w.gradients(Net(36, each, 0.3), *batch, loss=ENTROPY) for each in (True, False))
    assert right.complete and "agree with PyTorch and finite differences" in right.verdict
    assert not wrong.ok and wrong.first_divergence.node == "Swish"
    assert "swish(x, self.right)" in wrong.first_divergence.source.code
    assert wrong.rows["hidden.weight"]["numeric"].status == "inherited"
    assert wrong.rows["out.weight"]["numeric"].status == "ok"


class Masked(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, mask):
        ctx.kept = mask * (torch.rand_like(x) > 0.3)
        return x * ctx.kept

    @staticmethod
    def backward(ctx, dy):
        return dy * ctx.kept, None


def test_a_random_function_that_gives_no_gradient_to_data_is_not_blamed():
    module = Code(lambda m, x, mask: Masked.apply(m.layer(x), mask), layer=nn.Linear(3, 3))
    report = w.gradients(module, torch.randn(4, 3), torch.ones(4, 3))
    assert report.ok and report.unchecked == ["Masked", "x1"]


@pytest.mark.parametrize("view", [w.gradients, w.backward])
def test_a_write_that_pytorch_would_refuse_is_blamed(view):
    def forward(module, x):
        y = module.layer(x).sigmoid()
        y += x
        return y

    report = view(Code(forward, layer=nn.Linear(3, 3)), torch.randn(4, 3))
    assert "backward pass of sigmoid" in report.verdict and report.error.source.code == "y += x"
    with pytest.raises(RuntimeError, match="inplace"):
        report.check()


def hooked(module, x, late=False):
    y = module.layer(x)
    z = y * 2 if late else 0
    y.register_hook(lambda grad: -grad)
    return y.tanh() + z


def slope(module, x):
    x.requires_grad_()
    return torch.autograd.grad(module.layer(x).tanh().sum(), x, create_graph=True)[0]


def with_backward_hook():
    layer = sequence(nn.Linear(3, 3), nn.Tanh())
    layer[1].register_full_backward_hook(lambda _, grads, __: (3 * grads[0],))
    return layer


@pytest.mark.parametrize(
    ("forward", "opaque"),
    [
        (lambda m, x: m.layer(x).cumprod(1).mul(1).digamma_(), "cumprod"),
        (lambda m, x: m.layer(x)[x > 0], "index"),
        (lambda m, x: torch.fft.rfft(m.layer(x)).abs(), "Code"),
        (slope, "Code"),
        (hooked, "hook"),
        (lambda m, x: hooked(m, x, late=True), "Code"),
        (lambda m, x: m.other(m.layer(x)), "other.1/Tanh"),
        (lambda m, x: checkpoint(m.layer, x.requires_grad_(), use_reentrant=True), None),
        (lambda m, x: checkpoint(m.layer, x, use_reentrant=False).relu_(), None),
        (lambda m, x: m.layer(x) * torch.from_numpy(np.sin(x.numpy())), None),
        (lambda m, x: torch.vmap(m.layer)(x), None),
    ],
)
def test_whatever_runs_has_pytorchs_values_and_gradients(forward, opaque):
    torch.manual_seed(0)
    module, x = Code(forward, layer=nn.Linear(3, 3), other=with_backward_hook()), torch.randn(4, 3)
    report = w.graph(module, x)
    marked = [node.id for node in report.nodes.values() if node.attrs.get("runs_in") == "PyTorch"]
    assert marked[:1] == [opaque] * bool(opaque)
    value, grad = report.value(list(report.nodes)[-1]), report.grad("layer.weight")
    (y := module(x)).sum().backward()
    np.testing.assert_allclose(value, y.detach(), 1e-4, 1e-6)
    np.testing.assert_allclose(grad, module.layer.weight.grad, 1e-4, 1e-6)
    np.testing.assert_array_equal(report.grad("layer.weight"), module.layer.weight.grad)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("change", [torch.jit.script, nn.Module.bfloat16, nn.Module.double])
def test_scripted_and_converted_modules_are_shown(change):
    module = change(sequence(nn.Linear(3, 4), nn.BatchNorm1d(4)).eval())
    assert w.gradients(module, (5, 3)).complete and not module.training


def test_a_layer_that_never_runs_is_disconnected():
    module = Code(lambda m, x: m.used(x), used=nn.Linear(2, 2), spare=nn.Linear(2, 2, False))
    assert w.gradients(module, torch.ones(3, 2)).flow.flags == {"spare.weight": "disconnected"}


@pytest.mark.parametrize(("view", "count"), [("shapes", 16), ("gradients", 3)])
def test_the_rates_hold_on_generated_modules(view, count, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools")
    import measure_verdicts

    total = measure_verdicts.measure(view, range(count), in_torch=True)["all"]
    assert total["networks"] == count and measure_verdicts.passes(total), total


def test_another_thread_calls_its_modules_undisturbed():
    others, results = [nn.BatchNorm1d(2)], []

    def forward(_, x):
        thread = threading.Thread(target=lambda: results.append(others[0](torch.eye(2))))
        thread.start()
        thread.join()
        return x + 1

    assert [node.id for node in w.graph(Code(forward), torch.ones(2)).nodes.ops()] == ["add"]
    assert others[0].num_batches_tracked == 1


def test_the_backward_pass_of_a_tensor_is_stepped_and_its_tape_kept():
    a, b = torch.tensor(2.0, requires_grad=True), torch.tensor(3.0, requires_grad=True)
    c = a * b
    c.retain_grad()
    d = c + a
    L = d**2
    report = w.backward(L)
    assert report.verdict == "3 steps back from L: ∂L/∂a = 64, ∂L/∂b = 32."
    assert "∂L/∂a += ∂L/∂c · b = 16 · 3 = 48" in report.steps[-1].rule
    assert (a.grad, b.grad, c.grad) == (None, None, None) and report._payload()["svg"]
    L.backward()
    assert a.grad == 64
    assert "before loss.backward()" in w.backward(L).error.hint
    assert "does not require a gradient" in w.backward(L.detach()).verdict


def test_a_recorded_loss_gives_each_parameter_its_gradient(batch):
    net = Net(right=False, dropout=0.5)
    loss = ENTROPY(net(batch[0]), batch[1])
    report = w.backward(loss)
    report.check()
    loss.backward()
    for name, parameter in net.named_parameters("net"):
        np.testing.assert_array_equal(report.grads[name], parameter.grad)
    assert "Swish" in [step.node for step in report.steps] and report._picture()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: w.graph(nn.ReLU(), "x"), "must be a tensor"),
        (lambda: w.graph(nn.ReLU(), (2,), mask=1), "argument 'mask'"),
        (lambda: w.graph(nn.ReLU(), (2,), training="no"), "True or False"),
        (lambda: w.graph(nn.ReLU(), (2,), (2,), loss=mx.gluon.loss.L2Loss()), "PyTorch's losses"),
        (lambda: w.graph(nn.Linear(2, 2, device="meta"), (2,)), "no values"),
        (lambda: w.profile(nn.ReLU(), (2,)), "from_torch"),
    ],
)
def test_bad_arguments_are_named(call, words):
    with pytest.raises(mx.MXNetError, match=words):
        call()


def test_an_onnx_model_is_shown_from_a_path_or_a_proto(tmp_path):
    onnx = pytest.importorskip("onnx")
    proto = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 18]>
        scale (float[N, 2] x) => (float[N, 1] y) <float[2, 1] w = {3, 4}> { y = MatMul(x, w) }
    """)
    onnx.save(proto, path := tmp_path / "Scale.ONNX", format="protobuf")
    for subject in (path, str(path), proto):
        report = w.graph(subject, torch.ones(5, 2))
        assert report.verdict.lower().startswith("scale")
        assert report.value(list(report.nodes)[-1]).tolist() == [[7]] * 5
    assert w.gradients(path, (5, 2)).complete and not w.shapes(path, (5, 3)).ok
    assert w.backward(proto, (5, 2)).steps and w.memory(path, (5, 2)).peak
