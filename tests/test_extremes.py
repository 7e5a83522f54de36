"""Absurd input gets an exception. A test that crashes here takes pytest down with it."""

import functools
import json

import numpy
import pytest

import tinyhybrid as mx
from tinyhybrid import nd, np
from tinyhybrid._files.arrays import Sparse, load_arrays, save_arrays


class Block(mx.gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


ABSURD = {
    "zeros": lambda x: np.zeros(2**50) + x,
    "past 64 bits": lambda x: np.zeros((2**40, 2**40)) + x,
    "legacy": lambda x: nd.zeros((2**32, 2**32)),
    "random": lambda x: np.random.uniform(size=(2**32, 2**32)),
    "arange": lambda x: np.arange(0, 1, 1e-300),
    "repeat": lambda x: np.repeat(x, 2**62),
    "tile": lambda x: np.tile(x, 2**62),
    "pad": lambda x: np.pad(x, 2**62),
    "broadcast": lambda x: np.broadcast_to(x, (2**40, 2**40)).sum(),
    "loop": lambda x: nd.contrib.while_loop(lambda i: i < 3, lambda i: (i, i + 1), x, 2**62),
}


@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize("name", ABSURD)
def test_an_absurd_allocation_raises_memory_error(name, hybrid):
    net = Block(ABSURD[name])
    net.hybridize(hybrid)
    with pytest.raises(MemoryError):
        net(np.ones(1))


def test_a_garbled_dtype_in_a_graph_is_named():
    text = mx.sym.Cast(mx.sym.var("x"), dtype="int8").tojson().replace("int8", "(1,),)=1")
    with pytest.raises(mx.MXNetError, match="dtype must be"):
        mx.sym.load_json(text)


def test_all_the_arrays_of_a_file_share_one_limit_on_expansion(tmp_path):
    nothing = numpy.zeros(0, "int64")
    for stype, indptr, keep_sparse in ("csr", nothing, True), ("row_sparse", None, False):
        data = numpy.zeros((0,) if stype == "csr" else (0, 1))
        save_arrays(tmp_path / "x", [Sparse(stype, (20_000_000, 1), data, nothing, indptr)] * 40)
        with pytest.raises(mx.MXNetError, match="would expand"):
            load_arrays(tmp_path / "x", keep_sparse)


@pytest.mark.parametrize("arrays", [[numpy.ones(1)] * 200_001, [numpy.ones((1,) * 33)]])
def test_what_could_not_be_loaded_is_not_saved(arrays, tmp_path):
    with pytest.raises(mx.MXNetError, match="could not be loaded"):
        save_arrays(tmp_path / "x", arrays)


@pytest.mark.parametrize(
    "op, key", [("_np_split", "indices_or_sections"), ("_npi_meshgrid", "count")]
)
def test_a_graph_cannot_ask_for_endless_outputs(op, key):
    node = {"op": op, "name": "y", "attrs": {key: str(10**20)}, "inputs": [[0, 0]]}
    graph = {"nodes": [{"op": "null", "name": "x"}, node], "heads": [[1, 0]]}
    with pytest.raises(mx.MXNetError, match="500,000 outputs"):
        mx.sym.load_json(json.dumps(graph))


def test_absurd_counts_end_at_once():
    assert np.diff(np.ones(3), n=2**62).shape == (0,)
    with pytest.raises(mx.MXNetError, match="pieces"):
        np.array_split(np.ones(3), 2**31)


@pytest.mark.parametrize("use", [np.array, nd.array, np.ones(1).__getitem__, np.ones(1).reshape])
def test_deep_nesting_raises(use):
    with pytest.raises((RecursionError, mx.MXNetError)):
        use(functools.reduce(lambda inner, _: [inner], range(20_000), 0))


def test_many_axes_are_right_or_refused():
    total = np.ones((2, 1) * 7) + np.ones((1, 2) * 7)
    assert total.T[(slice(None, None, -1),) * 14].sum(axis=(0, 2, 4)).sum().item() == 2**15
    assert (np.ones((1,) * 64) + 1).item() == 2
    with pytest.raises(ValueError, match="64"):
        np.ones((1,) * 65)


def test_a_long_tape_is_walked_and_freed():
    x = np.ones(1)
    x.attach_grad()
    with mx.autograd.record():
        y = functools.reduce(lambda y, _: y + x, range(20_000), x)
    y.backward(retain_graph=True)
    del y
    assert x.grad.item() == 20_001
