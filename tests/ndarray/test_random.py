"""`mx.nd.random` draws from the distributions that it names, repeatably."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tinyhybrid as mx
from tinyhybrid import nd

COUNT = 40_000
MOMENTS = [  # parameters, mean, variance
    ("uniform", (-1, 3), 1, 16 / 12),
    ("normal", (2, 0.5), 2, 0.25),
    ("gamma", (9, 0.5), 4.5, 2.25),
    ("exponential", (2,), 2, 4),
    ("poisson", (4,), 4, 4),
    ("negative_binomial", (3, 0.4), 4.5, 11.25),
    ("generalized_negative_binomial", (2, 0.3), 2, 3.2),
    ("generalized_negative_binomial", (2, 0), 2, 2),
]


@pytest.fixture(autouse=True)
def seeded():
    mx.random.seed(1)


@pytest.mark.parametrize("name, parameters, mean, variance", MOMENTS)
def test_numbers_and_arrays_as_parameters_give_the_right_moments(name, parameters, mean, variance):
    draw = getattr(nd.random, name)
    rows = draw(*[nd.full(2, each) for each in parameters], shape=COUNT)
    assert (rows.shape, rows.dtype) == ((2, COUNT), np.float32)
    for drawn in draw(*parameters, shape=COUNT), *rows:
        assert drawn.asnumpy().mean() == pytest.approx(mean, abs=4 * (variance / COUNT) ** 0.5)
        assert drawn.asnumpy().var() == pytest.approx(variance, rel=0.06)


def test_like_takes_the_shape_and_dtype_of_its_array():
    drawn = nd.random.uniform_like(nd.zeros((2, 50), dtype="float64"), low=4, high=5).asnumpy()
    assert (drawn.shape, drawn.dtype) == ((2, 50), np.float64)
    assert 4 <= drawn.min() < drawn.max() < 5


def test_randint_covers_its_range_even_near_the_limits():
    assert set(nd.random.randint(-2, 2, 200).tolist()) == {-2, -1, 0, 1}
    assert set(nd.random.randint(2**62, 2**62 + 2, 50, "int64").tolist()) == {2**62, 2**62 + 1}


def test_multinomial_follows_the_probabilities_and_reports_their_logarithms():
    chances = np.array([[0, 0.2, 0.8], [0.5, 0.5, 0]])
    drawn, logs = nd.random.multinomial(nd.array(chances), COUNT, get_prob=True)
    assert drawn.dtype == np.int32
    counts = [np.bincount(row, minlength=3) / COUNT for row in drawn.asnumpy()]
    assert_allclose(counts, chances, rtol=0.04)
    assert_allclose(logs.asnumpy(), np.log(np.take_along_axis(chances, drawn.asnumpy(), 1)), 1e-5)


def test_shuffle_moves_whole_rows_into_every_order():
    x = nd.arange(6).reshape(3, 2)
    orders = {tuple(map(tuple, nd.random.shuffle(x).tolist())) for _ in range(100)}
    assert len(orders) == 6 and {frozenset(each) for each in orders} == {
        frozenset([(0, 1), (2, 3), (4, 5)])
    }


def test_a_seed_gives_the_same_draws_eager_and_hybridized():
    class Noise(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return F.random.gamma(x, x) + F.random.poisson(3, (4,)) + F.random.randn(4)

    net, runs = Noise(), []
    for hybrid in False, True:
        net.hybridize(hybrid)
        mx.random.seed(5)
        runs.append([net(nd.ones(4)).asnumpy() for _ in range(2)])
    assert_allclose(*runs, atol=1e-5)
    assert (runs[1][0] != runs[1][1]).all()


def test_mx_random_is_the_same_stream():
    first = mx.random.normal(shape=3).asnumpy()
    mx.random.seed(1)
    assert_array_equal(nd.random_normal(shape=3).asnumpy(), first)


def test_zipfian_classes_come_as_often_as_it_expects():
    drawn, expected, of_drawn = nd.contrib.rand_zipfian(nd.arange(5), COUNT, 5)
    assert_allclose(expected.asnumpy(), np.diff(np.log(np.arange(1, 7))) / np.log(6) * COUNT)
    assert_allclose(np.bincount(drawn.asnumpy()), expected.asnumpy(), rtol=0.06)
    assert_array_equal(of_drawn.asnumpy(), expected.asnumpy()[drawn.asnumpy()])
