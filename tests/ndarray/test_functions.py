"""What `mx.nd` promises beyond its operators' samples: edge cases, errors and conveniences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tinyhybrid as mx
from tinyhybrid import nd
from tinyhybrid.base import MXNetError

A = np.arange(1, 13, dtype="float32").reshape(3, 4)


def gradient(function, values):
    x = nd.array(values)
    x.attach_grad()
    with mx.autograd.record():
        y = function(x)
    y.backward()
    return x.grad.asnumpy()


def hybridized(function):
    class Net(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, *inputs):
            return function(F, *inputs)

    net = Net()
    net.hybridize()
    return net


NUMPY_NAMES = {"modulo": "mod", "lesser": "less", "lesser_equal": "less_equal"}
BINARY = "add subtract multiply divide maximum minimum power hypot equal not_equal greater"


@pytest.mark.parametrize("name", [*BINARY.split(), "greater_equal", "logical_xor", *NUMPY_NAMES])
def test_binary_functions_take_arrays_and_numbers_on_either_side(name):
    ours, theirs, x = getattr(nd, name), getattr(np, NUMPY_NAMES.get(name, name)), nd.array(A)
    assert_allclose(ours(x, x[1]).asnumpy(), theirs(A, A[1]), rtol=1e-5)
    assert_allclose(ours(x, 3).asnumpy(), theirs(A, 3), rtol=1e-5)
    assert_allclose(ours(3, x).asnumpy(), theirs(3, A), rtol=1e-5)
    assert ours(3, 4) == theirs(3, 4)


def test_methods_and_helpers_follow_numpy():
    x = nd.array(A)
    for got, wanted in [
        (x.T, A.T),
        (x.transpose(1, 0), A.T),
        (abs(-x), A),
        (x[:1].broadcast_like(other=x), A[[0, 0, 0]]),
        (x.mean(0, exclude=True), A.mean(1)),
        (nd.concatenate([x, x]), np.concatenate([A, A])),
        (nd.moveaxis(x.reshape(3, 2, 2), 0, -1), np.moveaxis(A.reshape(3, 2, 2), 0, -1)),
        (x.split_v2((1, 3), axis=1)[1], A[:, 1:3]),
        (nd.split_v2(x, 3)[2], A[2:]),
        (nd.arange(2**40, 2**40 + 3, dtype="int64"), np.arange(2**40, 2**40 + 3)),
        (nd.histogram(x, 5)[0], np.histogram(A, 5)[0]),
        (nd.histogram(x * 0, 3)[0], np.histogram(A * 0, 3)[0]),
        (nd.SequenceLast(x), A[-1]),
        (nd.SequenceReverse(x, nd.array([4, 4, 4]), True, axis=1), A[:, ::-1]),
        (nd.gather_nd(x, nd.array([1, -2])), [A[1, -2]]),
        (nd.onehot_encode(nd.array([2, 0]), nd.empty((2, 3))), np.eye(3)[[2, 0]]),
    ]:
        assert_array_equal(got.asnumpy(), wanted)


def test_out_decides_the_shape_and_dtype_of_a_new_array():
    out = nd.zeros((2, 3), dtype="float64")
    assert nd.random.uniform(5, 6, out=out) is out
    assert len(np.unique(out.asnumpy())) == 6 and (out.asnumpy() >= 5).all()


def test_inplace_reshaping_shares_memory_and_the_default_copies():
    x = nd.zeros((2, 1, 2))
    copy = x.flatten()
    copy[:] = 1
    x.squeeze(inplace=True)[0] = 2
    x.slice_assign_scalar(3, (1, 0, 1), (2, 1, 2))
    assert x.asnumpy().ravel().tolist() == [2, 2, 0, 3]


def test_from_numpy_shares_memory_and_locks_the_source():
    source = A.astype("float64")
    nd.from_numpy(source)[0] = -1
    assert (source[0] == -1).all() and not source.flags.writeable
    with pytest.raises(ValueError, match="contiguous"):
        nd.from_numpy(A.T)


def test_norm_is_finite_at_zero_and_at_extremes():
    assert_allclose(gradient(lambda x: x.norm(axis=1), [[3, 4], [0, 0]]), [[0.6, 0.8], [0, 0]])
    extremes = nd.array([[3e30, 4e30], [3e-30, 4e-30]])
    assert_allclose(extremes.norm(axis=1).asnumpy(), [5e30, 5e-30], rtol=1e-6)


@pytest.mark.parametrize(
    "function, values, wanted",
    [
        (nd.prod, [2, 0, 3], [0, 6, 0]),
        (nd.nansum, [2, np.nan], [1, 0]),
        (nd.nanprod, [2, np.nan, 3], [3, 0, 2]),
        (nd.cbrt, [-1, 0], [np.float32(1 / 3), np.inf]),
        (nd.smooth_l1, [-1e30, 0, 3e38], [-1, 0, 1]),
        (lambda x: x.clip(0, 1), [-1, 0, 1, 2], [0, 1, 1, 0]),
    ],
)
def test_gradients_at_awkward_points(function, values, wanted):
    assert_array_equal(gradient(function, values), wanted)


@pytest.mark.parametrize(
    "function, shape",
    [
        (lambda x: x.sum(), (1,)),
        (lambda x: x.norm(axis=0), (4,)),
        (lambda x: x.sort(axis=0), (0, 4)),
        (lambda x: x.tile((2, 2)), (0, 8)),
        (lambda x: x.repeat(2), (0,)),
        (lambda x: x.flip(0), (0, 4)),
        (lambda x: x.diag(), (0,)),
        (lambda x: x.pick(nd.zeros(0)), (0,)),
        (lambda x: x.split(2)[1], (0, 2)),
        (lambda x: nd.dot(x.T, x), (4, 4)),
        (lambda x: nd.shuffle(x), (0, 4)),
        (lambda x: nd.contrib.box_iou(x, nd.ones((3, 4))), (0, 3)),
        (lambda x: nd.contrib.box_nms(x, coord_start=0), (0, 4)),
        (lambda x: nd.ROIPooling(nd.ones((1, 2, 4, 4)), nd.zeros((0, 5)), (2, 2), 1), (0, 2, 2, 2)),
    ],
)
def test_empty_arrays_work(function, shape):
    assert function(nd.zeros((0, 4))).asnumpy().shape == shape


@pytest.mark.parametrize("label", [-1, 4, np.nan])
def test_pick_refuses_a_label_out_of_range_eager_and_hybridized(label):
    for pick in nd.pick, hybridized(lambda F, x, labels: F.pick(x, labels)):
        with pytest.raises(IndexError, match="out of range"):
            pick(nd.array(A), nd.array([0, label, 1]))


@pytest.mark.parametrize(
    "mistake, words",
    [
        (lambda x: x.take(nd.array([3]), mode="raise"), "index 3 is out of range"),
        (lambda x: nd.gather_nd(x, nd.array([[0], [4]])), "index 4 is out of range"),
        (lambda x: nd.unravel_index(nd.array([-1]), (2, 2)), "out of range"),
        (lambda x: nd.SequenceLast(x, nd.array([1, 0, 1, 1]), True), "out of range"),
        (lambda x: nd.SequenceMask(x, nd.ones(4)), "use_sequence_length"),
        (lambda x: nd.dot(x, x), "4 columns but 3 rows"),
        (lambda x: x.sum(axis=2), "no axis 2"),
        (lambda x: x.split(3), "size 4 does not split into 3"),
        (lambda x: x.squeeze(0), "size is not 1"),
        (lambda x: x.slice_axis(0, 1, 9), "1:9 is not within"),
        (lambda x: x.topk(k=5), "only 4 elements"),
        (lambda x: nd.reshape(x), "cannot reshape"),
        (lambda x: nd.zeros(300).argsort(dtype="uint8"), "cannot hold 300"),
        (lambda x: nd.arange(0, 5, 0), "never get"),
        (lambda x: nd.concat(), "at least one"),
        (lambda x: nd.random.gamma(-1), "cannot draw"),
        (lambda x: nd.random.normal(dtype="int32"), "draws floats"),
        (lambda x: nd.random.uniform(size=3), "no argument 'size'"),
        (lambda x: nd.random.multinomial(-x), "not negative"),
        (lambda x: nd.linalg.potrf(-nd.eye(2)), "positive definite"),
    ],
)
def test_mistakes_name_their_cause_and_the_line(mistake, words):
    with pytest.raises(MXNetError, match=words) as caught:
        mistake(nd.array(A))
    assert "test_functions.py" in str(caught.value)


def test_argmax_widens_a_dtype_that_cannot_hold_the_position():
    x = nd.zeros(300, dtype="uint8")
    x[299] = 1
    assert x.argmax(0).asscalar() == 299


def test_boolean_mask_follows_the_data_when_hybridized():
    net = hybridized(lambda F, x, mask: F.contrib.boolean_mask(x, mask).sum(axis=0))
    for mask in [1, 0, 1], [0, 0, 0], [0, 1, 0]:
        assert_array_equal(net(nd.array(A), nd.array(mask)).asnumpy(), np.dot(mask, A))


def test_syevd_gives_eigenvectors_as_rows():
    u, values = (each.asnumpy() for each in nd.linalg.syevd(nd.array(A @ A.T, dtype="float64")))
    assert_allclose(u.T * values @ u, A @ A.T)


def test_dlpack_capsules_share_memory():
    x = nd.array(A)
    nd.from_dlpack(nd.to_dlpack_for_write(x))[0] = 0
    assert_array_equal(nd.from_dlpack(x.to_dlpack_for_read()).asnumpy(), A * [[0], [1], [1]])


def test_constant_symbols_take_their_dtype_by_position():
    total = mx.sym.zeros(2, "int32") + mx.sym.ones(2, "int32") + mx.sym.full(2, 3, "int32")
    (result,) = total.eval()
    assert (result.dtype, result.tolist()) == (np.int32, [4, 4])


def test_an_overlap_exactly_at_the_threshold_is_decided_as_in_mxnet():
    rows = nd.array([[0, 2, 0, 0, 5, 1], [0, 1, 0, 0, 1, 1]])
    assert nd.contrib.box_nms(rows, overlap_thresh=0.2).tolist() == rows.tolist()
    scores, anchors = nd.array([[[0, 0], [0.9, 0.8]]]), nd.array([[[0, 0, 10, 1], [0, 0, 7, 1]]])
    found = nd.contrib.MultiBoxDetection(
        scores, nd.zeros((1, 8)), anchors, clip=False, nms_threshold=0.7
    )
    assert found[0, :, 0].tolist() == [0, -1]
