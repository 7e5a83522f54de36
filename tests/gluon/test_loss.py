"""Losses at their edges. Their ordinary values are in nn/test_against_mxnet.py."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import values

import tinyhybrid as mx
from tinyhybrid import nd
from tinyhybrid.gluon import loss


def test_numpy_arrays_are_reduced_as_in_mxnet_2():
    rng = np.random.RandomState(0)
    a, b = (mx.np.array(rng.rand(3, 4).astype("float32")) for _ in range(2))
    recorded = [
        (loss.KLDivLoss(False)(a, b), [0.3581062, 0.7008125, 0.8746256]),
        (loss.PoissonNLLLoss(compute_full=True)(a, b * 9), [3.505853, 5.184038, 5.740873]),
        (loss.CosineEmbeddingLoss()(a, b, mx.np.array([1, -1, 1])), [0.197, 0.921506, 0.07393]),
        (loss.SDMLLoss()(a, b), [0.1183635, 0.0673093, 0.0185025]),
    ]
    for got, wanted in recorded:
        assert type(got) is mx.np.ndarray
        assert_allclose(got.asnumpy(), wanted, atol=1e-5)


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("label", [3, -1])
def test_a_label_out_of_range_is_an_error_unless_it_has_no_weight(label, hybridize):
    function = loss.SoftmaxCELoss()
    function.hybridize(hybridize)
    scores, labels = nd.zeros((2, 3)), nd.array([0, label])
    with pytest.raises(IndexError, match=f"label {label} is out of range: there are 3"):
        function(scores, labels)
    assert_allclose(function(scores, labels, nd.array([[1], [0]])).asnumpy(), [np.log(3), 0], 1e-6)


def test_labels_of_the_wrong_size_are_explained():
    with pytest.raises(ValueError, match=r"(?s)\(2,\), not \(2, 3\).*sparse_label=False"):
        loss.SoftmaxCELoss()(nd.zeros((2, 3)), nd.zeros((2, 3)))
    with pytest.raises(ValueError, match=r"\(2, 3\) hold 6 numbers.*\(2,\) hold 2"):
        loss.L2Loss()(nd.zeros((2, 3)), nd.zeros(2))
    with pytest.raises(ValueError, match=r"sample_weight \(4,\)"):
        loss.L2Loss()(nd.zeros((2, 3)), nd.zeros((2, 3)), nd.ones(4))


@pytest.mark.parametrize("width", [1, 3])
def test_a_vector_of_sample_weights_weighs_the_examples(width):
    pred, label = nd.ones((2, width)), nd.zeros((2, width), dtype="int32")
    assert loss.L1Loss()(pred, label, nd.array([2, 5])).asnumpy().tolist() == [2, 5]


def test_binary_cross_entropy_is_exact_at_extremes_and_at_zero():
    x = nd.array([-1e4, 0, 1e4])
    x.attach_grad()
    with mx.autograd.record():
        y = loss.SigmoidBCELoss()(x, nd.ones(3))
    y.backward()
    assert_allclose(y.asnumpy(), [1e4, np.log(2), 0], rtol=1e-6)
    assert_allclose(x.grad.asnumpy(), [-1, -0.5, 0], atol=1e-7)
    given = loss.SigmoidBCELoss(from_sigmoid=True)(nd.array([0.25, 0.25]), nd.array([1, 0]))
    assert_allclose(given.asnumpy(), -np.log([0.25, 0.75]), rtol=1e-6)


def test_cosine_of_a_zero_vector_has_a_finite_gradient():
    x = nd.zeros((1, 3))
    x.attach_grad()
    with mx.autograd.record():
        y = loss.CosineEmbeddingLoss()(x, nd.ones((1, 3)), nd.ones(1))
    y.backward()
    assert y.asscalar() == 1 and np.isfinite(x.grad.asnumpy()).all()


@pytest.mark.parametrize("label", [[], [1], [0, 1], [1, 1], [0, 0, 0]], ids=str)
def test_ctc_adds_up_every_path_that_spells_the_label(label):
    scores = values(1, 4, 3)
    p = np.exp(scores[0]) / np.exp(scores[0]).sum(1, keepdims=True)
    total = sum(
        p[range(4), path].prod()
        for path in itertools.product(range(3), repeat=4)
        if [letter for letter, _ in itertools.groupby(path) if letter != 2] == label
    )
    padded, length = nd.array([[*label, 9, 9, 9][:3]]), nd.array([len(label)])
    result = loss.CTCLoss()(nd.array(scores), padded, None, length).asscalar()
    assert np.exp(-result) == pytest.approx(total, rel=1e-5)


def called(function, hybridize, *inputs):
    function.hybridize(hybridize)
    return function(*[None if x is None else nd.array(x) for x in inputs]).asnumpy()


#: Each loss, with a label that it takes and one that it does not.
RANGES = [
    (loss.HingeLoss, {}, -1, 0),
    (loss.HingeLoss, {}, 1, 2),
    (loss.SquaredHingeLoss, {}, -1, 0),
    (loss.LogisticLoss, {}, -1, 0),
    (loss.LogisticLoss, {"label_format": "binary"}, 0, -1),
    (loss.SigmoidBCELoss, {}, 0.3, -1),
    (loss.SigmoidBCELoss, {"from_sigmoid": True}, 1, 255),
    (loss.SoftmaxCELoss, {"sparse_label": False}, 0.5, 3),
    (loss.KLDivLoss, {}, 0.5, -0.5),
    (loss.PoissonNLLLoss, {}, 7, -2),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("kind, options, good, bad", RANGES)
def test_a_label_outside_the_range_is_refused_unless_it_has_no_weight(
    kind, options, good, bad, hybridize
):
    function, pred = kind(**options), np.full((3, 2), 0.25)
    function.hybridize(hybridize)
    right, wrong = nd.full((3, 2), good), nd.array([[good, good], [good, bad], [good, good]])
    for _ in range(4):  # as in a loop that has settled
        function(nd.array(pred), right)
    with pytest.raises(ValueError, match=rf"(?s)but one is {bad}\b.*test_loss"):
        function(nd.array(pred), wrong)
    masked = [function(nd.array(pred), x, nd.array([1, 0, 1])).tolist() for x in (right, wrong)]
    assert masked[0] == masked[1]


@pytest.mark.parametrize("hybridize", [False, True])
def test_a_fraction_is_not_cut_down_to_a_class(hybridize):
    with pytest.raises(IndexError, match=r"(?s)0\.7.*sparse_label=False"):
        called(loss.SoftmaxCELoss(), hybridize, np.ones((2, 3)), [1, 0.7])


def test_other_values_with_a_range():
    with pytest.raises(IndexError, match="label 2 is out of range"):  # it is the blank
        called(loss.CTCLoss(), False, np.ones((1, 4, 3)), [[1, 2]])
    with pytest.raises(TypeError, match="predictions first"):
        loss.L2Loss()(nd.array([1], dtype="int32"), nd.array([0.5]))
    with pytest.raises(ValueError, match=r"like pair.*0\.8"):
        called(loss.CosineEmbeddingLoss(), False, [[1, 2]], [[2, 1]], [0.8])
    with pytest.raises(ValueError, match=r"from_sigmoid.*-3"):
        called(loss.SigmoidBCELoss(True), False, [-3], [1])
    with pytest.raises(ValueError, match=r"pos_weight of shape \(2,\)"):
        called(loss.SigmoidBCELoss(), False, [[1], [2]], [1, 0], None, [1, 2])
    with pytest.raises(ValueError, match=r"shape \(2, 1\) does not fit"):
        called(loss.KLDivLoss(), False, np.zeros((2, 3)), [[0], [1]])


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize(
    "kind",
    [loss.L1Loss, loss.L2Loss, loss.HuberLoss, loss.SigmoidBCELoss, loss.HingeLoss, loss.KLDivLoss],
)
def test_transposed_labels_are_refused(kind, hybridize):
    for shape, labels in [((5, 2), (2, 5)), ((2, 3, 4, 4), (2, 4, 4, 3))]:
        with pytest.raises(ValueError, match="shape"):
            called(kind(), hybridize, np.ones(shape), np.ones(labels))


def test_labels_may_differ_by_merged_axes_but_classes_must_be_on_their_axis():
    pred, label = values(2, 12), values(2, 1, 3, 4)
    expected = np.abs(pred - label.reshape(2, 12)).mean(1)
    assert_allclose(called(loss.L1Loss(), False, pred, label), expected, rtol=1e-6)
    assert called(loss.SoftmaxCELoss(), False, values(6, 4), np.ones((2, 3))).shape == (6,)
    with pytest.raises(ValueError, match="wrong predictions"):
        called(loss.SoftmaxCELoss(), False, values(2, 3, 5, 3), np.ones((2, 5, 3)))


@pytest.mark.parametrize("batch", [1, 2, 3, 4])
def test_sample_weights_keep_their_meaning_at_every_batch_size(batch):
    errors, each = values(batch, 3, low=0), np.arange(1.0, batch + 1)
    labels, columns = np.zeros((batch, 3)), np.array([1.0, 0, 5])
    for weights in each[:, None], columns[None]:
        expected = (errors * weights).mean(1)
        assert_allclose(called(loss.L1Loss(), False, errors, labels, weights), expected, rtol=1e-6)
        if batch == 3:
            with pytest.raises(ValueError, match=r"(?s)two ways.*\(3, 1\).*\(1, 3\)"):
                called(loss.L1Loss(), False, errors, labels, weights.ravel())
        else:
            got = called(loss.L1Loss(), False, errors, labels, weights.ravel())
            assert_allclose(got, expected, rtol=1e-6)
    sequences = called(loss.SoftmaxCELoss(), False, np.zeros((batch, 3, 2)), labels, each)
    assert_allclose(sequences, each * np.log(2), rtol=1e-6)
    time_major = loss.KLDivLoss(batch_axis=1)
    got = called(time_major, False, -np.ones((5, batch, 7)), np.ones((5, batch, 7)), each)
    assert_allclose(got, 35 * each, rtol=1e-6)


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("kind", [nd, mx.np])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    "make",
    [
        lambda: loss.SoftmaxCELoss(sparse_label=False),
        lambda: loss.KLDivLoss(from_logits=False),
        loss.SigmoidBCELoss,
        lambda: loss.LogisticLoss(label_format="binary"),
        loss.PoissonNLLLoss,
    ],
)
def test_minus_infinity_acts_as_a_very_low_score(make, dtype, kind, hybridize):
    def value_and_gradient(low):
        function, x = make(), kind.array([[low, 1, 2]], dtype=dtype)
        function.hybridize(hybridize)
        x.attach_grad()
        with mx.autograd.record():
            y = function(x, kind.array([[0, 0.25, 0.75]], dtype=dtype))
        y.backward()
        return np.append(y.asnumpy(), x.grad.asnumpy())

    assert_allclose(value_and_gradient(-np.inf), value_and_gradient(-1000), equal_nan=False)


def test_padding_adds_nothing_though_its_first_class_is_masked():
    scores = [[-np.inf, 0, 0]] * 2
    assert_allclose(called(loss.SoftmaxCELoss(), False, scores, [1, -1], [1, 0]), [np.log(2), 0])
