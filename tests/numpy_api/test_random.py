"""Draws follow their distributions, repeat after seeding, and are the same when hybridized."""

import numpy
import pytest

from tinyhybrid import autograd, gluon, np, npx

COVARIANCE = [[2.0, 0.5], [0.5, 1.0]]
PARAMETERS = {
    "uniform": (-1, 3), "normal": (1, 2), "logistic": (1, 2), "gumbel": (1, 2), "laplace": (1, 2),
    "exponential": (2,), "rayleigh": (2,), "weibull": (1.5,), "pareto": (3,), "power": (3,),
    "lognormal": (0, 0.5), "gamma": (2, 3), "beta": (2, 5), "chisquare": (3,), "f": (4, 9),
    "standard_t": (5,), "standard_cauchy": (), "standard_normal": (), "random": (),
    "triangular": (0, 1, 3), "poisson": (3,), "binomial": (9, 0.3), "geometric": (0.3,),
    "negative_binomial": (3, 0.4), "randint": (-2, 5), "choice": (5,), "dirichlet": ([1, 2, 3],),
    "multinomial": (10, [1 / 6] * 6), "multivariate_normal": ([1.0, -1.0], COVARIANCE),
}  # fmt: skip


def assert_same_distribution(ours, theirs):
    """Kolmogorov and Smirnov's distance. By chance it passes 0.03 about once in 30 million."""
    points = numpy.concatenate([ours, theirs])
    ranks = [numpy.searchsorted(numpy.sort(each), points, "right") for each in (ours, theirs)]
    assert numpy.abs(ranks[0] - ranks[1]).max() / len(ours) < 0.03


@pytest.mark.parametrize("name", PARAMETERS)
def test_draws_are_distributed_as_numpys(name):
    np.random.seed(1)
    ours = getattr(np.random, name)(*PARAMETERS[name], size=20_000).asnumpy()
    theirs = getattr(numpy.random.RandomState(1), name)(*PARAMETERS[name], size=20_000)
    assert ours.shape == theirs.shape
    assert ours.dtype == ("float32" if theirs.dtype.kind == "f" else "int64")
    mix = [1, -2, 3, 0, 5, 1][: ours[0].size]
    assert_same_distribution(*[each.reshape(20_000, -1) @ mix for each in (ours, theirs)])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PARAMETERS)
def test_hybridizing_changes_no_draw(name):
    class Noise(gluon.HybridBlock):
        def forward(self, x):
            return x + getattr(np.random, name)(*PARAMETERS[name], size=9)

    runs = []
    for hybridize in False, True:
        block = Noise()
        block.hybridize(hybridize)
        npx.random.seed(3)
        runs.append([block(np.zeros(())).asnumpy() for _ in range(2)])
    numpy.testing.assert_allclose(*runs, rtol=1e-5, atol=1e-6)
    assert not numpy.array_equal(*runs[1])


def test_choice_follows_its_chances():
    np.random.seed(0)
    chances = [0.7, 0, 0.1, 0.2]
    draws = np.random.choice(4, 20_000, p=chances).asnumpy()
    numpy.testing.assert_allclose(numpy.bincount(draws) / 20_000, chances, atol=0.015)
    triples = [np.random.choice(4, 3, False, chances).tolist() for _ in range(400)]
    assert {tuple(sorted(each)) for each in triples} == {(0, 2, 3)}
    assert numpy.mean([each[0] == 0 for each in triples]) == pytest.approx(0.7, abs=0.1)


def test_shuffling_keeps_rows_whole():
    np.random.seed(0)
    x = np.arange(40).reshape(20, 2)
    before = x.tolist()
    np.random.shuffle(x)
    assert x.tolist() != before == sorted(x.tolist())
    rows = numpy.array(before)
    np.random.shuffle(rows)
    assert rows.tolist() != before == sorted(rows.tolist())


def test_gradients_reach_the_parameters_of_a_normal_draw():
    mean, scale = np.array([1.0, 2.0]), np.array(3.0)
    mean.attach_grad()
    scale.attach_grad()
    with autograd.record():
        draws = np.random.normal(mean, scale, (5, 2))
    draws.backward()
    assert mean.grad.tolist() == [5, 5]
    assert float(scale.grad) == pytest.approx(float(((draws - mean) / 3).sum()), abs=1e-5)


def test_shapes_of_draws():
    assert np.random.normal().shape == np.random.rand().shape == np.random.randint(3).shape == ()
    assert np.random.randn(2, 3).shape == npx.random.normal_n(np.ones(3), 1, 2).shape == (2, 3)
    assert npx.random.uniform_n(batch_shape=(2, 1)).shape == (2, 1)
    assert repr(npx.random.bernoulli(np.array([0, 1]))) == "array([0., 1.])"
    assert npx.random.bernoulli(logit=[-99, 99]).tolist() == [0, 1]
