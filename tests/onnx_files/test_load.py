"""Loaded models give the numbers of ONNX's own cases, of ONNX Runtime and of PyTorch, and learn."""

import copy
import pickle
import warnings

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import widgets as w

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnx_runtime")
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, "float32")


def model_of(text, opset=20, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}]> net {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, k) for k, a in weights.items())
    return model


def classifier():
    return model_of(
        """(float[N, 2, 6, 6] x) => (float[N, 3] y) {
            a = Conv <pads = [1, 1, 1, 1]> (x, kernel)
            b = BatchNormalization (a, gamma, beta, mean, var)
            c = Relu (b)
            n = Shape <end = 1> (c)
            shape = Concat <axis = 0> (n, rest)
            d = Reshape (c, shape)
            e = Mul (d, scale)
            y = Gemm <transB = 1> (e, weight)
        }""",
        kernel=normal(2, 2, 3, 3),
        **{name: 1 + abs(normal(2)) for name in ("gamma", "beta", "mean", "var")},
        rest=np.array([-1]),
        scale=np.array(0.1, "float32"),
        weight=normal(3, 72),
        unused=normal(2),
    )


def learning(block):
    return {name for name, each in block.collect_params().items() if each.grad_req != "null"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("hybridize", [False, True])
def test_a_model_takes_any_batch_and_only_its_weights_learn(hybridize):
    model = classifier()
    before, block = model.SerializeToString(), mx.onnx.load(model)
    block.hybridize(hybridize)
    for x in normal(1, 2, 6, 6), normal(5, 2, 6, 6):
        expected = runtime.run(runtime.session_of(model), x)
        runtime.assert_same(runtime.numbers(block(*runtime.ours(x))), expected)
    assert learning(block) == {"kernel", "gamma", "beta", "weight"}
    trainer, losses = mx.gluon.Trainer(block.collect_params(), "adam", {"learning_rate": 0.03}), []
    for _ in range(30):
        with mx.autograd.record():
            loss = (block(mx.nd.array(x)) ** 2).mean()
        loss.backward()
        trainer.step(1)
        losses.append(loss.asscalar())
    assert losses[-1] < losses[0] / 10
    assert model.SerializeToString() == before


def test_a_block_is_saved_copied_and_exported_again(tmp_path):
    block, x = mx.onnx.load(classifier()), mx.np.array(normal(2, 2, 6, 6))
    expected = runtime.numbers(block(x))
    block.save_parameters(tmp_path / "saved.params")
    other = mx.onnx.load(classifier())
    other.load_parameters(tmp_path / "saved.params")
    for each in other, copy.deepcopy(block), pickle.loads(pickle.dumps(block)):
        runtime.assert_same(runtime.numbers(each(x=x)), expected, 0)
    mx.onnx.export(block, x[:1], tmp_path / "again.onnx")
    session = runtime.session_of(tmp_path / "again.onnx")
    runtime.assert_same(runtime.run(session, x.asnumpy()), expected)


ON_IMAGES = """
9 y = Softmax <axis = 2> (x);
9 y = Slice <starts = [1, -4], ends = [9, -1], axes = [3, 2]> (x);
9 y = Pad <pads = [0, 1, 2, 0, 0, 0, -1, 3], value = 1.5> (x);
9 y = Clip <min = -0.5> (x);
9 y = Upsample (x, up);
9 y = Upsample <mode = "linear"> (x, up);
10 y = Resize (x, down);
11 a, y = Split <axis = 2, split = [3, 4]> (x);
11 a = ReduceSum <axes = [1]> (x) y = Squeeze <axes = [1]> (a);
19 y = Resize <mode = "cubic", antialias = 1> (x, , down);
19 y = Resize <mode = "linear", coordinate_transformation_mode = "align_corners"> (x, , down);
19 y = Resize <nearest_mode = "floor", coordinate_transformation_mode = "asymmetric"> (x, , down);
19 y = AveragePool <kernel_shape = [3, 2], strides = [3, 4], pads = [1, 0, 1, 1], ceil_mode = 1,
    count_include_pad = 1> (x);
19 y = AveragePool <kernel_shape = [2, 2], strides = [3, 3], dilations = [2, 2], ceil_mode = 1,
    count_include_pad = 1> (x);
19 a, i = MaxPool <kernel_shape = [2, 3], storage_order = 1> (x) y = Cast <to = 1> (i);
19 y = ConvTranspose <group = 3, strides = [2, 3], auto_pad = "SAME_LOWER"> (x, kernel);
19 y = ConvTranspose <strides = [2, 2], output_shape = [14, 13]> (x, kernel);
19 y = LRN <size = 3, alpha = 0.5> (x)
"""
BOTH_WAYS = 'hidden_size = 3, direction = "bidirectional"'
ON_SEQUENCES = f"""
19 y = LSTM <{BOTH_WAYS}> (x, w4, r4, b4, lengths, h, h, p);
19 a, b, y = LSTM <{BOTH_WAYS}, clip = 0.4> (x, w4, r4, b4, lengths, h, h);
19 y = LSTM <{BOTH_WAYS}, clip = 0.4, input_forget = 1> (x, w4, r4, b4, , h, h, p);
19 a, y = GRU <{BOTH_WAYS}> (x, w3, r3, b3, lengths, h);
19 y = GRU <{BOTH_WAYS}, linear_before_reset = 1, activation_alpha = [0.3, 0.1, 0.7],
    activation_beta = [0.4], activations = ["HardSigmoid", "LeakyRelu", "Sigmoid", "Elu"]>
    (x, w3, r3, b3)
"""
AS_ONNX_RUNTIME = [
    (shape, *case.split(maxsplit=1))
    for shape, cases in [([2, 3, 7, 6], ON_IMAGES), ([5, 3, 4], ON_SEQUENCES)]
    for case in cases.split(";")
]
WEIGHTS = {
    "up": np.array([1, 1, 2, 1.5], "float32"),
    "down": np.array([1, 1, 0.6, 0.7], "float32"),
    "kernel": normal(3, 2, 3, 3),
    "lengths": np.array([5, 2, 1], "int32"),
    "h": normal(2, 3, 3),
    "p": normal(2, 9),
    **{f"w{gates}": normal(2, 3 * gates, 4) for gates in (3, 4)},
    **{f"r{gates}": normal(2, 3 * gates, 3) for gates in (3, 4)},
    **{f"b{gates}": normal(2, 6 * gates) for gates in (3, 4)},
}


@pytest.mark.parametrize("shape, opset, nodes", AS_ONNX_RUNTIME)
def test_what_the_standard_cases_leave_out_is_as_in_onnx_runtime(shape, opset, nodes):
    model = model_of(f"(float{shape} x) => (float[] y) {{ {nodes} }}", opset, **WEIGHTS)
    x = normal(*shape)
    got = runtime.numbers(mx.onnx.load(model)(*runtime.ours(x)))
    runtime.assert_same(got, runtime.run(runtime.session_of(model), x))


#: Chance decides these. In the last, ONNX Runtime does not give the stored numbers either.
NOT_COMPARABLE = (
    "training_dropout",
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
)


@pytest.mark.filterwarnings(
    "ignore"
)  # many cases give their settings as inputs, and so run eagerly
def test_onnxs_own_cases_pass_or_are_refused_by_name():
    from onnx.backend.test.case.node import collect_testcases

    passed = 0
    for case in collect_testcases():
        if "expanded" in case.name or any(each in case.name for each in NOT_COMPARABLE):
            continue
        try:
            block = mx.onnx.load(case.model)
        except NotImplementedError as error:
            assert "cannot run: " in str(error)
            continue
        block.hybridize(passed % 4 == 0)
        for given, expected in case.data_sets:
            given, expected = (
                [
                    onnx.numpy_helper.to_array(x)
                    if isinstance(x, onnx.TensorProto)
                    else np.asarray(x)
                    for x in each
                ]
                for each in (given, expected)
            )
            for got, want in zip(
                runtime.numbers(block(*runtime.ours(*given))), expected, strict=True
            ):
                np.testing.assert_allclose(
                    got, want, case.rtol, 1e-5, err_msg=case.name, strict=True
                )
        passed += 1
    assert passed > 1000


@pytest.mark.parametrize("dynamo", [False, True])
def test_what_pytorch_exports_has_its_outputs_and_gradients(tmp_path, dynamo):
    torch = pytest.importorskip("torch")
    if dynamo:
        pytest.importorskip("onnxscript")

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = torch.nn.Conv1d(4, 4, 1, bias=False), torch.nn.BatchNorm1d(4)
            self.first, self.second = torch.nn.LayerNorm(4), torch.nn.LayerNorm(4)
            self.dense = torch.nn.Linear(4, 4)
            self.register_buffer("offset", torch.arange(4.0), persistent=True)
            if dynamo:  # which merges equal arrays beyond recovery
                for each in self.parameters():
                    torch.nn.init.normal_(each)

        def forward(self, x):
            x = self.first(self.norm(self.conv(x.transpose(1, 2))).transpose(1, 2)) * self.offset
            scores = (self.dense(x) @ x.transpose(1, 2) / 8).softmax(2)
            return self.second(scores @ x).reshape(x.shape[0], -1).sin()

    torch.manual_seed(0)
    net, path, free = Net().eval(), tmp_path / "net.onnx", {0: "batch", 1: "tokens"}
    options = {"dynamic_shapes": [free]} if dynamo else {"dynamic_axes": {"x": free}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            net, torch.ones(2, 3, 4), path, input_names=["x"], dynamo=dynamo, **options
        )
    block, x = mx.onnx.load(path), normal(5, 6, 4)
    block.hybridize()
    with mx.autograd.record():
        y = block(mx.np.array(x))
    y.backward()
    expected = net(torch.from_numpy(x))
    expected.sum().backward()
    runtime.assert_same([y.asnumpy()], [expected.detach().numpy()])
    parameters = block.collect_params()
    for name in "first.weight", "second.weight", "second.bias", "dense.bias":
        grad = net.get_parameter(name).grad.numpy()
        runtime.assert_same([parameters[name].grad().asnumpy()], [grad])
    assert "first/LayerNormalization" in w.graph(block, mx.np.array(x)).nodes
    sizes = [parameters[name].data().size for name in learning(block) if dynamo or name != "offset"]
    assert sum(sizes) == 20 + 8 + 8 + 20  # the batch norm has become the convolution's bias


def test_functions_are_written_out_and_nodes_put_in_order():
    model = onnx.parser.parse_model(
        """<ir_version: 9, opset_import: ["" : 20, "own" : 1]>
        net (float[N] x) => (float[N] y) { y = own.Leak <slope = 0.5> (a) a = Neg (x) }
        <domain: "own", opset_import: ["" : 20]>
        Leak <slope> (p) => (q) { q = LeakyRelu <alpha: float = @slope> (p) }"""
    )
    assert mx.onnx.load(model)(mx.np.array([2, -3])).tolist() == [-1, 3]


def test_results_share_no_memory_with_inputs_or_weights():
    text = "(float[2] x) => (float[2] a, float[2] weight) { a = Identity (x) }"
    block, x = mx.onnx.load(model_of(text, weight=np.ones(2, "float32"))), mx.np.ones(2)
    for each in block(x):
        each[:] = 0
    assert [each.tolist() for each in block(x)] == [[1, 1], [1, 1]]


@pytest.mark.parametrize(
    "arguments, words",
    [
        ([], r"inputs are \['x'\], but it got 0"),
        ([np.ones((1, 2, 6, 6))], "'x' is a numpy.ndarray"),
        ([mx.np.ones((1, 2, 6, 6), "float64")], "'x' must be float32, not float64"),
        ([mx.np.ones((1, 2, 4, 9))], r"shape \(any, 2, 6, 6\), not \(1, 2, 4, 9\)"),
    ],
)
def test_a_wrong_input_is_named(arguments, words):
    with pytest.raises(mx.MXNetError, match=words):
        mx.onnx.load(classifier())(*arguments)


def test_a_failure_names_the_node():
    model = model_of("(float[N, M] x) => (float[] y) { y = MatMul (x, w) }", w=normal(3, 2))
    with pytest.raises(ValueError, match=r"(?s)MatMul: .*4 columns but 3 rows.*MatMul node 'y'"):
        mx.onnx.load(model)(mx.np.ones((2, 4)))


def test_the_views_take_a_loaded_model_and_its_names_stay_text(tmp_path):
    model, name = classifier(), '<img src=x onerror="alert(1)">'
    model.graph.initializer[0].name = model.graph.node[0].input[1] = name
    model.graph.node[0].name = f"/{name}/Conv"
    block, x = mx.onnx.load(model), mx.np.array(normal(2, 2, 6, 6))
    assert name in block.collect_params()
    for view in w.graph, w.shapes, w.gradients, w.backward, w.memory:
        for suffix in "svg", "html":
            view(block, x).save(tmp_path / f"view.{suffix}")
            assert "<img src=x" not in (tmp_path / f"view.{suffix}").read_text()
    assert "Conv" in str(w.graph(block, x))


def test_the_views_look_inside_loops_and_branches():
    model = model_of(
        """(float[4, 2] x) => (float[2] y) {
            y = Scan <num_scan_inputs = 1, body = step (float[2] s, float[2] r) => (float[2] n) {
                total = ReduceSum <keepdims = 0> (r)
                above = Greater (total, zero)
                n = If <then_branch = a () => (float[2] p) { p = Mul (s, r) },
                        else_branch = b () => (float[2] q) { q = Add (s, weight) }> (above)
            }> (first, x)
        }""",
        zero=np.array(0, "float32"),
        first=np.float32([1, 2]),
        weight=np.float32([3, 4]),
    )
    block, x = mx.onnx.load(model), mx.np.array([[1, 2], [-1, -2], [2, 2], [-1, 0]])
    for hybridize in False, True:
        block.hybridize(hybridize)
        assert block(x).tolist() == [11, 20]
    assert learning(block) == {"first", "weight"}
    assert "agree with hybridized and finite differences" in w.gradients(block, x).verdict
