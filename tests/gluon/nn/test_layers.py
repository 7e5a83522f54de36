"""What layers promise beyond MXNet's recorded values: layouts, containers, and clear errors."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import values

import tinyhybrid as mx
from tinyhybrid import nd
from tinyhybrid.gluon import nn

both_modes = pytest.mark.parametrize("hybridize", [False, True], ids=["eager", "hybrid"])


def ready(*layers, hybridize=False):
    net = nn.HybridSequential()
    net.add(*layers)
    net.initialize()
    net.hybridize(hybridize)
    return net


@pytest.mark.parametrize("layer", [nn.Conv2D, nn.Conv2DTranspose])
def test_channels_last_is_channels_first_transposed(layer):
    x = values(2, 4, 5, 6)
    first, last = (ready(layer(6, (3, 2), 2, groups=2, layout=s)) for s in ("NCHW", "NHWC"))
    expected = first(nd.array(x)).asnumpy().transpose(0, 2, 3, 1)
    last[0].weight.set_data(first[0].weight.data().transpose((0, 2, 3, 1)))
    assert_allclose(last(nd.array(x.transpose(0, 2, 3, 1))).asnumpy(), expected, atol=1e-6)


def test_transposed_convolution_in_3d_stamps_its_kernel():
    x, net = values(1, 1, 2, 3, 2), ready(nn.Conv3DTranspose(1, 2, strides=2))
    y = net(nd.array(x)).asnumpy()
    assert_allclose(y, np.kron(x, net[0].weight.data().asnumpy()), atol=1e-6)


def test_target_shape_is_reached_with_stride_one():
    x, w = nd.array([[[1, 2, 3]]]), nd.array([[[1, 10, 100]]])
    y = nd.Deconvolution(x, w, kernel=3, num_filter=1, target_shape=4)
    assert y.asnumpy().tolist() == [[np.convolve([1, 2, 3], [1, 10, 100])[1:].tolist()]]


def test_same_pooling_divides_the_size_by_the_stride():
    y = nd.Pooling(nd.array([[-np.arange(7.0)]]), kernel=3, stride=2, pooling_convention="same")
    assert y.asnumpy().tolist() == [[[0, -2, -4, -6]]]


def test_global_max_pooling_gives_a_tie_to_the_first():
    x = nd.ones((1, 1, 2, 2))
    x.attach_grad()
    with mx.autograd.record():
        y = nn.GlobalMaxPool2D()(x)
    y.backward()
    assert x.grad.asnumpy().ravel().tolist() == [1, 0, 0, 0]


def test_unpooling_puts_values_where_the_maxima_were():
    x, window = nd.array([[[1, 5, 7, 2]]]), {"kernel": 2, "stride": 2}
    y = nd.Unpooling(nd.array([[[10, 20]]]), x, nd.Pooling(x, **window), **window)
    assert y.asnumpy().tolist() == [[[0, 10, 20, 0]]]


@both_modes
def test_dropout_acts_only_in_training_and_keeps_the_mean(hybridize):
    mx.random.seed(0)
    net, x = ready(nn.Dropout(0.75, axes=(1,)), hybridize=hybridize), nd.ones((4000, 3))
    assert (net(x).asnumpy() == 1).all()
    with mx.autograd.train_mode():
        y, again = net(x).asnumpy(), net(x).asnumpy()
    assert set(y.ravel()) == {0, 4} and (y == y[:, :1]).all() and (y != again).any()
    assert y.mean() == pytest.approx(1, abs=0.1)


def test_activations_match_their_formulas():
    x = np.array([-100, -1, 0.5, 100])
    softplus = np.logaddexp(0, x)
    expected = {
        nn.SELU(): 1.050701 * np.where(x > 0, x, 1.673263 * np.expm1(x)),
        nn.SiLU(): x / (1 + np.exp(-x)),
        nn.Activation("mish"): x * np.tanh(softplus),
        nn.Activation("log_sigmoid"): x - softplus,
    }
    for layer, wanted in expected.items():
        assert_allclose(layer(nd.array(x)).asnumpy(), wanted, rtol=1e-5, atol=1e-7)


def test_random_slopes_stay_in_bounds_and_predict_with_their_middle():
    def slopes():
        y = nd.LeakyReLU(-nd.ones(500), act_type="rrelu", lower_bound=0.1, upper_bound=0.3)
        return -y.asnumpy()

    assert_allclose(slopes(), 0.2)
    with mx.autograd.train_mode():
        assert 0.1 <= slopes().min() < 0.12 and 0.28 < slopes().max() <= 0.3


def test_masked_softmax_gives_nothing_to_hidden_places():
    x, mask = nd.array([[0, 9, np.log(3)], [1, 2, 3]]), nd.array([[1, 0, 1], [0, 0, 0]])
    expected = np.array([[0.25, 0, 0.75], [0, 0, 0]])
    assert_allclose(nd.masked_softmax(x, mask).asnumpy(), expected, rtol=1e-6)
    assert_allclose(np.exp(nd.masked_log_softmax(x, mask).asnumpy()), expected, rtol=1e-6)


def test_out_grad_multiplies_the_gradient_of_softmax_output():
    x = nd.zeros((1, 2))
    x.attach_grad()
    with mx.autograd.record():
        y = nd.SoftmaxOutput(x, nd.array([1]), out_grad=True)
    y.backward(nd.array([[4, 6]]))
    assert y.asnumpy().tolist() == [[0.5, 0.5]] and x.grad.asnumpy().tolist() == [[2, -3]]


@both_modes
def test_batch_norm_predicts_with_its_running_averages(hybridize):
    x, net = values(8, 3), ready(nn.BatchNormReLU(momentum=0.5), hybridize=hybridize)
    with mx.autograd.record():
        net(nd.array(x))
    expected = (x - x.mean(0) / 2) / np.sqrt((1 + x.var(0)) / 2 + 1e-5)
    assert_allclose(net(nd.array(x)).asnumpy(), np.maximum(expected, 0), atol=1e-5)


def test_half_precision_keeps_batch_norm_in_float32():
    net = ready(nn.Conv2D(2, 1), nn.BatchNorm(), nn.LayerNorm(), nn.GlobalAvgPool2D())
    net.cast("float16")
    with mx.autograd.record():
        y = net(nd.array(values(2, 3, 4, 4), dtype="float16"))
    y.backward()
    assert (y.dtype, net[1].gamma.grad().dtype) == (np.float16, np.float32)


def test_group_norm_scales_each_channel_or_loads_a_scale_for_each_group():
    x = values(2, 4, 3)
    groups = x.reshape(2, 2, 6)
    unit = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    for gamma in ([2, 2, 3, 3], [2, 3]):
        layer = nn.GroupNorm(2)
        layer.load_dict({"gamma": nd.array(gamma), "beta": nd.zeros(len(gamma))})
        assert_allclose(layer(nd.array(x)).asnumpy().reshape(2, 2, 6), unit * [[2], [3]], atol=1e-5)


@pytest.mark.parametrize("container", [nn.Sequential, nn.HybridSequential])
def test_a_sequence_acts_as_a_list_whose_slices_share_layers(container):
    net, layers = container(), [nn.Dense(n) for n in (3, 4, 5)]
    net.add(*layers)
    assert (len(net), list(net), net[-1]) == (3, layers, layers[2])
    assert type(net[1:]) is container and list(net[::2]) == layers[::2]
    with pytest.raises(IndexError, match="no layer 3 among 3"):
        net[3]


@pytest.mark.parametrize("container", [nn.Concatenate, mx.gluon.contrib.nn.HybridConcurrent])
def test_concatenate_joins_its_branches(container):
    net = container(axis=0)
    net.add(nn.Identity(), nn.HybridLambda(lambda F, x: F.relu(x)), nn.HybridLambda(lambda x: -x))
    assert net(nd.array([[-2]])).asnumpy().tolist() == [[-2], [0], [2]]
    assert net[1:](nd.array([[-2]])).asnumpy().tolist() == [[0], [2]]


def test_a_sequence_passes_on_several_values():
    net = ready(nn.HybridLambda(lambda x: (x, x * 3)), nn.HybridLambda(lambda a, b: a + b))
    assert net(nd.ones(1)).asscalar() == 4


def test_layers_copy_and_pickle():
    net, x = ready(nn.Conv1D(2, 2, activation="relu"), nn.HybridLambda("tanh")), nd.ones((1, 2, 3))
    expected = net(x).asnumpy()
    for twin in (copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        assert_allclose(twin(x).asnumpy(), expected)


def test_layers_print_and_name_themselves_as_in_mxnet():
    dense = nn.Dense(4, "relu", prefix="fc_")
    assert (repr(dense), dense.act.name) == ("Dense(None -> 4, Activation(relu))", "fc_relu")
    assert repr(nn.Conv1D(2, 3, padding=1, use_bias=False, in_channels=5)) == (
        "Conv1D(5 -> 2, kernel_size=(3,), stride=(1,), padding=(1,), bias=False)"
    )
    assert repr(nn.Embedding(9, 2)) == "Embedding(9 -> 2, float32)"
    layers = nn.Conv2DTranspose(1, 1), nn.GlobalAvgPool1D(), nn.Activation("tanh"), nn.BatchNorm()
    assert [x.name.rstrip("0123456789") for x in layers] == ["conv", "pool", "tanh", "batchnorm"]
    assert list(ready(nn.Dense(1, "relu")).collect_params()) == ["0.weight", "0.bias"]


@both_modes
@pytest.mark.parametrize(
    "build, shape, message",
    [
        (lambda: nn.Dense(9, in_units=256), (2, 16, 5, 5), "400 features.*256.*in_units=400"),
        (lambda: nn.Conv2D(4, 3, in_channels=2), (1, 5, 8, 8), "5 input.*expects 2.*in_channels=5"),
        (lambda: nn.Conv2D(4, 3, in_channels=3), (1, 8, 8, 3), "channels seem to come last"),
        (lambda: nn.Conv2DTranspose(4, 3, in_channels=2), (1, 5, 8, 8), "5 input.*expects 2"),
        (lambda: nn.Conv2D(4, 3), (1, 8, 8), r"4 axes \(batch, channels, height, width\).*has 3"),
        (lambda: nn.Conv2D(4, 3, groups=2), (1, 3, 8, 8), "3 input channels.*2 equal groups"),
        (lambda: nn.Conv2D(4, 5), (1, 3, 4, 4), r"\(5, 5\) is larger.*\(4, 4\)"),
        (lambda: nn.MaxPool2D(3), (1, 3, 2, 2), r"\(3, 3\) is larger.*\(2, 2\)"),
        (lambda: nn.GlobalAvgPool2D(), (1, 3), "4 axes"),
        (lambda: nn.BatchNorm(in_channels=4), (2, 3), r"3 channels.*\(4,\).*in_channels=3"),
        (lambda: nn.BatchNorm(), (2,), "axis 1"),
        (lambda: nn.GroupNorm(2), (2, 3, 4), "3 channels.*2 equal groups"),
        (lambda: nn.PReLU(in_channels=2), (2, 3), "3 channels.*2 slopes"),
    ],
)
def test_a_wrong_shape_names_both_sizes_the_layer_and_the_line(build, shape, message, hybridize):
    net = ready(build(), hybridize=hybridize)
    with pytest.raises(ValueError, match=f"(?s){message}") as caught:
        net(nd.ones(shape))
    assert type(net[0]).__name__ in str(caught.value) and "test_layers.py" in str(caught.value)


@both_modes
@pytest.mark.parametrize("index", [7, -1, 1e20, np.nan])
def test_an_embedding_refuses_an_index_out_of_range(index, hybridize):
    net = ready(nn.Embedding(7, 2), hybridize=hybridize)
    assert net(nd.array([0, 6])).shape == (2, 2)
    with pytest.raises(IndexError, match=f"index {str(index)[:1]}.* there are 7"):
        net(nd.array([0, index]))


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda: nn.Dense(0), "units"),
        (lambda: nn.Dense(2.5), "units"),
        (lambda: nn.Dense(2, "gelu"), "nn.GELU"),
        (lambda: nn.Conv2D(2, (3, 3, 3)), "kernel_size"),
        (lambda: nn.Conv2D(2, 3, padding="same"), "padding"),
        (lambda: nn.Conv2D(2, 3, layout="NCW"), "'NHWC'"),
        (lambda: nn.Conv2DTranspose(2, 3, output_padding=1), "output_padding"),
        (lambda: nn.MaxPool2D(2, strides=0), "strides"),
        (lambda: nn.Dropout(50), "probability"),
        (lambda: nn.Lambda("no_such"), "no_such"),
        (lambda: nn.Sequential().add(nn.Dense), "must be a Block"),
    ],
)
def test_a_wrong_argument_is_refused_when_the_layer_is_built(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_a_bias_is_never_silently_dropped():
    with pytest.raises(ValueError, match="no_bias"):
        nd.Deconvolution(nd.ones((1, 1, 2)), nd.ones((1, 1, 1)), nd.ones(1), kernel=1, num_filter=1)


@both_modes
def test_summary_counts_parameters_and_changes_nothing(hybridize, capsys):
    shared = nn.Dense(3)
    net = ready(shared, nn.BatchNorm(), shared, hybridize=hybridize)
    traces = net._jit
    with mx.autograd.record():
        net.summary(nd.ones((2, 3)))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[3:7] == [
        "Input (2, 3) 0",
        "Dense-1 (2, 3) 12",
        "BatchNorm-2 (2, 3) 12",
        "Dense-3 (2, 3) 12",
    ]
    assert {"Total params: 36", "Non-trainable params: 6", "Unique params: 24"} <= set(lines)
    assert net._jit is traces and not shared._forward_hooks
    assert not net[1].running_mean.data().asnumpy().any()


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda: nn.Conv2D(8, 3, stride=2), r"Conv2D has no option 'stride'.*mean 'strides'"),
        (lambda: nn.Dense(8, bias=False), r"Dense has no option 'bias'.*use_bias"),
        (lambda: mx.gluon.rnn.LSTM(8, batch_first=True), r"LSTM has no .*batch_first.*layout"),
        (lambda: mx.gluon.loss.L2Loss(reduction="sum"), r"L2Loss has no option 'reduction'"),
        (lambda: mx.optimizer.SGD(lr=0.1), r"SGD has no option 'lr'.*learning_rate"),
    ],
)
def test_an_unknown_keyword_names_the_class_and_what_it_does_take(build, message):
    with pytest.raises(TypeError, match=f"(?s){message}"):
        build()


@pytest.mark.parametrize("kind", [nn.Sequential, nn.HybridSequential, nn.HybridConcatenate])
@pytest.mark.parametrize("in_a_list", [False, True])
def test_layers_given_to_the_constructor_of_a_container_are_not_dropped_in_silence(kind, in_a_list):
    with pytest.raises(mx.MXNetError, match=r"\.add\(layer"):
        kind([nn.Dense(1)] if in_a_list else nn.Dense(1))


@pytest.mark.parametrize(
    "mistake, named",
    [
        (lambda: nn.Dense(1, params=nn.Dense(1)), "params"),
        (lambda: mx.gluon.Trainer([], "sgd", 0.1), "optimizer_params"),
        (lambda: mx.optimizer.SGD(lr_scheduler=0.1), "lr_scheduler"),
        (lambda: mx.metric.TopKAccuracy(2.5), "top_k"),
        (lambda: mx.gluon.utils.split_data(nd.ones(5), 2.5), "num_slice"),
        (lambda: mx.model.load_params("net", 1.5), "epoch"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named_at_once(mistake, named):
    with pytest.raises(mx.MXNetError, match=f"{named} must be"):
        mistake()
