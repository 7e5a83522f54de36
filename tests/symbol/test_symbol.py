import copy
import pickle

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import sym


@pytest.fixture(autouse=True)
def fresh_names():
    with mx.name.NameManager():
        yield


def mlp():
    hidden = sym.FullyConnected(sym.var("data"), num_hidden=10, name="fc1")
    return sym.FullyConnected(sym.BatchNorm(hidden, name="bn"), num_hidden=3, name="fc2")


def test_missing_inputs_become_variables():
    net = mlp()
    weights = ["fc1_weight", "fc1_bias", "bn_gamma", "bn_beta", "fc2_weight", "fc2_bias"]
    assert net.list_arguments() == ["data", *weights]
    assert net.list_auxiliary_states() == ["bn_moving_mean", "bn_moving_var"]
    assert net.list_outputs() == ["fc2_output"]
    bare = sym.FullyConnected(num_hidden=2, no_bias=True)
    assert bare.list_arguments() == ["fullyconnected0_data", "fullyconnected0_weight"]


def test_automatic_names_are_those_of_mxnet():
    x = sym.var("x")
    made = [x + x, x + x, x * 2, 1 - x, sym.relu(x), sym.concat(x, x), sym.flatten(x)]
    names = "_plus0 _plus1 _mulscalar0 _rminusscalar0 relu0 concat0 flatten0"
    assert [each.name for each in made] == names.split()
    with mx.name.Prefix("net_"):
        assert sym.relu(x, name="act").name == "net_act"


def test_groups_internals_and_children():
    net = mlp()
    hidden = net.get_internals()["fc1_output"]
    assert hidden.list_arguments() == ["data", "fc1_weight", "fc1_bias"]
    assert net.get_children().list_outputs() == ["bn_output", "fc2_weight", "fc2_bias"]
    assert sym.var("x").get_children() is None
    both = sym.Group([hidden, net])
    assert (len(both), both.name, both[-1].name, len(both[:1])) == (2, None, "fc2", 1)
    parts = sym.split(hidden, num_outputs=2, name="cut")
    assert [part.list_outputs() for part in parts] == [["cut_output0"], ["cut_output1"]]


@pytest.mark.parametrize(
    "mistake, message",
    [
        (lambda x: sym.Group([x, x]) + 1, "has 2 outputs"),
        (lambda x: x["nothing"], "no output is called 'nothing'"),
        (lambda x: x[1], "no output 1"),
        (lambda x: x[0, 1], "picks one of its outputs"),
        (lambda x: x + mx.nd.ones(1), "array that has values"),
        (lambda x: sym.relu(mx.nd.ones(1)), "needs symbols"),
        (lambda x: bool(x), "has no values"),
        (lambda x: sym.var(3), "must be a string"),
        (lambda x: sym.var("y", colour="red"), "no setting 'colour'"),
        (lambda x: sym.relu(x, slope=1), "no argument 'slope'"),
        (lambda x: x.infer_shape(y=(1,)), "no variable 'y'"),
        (lambda x: mx.AttrScope(size=1), "must be strings"),
    ],
)
def test_mistakes_are_named_at_their_line(mistake, message):
    with pytest.raises(mx.MXNetError, match=message) as caught:
        mistake(sym.var("x"))
    assert "test_symbol.py" in str(caught.value)


def test_composition_leaves_the_original_alone():
    head = sym.FullyConnected(num_hidden=2, no_bias=True, name="head")
    joined = head(head_data=sym.var("x") * 2, name="joined")
    assert (joined.name, joined.list_arguments()) == ("joined", ["x", "head_weight"])
    assert head.list_arguments() == ["head_data", "head_weight"]
    (y,) = joined.eval(x=mx.nd.ones((1, 3)), head_weight=mx.nd.ones((2, 3)))
    assert y.tolist() == [[6, 6]]


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
def test_copies_are_equal_but_separate(duplicate):
    with mx.AttrScope(group="4"):
        net = mlp() + sym.var("shift", shape=(0, 3), lr_mult=2)
    other = duplicate(net)
    assert (other.tojson(), other.attr_dict()) == (net.tojson(), net.attr_dict())
    other._set_attr(group="5")
    assert net.attr("group") == "4"


def test_attributes():
    with mx.AttrScope(group="4", __mood__="good"), mx.AttrScope(__mood__="calm"):
        data = sym.var("data", attr={"group": "1"}, lr_mult=2)
    net = sym.Convolution(data, kernel=(1, 1), num_filter=1, name="c", attr={"__a__": "b"})
    assert [data.attr(key) for key in ("group", "__mood__", "lr_mult", "__lr_mult__", "x")] == [
        *["1", "calm", "2", "2", None]
    ]
    assert net.list_attr() == {"kernel": "(1, 1)", "num_filter": "1", "__a__": "b"}
    assert net.attr_dict()["c_weight"] == {"__a__": "b"}


FUNCTIONS = {
    "sources": lambda F, x: F.zeros((3,)) + F.ones(3) * F.full((3,), 2) + F.arange(3) * x,
    "numbers": lambda F, x: F.maximum(x, 2) + F.minimum(1.5, x) + F.power(2, x) + F.power(x, x),
    "methods": lambda F, x: x.reshape((3, 1)).transpose().astype("float64").sum(axis=1),
    "broadcasting": lambda F, x: x.expand_dims(1) - x,
    "comparisons": lambda F, x: (x > 1) + (x == x) + (2 >= x),  # noqa: SIM300
    "linalg": lambda F, x: F.linalg.gemm2(F.eye(3), x.reshape((3, 1))),
    "numpy": lambda F, x: F.npx.relu(F.np.stack([x.as_np_ndarray()] * 2)[1:, ::-1] - 2),
    "foreach": lambda F, x: F.contrib.foreach(lambda a, s: (a + s, s * x.sum()), x, x)[0],
}


@pytest.mark.parametrize("case", FUNCTIONS)
def test_symbols_compute_what_arrays_do(case):
    x = mx.nd.array([1, 2, 3])
    symbol, expected = FUNCTIONS[case](sym, sym.var("x")), FUNCTIONS[case](mx.nd, x)
    assert isinstance(symbol, sym.Symbol)
    for each in (symbol, sym.fromjson(symbol.tojson())):
        np.testing.assert_allclose(each.eval(x=x)[0].asnumpy(), expected.asnumpy(), strict=True)


def test_random_symbols_draw_afresh():
    executor = sym.random.uniform(2, 3, shape=(50,)).bind(mx.cpu(), {})
    first, second = (executor.forward()[0].asnumpy() for _ in range(2))
    assert 2 <= first.min() <= first.max() <= 3 and (first != second).any()


def test_a_deep_graph_needs_no_recursion():
    y = sym.var("x")
    for _ in range(3000):
        y = y + 1
    assert sym.fromjson(copy.deepcopy(y).tojson()).infer_shape(x=(2,))[1] == [(2,)]
