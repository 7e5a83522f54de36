"""The files in `kept` were written by tinyhybrid 0.1, and must open for ever. Never rewrite them.

They hold a Dense(1) with weight [1, 2] and bias 3 after one step of SGD with rate 0.5 and
momentum 0.5, in which the weight's gradient was [2, 4] and the bias's 1.
"""

import json
import pickle
from pathlib import Path

import numpy
import pytest

import tinyhybrid as mx

KEPT = Path(__file__).with_name("kept")
X = [[2.0, 4.0]]


def dense(name="dense.params"):
    net = mx.gluon.nn.Dense(1)
    net.load_parameters(KEPT / name)
    return net


@pytest.mark.parametrize("name", ["dense.params", "dense.safetensors"])
def test_parameters(name):
    net = dense(name)
    assert (net.weight.data().tolist(), net.bias.data().tolist()) == ([[0, 0]], [2.5])


def test_trainer_states():
    net = dense()
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"momentum": 0.9})
    trainer.load_states(KEPT / "dense.states")
    with mx.autograd.record():
        y = net(mx.np.array(X))
    y.backward()
    trainer.step(1)
    assert (net.weight.data().tolist(), net.bias.data().tolist()) == ([[-1.5, -3]], [1.75])


@pytest.mark.parametrize("name, expected", [("dense", 2.5), ("sinc", numpy.sinc(2.5))])
def test_exports(name, expected):
    files = KEPT / f"{name}-symbol.json", ["data"], KEPT / f"{name}-0000.params"
    net = mx.gluon.SymbolBlock.imports(*files)
    assert net(mx.np.array(X)).item() == pytest.approx(expected)


def test_a_graph_from_a_newer_version_is_refused():
    document = json.loads((KEPT / "sinc-symbol.json").read_text())
    document["attrs"]["tinyhybrid_format"] = ["int", 2]
    with pytest.raises(mx.MXNetError, match="newer tinyhybrid"):
        mx.sym.load_json(json.dumps(document))


def test_pickled_arrays():
    legacy, modern, sparse = pickle.loads((KEPT / "arrays.pickle").read_bytes())
    assert (type(legacy), type(modern), sparse.stype) == (mx.nd.NDArray, mx.np.ndarray, "csr")
    assert legacy.tolist() == modern.tolist() == sparse.asnumpy().tolist() == X
