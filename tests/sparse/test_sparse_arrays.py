import copy
import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import tinyhybrid as mx
from tinyhybrid import autograd, nd
from tinyhybrid._core import sparse as core

pytestmark = pytest.mark.filterwarnings("error")
A = np.float32([[0, 1, 2], [0, 0, 0], [3, 0, 0], [0, 0, 4]])
B = np.float32([[5, 0, 6], [0, 7, 0], [0, 0, 0], [0, 0, 8]])
HUGE = 10**12  # no dense array could have this many rows
storage = pytest.mark.parametrize("stype", ["row_sparse", "csr"])


def stored(values, stype):
    return nd.array(values).tostype(stype)


def holds(array, values, stype):
    kinds = {"default": nd.NDArray, "csr": nd.CSRNDArray, "row_sparse": nd.RowSparseNDArray}
    assert (array.stype, type(array)) == (stype, kinds[stype])
    assert_allclose(array.asnumpy(), values, rtol=1e-6)


def test_only_what_is_not_zero_is_stored():
    rows, matrix, expected = stored(A, "row_sparse"), stored(A, "csr"), scipy.sparse.csr_matrix(A)
    assert_array_equal(rows.indices, [0, 2, 3])
    assert_array_equal(rows.data, A[[0, 2, 3]])
    for part in ("data", "indices", "indptr"):
        assert_array_equal(getattr(matrix, part), getattr(expected, part))
    assert_array_equal(matrix.asscipy().toarray(), A)
    assert repr(matrix) == "\n<CSRNDArray 4x3 @cpu(0)>"


def test_every_way_to_make_one():
    for source in (
        ([2, 1, 3, 4], [2, 1, 0, 2], [0, 2, 2, 3, 4]),
        ([4, 1, 2, 1, 2], ([3, 0, 0, 2, 2], [2, 1, 2, 0, 0])),
        scipy.sparse.coo_matrix(A),
        A.tolist(),
        stored(A, "row_sparse"),
    ):
        holds(nd.sparse.csr_matrix(source), A, "csr")
    holds(nd.sparse.row_sparse_array((A[[3, 0, 2]], [3, 0, 2])), A, "row_sparse")
    holds(nd.array(scipy.sparse.csr_matrix(A)), A, "csr")
    holds(nd.sparse.csr_matrix((4, 3)), 0 * A, "csr")
    holds(nd.zeros((4, 3), stype="row_sparse"), 0 * A, "row_sparse")


@storage
def test_copies_are_sparse_and_independent(stype, tmp_path):
    x = stored(A, stype)
    nd.save(tmp_path / "x", {"x": x})
    copies = [x.copy(), copy.deepcopy(x), pickle.loads(pickle.dumps(x)), x.tostype(stype)]
    copies += [nd.load(tmp_path / "x")["x"], x.copyto(mx.cpu(1)), x.astype("float64"), nd.array(x)]
    copies += [x.copyto(nd.sparse.zeros(stype, A.shape))]
    view = x.detach()
    x[:] = B
    for each in copies:
        holds(each, A, stype)
    holds(view, B, stype)
    holds(x.copyto(nd.zeros(A.shape)), B, "default")
    x += x
    holds(x, 2 * B, stype)
    x[:] = 0
    assert x.data.size == 0


@pytest.mark.parametrize(
    "index", [slice(1, 3), slice(None, None, -2), [3, 0], (slice(2), slice(1, None)), slice(2, 2)]
)
def test_rows_of_a_csr_matrix_can_be_picked(index):
    holds(stored(A, "csr")[index], A[index], "csr")
    holds(stored(A, "csr")[-1], A[-1:], "csr")


@storage
def test_arithmetic_that_keeps_zeros_stays_sparse(stype):
    a, b = stored(A, stype), stored(B, stype)
    for _ in range(3):  # repeated calls of dense operators take a native shortcut
        holds(a + b, A + B, stype)
        holds(a - b, A - B, stype)
        holds(a * b, A * B, stype)
        holds(nd.array(B) * a, A * B, stype)
        holds(a / nd.array([1, 2, 4]), A / [1, 2, 4], stype)
        holds(-a * 3 / 2, -1.5 * A, stype)
        holds(nd.sparse.sqrt(a), np.sqrt(A), stype)
        holds(nd.array(B) + a, A + B, "default")
        holds(a.sum(), [10], "default")


def test_the_cost_does_not_follow_the_shape():
    x = nd.sparse.row_sparse_array(([[1, 2], [3, 4]], [5, HUGE - 1]), shape=(HUGE, 2))
    y = (x * x + 2 * x).retain(nd.array([HUGE - 1, 7], dtype="int64"))
    assert (y.indices.tolist(), y.data.tolist()) == ([HUGE - 1], [[15, 24]])
    wide = nd.sparse.csr_matrix(([2], [5], [0, 1]), shape=(1, HUGE))
    assert nd.dot(wide, x).tolist() == [[2, 4]]
    assert nd.dot(wide, nd.ones((1, 2)), transpose_a=True).indices.tolist() == [5]


@storage
def test_other_operators_warn_once_at_the_users_line(stype, monkeypatch):
    monkeypatch.setattr(core, "_warned", set())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(3):
            holds(nd.exp(stored(A, stype)), np.exp(A), "default")
            holds(stored(A, stype) + 1, A + 1, "default")
    assert [str(each.message).split()[0] for each in caught] == ["exp", "add"]
    assert caught[0].filename == __file__


@pytest.mark.parametrize("transpose", [False, True])
def test_csr_times_dense_and_its_gradients(transpose):
    left, values = (A.T, B) if transpose else (A, B.T)
    a, b, head = stored(A, "csr"), nd.array(values), left @ values + 1
    a.attach_grad(stype="default")
    b.attach_grad(stype="row_sparse")
    with autograd.record():
        y = nd.sparse.dot(a, b, transpose_a=transpose)
    y.backward(nd.array(head))
    holds(y, left @ values, "row_sparse" if transpose else "default")
    holds(b.grad, left.T @ head, "row_sparse")
    holds(a.grad, values @ head.T if transpose else head @ values.T, "default")


def test_other_products_with_a_csr_matrix():
    a = stored(A, "csr")
    holds(nd.dot(nd.array(B.T), a), B.T @ A, "csr")
    holds(nd.dot(nd.array(B), a, transpose_b=True), B @ A.T, "default")
    holds(nd.dot(a, nd.array(B[0])), A @ B[0], "default")
    holds(nd.dot(a, nd.array(B), transpose_a=True, forward_stype="default"), A.T @ B, "default")


@storage
def test_a_zero_that_is_not_stored_has_its_gradient(stype):
    a = stored(A, stype)
    a.attach_grad()
    with autograd.record():
        y = 2 * a * stored(B, stype)
    y.backward(stored(B, stype))
    holds(y, 2 * A * B, stype)
    holds(a.grad, 2 * B * B, stype)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: nd.sparse.csr_matrix(([1], [3], [0, 1]), shape=(1, 3)), "index 3 is outside"),
        (lambda: nd.sparse.csr_matrix(([1], [0], [0, 2]), shape=(1, 3)), "indptr"),
        (lambda: nd.sparse.row_sparse_array(([[1]], [0, 1])), "do not make"),
        (lambda: nd.sparse.row_sparse_array(([[1]], [0.5])), "whole numbers"),
        (lambda: nd.sparse.array(A), "tostype"),
        (lambda: nd.ones(3).tostype("csr"), "cannot be stored as csr"),
        (lambda: nd.zeros(3, stype="coo"), "storage type"),
        (lambda: stored(A, "csr")[4], "no row 4"),
        (lambda: stored(A, "csr").__setitem__(0, 1), "whole"),
        (lambda: stored(A, "row_sparse").retain(nd.array([4])), "4"),
        (lambda: nd.dot(stored(A, "csr"), nd.array(B)), "3 columns but 4 rows"),
    ],
)
def test_mistakes_are_explained(mistake, words):
    with pytest.raises(mx.base.MXNetError, match=words):
        mistake()


def test_batches_of_a_csr_matrix_are_csr():
    _, last = mx.io.NDArrayIter(stored(A, "csr"), batch_size=3)
    holds(last.data[0], A[[3, 0, 1]], "csr")
