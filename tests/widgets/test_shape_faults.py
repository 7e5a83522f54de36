"""Each fault is planted in a network that is right without it, so both tables are one."""

import pytest
from view_models import Net, Recurrent, SmallResNet, data, ready, sequence

import tinyhybrid as mx
from tinyhybrid import nd
from tinyhybrid import widgets as w
from tinyhybrid.gluon.nn import (
    BatchNorm,
    Conv1D,
    Conv2D,
    Conv2DTranspose,
    Dense,
    Embedding,
    Flatten,
    GlobalAvgPool2D,
    LayerNorm,
    MaxPool2D,
)

IMAGE = (2, 3, 16, 16)


def residual(n, x):
    x = n.stem(x)
    return n.b(nd.relu(n.a(x))) + x


def projected(n, x):
    return n.b(n.a(x)) + n.shortcut(x)


def unet(n, x):
    x = n.stem(x)
    return nd.concat(n.up(n.middle(n.down(x))), x, dim=1)


def same(channels, strides=1):
    return Conv2D(channels, 3, strides, padding=1)


def numpy_dialect(body):
    return lambda n, x: body(n, x.as_np_ndarray())


# name: (from "is it planted?" to a network and an input shape, the wrong node, the failing node)
FAULTS = {
    "no projection on a shortcut": (
        lambda bad: (SmallResNet(project=not bad), IMAGE),
        *("stage2.0/broadcast_add", "stage2.0/broadcast_add"),
    ),
    "a stride in a residual branch": (
        lambda bad: (Net(residual, stem=same(4), a=same(4, 1 + bad), b=same(4)), IMAGE),
        *("a/Convolution", "broadcast_add"),
    ),
    "other channels in a residual branch": (
        lambda bad: (Net(residual, stem=same(4), a=same(9), b=same(4 + bad)), IMAGE),
        *("b/Convolution", "broadcast_add"),
    ),
    "no padding in a residual branch": (
        lambda bad: (Net(residual, stem=same(4), a=Conv2D(4, 3, 1, 1 - bad), b=same(4)), IMAGE),
        *("a/Convolution", "broadcast_add"),
    ),
    "no padding, beside a projection that runs later": (
        lambda bad: (
            Net(projected, a=Conv2D(4, 3, 1, 1 - bad), b=same(4, 2), shortcut=Conv2D(4, 1, 2)),
            IMAGE,
        ),
        *("a/Convolution", "broadcast_add"),
    ),
    "dilation without more padding": (
        lambda bad: (
            Net(residual, stem=same(4), a=Conv2D(4, 3, 1, 1, dilation=1 + bad), b=same(4)),
            IMAGE,
        ),
        *("a/Convolution", "broadcast_add"),
    ),
    "a dense residual branch": (
        lambda bad: (Net(residual, stem=Dense(8), a=Dense(5), b=Dense(8 + bad)), (2, 6)),
        *("b/FullyConnected", "broadcast_add"),
    ),
    "a transposed convolution that overshoots": (
        lambda bad: (
            Net(
                unet,
                stem=same(4),
                down=MaxPool2D(2),
                middle=same(4),
                up=Conv2DTranspose(4, 2 + bad, 2),
            ),
            IMAGE,
        ),
        *("up/Deconvolution", "Concat"),
    ),
    "pooling an odd size before a skip connection": (
        lambda bad: (
            Net(unet, stem=same(4), down=MaxPool2D(2), middle=same(4), up=Conv2DTranspose(4, 2, 2)),
            (2, 3, 16 - bad, 16 - bad),
        ),
        *("down/Pooling", "Concat"),
    ),
    "in_units behind an activation": (
        lambda bad: (Net(a=Dense(8 + bad, activation="relu"), b=Dense(2, in_units=8)), (2, 6)),
        *("a/FullyConnected", "b/FullyConnected"),
    ),
    "in_units behind pooling and flattening": (
        lambda bad: (
            Net(a=same(4), pool=MaxPool2D(2 + 2 * bad), flat=Flatten(), b=Dense(2, in_units=256)),
            IMAGE,
        ),
        *("pool/Pooling", "b/FullyConnected"),
    ),
    "in_channels behind two layers": (
        lambda bad: (
            Net(a=same(4 + bad), bn=BatchNorm(), pool=MaxPool2D(2), b=Conv2D(2, 1, in_channels=4)),
            IMAGE,
        ),
        *("a/Convolution", "b/Convolution"),
    ),
    "in_channels of BatchNorm": (
        lambda bad: (Net(a=same(4 + bad), pool=MaxPool2D(2), bn=BatchNorm(in_channels=4)), IMAGE),
        *("a/Convolution", "bn/BatchNorm"),
    ),
    "in_channels of LayerNorm": (
        lambda bad: (Net(a=Embedding(9, 6 + bad), norm=LayerNorm(in_channels=6)), (2, 5)),
        *("a/Embedding", "norm/LayerNorm"),
    ),
    "in_channels of a transposed convolution": (
        lambda bad: (Net(a=same(4 + bad), up=Conv2DTranspose(2, 2, in_channels=4)), IMAGE),
        *("a/Convolution", "up/Deconvolution"),
    ),
    "channels last": (
        lambda bad: (Net(a=Conv2D(4, 3, in_channels=3)), (2, 16, 16, 3) if bad else IMAGE),
        *("x", "a/Convolution"),
    ),
    "no batch axis": (
        lambda bad: (Net(a=Conv2D(4, 3, in_channels=3)), IMAGE[bad:]),
        *("x", "a/Convolution"),
    ),
    "no batch axis, with deferred weights": (
        lambda bad: (Net(a=Conv2D(4, 3)), IMAGE[bad:]),
        *("x", "a/ShapeError"),
    ),
    "flattening before a convolution": (
        lambda bad: (
            Net(
                a=Conv1D(4, 3),
                flat=Flatten() if bad else BatchNorm(),
                b=Conv1D(4, 1, in_channels=4),
            ),
            (2, 3, 9),
        ),
        *("flat/Flatten", "b/Convolution"),
    ),
    "a kernel larger than what pooling left": (
        lambda bad: (Net(pool=MaxPool2D(2 + 6 * bad), bn=BatchNorm(), b=Conv2D(2, 5)), IMAGE),
        *("pool/Pooling", "b/Convolution"),
    ),
    "pooling after global pooling": (
        lambda bad: (
            Net(a=GlobalAvgPool2D() if bad else MaxPool2D(2), b=Conv2D(2, 1), c=MaxPool2D(2)),
            IMAGE,
        ),
        *("a/Pooling", "c/Pooling"),
    ),
    "a reshape to a stale count": (
        lambda bad: (
            Net(lambda n, x: nd.relu(n.a(x)).reshape((2, 1024)), a=same(4, 1 + bad)),
            IMAGE,
        ),
        *("a/Convolution", "Reshape"),
    ),
    "a reshape to a fixed batch size": (
        lambda bad: (Net(lambda n, x: n.a(x).reshape((2, 4, 2)), a=Dense(8)), (2 + bad, 5)),
        *("Reshape", "Reshape"),
    ),
    "heads that do not divide the width": (
        lambda bad: (
            Net(lambda n, x: n.a(x).reshape((0, 0, 4, -1)), a=Dense(8 + bad, flatten=False)),
            (2, 5, 3),
        ),
        *("a/FullyConnected", "Reshape"),
    ),
    "keys of another width": (
        lambda bad: (
            Net(
                lambda n, x: nd.batch_dot(n.q(x), nd.relu(n.k(x)), transpose_b=True),
                q=Dense(8, flatten=False),
                k=Dense(8 + bad, flatten=False),
            ),
            (2, 5, 3),
        ),
        *("k/FullyConnected", "batch_dot"),
    ),
    "a transpose too many": (
        lambda bad: (
            Net(lambda n, x: nd.dot(n.a(x).T if bad else n.a(x), nd.ones((4, 3))), a=Dense(4)),
            (2, 5),
        ),
        *("transpose", "dot"),
    ),
    "axes swapped before a sum": (
        lambda bad: (Net(lambda n, x: nd.relu(x.swapaxes(1, 1 + bad)) + x), (2, 3, 5)),
        *("SwapAxis", "broadcast_add"),
    ),
    "a mean without keepdims": (
        lambda bad: (Net(lambda n, x: x - 2 * x.mean(axis=1, keepdims=not bad)), (2, 5)),
        *("mean", "broadcast_sub"),
    ),
    "a slice that is too short": (
        lambda bad: (Net(lambda n, x: x[:, :4] * nd.tanh(x[:, 4 : 8 - bad])), (2, 9)),
        *("getitem#2", "broadcast_mul"),
    ),
    "a concatenation that widens": (
        lambda bad: (
            Net(lambda n, x: n.a(nd.relu(nd.concat(x, x, dim=int(bad)))), a=Dense(2, in_units=5)),
            (2, 5),
        ),
        *("Concat", "a/FullyConnected"),
    ),
    "a residual branch in NumPy's dialect": (
        lambda bad: (
            Net(numpy_dialect(lambda n, x: mx.npx.relu(n.a(x)) + x), a=Dense(5 + bad)),
            (2, 5),
        ),
        *("a/FullyConnected", "add"),
    ),
    "a product in NumPy's dialect": (
        lambda bad: (
            Net(numpy_dialect(lambda n, x: mx.np.tanh(n.a(x)) @ x.T), a=Dense(5 + bad)),
            (2, 5),
        ),
        *("a/FullyConnected", "matmul"),
    ),
    "a layer inside a loop": (
        lambda bad: (
            Net(
                lambda n, xs: nd.contrib.foreach(lambda x, s: (n.a(x) + s, s), xs, xs[0])[0],
                a=Dense(4 + bad),
            ),
            (3, 2, 4),
        ),
        *("a/FullyConnected", "broadcast_add"),
    ),
}


#: In the others, a second repair would do as well.
DECIDED = {
    "no projection on a shortcut",
    "no padding in a residual branch",
    "dilation without more padding",
    "a transposed convolution that overshoots",
    "channels last",
    "no batch axis",
    "no batch axis, with deferred weights",
    "flattening before a convolution",
    "a reshape to a fixed batch size",
    "a product in NumPy's dialect",
}


def planted(name, bad=True):
    net, shape = FAULTS[name][0](bad)
    return ready(net), data(*shape).abs()


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_named_and_no_other_node_is_called_the_cause(name):
    trace = w.shapes(*planted(name))
    assert not trace.ok
    wrong, failing = FAULTS[name][1:]
    assert trace.error.node == failing and wrong in trace.error.candidates[:3]
    assert trace.error.cause == (wrong if name in DECIDED else None)
    assert ("could be" in trace.verdict) == (name not in DECIDED)
    assert [row.id for row in trace.rows if row.status == "failed"] == [trace.error.node]
    assert trace._picture() and trace._payload()["error"]


@pytest.mark.parametrize("name", FAULTS)
def test_the_same_network_without_the_fault_is_not_blamed(name):
    net, x = planted(name, bad=False)
    trace = w.shapes(net, x)
    assert trace.ok and trace.error is None
    assert {row.status for row in trace.rows} == {"ok"}
    assert trace.rows[-1].outputs[0] == net(x).shape


@pytest.mark.parametrize("name", FAULTS)
def test_an_ordinary_exception_explains_itself_the_same_eager_and_hybridized(name):
    explanations = []
    for hybridize in (False, True):
        net, x = planted(name)
        net.hybridize(hybridize)
        with pytest.raises(mx.MXNetError) as raised:
            net(x)
        explanations.append(raised.value.explanation)
        assert raised.value.explanation.splitlines()[-1] in str(raised.value)
    cause, node = FAULTS[name][1:]
    told = explanations[0].partition("Cause: " if name in DECIDED else "is wrong:")[2]
    assert explanations[0] == explanations[1]
    assert cause == node or cause.partition("/")[0] in told


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("no projection on a shortcut", "Conv2D(8, kernel_size=1, strides=2)"),
        ("no padding in a residual branch", "Give a padding=1"),
        ("dilation without more padding", "Give a padding=2"),
        ("a dense residual branch", "Dense(9)"),
        ("in_units behind pooling and flattening", "in_units=64"),
        ("channels last", "transpose((0, 3, 1, 2))"),
        ("no batch axis", "(1, 3, 16, 16)"),
        ("a reshape to a fixed batch size", "(-1, 4, 2)"),
        ("a kernel larger than what pooling left", "pool_size=2"),
        ("a mean without keepdims", "keepdims=True"),
    ],
)
def test_a_known_pattern_gets_its_fix(name, hint):
    assert hint in w.shapes(*planted(name)).error.hint


@pytest.mark.parametrize(
    ("make", "shape", "cause"),
    [
        (lambda: [Conv2D(6, 3), MaxPool2D(2), Dense(4, in_units=100)], (2, 3, 16, 16), "2"),
        (lambda: [Dense(5, flatten=False), Flatten(), Dense(2, in_units=32)], (2, 7, 3), "2"),
        # Two layers agree on 8 channels, and so do the two sides of the sum.
        (
            lambda: [
                Net(residual, stem=same(8), a=same(8), b=same(8)),
                Conv2D(2, 1, in_channels=6),
            ],
            IMAGE,
            "1",
        ),
    ],
)
def test_a_typed_size_that_nothing_before_it_could_give_is_the_cause(make, shape, cause):
    trace = w.shapes(sequence(*make()), shape)
    assert trace.error.cause.partition("/")[0] == cause and "leave that out" in trace.error.hint


def test_the_same_network_gets_the_same_candidates_whichever_of_them_is_the_slip():
    trace = w.shapes(Net(a=Dense(32), b=Dense(10, in_units=64)), (2, 5))
    assert trace.error.cause is None and trace.verdict.endswith("the cause could be b or a.")
    assert "in_units=32" in trace.error.fixes["b/FullyConnected"]
    assert trace.error.fixes["a/FullyConnected"] == "Give a units=64."
    assert [row.status for row in trace.rows] == ["ok", "candidate", "failed"]


def test_a_size_typed_for_larger_images_has_its_usual_fixes_and_global_pooling_adds_no_features():
    lenet = [Conv2D(6, 5), MaxPool2D(2), Conv2D(16, 5), MaxPool2D(2), Dense(120, in_units=400)]
    first, second, *_ = w.shapes(sequence(*lenet), (4, 1, 28, 28)).error.fixes.values()
    assert first == "Give layer 0 padding=2." and "in_units=256" in second
    pooled = sequence(same(8), GlobalAvgPool2D(), Dense(2, in_units=4))
    assert w.shapes(pooled, IMAGE).error.candidates == ["2/FullyConnected", "0/Convolution"]


def test_layers_with_their_channels_last_and_layers_that_are_used_twice_are_searched():
    last = sequence(Conv2D(6, 3, layout="NHWC"), Conv2D(4, 3, layout="NHWC", in_channels=5))
    assert w.shapes(last, (1, 8, 8, 3)).error.candidates == ["1/Convolution", "0/Convolution"]
    error = w.shapes(Net(lambda n, x: n.a(n.a(x)), a=Dense(3)), (2, 5)).error
    assert error.cause == error.node and "Make another layer" in error.hint


def test_a_stride_far_back_is_found_behind_a_reshape_that_was_worked_out_from_shapes():
    def body(n, x):
        x = n.c(n.b(n.a(x)))
        return n.d(x.reshape((x.shape[0], x.shape[1] * x.shape[2] * x.shape[3])))

    net = Net(body, a=same(4, 3), b=same(5), c=same(7), d=Dense(2, in_units=7 * 16 * 16))
    error = w.shapes(net, IMAGE).error
    assert error.fixes["a/Convolution"] == "Give a strides=1."
    assert {"b/Convolution", "c/Convolution"}.isdisjoint(error.candidates)


def test_a_reshape_that_spoils_the_batch_is_a_candidate_when_the_loss_fails():
    net = Net(lambda n, x: n.b(n.a(x).reshape((-1, 512))), a=same(4), b=Dense(3))
    loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()
    error = w.shapes(net, IMAGE, (2,), loss=loss).error
    assert error.cause is None and "Reshape" in error.candidates


def test_a_failure_keeps_the_rows_before_it_and_lines_up_the_operands():
    trace = w.shapes(*planted("no projection on a shortcut"))
    assert trace.error.operands == [(2, 8, 8, 8), (2, 4, 16, 16)]
    assert trace.error.axes == [1, 2, 3]
    assert "return y + self.shortcut(x)" in trace.error.source
    assert trace.rows[1].outputs == [(2, 4, 16, 16)]
    assert [row.id for row in trace.rows if row.status == "not reached"] == ["head"]
    with pytest.raises(mx.MXNetError, match="broadcast"):
        trace.check()


def test_a_size_that_an_earlier_input_settled_is_blamed_on_the_new_input():
    net = ready(sequence(same(2), MaxPool2D(2), Dense(3)))
    net(data(*IMAGE))
    error = w.shapes(net, (2, 3, 20, 20)).error
    assert (error.cause, error.node) == ("x", "2/FullyConnected")


def test_labels_of_another_batch_size_are_blamed():
    loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()
    error = w.shapes(sequence(Dense(2)), data(4, 3), nd.zeros(3), loss=loss).error
    assert (error.cause, error.operands) == ("label", [(4, 2), (3,)])


@pytest.mark.parametrize("text", ["(1, 3, 8, 8)", "1, 3, 8, 8", "1x3x8x8"])
def test_another_input_shape_is_inferred_without_changing_the_report(text):
    trace = w.shapes(Net(a=MaxPool2D(2), b=Conv2D(2, 5)), IMAGE)
    assert trace._on_infer(text)["verdict"].startswith("The 5\u00d75 window of b") and trace.ok


def test_sizes_come_with_their_arithmetic_and_what_was_inferred():
    rows = w.shapes(sequence(Conv2D(8, 3, 2, 1), Flatten(), Dense(2, in_units=512)), IMAGE).rows
    assert rows[1].sizes[2].why == "floor((16 + 2·1 \u2212 3) / 2) + 1 = 8"
    assert rows[1].params == {"0.weight": (8, 3, 3, 3), "0.bias": (8,)}
    assert rows[1].inferred == {"0.weight": [1]}
    assert rows[2].sizes[1].why == "8\u00d78\u00d78 = 512"
    assert rows[3].inferred == {}
    assert rows[3].sizes[0].origin == "x"


def test_a_size_that_depends_on_the_data_keeps_its_name_downstream():
    net = Net(lambda n, x: n.a(nd.contrib.boolean_mask(x, x[:, 0] > 0)), a=Dense(3))
    trace = w.shapes(net, nd.array([[1, 2], [-1, 2], [3, 4], [-1, 0], [5, 6]]))
    assert "n₁ ≤ 5, from boolean_mask; 3 this run" in trace.rows[-2].why
    assert (trace.rows[-1].dynamic, trace.rows[-1].outputs) == ({0: "n₁"}, [(3, 3)])


def test_a_column_minus_a_row_is_pointed_out():
    trace = w.shapes(Net(lambda n, x, y: n.a(x) - y, a=Dense(1)), (6, 3), (6,))
    assert trace.ok and "broadcast to 6\u00d76" in trace.rows[-1].warning
    assert "look at broadcast_sub" in trace.verdict


def test_a_loop_shows_the_shapes_of_one_step():
    shapes = {row.id: row.outputs for row in w.shapes(Recurrent(), (7, 2, 4)).rows}
    assert shapes["foreach/data"] == shapes["cell/FullyConnected"] == [(2, 4)]
    assert shapes["foreach"] == [(7, 2, 4), (2, 4)]


def test_a_long_trace_prints_only_its_ends_and_the_failing_path():
    def body(n, x):
        for step in range(600):
            x = n.a(x) if step == 300 else nd.relu(x)
        return n.b(x)

    trace = w.shapes(Net(body, a=Dense(3), b=Dense(2, in_units=4)), (2, 4))
    assert trace.error.candidates == ["b/FullyConnected", "a/FullyConnected"]
    assert len(str(trace).splitlines()) < 60 and "more rows" in str(trace)


def test_a_slice_is_explained_without_its_inner_form():
    assert "by indexing" in str(w.shapes(lambda x: x[:, :4], (2, 8)))
