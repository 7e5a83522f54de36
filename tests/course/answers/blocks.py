from attempts import Made, chain, right, wrong

from tinyhybrid import gluon, nd
from tinyhybrid.gluon import nn


def dense(*sizes, activation="relu", last=None, **keywords):
    hidden = [nn.Dense(units, activation) for units in sizes]
    return chain(*hidden, nn.Dense(10, last, **keywords))


class ByHand(gluon.HybridBlock):
    def __init__(self, *sizes):
        super().__init__()
        self.scores = nn.Dense(10)
        self.hidden = nn.HybridSequential()
        self.hidden.add(*[nn.Dense(units) for units in sizes])
        self.initialize()
        self.hybridize()

    def forward(self, x):
        for layer in self.hidden:
            x = nd.maximum(layer(x), 0)
        return self.scores(x)


def used(net):
    net(nd.ones((2, 8, 8)))
    return net


right(
    "blocks.first",
    Made(dense, 32),
    Made(lambda: used(dense(32, in_units=32))),
    Made(lambda: chain(nn.Flatten(), nn.Dense(32), nn.Activation("relu"), nn.Dense(10))),
    Made(lambda: used(ByHand(32))),
)
wrong("blocks.first", "ShapeError", Made(dense, 32, in_units=64))
wrong("blocks.first", "Keep the 32", Made(dense, 64, in_units=64))
wrong("blocks.first", "shape (7, 32)", Made(lambda: chain(nn.Dense(32, "relu"))))
wrong("blocks.first", "each with a bias", Made(dense, 32, use_bias=False), Made(dense))
for other in (None, "tanh", "sigmoid", "softrelu"):
    wrong("blocks.first", "layer `0`: its negative", Made(dense, 32, activation=other))
wrong("blocks.first", "should have no activation", Made(dense, 32, last="relu"))
wrong(
    "blocks.first",
    "should have no activation",
    Made(lambda: chain(nn.Dense(32, "relu"), nn.Dense(10), nn.HybridLambda("softmax"))),
)


def convolutional(size=5, paddings=(0, 2), pool=2, activations=("relu", "relu"), average=True):
    return chain(
        nn.Conv2D(8, 3, padding=paddings[0], activation=activations[0]),
        nn.MaxPool2D(pool),
        nn.Conv2D(16, size, padding=paddings[1], activation=activations[1]),
        nn.GlobalAvgPool2D() if average else nn.Flatten(),
        nn.Dense(10),
    )


right(
    "blocks.second",
    Made(convolutional),
    Made(convolutional, paddings=(2, 0)),
    Made(convolutional, paddings=(0, 0), pool=1),
    Made(convolutional, paddings=(0, 1), average=False),
)
wrong("blocks.second", "ShapeError", Made(convolutional, paddings=(0, 0)))
wrong("blocks.second", "ShapeError", Made(convolutional, paddings=(1, 0)))
wrong("blocks.second", "16 of size 5", Made(convolutional, size=3, paddings=(0, 0)))
wrong("blocks.second", "gets 16 numbers", Made(convolutional, average=False))
wrong("blocks.second", "layer `0`: its negative", Made(convolutional, activations=(None, "relu")))
wrong("blocks.second", "layer `2`: its negative", Made(convolutional, activations=("relu", None)))


def repeated(*pattern):
    layers = {key: nn.Dense(64, "relu") for key in pattern}
    return chain(*[layers[key] for key in pattern], nn.Dense(10))


def one_relu_for_all(count):
    relu = nn.Activation("relu")
    pairs = [[nn.Dense(64), relu][: 1 + (number < count)] for number in range(3)]
    return chain(*[layer for pair in pairs for layer in pair], nn.Dense(10))


right("blocks.third", Made(dense, 64, 64, 64), Made(ByHand, 64, 64, 64), Made(one_relu_for_all, 3))
wrong("blocks.third", "one hidden layer", Made(repeated, 0, 0, 0), Made(dense, 64))
wrong("blocks.third", "two hidden layers", Made(repeated, 0, 1, 1))
wrong("blocks.third", "needs three hidden layers", Made(dense, 64, 64, 64, 64))
wrong("blocks.third", "layer `0`: its negative", Made(dense, 64, 64, 64, activation=None))
wrong("blocks.third", "layer `4`: its negative", Made(one_relu_for_all, 2))
wrong("blocks.third", "no activation", Made(dense, 64, 64, 64, last="sigmoid"))


def squares(x):
    return x.reshape((0, -4, -1, 2, -4, -1, 2))


right(
    "blocks.shrink",
    lambda x: squares(x).mean(axis=(2, 4)),
    lambda x: sum(x[:, i::2, j::2] for i in (0, 1) for j in (0, 1)) / 4,
    lambda x: x.asnumpy().reshape(len(x), x.shape[1] // 2, 2, -1, 2).mean(4).mean(2),
    lambda x: nn.AvgPool2D(2)(x.expand_dims(1))[:, 0],
)
wrong("blocks.shrink", "sums", lambda x: squares(x).sum(axis=(2, 4)))
wrong("blocks.shrink", "one pixel", lambda x: x[:, ::2, ::2])
wrong("blocks.shrink", "reading order", lambda x: x.reshape((0, 4, 4, 4)).mean(axis=3))
wrong("blocks.shrink", "half an image", lambda x: x.reshape((0, 2, 4, 2, 4)).mean(axis=(1, 3)))
wrong("blocks.shrink", "shape (2, 2, 2)", lambda x: squares(x).mean(axis=(1, 3)))
wrong("blocks.shrink", "(3, 4, 6)", lambda x: x.reshape((0, 4, 2, 4, 2)).mean(axis=(2, 4)))


def squeeze(formula, keep=gluon.Constant):
    class Squeeze(gluon.HybridBlock):
        def __init__(self, mean, units):
            super().__init__()
            self.mean = keep(mean)
            self.weight = gluon.Parameter("weight", shape=(units, len(mean)))

        def forward(self, x):
            mean = self.mean.data() if isinstance(self.mean, gluon.Parameter) else self.mean
            return formula(x, self.weight.data(), mean)

    return Squeeze


def formula(x, w, mean):
    return nd.dot(nd.relu(nd.dot(x - mean, w.T)), w) + mean


class FromDense(gluon.Block):
    use_bias = False

    def __init__(self, mean, units):
        super().__init__()
        self.inward = nn.Dense(units, "relu", use_bias=self.use_bias)
        self.centre = gluon.Constant(mean.reshape((1, -1)))

    def forward(self, x):
        hidden = self.inward(x - self.centre.data())
        return nd.dot(hidden, self.inward.weight.data()) + self.centre.data()


class WithBias(FromDense):
    use_bias = True


class GluonOne(gluon.HybridBlock):
    def __init__(self, mean, units):
        super().__init__()
        self.mean = self.params.get_constant("mean", mean)
        self.weight = self.params.get("weight", shape=(units, mean.size))

    def hybrid_forward(self, F, x, mean, weight):
        return F.dot(F.maximum(F.dot(x - mean, weight, transpose_b=True), 0), weight) + mean


right("blocks.squeeze", squeeze(formula), FromDense, GluonOne)
for phrase, attempt in {
    "ReLU is missing": lambda x, w, mean: nd.dot(nd.dot(x - mean, w.T), w) + mean,
    "Add the mean back": lambda x, w, mean: formula(x, w, mean) - mean,
    "Subtract the mean": lambda x, w, mean: formula(x + mean, w, mean),
    "ShapeError": lambda x, w, mean: nd.dot(nd.relu(nd.dot(x - mean, w)), w.T) + mean,
    "gradient of W": lambda x, w, mean: formula(x, nd.array(w.asnumpy()), mean),
    "both uses": lambda x, w, mean: nd.dot(nd.dot(x - mean, w.T).relu(), w.detach()) + mean,
}.items():
    wrong("blocks.squeeze", phrase, squeeze(attempt))
wrong("blocks.squeeze", "gluon.Constant", squeeze(formula, keep=lambda mean: mean))
wrong("blocks.squeeze", "Yours trains (2,) and (2, 3)", WithBias)
wrong("blocks.squeeze", "the class itself", Made(FromDense, nd.zeros(3), 2))
