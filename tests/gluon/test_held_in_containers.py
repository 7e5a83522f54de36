"""Layers and parameters that are kept in lists, and settings that are put in the wrong place."""

import copy

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid.gluon import nn

pytestmark = pytest.mark.filterwarnings("error")


class Listed(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.layers = [nn.Dense(2, use_bias=False) for _ in range(2)]
        self.gates = {"in": (gluon.Parameter("gate", shape=(2,), init="ones"),)}

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x * self.gates["in"][0].data()


@pytest.mark.parametrize("hybridize", [False, True])
def test_they_are_initialised_trained_cast_and_saved(hybridize, tmp_path):
    net, x = Listed(), nd.ones((1, 2), dtype="float64")
    net.hybridize(hybridize)
    net.cast("float64")
    net.initialize(mx.init.One())
    assert list(net.collect_params()) == ["gates.in.0", "layers.0.weight", "layers.1.weight"]
    with autograd.record():
        y = net(x)
    y.backward()
    gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1}).step(8)
    np.testing.assert_array_equal(net(x).asnumpy(), [[4 * 0.75 * 0.75 * 0.5] * 2])
    net.save_parameters(tmp_path / "net")
    new = Listed()
    new.load_parameters(tmp_path / "net", cast_dtype=True, dtype_source="saved")
    assert new(x).tolist() == net(x).tolist() == copy.deepcopy(net)(x).tolist()


def test_the_tree_follows_the_containers():
    net = Listed()
    net.collect_params()
    net.layers += [nn.Dense(2, use_bias=False) for _ in range(200)]
    del net.layers[0], net.gates
    assert net.collect_params() == {
        f"layers.{i}.weight": x.weight for i, x in enumerate(net.layers)
    }


def test_what_is_in_the_tree_already_is_not_added_again():
    net = Listed()
    for layer in net.layers:
        net.register_child(layer)
    net.layers[1].siblings = [net.layers[0], net.layers[0].weight, net]
    net.hybridize()
    assert list(net.collect_params()) == ["gates.in.0", "0.weight", "1.weight"]


@pytest.mark.parametrize("part", [lambda teacher: teacher, lambda teacher: teacher.weight])
def test_parts_of_another_network_stay_out_with_a_warning(part):
    teacher, student = nn.Dense(1), nn.Dense(1, use_bias=False)
    student.teacher = [part(teacher)]
    with pytest.warns(UserWarning, match=r"Dense\.teacher holds a .* not be trained"):
        assert list(student.collect_params()) == ["weight"]


@pytest.mark.parametrize(
    "owner, name, remedy",
    [
        (lambda net: net, "grad_req", "setattr"),
        (lambda net: net, "trainable", '"grad_req", "null"'),
        (lambda net: net.collect_params(), "lr_mult", "setattr"),
        (lambda net: net.weight, "requires_grad", "grad_req"),
        (lambda net: net.weight, "data", "set_data"),
    ],
)
def test_a_setting_that_nothing_would_read_is_refused(owner, name, remedy):
    with pytest.raises(mx.MXNetError, match=f"(?s){name} .* no effect.*{remedy}"):
        setattr(owner(nn.Dense(1)), name, 0)


def test_a_pattern_that_only_matches_further_in_is_pointed_out():
    net = nn.Sequential()
    net.add(nn.Dense(1))
    assert not net.collect_params(".*gamma")
    with pytest.warns(UserWarning, match=r"write '\.\*bias'"):
        assert not net.collect_params("bias")


class Around(gluon.HybridBlock):
    def __init__(self, older):
        super().__init__()
        self.older, self.own = [older], nn.Dense(1, use_bias=False)

    def forward(self, x):
        return self.own(x) - self.older[0](x)


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("older_is", ["forgotten", "frozen", "trained apart"])
def test_a_part_that_is_left_out_must_be_frozen_or_have_a_trainer(older_is, hybridize):
    older = nn.Dense(1, use_bias=False)
    older.initialize(mx.init.One())
    net = Around(older)
    net.hybridize(hybridize)
    if older_is == "frozen":
        older.setattr("grad_req", "null")
    if older_is == "trained apart":
        gluon.Trainer(older.collect_params(), "sgd")
    with pytest.warns(UserWarning, match="in a container"):
        net.initialize(mx.init.Zero())
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1})
    with autograd.record():
        y = net(nd.ones((1, 1)))
    y.backward()
    if older_is == "forgotten":
        with pytest.raises(mx.MXNetError, match=r"(?s)Around\.older\.0 gets gradients.*freeze"):
            trainer.step(1)
        assert net.own.weight.data() == 0
        older.setattr("grad_req", "null")
    trainer.step(1)
    assert (net.own.weight.data(), older.weight.data()) == (-1, 1)
