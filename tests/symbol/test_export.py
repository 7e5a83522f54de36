import copy
import json
import os
import pickle
import re
import subprocess
from pathlib import Path

import exports_in_mxnet as exports
import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import gluon, nd, sym
from tinyhybrid._mxnet.symbol_format.mending import _RULES
from tinyhybrid.gluon import nn


class Net(gluon.HybridBlock):
    def __init__(self, body):
        super().__init__()
        self.body, self.dense = body, nn.Dense(4, in_units=4, flatten=False)

    def forward(self, x):
        return self.body(self.dense, x)


def convolutional():
    net = nn.HybridSequential()
    net.add(nn.Conv1D(3, 2), nn.BatchNorm(), nn.PReLU(), nn.MaxPool1D(), nn.Dropout(0.5))
    net.add(nn.Dense(4, "tanh"), nn.LayerNorm())
    return net


def recurrent(dense, x):
    def step(row, states):
        return [row, dense(states[1])], [row, mx.nd.tanh(dense(row) + states[1])]

    rows, states = nd.contrib.foreach(step, x, [x[0], x[1]])  # the first state is never read
    return [*rows, *states]


def counted(dense, x):
    def step(i, h):
        return [], [i + 1, dense(h) * x]

    return nd.contrib.while_loop(lambda i, h: i < 3, step, [nd.zeros(1), x], max_iterations=5)[1]


def spelled(dense, x):
    mask = mx.np.logical_and(x > 0, x < 1.5)
    ordered = [mx.np.sort(x, axis=1), mx.np.argsort(x), mx.np.linalg.norm(x, axis=-1)]
    moved = [mx.np.expand_dims(x, (0, -1)), x.repeat(2, axis=1), mx.np.moveaxis(x, 0, 2), x.ravel()]
    return [mx.npx.masked_softmax(dense(x), mask), mx.np.where(mask, x, 0.5), *ordered, *moved]


def masked_integers(dense, x):
    """MXNet would round 0.5 to the integers' dtype, which the graph does not know after a mask."""
    whole = (x * 9).astype("int32").reshape(-1)
    chosen = nd.contrib.boolean_mask(whole, whole > 0)
    return [dense(x), chosen * 0.5, (chosen + 1) ** 0.5]


TABLE, ROWS = np.arange(4, dtype="float32"), np.array([1, 0, -1], "float32")
MODELS = {  # name: the kind of array, and the network
    "layers": (nd, convolutional),
    "numpy layers": (mx.np, convolutional),
    "indexing": (nd, lambda: Net(lambda f, x: [f(x)[1], x[:, ::-2, 1:], x[..., -1], x[0, 1, 2]])),
    "numpy indexing": (
        mx.np,
        lambda: Net(lambda f, x: [f(x)[:, None, -1], x[0, 1, 2], x[:, ROWS]]),
    ),
    "captured": (nd, lambda: Net(lambda f, x: f(x) * nd.array(TABLE) + x.detach())),
    "numpy": (mx.np, lambda: Net(lambda f, x: (2 * f(x) + mx.np.exp(x)).mean(axis=1).T / x.sum())),
    "numpy joins": (
        mx.np,
        lambda: Net(lambda f, x: mx.np.concatenate(mx.np.split(x, 2, 2), axis=1)),
    ),
    "numpy spelled": (mx.np, lambda: Net(spelled)),
    "loss": (nd, lambda: Net(lambda f, x: gluon.loss.L2Loss()(f(x), x))),
    "masked integers": (nd, lambda: Net(masked_integers)),
    "passed through": (nd, lambda: Net(lambda f, x: [x, f(x)])),
    "lstm": (nd, lambda: gluon.rnn.LSTM(3, 2, layout="NTC", bidirectional=True)),
    "foreach": (nd, lambda: Net(recurrent)),
    "while_loop": (nd, lambda: Net(counted)),
    "cond": (nd, lambda: Net(lambda f, x: nd.contrib.cond(x.sum() > 0, lambda: f(x), lambda: x))),
    "boolean cond": (
        mx.np,
        lambda: Net(lambda f, x: nd.contrib.cond(x.sum() > 0, lambda: f(x), lambda: x)),
    ),
}


def as_arrays(outputs):
    return [y.asnumpy() for y in (outputs if isinstance(outputs, list) else [outputs])]


def assert_same(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, strict=True)


def exported(case, prefix):
    """Export after a training call, and give an input of another batch size with its outputs."""
    kind, build = MODELS[case]
    net, rng = build(), np.random.default_rng(0)
    net.initialize(mx.init.Normal(0.5))
    net.hybridize()
    with mx.autograd.record():
        net(kind.array(rng.normal(size=(2, 3, 4)), dtype="float32"))
    assert net.export(prefix) == (f"{prefix}-symbol.json", f"{prefix}-0000.params")
    x = kind.array(rng.normal(1, size=(5, 3, 4)), dtype="float32")
    return x, as_arrays(net(x))


def imported(prefix, names="data"):
    return gluon.SymbolBlock.imports(f"{prefix}-symbol.json", names, f"{prefix}-0000.params")


@pytest.mark.parametrize("case", MODELS)
def test_an_export_loads_and_exports_again(case, tmp_path):
    x, expected = exported(case, tmp_path / "net")
    net = imported(tmp_path / "net")
    assert_same(as_arrays(net(x)), expected)
    net.export(tmp_path / "again")
    again = imported(tmp_path / "again")
    again.hybridize()
    assert_same(as_arrays(again(x)), expected)


@pytest.mark.skipif("MXNET_PYTHON" not in os.environ, reason="set MXNET_PYTHON to MXNet 1.9.1's")
def test_exports_run_in_real_mxnet(tmp_path):
    expected = {}
    for case in MODELS:
        x, expected[case] = exported(case, tmp_path / case)
        np.savez(tmp_path / f"{case}-in.npz", data=x.asnumpy())
    script = Path(__file__).with_name("run_in_mxnet.py")
    subprocess.run([os.environ["MXNET_PYTHON"], "-I", script, tmp_path], check=True)
    assert {path.name: path.read_text()[-500:] for path in tmp_path.glob("*-error.txt")} == {}
    for case, outputs in expected.items():
        assert_same(np.load(tmp_path / f"{case}-out.npz").values(), outputs)


@pytest.mark.skipif("MXNET_PYTHON" not in os.environ, reason="set MXNET_PYTHON to MXNet 1.9.1's")
def test_every_operators_export_is_equal_in_real_mxnet_or_refused(tmp_path):
    cases = [*exports.operator_cases(), *exports.expression_cases()]
    # MXNet has ways of its own with NaN, and fails when a mask selects nothing.
    cases = [case for case in cases if not re.search("holes|empty|v > 99", case[0])]
    verdicts = exports.compare(cases, ["float32"], tmp_path)
    assert {
        key: text for key, text in verdicts.items() if not re.match("equal|refused", text)
    } == {}
    assert list(verdicts.values()).count("equal") > 0.75 * len(verdicts)


def test_what_is_rewritten_for_mxnet_gives_the_same_here(tmp_path):
    cases = [*exports.expression_cases(exports.EXPRESSIONS)]
    cases += [case for case in exports.operator_cases() if case[0].split("/")[0] in _RULES]
    compared = 0
    for name, net, kind, arrays, _ in cases:
        try:
            expected = exports.outputs_of(net, kind, arrays)
            net.export(tmp_path / "net")
        except mx.MXNetError:
            continue
        names = [f"data{k}" for k in range(len(arrays))] if len(arrays) > 1 else ["data"]
        got = exports.outputs_of(imported(tmp_path / "net", names), kind, arrays)
        assert exports.difference(got, expected, "random" in name, "16" in name) == "", name
        compared += 1
    assert compared > 0.6 * len(cases)


def test_an_empty_array_is_announced(tmp_path):
    net = Net(lambda f, x: x.prod(axis=0))
    net.initialize()
    net(mx.np.ones((0, 4)))
    with pytest.warns(UserWarning, match="empty array"):
        net.export(tmp_path / "net")


def overwriting(dense, x):
    x[0] = 1
    return x


@pytest.mark.parametrize(
    "body, message",
    [
        (lambda f, x: mx.np.sinc(x), r"(?s)_npi_sinc.*MXNet has no such.*test_export.py"),
        (lambda f, x: x * float(x.sum()), "cannot be written as a graph"),
        (overwriting, "overwrite"),
        (lambda f, x: x.sum(where=x > 0), r"(?s)no argument where.*test_export.py"),
        (lambda f, x: x.astype("int32") @ x.T.astype("int32"), r"(?s)for int32.*astype"),
        (lambda f, x: x[5:], "slices that are empty"),
    ],
)
def test_what_cannot_be_exported_is_named_and_nothing_is_written(body, message, tmp_path):
    net = Net(body)
    with pytest.raises(mx.MXNetError, match="no graph yet"):
        net.export(tmp_path / "net")
    net.initialize()
    net(mx.np.ones((2, 4)))
    with pytest.raises(mx.MXNetError, match=message):
        net.export(tmp_path / "net")
    assert list(tmp_path.iterdir()) == []


def test_our_own_operators_can_be_exported_for_ourselves(tmp_path):
    net, x = Net(lambda f, x: mx.np.sinc(x)), mx.np.array([0.5])
    net.initialize()
    net(x)
    net.export(tmp_path / "net", portable=False)
    assert imported(tmp_path / "net")(x).item() == pytest.approx(2 / np.pi)


def test_a_failed_export_keeps_the_old_graph(tmp_path):
    (tmp_path / "net-symbol.json").write_text("old")
    (tmp_path / "net-0000.params").mkdir()
    with pytest.raises(OSError, match="params"):
        exported("layers", tmp_path / "net")
    assert (tmp_path / "net-symbol.json").read_text() == "old"


def test_an_imported_block_trains_copies_and_pickles(tmp_path):
    x, expected = exported("layers", tmp_path / "net")
    net = imported(tmp_path / "net")
    copies = [copy.deepcopy(net), pickle.loads(pickle.dumps(net))]
    trainer, losses = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1}), []
    for _ in range(10):
        with mx.autograd.record(train_mode=False):
            loss = net(x).square().mean()
        loss.backward()
        trainer.step(1)
        losses.append(loss.asscalar())
    assert losses[-1] < losses[0] / 2
    assert net.collect_params()["1.running_mean"].grad_req == "null"
    for each in copies:
        assert_same(as_arrays(each(x)), expected)


def test_a_wrong_input_name_suggests_the_right_one(tmp_path):
    exported("layers", tmp_path / "net")
    with pytest.raises(mx.MXNetError, match=r"(?s)no input 'image'.*'data'"):
        imported(tmp_path / "net", "image")


def test_a_checkpoints_label_is_explained(tmp_path):
    net = sym.SoftmaxOutput(sym.var("data") * sym.var("w"), name="softmax")
    mx.model.save_checkpoint(tmp_path / "net", 0, net, {"w": nd.ones(1)}, {})
    with pytest.raises(mx.MXNetError, match=r"(?s)missing 'softmax_label'.*input_names"):
        imported(tmp_path / "net")


def test_a_symbol_block_shares_parameters_or_defers_its_own():
    net, data, x = nn.HybridSequential(), sym.var("data"), nd.ones((2, 3))
    net.add(nn.Dense(5), nn.Dense(2))
    hidden = net(data).get_internals()[f"{net[0].name}_fwd_output"]
    shared = gluon.SymbolBlock(hidden, data, params=net.collect_params())
    net.initialize()
    assert_same(as_arrays(shared(x)), as_arrays(net[0](x)))
    fresh = gluon.SymbolBlock(sym.FullyConnected(data, num_hidden=2), data)
    fresh.initialize(mx.init.One())
    assert fresh(x).tolist() == [[3, 3]] * 2
    assert fresh(sym.var("other")).list_arguments()[0] == "other"


def test_checkpoints(tmp_path):
    net = sym.BatchNorm(sym.var("data"), name="bn")
    mx.model.save_checkpoint(tmp_path / "m", 3, net, {"g": nd.ones(2)}, {"v": nd.zeros(1)})
    loaded, args, states = mx.model.load_checkpoint(tmp_path / "m", 3)
    assert loaded.tojson() == net.tojson()
    assert (args["g"].tolist(), states["v"].tolist()) == ([1, 1], [0])


def graph(*nodes, heads=None):
    entries = [{"op": "null", "name": "x", "inputs": []}]
    entries += [{"name": "n", "inputs": [[0, 0]], **node} for node in nodes]
    return json.dumps({"nodes": entries, "heads": heads or [[len(nodes), 0]]})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_old_dialects_as_editors_save_them(encoding, tmp_path):
    old = {"target_shape": "(0,0)", "keep_highest": "False", "shape": "(2L,-1)"}
    text = graph(
        {"op": "Reshape", "param": old, "attr": {"ctx_group": "a"}},
        {"op": "_MulScalar", "attr": {"scalar": "3", "lr_mult": "2"}, "inputs": [[1, 0]]},
        {"op": "BatchNorm", "name": "bn", "param": {}, "inputs": [[2, 0], [0, 0], [0, 0]]},
    )
    (tmp_path / "old.json").write_bytes(text.replace(", ", ",\r\n").encode(encoding))
    net = sym.load(tmp_path / "old.json")
    assert net.list_auxiliary_states() == ["bn_moving_mean", "bn_moving_var"]
    assert net.get_children()[0].eval(x=nd.ones(4))[0].tolist() == [[3, 3]] * 2


def nested(depth):
    inner = json.loads(graph())
    for _ in range(depth):
        inner = json.loads(graph({"op": "_foreach", "subgraphs": [inner]}))
    return json.dumps(inner)


BROKEN = {
    "cut short": graph()[:20],
    "a web page": "<!DOCTYPE html>",
    "not a graph": "[1]",
    "nested too deeply": "[" * 100_000,
    "nested 16 deep": nested(20),
    "cycle": graph({"op": "relu", "inputs": [[1, 0]]}),
    "no output 4": graph({"op": "relu"}, heads=[[1, 4]]),
    r"\[node, output\]": graph({"op": "relu", "inputs": [["0", 0]]}),
    "unknown operator 'Fancy'": graph({"op": "Fancy"}),
    "no argument 'slope'": graph({"op": "relu", "attrs": {"slope": "1"}}),
    "must be strings": graph({"op": "relu", "attrs": {"a": 1}}),
    "must be a tuple": graph({"op": "tile", "attrs": {"reps": "__import__('os')"}}),
    "lacks the input rhs": graph({"op": "elemwise_add"}),
    "has 2 inputs": graph({"op": "relu", "inputs": [[0, 0]] * 2}),
    "500,000 outputs": graph({"op": "SliceChannel", "attrs": {"num_outputs": "10000000000"}}),
    "__shape__ cannot be": graph({"op": "null", "attrs": {"__shape__": "big"}}),
    "in_data_locs must be given": nested(1),
    "more than 1,000,000 values": "[" + "[]," * 1_000_000 + "]",
    "100,000 characters": nested(1).replace(
        '"subgraphs"', f'"attrs": {{"in_data_locs": "{[0] * 50_000}"}}, "subgraphs"'
    ),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_is_refused_by_name_and_cause(cause, tmp_path):
    (tmp_path / "broken.json").write_text(BROKEN[cause])
    with pytest.raises(mx.MXNetError, match=rf"(?s)broken\.json.*{cause}.*test_export\.py"):
        sym.load(tmp_path / "broken.json")


def test_a_call_on_symbols_does_not_spoil_an_export(tmp_path):
    net, x = nn.Dense(2), nd.ones((1, 3))
    net.initialize(mx.init.One())
    net.hybridize()
    net(x)
    net(sym.var("data"))
    graph, parameters = net.export(str(tmp_path / "net"))
    assert gluon.SymbolBlock.imports(graph, "data", parameters)(x).tolist() == [[3, 3]]
