"""Initialisers draw what they promise, into either kind of array."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinyhybrid as mx
from tinyhybrid import init, nd


def filled(initializer, shape, name="fc_weight", kind=nd):
    mx.random.seed(0)
    array = kind.full(shape, 99.0)
    initializer(name, array)
    return array.asnumpy()


@pytest.mark.parametrize("kind", [nd, mx.np])
@pytest.mark.parametrize(
    "initializer, deviation, bound",
    [
        (init.Uniform(), 0.07 / 3**0.5, 0.07),
        (init.Normal(), 0.01, None),
        (init.Xavier(), (2 / 1080) ** 0.5, (6 / 1080) ** 0.5),
        (init.Xavier("gaussian", "in", 2), (2 / 360) ** 0.5, None),
        (init.Xavier("gaussian", "out", 2), (2 / 720) ** 0.5, None),
        (init.MSRAPrelu("in", slope=1), (1 / 360) ** 0.5, None),
    ],
)
def test_random_draws_have_the_right_spread(initializer, deviation, bound, kind):
    weight = filled(initializer, (80, 40, 3, 3), kind=kind)
    assert weight.std() == pytest.approx(deviation, rel=0.02)
    assert abs(weight.mean()) < 0.03 * deviation
    largest = np.abs(weight).max()
    assert largest == pytest.approx(bound, rel=0.01) if bound else largest > 3 * deviation


@pytest.mark.parametrize("kind", [nd, mx.np])
def test_structured_initialisers(kind):
    rows = filled(init.Orthogonal(2), (3, 2, 4), kind=kind).reshape(3, 8)
    assert_allclose(rows @ rows.T, 4 * np.eye(3), atol=1e-5)
    for tent in ([0.25, 0.75, 0.75, 0.25], np.array([1, 2, 3, 2, 1]) / 3):
        weight = filled(init.Bilinear(), (2, 1, len(tent), len(tent)), kind=kind)
        assert_allclose(weight[1, 0], np.outer(tent, tent), rtol=1e-6)
    assert filled(init.LSTMBias(2), (8,), kind=kind).tolist() == [0, 0, 2, 2, 0, 0, 0, 0]
    assert filled(init.Constant([1, 2]), (2, 2), kind=kind).tolist() == [[1, 2], [1, 2]]


def test_a_name_chooses_the_filling():
    endings = ["weight", "bias", "gamma", "beta", "moving_mean", "moving_var"]
    assert [filled(init.Constant(5), 1, f"a_{x}")[0] for x in endings] == [5, 0, 1, 0, 0, 1]
    own = init.InitDesc("a_bias", {"__init__": init.Constant(7).dumps()})
    assert filled(init.Zero(), 1, own)[0] == 7
    with pytest.raises(ValueError, match="'mystery'"):
        filled(init.Zero(), 1, "mystery")


@pytest.mark.parametrize(
    "initializer",
    [init.MSRAPrelu(slope=0.1), init.Constant(nd.ones(2)), init.Mixed([".*"], [init.Normal(2)])],
)
def test_dumps_and_create_are_inverses(initializer):
    twin = init.create(initializer.dumps())
    assert twin == initializer != init.Zero()
    assert_allclose(filled(twin, (3, 2)), filled(initializer, (3, 2)))


def test_mixed_and_load_serve_a_block(tmp_path):
    path = str(tmp_path / "saved.params")
    nd.save(path, {"arg:a_weight": nd.array([[3]])})
    chosen = init.Load(path, init.Mixed(["b_", ".*"], ["ones", init.Constant(2)]))
    layers = [mx.gluon.nn.Dense(1, in_units=1, prefix=f"{name}_") for name in "abc"]
    for layer in layers:
        layer.initialize(chosen)
    assert [layer.weight.data().asscalar() for layer in layers] == [3, 1, 2]
    with pytest.raises(ValueError, match=r"\(2, 2\), but was saved as \(1, 1\)"):
        filled(chosen, (2, 2), "a_weight")


def test_your_own_initialiser_needs_only_one_method():
    @init.register
    class Sevens(init.Initializer):
        def __init__(self):
            pass

        def _init_weight(self, name, data):
            data[:] = 7

    assert filled(init.create("SEVENS"), 2).tolist() == [7, 7]


@pytest.mark.parametrize(
    "mistake, message",
    [
        (lambda: init.create("xaver"), "xavier"),
        (lambda: init.create(init.Xavier), r"Xavier\(\)"),
        (lambda: init.create("[broken"), "not of the form"),
        (lambda: init.Xavier("normal"), "gaussian"),
        (lambda: filled(init.Xavier(), 3), r"fc_weight is \(3,\)"),
        (lambda: filled(init.Mixed(["x"], ["ones"]), 3), "no pattern matches"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()


@pytest.mark.parametrize("name", ["zeros", "ones", "bilinear"])
def test_an_initialiser_without_settings_refuses_one(name):
    with pytest.raises(TypeError, match="scale"):
        mx.init.create(name, scale=2)


def network():
    nn = mx.gluon.nn
    net = nn.Sequential()
    net.add(nn.Dense(2, in_units=2), nn.BatchNorm(in_channels=2), nn.PReLU())
    net.add(nn.Dense(2, in_units=2, bias_initializer=init.Constant(9)))
    return net


def firsts(net):
    return {path: p.data().asnumpy().flat[0] for path, p in net.collect_params().items()}


USUAL = {"0.weight": 5, "0.bias": 0, "1.gamma": 1, "1.beta": 0, "1.running_mean": 0}
USUAL |= {"1.running_var": 1, "2.alpha": 0.25, "3.weight": 5, "3.bias": 9}


@pytest.mark.parametrize(
    "pattern, reached",
    [
        (".*bias", ["0.bias"]),
        ("bias", ["0.bias"]),
        (".*_(gamma|beta|alpha)", ["1.gamma", "1.beta", "2.alpha"]),
        (r"1\.running_var", ["1.running_var"]),
        (r"0\..*", ["0.weight"]),
        ("dense.*", ["0.weight", "3.weight"]),
    ],
)
def test_mixed_reaches_what_its_pattern_asks_for(pattern, reached):
    net = network()
    net.initialize(init.Mixed([pattern, ".*"], [init.Constant(7), init.Constant(5)]))
    assert firsts(net) == USUAL | dict.fromkeys(reached, 7)


def test_mixed_reaches_a_bias_when_it_is_called_directly():
    mixed = init.Mixed([".*i2h_bias", ".*"], [init.LSTMBias(2), init.Xavier()])
    assert filled(mixed, 4, "l0_i2h_bias").tolist() == [0, 2, 0, 0]
    assert filled(mixed, 4, "l0_h2h_bias").tolist() == [0, 0, 0, 0]


def test_load_fills_every_parameter_that_it_has(tmp_path):
    saved, net = network(), network()
    saved.initialize()
    for number, parameter in enumerate(saved.collect_params().values()):
        parameter.data()[:] = number + 10
    saved.save_parameters(tmp_path / "net")
    net.initialize(init.Load(tmp_path / "net"))
    assert firsts(net) == firsts(saved)
    net.initialize(init.Load({net[0].bias.name: nd.ones(2)}, init.Constant(5)), force_reinit=True)
    assert firsts(net) == USUAL | {"0.bias": 1}


def test_your_own_initialiser_may_fill_the_biases_too():
    class Both(init.Constant):
        def _init_bias(self, name, array):
            array[:] = 3

    net = network()
    net.initialize(Both(5))
    assert firsts(net) == USUAL | {"0.bias": 3}


def test_lstm_bias_refuses_to_fill_weights():
    with pytest.raises(ValueError, match="i2h_bias_initializer"):
        mx.gluon.rnn.LSTMCell(2, input_size=2).initialize(init.LSTMBias())


@pytest.mark.parametrize("layout", ["NCW", "NWC", "NCHW", "NHWC", "NCDHW", "NDHWC"])
@pytest.mark.parametrize("factor, channels", [("in", 20), ("out", 80), ("avg", 50)])
def test_the_fan_is_that_of_the_layer_in_every_layout(layout, factor, channels):
    mx.random.seed(0)
    rank, weights = len(layout) - 2, []
    for suffix in "", "Transpose":
        kind = getattr(mx.gluon.nn, f"Conv{rank}D{suffix}")
        weights.append(kind(80, 3, in_channels=20, layout=layout).weight)
    shape = (20, *[4] * rank) if layout[1] == "C" else (*[4] * rank, 20)
    cell = getattr(mx.gluon.rnn, f"Conv{rank}DRNNCell")(shape, 80, 3, 3, conv_layout=layout)
    for weight in *weights, cell.i2h_weight:
        weight.initialize(init.Xavier("gaussian", factor, 1))
        assert weight.data().asnumpy().std() == pytest.approx(
            (channels * 3**rank) ** -0.5, rel=0.05
        )


def test_bilinear_enlarges_alike_in_both_layouts():
    def enlarged(layout, shape):
        layer = mx.gluon.nn.Conv2DTranspose(1, 4, 2, 1, layout=layout)
        layer.initialize(init.Bilinear())
        return layer(nd.arange(9).reshape(shape)).asnumpy().squeeze()

    assert_allclose(enlarged("NHWC", (1, 3, 3, 1)), enlarged("NCHW", (1, 1, 3, 3)))
