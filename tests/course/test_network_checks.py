"""The checks that experiment on a network do so on a copy."""

import pytest
from attempts import chain

import tinyhybrid as mx
from tinyhybrid.course import check
from tinyhybrid.gluon import nn


@pytest.mark.parametrize("name", ["blocks.first", "tour.small_network"])
def test_an_unused_network_stays_unused_and_no_random_number_is_drawn(name):
    net = chain(nn.Dense(32, "relu", weight_initializer="normal"), nn.Dense(10))
    mx.random.seed(0)
    expected = mx.nd.random.uniform()
    mx.random.seed(0)
    check(name, net)
    assert net[0].weight.shape == (32, 0) and mx.nd.random.uniform() == expected


def test_a_used_network_keeps_its_numbers():
    net, x = chain(nn.Dense(32, "relu"), nn.Dense(10)), mx.nd.ones((2, 8, 8))
    before = net(x).tolist()
    assert check("blocks.first", net) and net(x).tolist() == before
