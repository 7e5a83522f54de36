"""Everyday lines on which MXNet gives a wrong result in silence."""

import itertools
import random

import numpy
import pytest

import tinyhybrid as mx
from tinyhybrid import nd, np
from tinyhybrid.gluon import nn

A = numpy.array([[5, 1], [2, 3], [9, 1], [0, 7]], "float32")


def block(function, hybridize):
    net = nn.HybridLambda(lambda F, x: function(x))
    net.hybridize(hybridize)
    return net


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "uint8", "int64"])
@pytest.mark.parametrize(
    "index",
    [
        lambda x: x > 4,
        lambda x: x == 100,
        lambda x: x[:, 1] == 1,
        lambda x: (x[:, 0] <= x[:, 1], 1),
        lambda x: (None, x[:, 0] != 2, ...),
    ],
)
def test_a_comparison_is_a_mask(index, dtype, hybridize):
    def cleared(x):
        y = x * 1
        y[index(x)] = 0
        return y

    x, expected = nd.array(A, dtype=dtype), cleared(A)
    assert block(lambda x: x[index(x)], hybridize)(x).tolist() == A[index(A)].tolist()
    assert block(cleared, hybridize)(x).tolist() == expected.tolist()


def test_a_mask_may_follow_other_axes():
    x = nd.array(A.T)
    assert x[:, x[0] > 2].tolist() == x[..., x[0] > 2].tolist() == [[5, 9], [1, 1]]


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize(
    "index", [lambda x: (x > 1) * (x < 6), lambda x: 1 - (x[:, 0] > 2), lambda x: nd.equal(x, 1)]
)
def test_what_may_be_a_mask_is_refused_with_the_remedy(index, hybridize):
    with pytest.raises(mx.MXNetError, match=r"(?s)could be a mask.*astype\('bool'\)"):
        block(lambda x: x[index(x)], hybridize)(nd.array(A))


def test_zeros_and_ones_that_are_no_mask_still_pick_rows():
    x, table = nd.array(A), nd.array([10, 20])
    assert table[x[:, 0] > 4].tolist() == [20, 10, 20, 10]
    assert x[nd.arange(4), x[:, 1] > x[:, 0]].tolist() == [5, 3, 9, 7]
    assert table[nd.array([1, 0])].tolist() == [20, 10]
    assert np.array(A)[np.array([0, 1, 1, 0])][:, 0].tolist() == [5, 2, 2, 5]
    rows = x[:, 0] > 4
    rows[:] = 3
    assert x[rows][:, 1].tolist() == [7] * 4
    with pytest.raises(mx.MXNetError, match="could be a mask"):
        table[table > 15]
    with pytest.raises(mx.MXNetError, match=r"mask of shape \(3,\) does not fit"):
        x[x[:3, 0] > 4]


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("dtype", ["uint8", "int8", "int32", "int64"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x / 255.0,
        lambda x: x * 3.0,
        lambda x: x - 127.5,
        lambda x: 1.0 / x,
        lambda x: x**0.5,
    ],
)
def test_a_python_float_makes_floats_of_integers(function, dtype, hybridize):
    y = block(function, hybridize)(nd.array([1, 51, 127], dtype=dtype))
    assert y.dtype == numpy.float32
    numpy.testing.assert_allclose(y.asnumpy(), function(numpy.array([1.0, 51, 127])), rtol=1e-6)


def test_integers_stay_where_that_is_exact_or_asked_for():
    ids = nd.array([7, 2**40 + 1], dtype="int64")
    for _ in range(3):  # the same call, with an equal number of another type, is no repeat
        assert (ids / 2).tolist() == [3, 2**39] and (ids / 2.0).tolist()[0] == 3.5
    assert (ids + 1.0).tolist() == [8, 2**40 + 2] and (ids > 7.5).dtype == numpy.int64
    image = nd.array([3, 200], dtype="uint8")
    assert (image - 128.0).tolist() == [-125, 72]
    with pytest.raises(mx.MXNetError, match="astype"):
        image /= 255.0
    assert image.tolist() == [3, 200]


def test_totals_and_means_of_integers_neither_wrap_nor_lose_their_fraction():
    image, labels = nd.full(300, 200, dtype="uint8"), nd.array([1, 2, 2, 0], dtype="int32")
    assert (image > 0).sum().item() == 300 and nd.cumsum(image)[-1].item() == 60_000
    assert image[:2].prod().item() == 40_000 and image[:4].norm().item() == 400
    assert (image * 256)[0].item() == 51_200
    assert (labels == 2).mean().item() == 0.5 and nd.moments(labels)[1].item() == 0.6875


def test_negative_powers_of_integers():
    assert (np.array([2, -4], "int32") ** -1).tolist() == [0.5, -0.25]
    assert np.power(2, -2) == 0.25
    lowest = nd.array([-128] * 3, dtype="int8")
    assert (nd.array([1, -1, 2], dtype="int8") ** lowest).tolist() == [1, 1, 0]


@pytest.mark.parametrize("module", [nd, np])
@pytest.mark.parametrize("shape", [(30,), (30, 3)])
def test_pythons_shuffle_loses_nothing(module, shape):
    values = numpy.arange(numpy.prod(shape)).reshape(shape).tolist()
    x = module.array(values)
    random.Random(1).shuffle(x), random.Random(1).shuffle(values)
    assert x.tolist() == values


@pytest.mark.parametrize("module", [nd, np])
def test_parts_change_places(module):
    for i, j, k in itertools.permutations(range(3)):
        x = module.array(A)
        x[0], x[1], x[2] = x[i], x[j], x[k]
        assert x.tolist() == A[[i, j, k, 3]].tolist()
    x, y = module.array(A), module.array(-A)
    x[:2], x[2:] = x[2:], x[:2]
    x[0][1], y[-1, 0] = y[-1, 0], x[0][1]
    kept = x[1]
    x[1] = x[3]
    x[3] = kept
    assert x.tolist() == [[9, 0], [2, 3], [5, 1], [0, 7]] and y[3].tolist() == [1, -7]


@pytest.mark.parametrize("module", [nd, np])
def test_a_view_otherwise_shows_the_current_numbers(module):
    x, other = module.array(A), module.zeros((1, 2))
    first = x[0]
    x[0] = x[1]
    assert first.tolist() == [2, 3]
    x[1] = x[0]
    first += 1
    x[2] = first
    x[0] = x[3]
    other[0] = first
    assert x.tolist() == [[0, 7], [2, 3], [3, 4], [0, 7]] and other.tolist() == [[0, 7]]


@pytest.mark.parametrize(
    "layer, side, remedy",
    [
        (nn.MaxPool2D(2, 2, 1, ceil_mode=True), 7, "ceil_mode=False"),
        (nn.MaxPool2D(1, 2, ceil_mode=True), 4, "ceil_mode=False"),
        (nn.AvgPool2D(2, 3, ceil_mode=True), 6, "ceil_mode=False"),
        (nn.AvgPool2D(2, 2, 1, ceil_mode=True, count_include_pad=False), 3, "ceil_mode=False"),
        (nn.MaxPool2D(2, 1, 2), 4, "padding smaller"),
    ],
)
def test_a_window_that_holds_nothing_is_refused(layer, side, remedy):
    with pytest.raises(mx.MXNetError, match=remedy):
        layer(nd.ones((1, 1, side, side)))


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize(
    "function, dtype, expected",
    [
        (lambda x: x / 255, "uint8", [1 / 255, 4 / 255]),
        (lambda x: x / 256, "uint8", [1 / 256, 4 / 256]),
        (lambda x: x / 32768, "int16", [1 / 32768, 4 / 32768]),
        (lambda x: x**-1, "int32", [1, 0.25]),
        (lambda x: x.log(), "int64", [0, numpy.log(4)]),
        (lambda x: x.exp(), "uint8", numpy.exp([1, 4])),
    ],
)
def test_integers_give_floats_where_they_could_not_show_the_result(
    function, dtype, expected, hybridize
):
    y = block(function, hybridize)(nd.array([1, 4], dtype=dtype))
    numpy.testing.assert_allclose(y.asnumpy(), numpy.float32(expected), rtol=1e-6, strict=True)


def write_transposed(x):
    x.T[0] = 1
    return x


def write_column(x):
    x[:, 0][1] = 1
    return x


def write_twice_removed(x):
    x.T[0][1] = 1
    return x


def add_to_column(x):
    x[:, 0][1] += 1
    return x


def write_swapped(x):
    x.swapaxes(0, 1)[0] = 1
    return x


def write_chosen(x):
    x[[0, 2]][:] = 0
    return x


@pytest.mark.filterwarnings("ignore:.*cannot be compiled")
@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("dialect", [nd, np])
@pytest.mark.parametrize(
    "write",
    [
        write_transposed,
        write_column,
        write_twice_removed,
        add_to_column,
        write_swapped,
        write_chosen,
    ],
)
def test_a_write_into_a_temporary_copy_is_refused(write, dialect, hybridize):
    net = block(lambda x: write(x * 2), hybridize)
    for _ in range(30):  # Python specialises a line that it has run often
        with pytest.raises(mx.MXNetError, match=r"(?s)temporary copy.*x\[i, j\] = v"):
            net(dialect.array(A))


@pytest.mark.parametrize("dialect", [nd, np])
def test_writes_that_can_be_seen_are_taken(dialect):
    x, shared, weight = dialect.zeros((2, 2)), numpy.zeros(2), mx.gluon.Parameter("w", shape=(2,))
    x.attach_grad(), weight.initialize()
    copy, held = x.T, [x.T]
    for _ in range(30):
        x[0][1], x.detach()[1], x.grad[:], weight.data()[:], copy[0], held[0][1] = range(1, 7)
        x[1][0] += 1
        x[:, 2:][:] = 9
        x.copy()[0] = 9
        np.from_dlpack(shared)[0] = 7
    assert (x.tolist(), x.grad.sum(), weight.data().sum()) == ([[0, 1], [3, 2]], 12, 8)
    assert (copy.sum(), held[0].sum(), shared[0]) == (10, 12, 7)


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("bad", [numpy.inf, numpy.nan])
def test_a_bad_gradient_of_a_region_stays_within_its_cell(bad, hybridize):
    rois = nd.array([[0, 0, 0, 3, 3], [0, 4, 4, 7, 7], [1, 0, 0, 7, 7]])
    net = block(lambda x: nd.contrib.ROIAlign(x, rois, (2, 2), 1.0), hybridize)

    def gradient(first, rest):
        x, dy = nd.ones((2, 1, 8, 8)), nd.full((3, 1, 2, 2), rest)
        x.attach_grad()
        dy[0, 0, 0, 0] = first
        with mx.autograd.record():
            y = net(x)
        y.backward(dy)
        return x.grad.asnumpy()

    expected = numpy.where(gradient(1, 0) > 0, numpy.nan, gradient(0, 1))
    numpy.testing.assert_array_equal(gradient(bad, 1), expected)
    assert 0 < numpy.isnan(expected).sum() <= 9


@pytest.mark.parametrize(
    "arguments",
    [{"dta": (2,)}, {"type_dict": {"dta": "float64"}}, {"stype_dict": {"dta": "csr"}}],
)
def test_simple_bind_refuses_a_name_that_it_would_ignore(arguments):
    with pytest.raises(mx.MXNetError, match=r"(?s)dta.*no such variable.*data"):
        (mx.sym.var("data") * 2).simple_bind(mx.cpu(), data=(2,), **arguments)


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("dialect", [nd, np])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("axis", [None, 0, 1, 3, (0, 2), (1, 3)])
def test_a_mean_is_right_though_its_sum_overflows(axis, dtype, dialect, hybridize):
    largest = numpy.finfo(dtype).max
    shares = numpy.random.default_rng(0).uniform(0.5, 1, (3, 4, 2, 1100))
    shares[0, 0], shares[2, 3, 1, 7] = 1e-9, numpy.inf
    y = block(lambda x: x.mean(axis=axis), hybridize)(dialect.array(shares * largest, dtype=dtype))
    numpy.testing.assert_allclose(y.asnumpy() / largest, shares.mean(axis), rtol=1e-5)
