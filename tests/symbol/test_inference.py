import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import sym


def shapes(symbol, **given):
    return dict(zip(symbol.list_arguments(), symbol.infer_shape_partial(**given)[0], strict=True))


def var(name, *shape):
    return sym.var(name, shape=shape or None)


def test_weights_states_and_labels_follow_from_the_data():
    net = sym.Convolution(
        sym.Embedding(var("x"), input_dim=9, output_dim=6), kernel=(3, 3), num_filter=4
    )
    net = sym.SoftmaxOutput(sym.FullyConnected(sym.BatchNorm(net), num_hidden=7))
    assert net.infer_shape(x=(2, 3, 5)) == (
        [(2, 3, 5), (9, 6), (4, 3, 3, 3), (4,), (4,), (4,), (7, 48), (7,), (2,)],
        [(2, 7)],
        [(4,), (4,)],
    )


def test_too_few_shapes_give_none_and_a_warning():
    net = sym.FullyConnected(var("x"), num_hidden=4) + sym.FullyConnected(
        var("h"), var("w"), num_hidden=4
    )
    with pytest.warns(UserWarning, match="'h'"):
        assert net.infer_shape(x=(2, 3)) == (None, None, None)
    assert shapes(net, x=(2, 3))["w"] == ()
    with mx.np_shape():
        assert shapes(net, x=(-1, 3)).items() >= {"x": (-1, 3), "w": None}.items()


CONVOLUTION = {"num_filter": 21, "kernel": (3, 3)}
BACKWARDS = {
    "sum": (lambda a: a + var("c", 12, 0), (0, 10), (12, 10)),
    "unary": (lambda a: sym.elemwise_mul(sym.tanh(a * 2), var("c", 2, 3)), (), (2, 3)),
    "dense": (lambda a: sym.FullyConnected(a, num_hidden=4) + var("c", 5, 0), (0, 10), (5, 10)),
    "split": (lambda a: sym.split(a, 3)[1] + var("c", 3, 5, 2), (0, 0, 0), (3, 15, 2)),
    "transpose": (lambda a: a.transpose() + var("c", 2, 3), (0, 0), (3, 2)),
    "concat": (lambda a: sym.concat(a, var("b", 0, 5)) + var("c", 2, 8), (), (2, 3)),
    "convolution": (
        lambda a: sym.Convolution(a, **CONVOLUTION) + var("c", 5, 21, 30, 30),
        (0, 10, 0, 0),
        (5, 10, 32, 32),
    ),
    "a stride hides the size": (
        lambda a: sym.Convolution(a, stride=(2, 2), **CONVOLUTION) + var("c", 5, 21, 7, 7),
        (0, 10, 0, 0),
        (5, 10, 0, 0),
    ),
    "flattening hides the sizes": (lambda a: a.flatten() + var("c", 2, 5040), (0, 0, 0), (2, 0, 0)),
    "broadcasting tells nothing": (lambda a: sym.broadcast_add(a, var("c", 2, 3)), (), ()),
    "maximum": (lambda a: sym.maximum(a, var("c", 2, 3)), (), (2, 3)),
    "a constraint": (
        lambda a: sym._internal._identity_with_attr_like_rhs(var("c", 2), a),
        (),
        (2,),
    ),
    "a weight through arithmetic": (
        lambda a: sym.FullyConnected(var("x", 2, 3), a * 2 + var("b"), num_hidden=4),
        (),
        (4, 3),
    ),
}


@pytest.mark.parametrize("case", BACKWARDS)
def test_shapes_flow_backwards(case):
    build, hint, expected = BACKWARDS[case]
    assert shapes(build(var("a", *hint)))["a"] == expected


def test_unknown_sizes_flow_forwards():
    product = sym.dot(var("x"), var("y"))
    assert product.infer_shape_partial(x=(0, 3, 4), y=(4, 5))[1] == [(0, 3, 5)]


def test_a_given_shape_beats_the_hint():
    assert (var("a", 2, 3) + var("b")).infer_shape(a=(5, 6))[0] == [(5, 6), (5, 6)]


def test_a_contradiction_names_the_node_and_its_line():
    net = sym.FullyConnected(var("x"), num_hidden=4, name="fc")
    with pytest.raises(mx.MXNetError, match=r"(?s)'fc'.*\(1, 100\).*net = sym.Fully"):
        net.infer_shape(x=(2, 3), fc_weight=(1, 100))


def test_weights_inside_loops_and_branches():
    def step(x, h):
        h = sym.FullyConnected(x, num_hidden=4, name="i") + sym.FullyConnected(
            h, num_hidden=4, name="h"
        )
        return h, h

    outputs, _ = sym.contrib.foreach(step, var("xs"), var("h0", 0, 4))
    net = sym.contrib.cond(
        var("p"), lambda: sym.FullyConnected(outputs, num_hidden=2, name="o"), lambda: var("z")
    )
    found = shapes(net, xs=(7, 2, 3), p=(1,), z=(7, 2))
    assert [found[k] for k in ("i_weight", "h_weight", "h0", "o_weight")] == [
        *[(4, 3), (4, 4), (2, 4), (2, 8)]
    ]


def test_a_custom_operator_gives_its_other_inputs_shapes():
    @mx.operator.register("with_label")
    class Prop(mx.operator.CustomOpProp):
        def list_arguments(self):
            return ["data", "label"]

        def infer_shape(self, in_shape):
            return [in_shape[0], in_shape[0][:1]], [in_shape[0]], []

    net = sym.Custom(var("x"), op_type="with_label", name="loss")
    assert shapes(net, x=(2, 3)) == {"x": (2, 3), "loss_label": (2,)}


def test_dtypes():
    f16, f32, f64 = np.float16, np.float32, np.float64
    dense = sym.FullyConnected(sym.Cast(var("x"), dtype="float64"), num_hidden=2)
    assert dense.infer_type(x="float16") == ([f16, f64, f64], [f64], [])
    assert dense.infer_type_partial() == ([None, f64, f64], [f64], [])
    assert sym.BatchNorm(var("x")).infer_type(x=f16) == ([f16, f32, f32], [f16], [f32, f32])
    lookup = sym.Embedding(var("x"), input_dim=3, output_dim=2)
    assert lookup.infer_type(x="int32") == ([np.int32, f32], [f32], [])
    assert (var("a") * var("b")).infer_type(b=f64)[0] == [f64, f64]
    with pytest.raises(mx.MXNetError, match="float16 and float64"):
        (var("a") * var("b")).infer_type(a=f16, b=f64)


def test_a_block_infers_the_dtypes_of_its_parameters():
    net = mx.gluon.nn.Dense(2)
    net.infer_type(mx.nd.ones((1, 3), dtype="float64"))
    assert (net.weight.dtype, net.bias.dtype) == (np.float64, np.float64)


def test_an_input_after_one_that_is_left_out_keeps_its_role():
    net = sym.RNN(
        var("x"), state_size=3, num_layers=1, mode="gru", use_sequence_length=True, name="r"
    )
    assert shapes(net, x=(5, 2, 4))["r_sequence_length"] == (2,)
