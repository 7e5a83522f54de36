import functools
import gzip
import http.server
import os
import struct
import threading

import numpy as np
import pytest
from scipy.stats import norm

import tinyhybrid as mx
from tinyhybrid import nd, sym
from tinyhybrid import test_utils as utils

X, POINT = sym.var("x"), np.array([[1.0, 2.0], [0.5, 3.0]])
RIGHT, WRONG = X * X, X * sym.BlockGrad(X)  # equal values, but the second has half the gradient
SETTINGS = [{"ctx": mx.cpu(), "x": (2, 2), "type_dict": {"x": t}} for t in ("float64", "float32")]

CHECKERS = {
    "numeric": lambda y: utils.check_numeric_gradient(y, [POINT]),
    "numeric, adding": lambda y: utils.check_numeric_gradient(
        y, {"x": POINT}, grad_nodes={"x": "add"}
    ),
    "numeric, check_eps": lambda y: utils.check_numeric_gradient(y, [POINT], check_eps=5e-2),
    "numeric, float32 only": lambda y: utils.check_numeric_gradient(
        y + sym.ones((2, 2)), [POINT], atol=1e-2
    ),
    "numeric, second output": lambda y: utils.check_numeric_gradient(
        sym.Group([X * 1, y]), [POINT]
    ),
    "backward": lambda y: utils.check_symbolic_backward(y, [POINT], [POINT], [2 * POINT**2]),
    "backward, adding": lambda y: utils.check_symbolic_backward(
        y, [POINT], None, {"x": 2 * POINT}, grad_req="add"
    ),
    "consistency": lambda y: utils.check_consistency([RIGHT, y], SETTINGS),
}


@pytest.mark.parametrize("name", CHECKERS)
def test_each_checker_fails_on_a_wrong_gradient(name):
    np.random.seed(0)
    CHECKERS[name](RIGHT)
    with pytest.raises(AssertionError, match="differ at"):
        CHECKERS[name](WRONG)


def test_the_forward_checker_fails_on_a_wrong_value():
    utils.check_symbolic_forward(RIGHT, [POINT], [POINT**2])
    with pytest.raises(AssertionError, match=r"(?s)1 of 4 places.*at \(1, 1\)"):
        utils.check_symbolic_forward(RIGHT, [POINT], [np.minimum(POINT**2, 8.9)])
    with pytest.raises(mx.MXNetError, match="location must have"):
        utils.check_symbolic_forward(RIGHT, {"y": POINT}, [POINT])


def test_numeric_grad_and_simple_forward():
    slopes = utils.numeric_grad(RIGHT.simple_bind(x=(2, 2)), {"x": POINT}, eps=2**-6)
    np.testing.assert_allclose(slopes["x"], 2 * POINT, rtol=1e-4)
    np.testing.assert_array_equal(utils.simple_forward(RIGHT, x=POINT), POINT**2)
    assert utils.check_speed(RIGHT, N=1, x=(2,)) > 0


def test_the_hybridize_checker_fails_on_a_wrong_gradient():
    def block(differs):
        def square(F, x):
            return x * (F.BlockGrad(x) if differs and F is sym else x)

        return lambda: mx.gluon.nn.HybridLambda(square)

    utils.check_gluon_hybridize_consistency(block(False), [nd.array(POINT)], np.square)
    with pytest.raises(AssertionError, match="hybridized and eager differ"):
        utils.check_gluon_hybridize_consistency(block(True), [nd.array(POINT)])


@pytest.mark.parametrize("shape", [(3, 4), [(3, 4), (2,)]])
def test_the_optimizer_checker_fails_on_another_step(shape):
    def sgd(rate):
        return mx.optimizer.SGD(learning_rate=rate, momentum=0.9)

    utils.compare_optimizer(sgd(0.1), sgd(0.1), shape, "float32")
    with pytest.raises(AssertionError):
        utils.compare_optimizer(sgd(0.1), sgd(0.2), shape, "float32")


def test_tolerances_follow_the_less_precise_dtype():
    assert utils.almost_equal(nd.ones(1), np.array([1.0005]))
    assert not utils.almost_equal(np.ones(1), np.array([1.0005]))
    assert not utils.almost_equal(np.array([100000]), np.array([100001]))
    nan = np.array([np.nan, 1])
    utils.assert_almost_equal_ignore_nan(nan, np.ones(2))
    utils.assert_almost_equal_with_err(nan, np.ones(2), etol=0.5)
    for other in (nan, np.ones(3)):
        with pytest.raises(AssertionError):
            utils.assert_almost_equal(nan, other)


def test_the_generator_checker_fails_on_another_distribution():
    rng, buckets = np.random.default_rng(0), utils.gen_buckets_probs_with_ppf(norm.ppf, 5)
    utils.verify_generator(rng.standard_normal, *buckets, nsamples=2000)
    assert utils.mean_check(rng.standard_normal, 0, 1, 2000)
    assert not utils.var_check(rng.standard_normal, 2, 2000)
    with pytest.raises(AssertionError):
        utils.verify_generator(rng.random, *buckets, nsamples=2000)


def test_small_helpers():
    cube, x = np.arange(24).reshape(2, 3, 4), nd.ones(2)
    assert utils.same(utils.np_reduce(cube, (0, -1), True, np.sum), cube.sum((0, 2), keepdims=True))
    assert utils.same(utils.collapse_sum_like(cube, (3, 1)), cube.sum((0, 2))[:, None])
    assert utils.same_array(x, x.detach()) and not utils.same_array(x, x.copy())
    assert utils.rand_ndarray((2, 3), dtype="float16").dtype == np.float16
    with utils.environment("TINYHYBRID_TEST", "1"):
        assert os.environ["TINYHYBRID_TEST"] == "1"
    assert "TINYHYBRID_TEST" not in os.environ
    with pytest.raises(AssertionError):
        utils.assert_exception(int, ValueError, "3")


def test_mnist_uses_the_files_that_are_there(tmp_path):
    for part in ("train", "t10k"):
        images = struct.pack(">4i", 0x803, 2, 28, 28) + b"\xff" * 2 * 28 * 28
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        labels = struct.pack(">2i", 0x801, 2) + b"\3\7"
        (tmp_path / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    mnist = utils.get_mnist(tmp_path)
    np.testing.assert_array_equal(mnist["train_data"], np.ones((2, 1, 28, 28), "f"), strict=True)
    assert mnist["test_label"].tolist() == [3, 7]
    assert next(utils.get_mnist_iterator(2, (784,), path=tmp_path)[0]).data[0].shape == (2, 784)


def test_download_goes_into_the_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "a.txt").write_text("hello")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.txt"
        assert utils.download(url, dirname=tmp_path / "new") == str(tmp_path / "new" / "a.txt")
    assert (tmp_path / "new" / "a.txt").read_text() == "hello"
