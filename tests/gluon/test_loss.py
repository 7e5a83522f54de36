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
