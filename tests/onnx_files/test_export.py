"""What we export gives our numbers in ONNX Runtime, at other sizes too, or is refused by name."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tiny_checkpoints as tiny

import tinyhybrid as mx
from tinyhybrid._core.errors import UnsupportedError
from tinyhybrid.gluon import nn, rnn
from tinyhybrid.gluon.model_zoo import language, vision

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnx_runtime")
pytestmark = pytest.mark.filterwarnings("error")
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, "float32")


class Calls(mx.gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.onnx"


def check(net, path, example, *others, nest=list, tolerance=1e-4):
    """Gives the inputs' shapes, with None for a free size. The file must also load back."""
    mx.onnx.export(net, nest(runtime.ours(*example)), path)
    onnx.checker.check_model(path, full_check=True)
    session, again = runtime.session_of(path), mx.onnx.load(path)
    for arrays in example, *others:
        expected = runtime.numbers(net(*nest(runtime.ours(*arrays))))
        runtime.assert_same(runtime.run(session, *arrays), expected, tolerance)
    runtime.assert_same(runtime.numbers(again(*runtime.ours(*arrays))), expected, tolerance)
    return [[n if isinstance(n, int) else None for n in x.shape] for x in session.get_inputs()]


def trained(net, x):
    """With running statistics that are not the initial ones."""
    net.initialize(mx.init.Xavier(magnitude=2))
    with mx.autograd.train_mode():
        net(*runtime.ours(x))
    return net


ZOO = {
    "resnet_v1": lambda: vision.ResNetV1(vision.BottleneckV1, [1, 1], [8, 16, 32]),
    "resnet_v2": lambda: vision.ResNetV2(vision.BasicBlockV2, [1, 1], [8, 8, 16]),
    "vgg": lambda: vision.VGG([1] * 5, [4] * 5, batch_norm=True).features[:-4],
    "squeezenet": lambda: vision.squeezenet1_1(classes=5).features[:8],
    "mobilenet": lambda: vision.mobilenet0_25().features[:12],
    "mobilenet_v2": lambda: vision.mobilenet_v2_0_25().features[:6],
    "darknet": lambda: vision.DarknetV3([1, 1], [4, 8, 16]),
}


@pytest.mark.parametrize("family", ZOO)
def test_small_networks_of_the_model_zoo(path, family):
    net = trained(ZOO[family](), normal(2, 3, 33, 33))
    shapes = check(net, path, [normal(1, 3, 33, 33)], [normal(3, 3, 33, 33)])
    assert shapes == [[None, 3, 33, 33]]


def test_a_detector_suppresses_the_same_boxes(path):
    stages = [nn.Conv2D(4, 3, 8, 1), nn.Conv2D(4, 3, 2, 1)]
    net = vision.YOLOV3(stages, [4, 4], [[9, 9, 20, 14], [30, 30]], [8, 16], ["a", "b"])
    net.set_nms(0.1)
    check(trained(net, normal(2, 3, 32, 32)), path, [normal(1, 3, 32, 32)], [normal(3, 3, 32, 32)])
    scores = net(*runtime.ours(normal(1, 3, 32, 32)))[1].asnumpy()
    assert 0 < (scores > 0).sum() < scores.size


@pytest.mark.parametrize("layer", [rnn.RNN, rnn.GRU, rnn.LSTM])
@pytest.mark.parametrize("layout", ["TNC", "NTC"])
def test_recurrent_layers_take_any_batch_and_length(path, layer, layout):
    net = layer(5, 2, layout=layout, bidirectional=layer is rnn.LSTM)
    net.initialize(mx.init.Xavier())
    others = [normal(1, 6, 3)], [normal(7, 1, 3)]
    assert check(net, path, [normal(4, 2, 3)], *others) == [[None, None, 3]]


@pytest.mark.parametrize("steps, batch", [(4, 3), (1, 1), (2, 2)])
def test_states_share_the_batch_of_the_input(path, steps, batch):
    net = rnn.LSTM(5, 2)
    net.initialize(mx.init.Xavier())
    calls = [
        [normal(t, n, 3), normal(2, n, 5), normal(2, n, 5)] for t, n in [(steps, batch), (3, 6)]
    ]
    shapes = check(net, path, *calls, nest=lambda arrays: [arrays[0], arrays[1:]])
    assert shapes == [[None, None, 3], [2, None, 5], [2, None, 5]]


def test_an_unrolled_cell_keeps_its_length(path):
    cell = rnn.GRUCell(4, input_size=3)
    cell.initialize()
    net = Calls(lambda x: cell.unroll(5, x, layout="TNC", merge_outputs=True))
    assert check(net, path, [normal(5, 2, 3)], [normal(5, 7, 3)]) == [[5, None, 3]]


def running_total(x):
    return mx.npx.foreach(lambda row, s: (row * s, s + row), x.T, mx.np.ones((x.shape[0],)))


def doubling(x):
    return mx.npx.while_loop(lambda x: abs(x).sum() < 40, lambda x: (x + 1, [x * 2]), [x], 6)


def choosing(x):
    return mx.npx.cond(lambda x: x.sum() > 0, lambda x: x * x.shape[0], mx.np.exp, [x])


def nested(x):
    return mx.npx.foreach(lambda row, s: (choosing(row), s + doubling(row)[1][0]), x, x[0])


@pytest.mark.parametrize("function", [running_total, doubling, choosing, nested])
def test_control_flow_stays_in_the_file(path, function):
    others = [[scale * abs(normal(n, 3))] for scale, n in [(100, 4), (-1, 1), (0.001, 2), (1, 5)]]
    assert check(Calls(function), path, [normal(2, 3)], *others)[0][0] is None


@pytest.mark.parametrize(
    "family, weights",
    [("gpt2", "float32"), ("llama3", "bfloat16"), ("qwen3", "int8")],
)
def test_language_models_take_any_batch_and_length(tmp_path, path, family, weights):
    model = language.from_pretrained(tiny.write(tmp_path, family), weights)
    calls = [[RANDOM.integers(0, 300, shape)] for shape in [(1, 5), (3, 1), (2, 40)]]
    assert check(model, path, *calls) == [[None, None]]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.reshape(x.shape[0], 2, -1).sum(1) / len(x),
        lambda x: x[::-1][1:] + mx.np.arange(x.shape[0] - 1)[:, None],
        lambda x: x[mx.np.arange(x.shape[0]), x.argmax(1)],
        lambda x: mx.np.concatenate([x, x[-1:], mx.np.zeros((2 * x.shape[0], 4))]),
        lambda x: x @ x.T - x.mean(),
        lambda x: mx.np.pad(x, ((1, 2), (0, 1))).reshape(-1),
        lambda x: x * mx.npx.shape_array(x)[0].astype("float32"),
        lambda x: x if x.shape[0] > 0 and x.shape[1] == 4 else -x,
    ],
)
@pytest.mark.parametrize("batch", [1, 4])
def test_sizes_that_follow_from_the_batch_stay_free(path, function, batch):
    check(Calls(function), path, [normal(batch, 4)], *[[normal(n, 4)] for n in (1, 2, 9)])


USUAL = 64


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 2 if x.shape[0] == 1 else x,
        lambda x: x * 2 if x.shape[0] > 500 else x,
        lambda x: x * 2 if 40 < x.shape[0] < 50 else x,
        lambda x: x * 2 if x.shape[0] % 64 == 0 else x,
        lambda x: x * 2 if x.size == 640 else x,
        lambda x: x * 2 if len(x) == USUAL else x,
        lambda x: x * {32: 2}.get(x.shape[0], 1),
        lambda x: x[:1000],
        lambda x: x[: x.shape[0] // 2],
        lambda x: x / x.shape[0] ** 0.5,
        lambda x: x + mx.np.array(np.arange(len(x), dtype="float32"))[:, None],
        lambda x: sum(row for row in x),
        lambda x: x.reshape(3, 2, 2),
        lambda x: x.squeeze(),
    ],
)
def test_a_block_that_is_tied_to_its_batch_size_says_so_in_the_file(path, function):
    with pytest.warns(UserWarning, match="axis 0 of data is fixed at 3"):
        assert check(Calls(function), path, [normal(3, 4)])[0][0] == 3


def test_a_change_just_below_the_greatest_length_is_found(path):
    table = mx.np.ones((300, 1))
    net = Calls(lambda x: (x + mx.nd.slice_like(table, x, axes=0).as_np_ndarray())[:290])
    with pytest.warns(UserWarning, match="fixed at 3"):
        check(net, path, [normal(3, 4)])


def test_the_primitives_give_their_own_numbers(path):
    written = set()
    for module, name, op, sample in runtime.every_sample():
        if module in ("primitives", "primitives_integer") and name not in written:
            try:
                runtime.check_sample(op, sample, path)
                written.add(name)
            except UnsupportedError as error:
                assert name in str(error)
    assert len(written) > 80


class Doubles(mx.autograd.Function):
    def forward(self, x):
        return x * 2


def counting(x, seen=mx.np.zeros(1)):  # noqa: B008
    seen += 1
    return x


@pytest.mark.parametrize(
    "function, words",
    [
        (lambda x: mx.np.linalg.inv(x) + mx.npx.gamma(x), r"np.linalg.inv, .*gamma"),
        (lambda x: x[x > 0], "depends on the data"),
        (lambda x: x + mx.np.random.uniform(size=x.shape), "uniform"),
        (lambda x: mx.npx.foreach(lambda r, s: (mx.npx.erfinv(r), s), x, x)[0], "erfinv"),
        (lambda x: Doubles()(x), "Function|Python"),
        (lambda x: x * float(x.sum()), "cannot be written as a graph"),
        (lambda x: x * np.random.rand(), "random numbers"),
        (counting, "overwrites"),
    ],
)
def test_what_cannot_be_written_is_named_and_no_file_is_touched(tmp_path, path, function, words):
    path.write_bytes(b"old")
    for target in path, tmp_path / "new.onnx":
        with pytest.raises(mx.MXNetError, match=words) as raised:
            mx.onnx.export(Calls(function), mx.np.ones((2, 2)), target)
    assert "test_export.py" in str(raised.value)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"


@pytest.mark.parametrize("x", [np.ones(2), [mx.np.ones(2), np.ones(2)], [], None])
def test_the_example_must_be_our_arrays(path, x):
    with pytest.raises(TypeError, match="one of our arrays"):
        mx.onnx.export(nn.Flatten(), x, path)


def test_export_predicts_and_leaves_the_block_alone(path):
    net = nn.HybridSequential()
    net.add(nn.Dense(3), nn.BatchNorm(), nn.Dropout(0.5))
    net.initialize()
    net.hybridize()
    x = mx.nd.array(normal(4, 2))
    with mx.autograd.record():
        mx.onnx.export(net, x, path)  # before the first call
    runtime.assert_same(runtime.run(runtime.session_of(path), x.asnumpy()), [net(x).asnumpy()])
    assert (net[1].running_var.data().asnumpy() == 1).all()
    again = mx.onnx.load(path).collect_params()
    assert {k: p.grad_req for k, p in again.items()} == {
        k: p.grad_req for k, p in net.collect_params().items()
    }


def test_weights_too_large_for_one_file_go_beside_it(tmp_path, path, monkeypatch):
    net = nn.Dense(30, in_units=20)
    net.initialize()
    monkeypatch.setattr("tinyhybrid._foreign.onnx.files.MOST_BYTES", 2000)
    check(net, path, [normal(2, 20)], [normal(3, 20)])
    assert (tmp_path / "net.onnx.data").stat().st_size == 4 * 630


def test_a_file_names_our_own_version_under_the_alias_too(tmp_path):
    script = (
        "import tinyhybrid as mx; mx.alias_mxnet(force=True); "
        "mx.onnx.export(mx.gluon.nn.Flatten(), mx.nd.ones((2, 3, 4)), sys.argv[1])"
    )
    path = f"import sys; sys.path.insert(0, {str(Path(mx.__path__[0]).parent)!r}); "
    subprocess.run([sys.executable, "-c", path + script, tmp_path / "net.onnx"], check=True)
    assert onnx.load(tmp_path / "net.onnx").producer_version == mx._VERSION
