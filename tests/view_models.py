"""Small networks for the tests, pictures and benchmarks of the views."""

import numpy as np

import tinyhybrid as mx
from tinyhybrid import gluon, nd
from tinyhybrid.gluon import nn


def data(*shape, seed=0):
    return nd.array(np.random.default_rng(seed).standard_normal(shape).astype("float32"))


def ready(net, init=None):
    mx.random.seed(0)
    net.initialize(init or mx.init.Xavier(magnitude=6))
    return net


class Net(gluon.HybridBlock):
    """`Net(lambda n, x: n.b(n.a(x)), a=..., b=...)`. With None, the layers run in order."""

    def __init__(self, body=None, **layers):
        super().__init__()
        self.body = body
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, x, *more):
        if self.body is not None:
            return self.body(self, x, *more)
        for layer in self._children.values():
            x = layer(x)
        return x


def sequence(*layers):
    net = nn.HybridSequential()
    net.add(*layers)
    return net


class Residual(gluon.HybridBlock):
    def __init__(self, channels, strides=1, project=False):
        super().__init__()
        self.conv1 = nn.Conv2D(channels, 3, strides, padding=1)
        self.bn1 = nn.BatchNorm()
        self.conv2 = nn.Conv2D(channels, 3, padding=1)
        self.shortcut = nn.Conv2D(channels, 1, strides) if project else nn.Identity()

    def forward(self, x):
        y = self.conv2(nd.relu(self.bn1(self.conv1(x))))
        return y + self.shortcut(x)


class SmallResNet(gluon.HybridBlock):
    def __init__(self, project=True):
        super().__init__()
        self.stem = nn.Conv2D(4, 3, padding=1, activation="relu")
        self.stage1 = sequence(*[Residual(4) for _ in range(3)])
        self.stage2 = sequence(Residual(8, 2, project))
        self.head = sequence(nn.GlobalAvgPool2D(), nn.Dropout(0.25), nn.Dense(3))

    def forward(self, x):
        return self.head(self.stage2(self.stage1(self.stem(x))))


class Recurrent(gluon.HybridBlock):
    """Takes (steps, batch, 4)."""

    def __init__(self, activation=nd.tanh):
        super().__init__()
        self.cell, self.activation = nn.Dense(4, in_units=4), activation

    def forward(self, xs):
        def step(x, state):
            state = self.activation(self.cell(state) + x)
            return state, state

        return nd.contrib.foreach(step, xs, nd.zeros_like(xs[0]))[1]


def with_backward(forward, backward):
    """A function of one array whose gradient is `backward(dy, x, y)`."""

    class Handwritten(mx.autograd.Function):
        def forward(self, x):
            y = forward(x)
            self.save_for_backward(x, y)
            return y

        def backward(self, dy):
            return backward(dy, *self.saved_tensors)

    return lambda x: Handwritten()(x)


def layer(function):
    return Net(lambda _, x: function(x))
