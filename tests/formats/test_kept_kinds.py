"""More files in `kept` from tinyhybrid 0.1: every dtype, kind of array and container."""

import copy
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import gluon

KEPT = Path(__file__).with_name("kept")
X = np.array([[0, 0, 0], [2, 0, 3]])
DTYPES = ["uint8", "float64", "bool", "int32", "float16", "int64", "int8", "float32"]
TYPED = {dtype: X.astype(dtype) for dtype in DTYPES}
ARRAYS = TYPED | {
    "scalar": np.float32(2.5),
    "empty": np.zeros((0, 3), "float32"),
    "权重/a": np.float32([1]),
}
WEIGHT = np.array([[1, 2, 3], [4, 5, 6]])
#: Of Dense(2) with `WEIGHT`, BatchNorm with means (1, -2) and variances (4, 16), and ReLU.
NORMED = np.maximum((X @ WEIGHT.T - [1, -2]) / np.sqrt([4, 16]), 0)


def unpickled(name):
    return pickle.loads((KEPT / f"{name}.pickle").read_bytes())


def assert_same(found, expected, kind):
    assert list(found) == list(expected)
    for name, array in found.items():
        assert type(array) is kind
        np.testing.assert_array_equal(array.asnumpy(), expected[name], strict=True)


def assert_dense_and_sparse(arrays):
    assert [each.stype for each in arrays] == ["default", "csr", "row_sparse"]
    assert [each.asnumpy().tolist() for each in arrays] == [X.tolist()] * 3
    assert (arrays[1].indptr.tolist(), arrays[2].indices.tolist()) == ([0, 0, 2], [1])


@pytest.mark.parametrize("extension", ["params", "safetensors", "npz"])
def test_arrays_keep_their_order_dtypes_and_shapes(extension):
    assert_same(mx.npx.load(KEPT / f"kinds.{extension}"), ARRAYS, mx.np.ndarray)


def test_one_array_and_a_list_with_sparse_ones():
    assert_same({"x": mx.npx.load(KEPT / "one.npy")}, {"x": TYPED["int32"]}, mx.np.ndarray)
    assert_dense_and_sparse(mx.nd.load(KEPT / "sparse.params"))


def test_an_export_with_auxiliary_states():
    net = gluon.SymbolBlock.imports(KEPT / "norm-symbol.json", ["data"], KEPT / "norm-0000.params")
    np.testing.assert_allclose(net(mx.nd.array(X)).asnumpy(), NORMED, rtol=1e-5)


def step(parameter, trainer):
    with mx.autograd.record():
        loss = (parameter.data() * parameter.data()).sum()
    loss.backward()
    trainer.step(1)


@pytest.mark.parametrize(
    "file, optimizer, settings, dtype",
    [
        ("adam", "adam", {}, "float32"),
        ("half", "sgd", {"momentum": 0.5, "multi_precision": True}, "float16"),
        ("rmsprop", "rmsprop", {"centered": True}, "float32"),
    ],
)
def test_states_from_after_three_steps_give_the_fourth(file, optimizer, settings, dtype):
    def start(values):
        parameter = gluon.Parameter("w", shape=(2,), dtype=dtype)
        parameter.initialize()
        parameter.set_data(mx.nd.array(values, dtype=dtype))
        return parameter, gluon.Trainer([parameter], optimizer, {"learning_rate": 0.1, **settings})

    unbroken = start([1, -2])
    for _ in range(3):
        step(*unbroken)
    resumed = start(unbroken[0].data().tolist())
    resumed[1].load_states(KEPT / f"{file}.states")
    step(*unbroken), step(*resumed)
    np.testing.assert_allclose(resumed[0].data().asnumpy(), unbroken[0].data().asnumpy(), 1e-5)


@pytest.mark.parametrize("protocol", [2, 5])
def test_pickled_arrays_of_every_kind(protocol):
    found = unpickled(f"kinds-{protocol}")
    assert_same(found["np"], ARRAYS, mx.np.ndarray)
    assert_same(found["nd"], TYPED, mx.nd.NDArray)
    assert_dense_and_sparse(found["sparse"])
    assert found["contexts"] == [mx.cpu(), mx.cpu(1), mx.gpu(2), mx.cpu_pinned()]
    assert found["other_device"].context == mx.cpu(1)
    assert (found["view"] + found["with_gradient"]).tolist() == (X[1] + X).tolist()


def test_new_pickles_name_no_private_module():
    found = [unpickled("kinds-5"), unpickled("symbol")]
    again = pickle.dumps(found, protocol=0)
    assert not re.search(rb"tinyhybrid[\w.]*\._", again)
    arrays = pickle.loads(again)[0]
    assert_same(arrays["np"], ARRAYS, mx.np.ndarray)
    assert_same(arrays["nd"], TYPED, mx.nd.NDArray)
    assert_dense_and_sparse(arrays["sparse"])
    assert arrays["contexts"] == found[0]["contexts"]


def test_a_pickled_symbol_runs():
    (y,) = unpickled("symbol").eval(x=mx.nd.array(X))
    assert y.tolist() == (np.maximum(X - 1, 0) * 2).tolist()


@pytest.mark.parametrize("protocol", [0, 2, 5])
@pytest.mark.parametrize("dialect", [mx.nd, mx.np])
def test_a_pickled_network_and_trainer_name_no_private_module_and_train_on(dialect, protocol):
    def train(net, trainer):
        with mx.autograd.record():
            y = net(dialect.array(X, dtype="float32").reshape(2, 1, 3))
        y.backward()
        trainer.step(1)
        return y.tolist()

    net = gluon.nn.HybridSequential()
    net.add(gluon.rnn.LSTM(2), gluon.nn.PReLU(), gluon.nn.Dense(2))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    waiting = pickle.dumps(net, protocol)
    run = net, gluon.Trainer(net.collect_params(), "adam")
    train(*run)
    saved = pickle.dumps(run, protocol)
    assert not re.search(rb"tinyhybrid[\w.]*\._", waiting + saved)
    others = [pickle.loads(saved), copy.deepcopy(run)]
    for _ in range(2):
        assert [train(*each) for each in others] == [train(*run)] * 2
    assert vars(copy.copy(net[2].weight))["_kind"] is vars(net[2].weight)["_kind"]
