"""Compiling pauses the garbage collector, and leaves it as it was."""

import gc

import pytest

import tinyhybrid as mx


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize("fails", [True, False])
def test_the_collector_is_left_as_it_was(enabled, fails):
    seen = []

    def forward(F, x):
        seen.append(gc.isenabled())
        if fails:
            raise KeyboardInterrupt
        return x + 1

    net = mx.gluon.nn.HybridLambda(forward)
    net.hybridize()
    (gc.enable if enabled else gc.disable)()
    try:
        if fails:
            with pytest.raises(KeyboardInterrupt):
                net(mx.nd.ones(2))
        else:
            net(mx.nd.ones(2))
        assert seen == [False] and gc.isenabled() == enabled
    finally:
        gc.enable()
