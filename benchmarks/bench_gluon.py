"""Gluon 1.x workloads. Usage: bench_gluon.py mxnet|tinyhybrid hybrid|eager WORKLOAD SECONDS"""

import importlib
import sys

import common

mx = importlib.import_module(sys.argv[1])
gluon, nn = mx.gluon, mx.gluon.nn


def sequence(*blocks):
    net = nn.HybridSequential()
    net.add(*blocks)
    return net


def mlp(*units):
    return sequence(*[nn.Dense(n, activation="relu") for n in units[:-1]], nn.Dense(units[-1]))


def lenet(channels, units):
    return sequence(
        nn.Conv2D(channels[1], 5, padding=2, activation="relu"),
        nn.MaxPool2D(2),
        nn.Conv2D(channels[2], 5, activation="relu"),
        nn.MaxPool2D(2),
        mlp(*units[1:]),
    )


def conv_bn(channels, kernel, stride, groups=1):
    conv = nn.Conv2D(channels, kernel, stride, kernel // 2, groups=groups, use_bias=False)
    return sequence(conv, nn.BatchNorm())


class Residual(nn.HybridBlock):
    def __init__(self, channels, stride):
        super().__init__()
        self.first, self.second = conv_bn(channels, 3, stride), conv_bn(channels, 3, 1)
        self.skip = conv_bn(channels, 1, stride) if stride > 1 else None

    def hybrid_forward(self, F, x):
        y = self.second(F.Activation(self.first(x), act_type="relu"))
        return F.Activation(y + (x if self.skip is None else self.skip(x)), act_type="relu")


def resnet(width, classes, thumbnail):
    stem = [conv_bn(width, 3, 1) if thumbnail else conv_bn(width, 7, 2), nn.Activation("relu")]
    if not thumbnail:
        stem.append(nn.MaxPool2D(3, 2, 1))
    body = [Residual(times * width, stride) for times, stride in common.RESNET_BLOCKS]
    return sequence(*stem, *body, nn.GlobalAvgPool2D(), nn.Dense(classes))


def mobilenet(classes):
    layers, width = [conv_bn(32, 3, 2), nn.Activation("relu")], 32
    for channels, stride in common.MOBILENET_UNITS:
        layers += [conv_bn(width, 3, stride, groups=width), nn.Activation("relu")]
        layers += [conv_bn(channels, 1, 1), nn.Activation("relu")]
        width = channels
    return sequence(*layers, nn.GlobalAvgPool2D(), nn.Dense(classes))


def leaky(channels, kernel, stride=1):
    return sequence(conv_bn(channels, kernel, stride), nn.LeakyReLU(0.1))


class DarknetUnit(nn.HybridBlock):
    def __init__(self, channels):
        super().__init__()
        self.body = sequence(leaky(channels // 2, 1), leaky(channels, 3))

    def hybrid_forward(self, F, x):
        return x + self.body(x)


class YOLO(nn.HybridBlock):
    """YOLOv3 for 80 classes, up to its raw predictions."""

    def __init__(self):
        super().__init__()
        self.stem, widths = leaky(32, 3), (512, 256, 128)
        self.stages = sequence(
            *[
                sequence(leaky(channels, 3, 2), *[DarknetUnit(channels) for _ in range(units)])
                for channels, units in common.DARKNET_STAGES
            ]
        )
        self.necks = sequence(
            *[sequence(*[leaky(n * (1 + i % 2), 1 + i % 2 * 2) for i in range(5)]) for n in widths]
        )
        self.heads = sequence(*[sequence(leaky(2 * n, 3), nn.Conv2D(255, 1)) for n in widths])
        self.turns = sequence(*[leaky(n, 1) for n in widths[1:]])

    def hybrid_forward(self, F, x):
        routes, predictions = [self.stem(x)], []
        for stage in self.stages:
            routes.append(stage(routes[-1]))
        x = routes.pop()
        for i in range(3):
            if i:
                coarse = F.UpSampling(self.turns[i - 1](x), scale=2, sample_type="nearest")
                x = F.concat(coarse, routes.pop(), dim=1)
            x = self.necks[i](x)
            predictions.append(F.flatten(self.heads[i](x)))
        return F.concat(*predictions, dim=1)


def odd_sizes():
    return sequence(
        nn.Conv2D(19, 7, 2, 3, activation="relu"),
        nn.Conv2D(37, (3, 5), padding=1, activation="tanh"),
        nn.MaxPool2D(3, 2),
        nn.Conv2DTranspose(21, 4, 2, 1, activation="relu"),
        nn.Conv2D(5, 3, dilation=2),
        nn.AvgPool2D(2),
        mlp(101, 7),
    )


def lstm_layer(features, units, batch):
    rows = nn.HybridLambda(lambda F, x: x.reshape((-1, units)))
    return sequence(gluon.rnn.LSTM(units, input_size=features), rows, nn.Dense(10))


def mean_over_tokens():
    return nn.HybridLambda(lambda F, x: F.mean(x, axis=1))


def embedding():
    return sequence(nn.Embedding(common.WORDS, common.EMBEDDED), mean_over_tokens(), mlp(64, 10))


class LSTM(nn.HybridBlock):
    def __init__(self, features, units, batch):
        super().__init__()
        self.units, self.batch = units, batch
        self.cell = gluon.rnn.LSTMCell(units, input_size=features)
        self.head = nn.Dense(10, in_units=units)

    def hybrid_forward(self, F, x):
        states = [F.zeros((self.batch, self.units)), F.zeros((self.batch, self.units))]
        outputs, _ = F.contrib.foreach(self.cell, x, states)
        return self.head(outputs.reshape((-1, self.units)))


class EncoderLayer(nn.HybridBlock):
    """Post-norm, ReLU, no dropout."""

    def __init__(self, width, heads, tokens, hidden):
        super().__init__()
        self.sizes = width, heads, tokens
        self.qkv, self.out = nn.Dense(3 * width, flatten=False), nn.Dense(width, flatten=False)
        self.up = nn.Dense(hidden, activation="relu", flatten=False)
        self.down = nn.Dense(width, flatten=False)
        self.norm1, self.norm2 = nn.LayerNorm(), nn.LayerNorm()

    def hybrid_forward(self, F, x):
        width, heads, tokens = self.sizes
        size = width // heads
        q, k, v = [
            part.reshape((-1, tokens, heads, size))
            .transpose((0, 2, 1, 3))
            .reshape((-1, tokens, size))
            for part in F.split(self.qkv(x), num_outputs=3, axis=2)
        ]
        y = F.batch_dot(F.softmax(F.batch_dot(q, k, transpose_b=True) * size**-0.5), v)
        y = y.reshape((-1, heads, tokens, size)).transpose((0, 2, 1, 3))
        x = self.norm1(x + self.out(y.reshape((-1, tokens, width))))
        return self.norm2(x + self.down(self.up(x)))


def transformer(**sizes):
    return sequence(EncoderLayer(**sizes), EncoderLayer(**sizes), mean_over_tokens(), nn.Dense(10))


class Chain(nn.HybridBlock):
    def hybrid_forward(self, F, x, y):
        return F.sigmoid(F.exp(F.relu(F.tanh(x * y + 1) * x - y) * -0.5) + x)


class SharedWeights(mx.init.Initializer):
    def _init_weight(self, name, array):
        array[:] = mx.nd.array(common.weight(*array.shape))


MODELS = {
    "tiny_mlp": lambda units: mlp(*units[1:]),
    "mlp": lambda units: mlp(*units[1:]),
    "lenet": lenet,
    "resnet_train": resnet,
    "lstm": LSTM,
    "transformer": transformer,
    "resnet_infer": resnet,
    "chain": Chain,
    "mobilenet_train": lambda: mobilenet(10),
    "mobilenet_infer": lambda: mobilenet(1000),
    "yolo_infer": YOLO,
    "lstm_layer": lstm_layer,
    "embedding": embedding,
    "odd_sizes": odd_sizes,
    "memory": lambda: mlp(64, 10),
}


def add_many(x, y):
    for _ in range(common.OP_REPEATS):
        x = x + y
    return x


def build(name, hybrid):
    args = [mx.nd.array(a.astype("float32")) for a in common.inputs(name)]
    if name == "op":
        return lambda: add_many(*args)
    net, loss_fn = common.model(name, MODELS), gluon.loss.SoftmaxCrossEntropyLoss()
    net.initialize(SharedWeights())
    if "chain" not in name:
        net(args[0][:1] if "lstm" not in name else args[0])  # finish deferred initialisation
    if hybrid:
        net.hybridize(static_alloc=True, static_shape=True)
        loss_fn.hybridize(static_alloc=True, static_shape=True)
    if name in common.FORWARD:
        return lambda: net(*args)
    x, y = args
    options = {"learning_rate": common.SMALLER_LR.get(name, common.LR), "momentum": common.MOMENTUM}
    trainer = gluon.Trainer(net.collect_params(), "sgd", options)

    def train(x=x, y=y):
        with mx.autograd.record():
            loss = loss_fn(net(x), y)
        loss.backward()
        trainer.step(y.shape[0])
        return loss

    return train


def main(mode, name, seconds):
    run = build(name, hybrid=mode == "hybrid")
    mx.nd.waitall()

    def step():
        out = run()
        out.wait_to_read()
        mx.nd.waitall()  # the weight update too
        return out

    if name == "memory":
        return common.measure_memory(step)
    common.measure(name, step, lambda out: out.asnumpy(), float(seconds))


if __name__ == "__main__":
    main(*sys.argv[2:])
