"""Blocks and parameters: names, sharing and deferred shapes."""

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import gluon, nd
from tinyhybrid.gluon import nn


class OldStyle(gluon.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.fc = nn.Dense(2)
            self.shift = self.params.get_constant("shift", [1, 2])

    def hybrid_forward(self, F, x, shift):
        return self.fc(x) + shift


class NewStyle(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.fc, self.scale = (
            nn.Dense(2),
            gluon.Parameter("scale", shape=(-1,), allow_deferred_init=True),
        )

    def infer_shape(self, x):
        self.scale.shape = x.shape[1:]

    def forward(self, x):
        return self.fc(x * self.scale.data())


def test_each_style_iterates_its_own_names_and_finds_both():
    old, new = OldStyle(prefix="net_"), NewStyle()
    assert list(old.collect_params()) == ["net_shift", "net_dense0_weight", "net_dense0_bias"]
    assert list(new.collect_params()) == ["scale", "fc.weight", "fc.bias"]
    assert old.collect_params()["fc.bias"] is old.fc.bias
    assert new.collect_params()[new.fc.bias.name] is new.fc.bias


@pytest.mark.parametrize("module", [mx.nd, mx.np])
@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("style, expected", [(OldStyle, [[4, 5]]), (NewStyle, [[3, 3]])])
def test_shapes_wait_for_the_first_call(style, expected, hybridize, module):
    net, x = style(), module.ones((1, 3))
    net.initialize(mx.init.One())
    net.hybridize(hybridize)
    with pytest.raises(gluon.parameter.DeferredInitializationError, match="weight"):
        net.fc.weight.data()
    y = net(x)
    assert y.tolist() == expected and net.fc.weight.shape == (2, 3)
    assert type(y) is type(net.fc.weight.data()) is type(x)


def test_both_ways_of_sharing():
    first = nn.Dense(2, in_units=3)
    old, new = (
        nn.Dense(2, params=first.params),
        nn.Dense(2).share_parameters(first.collect_params()),
    )
    assert first.weight is old.weight is new.weight
    assert len(new.collect_params()) == 2


def test_parameters_of_two_networks_can_be_joined():
    first, second = NewStyle(), NewStyle()
    joined = first.fc.collect_params()
    joined.update(second.fc.collect_params())
    assert len(set(joined.values())) == 4


def test_a_second_initialize_warns_and_changes_nothing():
    net = nn.Dense(1, in_units=1)
    net.initialize(mx.init.One())
    with pytest.warns(UserWarning, match="force_reinit"):
        net.initialize(mx.init.Zero())
    assert net.weight.data().tolist() == [[1]]


def test_hooks_fire_until_detached():
    net, calls = nn.Activation("relu"), []
    with net.register_forward_hook(lambda block, inputs, output: calls.append(output.tolist())):
        net(nd.array([-1, 1]))
    net(nd.ones(1))
    assert calls == [[0, 1]]


def test_mistakes_are_explained():
    net = NewStyle()
    with pytest.raises(RuntimeError, match=r"initialize\(\)"):
        net(nd.ones((1, 3)))
    net.initialize()
    with pytest.raises(TypeError, match=r"numpy\.ndarray"):
        net.fc(np.ones((1, 3)))
    with pytest.raises(TypeError, match="set_data"):
        net.scale = nd.ones(3)
    with pytest.raises(ValueError, match=r"\(2,\).*\(3,\)"):
        net.fc.bias.set_data(nd.ones(3))


def test_a_new_child_never_replaces_one_with_a_number_for_its_name():
    net, first, second = mx.gluon.nn.Sequential(), mx.gluon.nn.Dense(1), mx.gluon.nn.Dense(2)
    net.register_child(first, "1")
    net.add(second)
    assert list(net) == [first, second]
