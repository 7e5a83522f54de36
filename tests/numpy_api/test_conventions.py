"""Where `mx.np` follows MXNet and not NumPy, and what it says to bad input."""

import math

import numpy
import pytest

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, np, npx


@pytest.mark.parametrize(
    "expression, shown",
    [
        ("np.arange(3)", "array([0., 1., 2.])"),
        ("np.array(2.5)", "array(2.5)"),
        ("np.array([True])", "array([1.])"),
        ("np.full((2,), -1)", "array([-1., -1.])"),
        ("np.full(1, True)", "array([ True])"),
        ("np.zeros((0, 3))", "array([], shape=(0, 3))"),
        ("np.array(numpy.arange(2.0))", "array([0., 1.], dtype=float64)"),
        ("np.array(numpy.float64(2))", "array(2., dtype=float64)"),
        ("np.array([numpy.ones(1)])", "array([[1.]])"),
        ("np.ones(1).astype(float)", "array([1.], dtype=float64)"),
        ("np.zeros(1, dtype=int)", "array([0], dtype=int64)"),
        ("np.ones(1, 'int32') + np.ones(1)", "array([2.])"),
        ("np.ones(1, 'uint8') / 4", "array([0.25])"),
        ("np.ones(1, 'float16') * 0.5", "array([0.5], dtype=float16)"),
        ("np.ones(2, 'int32').sum()", "array(2, dtype=int32)"),
        ("np.full(2, 200, 'uint8').sum()", "array(400, dtype=int64)"),
        ("np.append(np.ones(1, 'float64'), 0.1) == 0.1", "array([False,  True])"),
        ("np.log10(np.array([1000])) == 3", "array([ True])"),
        ("np.log10(np.array([1000], 'float64')) == 3", "array([ True])"),
        (
            "np.hypot(np.array([3e30, math.inf, math.inf]), np.array([4e30, 1, math.nan])) > 4e30",
            "array([ True,  True,  True])",
        ),
        ("np.clip(np.arange(3), min=1, max=1.5)", "array([1. , 1. , 1.5])"),
        ("np.in1d(np.eye(2), [1])", "array([ True, False, False,  True])"),
        ("np.array([1], ndmin=2)", "array([[1.]])"),
        ("npx.reshape(np.ones((2, 1, 6)), (-2, -3, -6, 2, -1)).shape", "(2, 2, 3)"),
        ("npx.reshape(np.ones((2, 3, 4)), (-5, -4)).shape", "(6, 4)"),
        ("npx.reshape(np.ones((2, 3, 4)), (-1, -2), reverse=True).shape", "(6, 4)"),
        ("npx.nonzero(np.eye(2)).tolist()", "[[0, 0], [1, 1]]"),
        ("np.result_type(np.ones(1, 'int64'), 'float32', 1.0)", "dtype('float32')"),
    ],
)
def test_dtypes_and_reprs(expression, shown):
    assert repr(eval(expression, {"np": np, "npx": npx, "numpy": numpy, "math": math})) == shown


def test_plain_numbers_stay_plain_and_one_element_acts_as_a_number():
    assert (np.exp(1.0), np.sqrt(4), np.maximum(1, 2)) == (math.e, 2, 2)
    assert not isinstance(np.exp(1.0), np.ndarray)
    x = np.array([2.25])
    assert (float(x), int(x), x.item(), math.sqrt(x), round(x[0]), bool(x)) == (
        2.25,
        2,
        2.25,
        1.5,
        2,
        True,
    )
    assert f"{x[0]:.1f} {x}" == "2.2 [2.25]"


def test_methods_of_the_legacy_array_are_hidden():
    x = np.ones(1)
    assert isinstance(x, mx.nd.NDArray)
    with pytest.raises(AttributeError, match=r"item\(\)"):
        x.asscalar()
    assert not {"asscalar", "softmax", "topk"} & set(dir(x))
    assert x.as_nd_ndarray().asscalar() == 1


def test_in_place_operations_keep_the_array():
    x = np.array([7, 2], dtype="int32")
    alias = x[:]
    x //= 2
    x |= 4
    x.sort()
    assert alias.tolist() == [5, 7]


def test_out_where_and_devices_are_honoured():
    x, out = np.arange(3), np.zeros(3)
    assert np.add(x, 1, out) is out
    np.negative(x, out=out, where=x > 1)
    assert out.tolist() == [1, 2, -2]
    assert np.cumsum(x, 0, None, out).tolist() == out.tolist() == [0, 1, 3]
    other = mx.cpu(1)
    made = [np.ones(1, ctx=other), np.arange(2, device=other), np.zeros_like(x, ctx=other)]
    made += [np.array(x, ctx=other), np.random.randint(3, ctx=other), np.random.rand(ctx=other)]
    assert {each.ctx for each in made} == {other}


@pytest.mark.parametrize(
    "function, point, slopes",
    [
        (lambda x: np.maximum(x, 0), [0], [1]),
        (np.max, [2, 2, 1], [1, 1, 0]),
        (np.linalg.norm, [0, 0], [0, 0]),
        (np.std, [1, 1], [0, 0]),
        (np.cumprod, [2, 0, 3], [1, 8, 0]),
        (np.nansum, [math.nan, 1], [0, 1]),
        (np.linalg.det, [[1, 2], [2, 4]], [[4, -2], [-2, 1]]),
        (lambda x: np.logaddexp(x, 1), [1], [0.5]),
    ],
)
def test_gradients_at_awkward_points(function, point, slopes):
    x = np.array(point)
    x.attach_grad()
    with autograd.record():
        y = function(x)
    y.backward()
    numpy.testing.assert_allclose(x.grad.asnumpy(), slopes, rtol=1e-5)


@pytest.mark.parametrize(
    "expression, kind, words",
    [
        ("x.reshape(4, -1)", ValueError, r"\(2, 3\) \(6 elements\) into \(4, -1\)"),
        ("x.sum(axis=2)", IndexError, "no axis 2"),
        ("x.sum(axes=1)", TypeError, "Did you mean 'axis'"),
        ("np.sum(x, 0, axis=1)", TypeError, "axis twice"),
        ("np.sum()", TypeError, "missing the input a"),
        ("np.exp('a')", TypeError, "floats, integers or booleans"),
        ("np.exp(None)", TypeError, "missing the input x"),
        ("np.exp(x, colour=1)", TypeError, "colour"),
        ("np.array([[1], [2, 3]])", ValueError, "cannot make an array"),
        ("np.zeros(2, 3)", TypeError, "dtype must be"),
        ("np.zeros(-1)", ValueError, "negative size"),
        ("np.arange(0, 1, 0)", ValueError, "never get"),
        ("np.arange()", TypeError, "needs"),
        ("np.dot(x, x)", ValueError, "3 columns but 2 rows"),
        ("np.concatenate([])", ValueError, "at least one"),
        ("np.concatenate([x, None])", TypeError, "None is not a number"),
        ("np.stack([x, x.T])", ValueError, "must be equal"),
        ("np.split(x, 2, 1)", ValueError, "equal pieces"),
        ("np.einsum('ij,ij', x, x.T)", ValueError, "'i' has the sizes 2 and 3"),
        ("np.einsum('ii', x[:1])", ValueError, "diagonal"),
        ("np.einsum('ij->k', x)", ValueError, "each letter"),
        ("np.take(x, 6)", IndexError, "index 6"),
        ("np.pad(x, -1)", ValueError, "cannot pad"),
        ("np.quantile(x, 2)", ValueError, "from 0 to 1"),
        ("np.bincount([-1])", ValueError, "negative"),
        ("np.histogram(x, [2, 1])", ValueError, "rise"),
        ("np.nan_to_num(x, copy=False)", ValueError, "copy"),
        ("x & x", TypeError, "needs integers"),
        ("x + [1, 2, 3]", TypeError, "Convert it first"),
        ("np.linalg.inv(np.ones((2, 2)))", np.linalg.LinAlgError, "singular"),
        ("np.linalg.cholesky(-np.eye(2))", np.linalg.LinAlgError, "positive definite"),
        ("np.linalg.det(x)", ValueError, "square"),
        ("np.linalg.eigvals(np.array([[0, 1], [-1, 0]]))", NotImplementedError, "complex"),
        ("np.random.normal(0, -1)", ValueError, "scale cannot be negative"),
        ("np.random.normal(x, 1, size=2)", ValueError, "broadcast"),
        ("np.random.choice(2, p=[0.5, 0.6])", ValueError, "add up to 1"),
        ("np.random.choice(2, 3, replace=False)", ValueError, "3 from only 2"),
        ("np.random.randint(2, 2)", ValueError, "cannot draw"),
        ("np.random.randint(0, 300, dtype='uint8')", ValueError, "uint8"),
    ],
)
def test_bad_input_is_named_with_the_users_line(expression, kind, words):
    with pytest.raises(kind, match=words) as caught:
        eval(compile(expression, "lesson.py", "eval"), {"np": np, "x": np.ones((2, 3))})
    assert isinstance(caught.value, mx.MXNetError)
    assert "lesson.py" in str(caught.value)


def test_rare_functions_run_in_numpy_but_never_lose_a_gradient(tmp_path):
    (tmp_path / "table.csv").write_text("1,2\n3,4\n")
    x = np.genfromtxt(tmp_path / "table.csv", delimiter=",", dtype=np.float32)
    np.fill_diagonal(x, 0)
    assert repr(np.union1d(x, x)) == "array([0., 2., 3.])"
    x.attach_grad()
    with autograd.record(), pytest.raises(mx.MXNetError, match="no gradient"):
        np.union1d(x, x)

    class Union(gluon.HybridBlock):
        def forward(self, x):
            return np.union1d(x, x)

    block = Union()
    block.hybridize()
    with pytest.warns(UserWarning, match="union1d is computed by NumPy"):
        assert block(x).tolist() == [0, 2, 3]


def test_numpy_mode_nests_and_is_restored():
    def mode():
        return mx.is_np_shape(), mx.is_np_array()

    @mx.util.use_np
    class Lesson:
        def __init__(self):
            self.seen = mode()

        @staticmethod
        def fail():
            raise KeyError(mode())

        @property
        def now(self):
            return mode()

    assert (Lesson().seen, Lesson().now, mode()) == ((True, True), (True, True), (False, False))
    with pytest.raises(KeyError, match="True, True"):
        Lesson.fail()
    with mx.np_shape():
        assert (mx.util.use_np(mode)(), mode()) == ((True, True), (True, False))
    npx.set_np()
    with mx.np_array(False):
        assert mode() == (True, False)
    assert mode() == (True, True)
    npx.reset_np()
    assert mode() == (False, False)


def test_functions_of_symbols_give_symbols():
    x = mx.sym.var("x").as_np_ndarray()
    assert np.exp((x @ x).T).list_arguments() == ["x"]


def test_boolean_mask_is_where_mxnet_programs_import_it_from():
    from tinyhybrid.ndarray.numpy._internal import boolean_mask

    assert repr(boolean_mask(np.arange(3), np.array([1, 0, 1]))) == "array([0., 2.])"
