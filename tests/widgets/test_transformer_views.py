"""The other views, on attention, RMSNorm and compact weights."""

import pytest
from view_models import Net, data, ready

import tinyhybrid as mx
from tinyhybrid import nd
from tinyhybrid import widgets as w
from tinyhybrid.gluon import nn

X = data(2, 5, 12)
attend = nd.contrib.scaled_dot_product_attention


def dense(units, **options):
    return nn.Dense(units, flatten=False, **options)


def test_each_size_of_the_heads_is_explained():
    layer = ready(nn.MultiHeadAttention(12, 4, num_kv_heads=2, head_size=6, in_units=12))
    nn.compact(layer, "int8")
    text = str(w.shapes(layer, X))
    for words in ("units=24", "heads=4; 24 / 4 = 6", "heads=2; 12 / 2 = 6", "4\u00d76 = 24"):
        assert words in text


@pytest.mark.parametrize(
    ("make", "inputs", "fixes"),
    [
        (
            lambda: Net(a=dense(8), b=nn.RMSNorm(in_channels=12)),
            [X],
            ["Give b in_channels=8", "Give a units=12"],
        ),
        (
            lambda: Net(lambda n, x: attend(n.q(x), n.k(x), x), q=dense(4), k=dense(6)),
            [X],
            ["Give k units=4", "Give q units=6"],
        ),
        (
            lambda: nn.MultiHeadAttention(12, 3),
            [X, X[:, :4], nd.ones((5, 5), dtype="bool")],
            ["Make mask 5\u00d74", "Make memory 2\u00d75\u00d712"],
        ),
        (lambda: nn.MultiHeadAttention(12, 3), [X, X[:1]], ["Make memory 2\u00d75\u00d712"]),
    ],
)
def test_a_mismatch_is_followed_to_its_possible_causes(make, inputs, fixes):
    found = w.shapes(ready(make()), *inputs).error.fixes.values()
    assert {fix.partition(",")[0].rstrip(".") for fix in found} == set(fixes)


def test_a_formula_says_which_of_a_kernels_results_it_means():
    (step,) = w.backward(lambda q, k, v: attend(q, k, v), X, X, X).steps
    results = {line.split()[0][-1]: line[-3:] for line in step.rule.splitlines()}
    assert results == {"q": "[0]", "k": "[1]", "v": "[2]"}


def test_the_formula_of_a_compact_layer_is_a_product():
    layer = ready(dense(3, in_units=12, use_bias=False))
    nn.compact(layer, "bfloat16")
    assert w.backward(layer, X).steps[0].rule.endswith(" @ widen(codes)")


def test_gradients_through_a_whole_model_agree():
    model = ready(mx.gluon.model_zoo.language.Qwen3(5, 4, 4, 1, 2, 3, num_kv_heads=1))
    ids = mx.np.array([[1, 2, 3]])
    assert w.gradients(model, ids, ids, loss=mx.gluon.loss.SoftmaxCELoss()).ok
