"""One forward and backward pass, for tests that compare ways of running a block."""

import tinyhybrid as mx


def forward_and_backward(net, arrays, hybrid):
    """Gives the output, and leaves a gradient on each array."""
    net.hybridize(hybrid)
    for array in arrays:
        array.attach_grad()
    with mx.autograd.record():
        y = net(*arrays)
    y.backward()
    return y
