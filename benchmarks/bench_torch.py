"""PyTorch workloads. Usage: bench_torch.py torch eager|compile WORKLOAD SECONDS"""

import sys
from itertools import pairwise

import common
import torch
from torch import nn


def mlp(*units):
    layers = []
    for fan_in, fan_out in pairwise(units):
        layers += [nn.Linear(fan_in, fan_out), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def lenet(channels, units):
    return nn.Sequential(
        *[nn.Conv2d(*channels[:2], 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)],
        *[nn.Conv2d(*channels[1:], 5), nn.ReLU(), nn.MaxPool2d(2)],
        *[nn.Flatten(), mlp(*units)],
    )


def conv_bn(fan_in, channels, kernel, stride, groups=1):
    conv = nn.Conv2d(fan_in, channels, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(channels))


class Residual(nn.Module):
    def __init__(self, channels, stride):
        super().__init__()
        self.first = conv_bn(channels // stride, channels, 3, stride)
        self.second = conv_bn(channels, channels, 3, 1)
        self.skip = (
            conv_bn(channels // stride, channels, 1, stride) if stride > 1 else nn.Identity()
        )

    def forward(self, x):
        return (self.second(self.first(x).relu_()) + self.skip(x)).relu_()


def resnet(width, classes, thumbnail):
    first = conv_bn(3, width, 3, 1) if thumbnail else conv_bn(3, width, 7, 2)
    stem = [first, nn.ReLU(inplace=True)]
    if not thumbnail:
        stem.append(nn.MaxPool2d(3, 2, 1))
    body = [Residual(times * width, stride) for times, stride in common.RESNET_BLOCKS]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8 * width, classes)]
    return nn.Sequential(*stem, *body, *head)


def mobilenet(classes):
    layers, width = [conv_bn(3, 32, 3, 2), nn.ReLU(inplace=True)], 32
    for channels, stride in common.MOBILENET_UNITS:
        layers += [conv_bn(width, width, 3, stride, groups=width), nn.ReLU(inplace=True)]
        layers += [conv_bn(width, channels, 1, 1), nn.ReLU(inplace=True)]
        width = channels
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes))


def leaky(fan_in, channels, kernel, stride=1):
    return nn.Sequential(conv_bn(fan_in, channels, kernel, stride), nn.LeakyReLU(0.1, inplace=True))


class DarknetUnit(nn.Sequential):
    def __init__(self, channels):
        super().__init__(leaky(channels, channels // 2, 1), leaky(channels // 2, channels, 3))

    def forward(self, x):
        return x + super().forward(x)


class YOLO(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, widths = leaky(3, 32, 3), (512, 256, 128)
        self.stages = nn.ModuleList(
            nn.Sequential(leaky(n // 2, n, 3, 2), *[DarknetUnit(n) for _ in range(units)])
            for n, units in common.DARKNET_STAGES
        )
        self.necks = nn.ModuleList(map(self._neck, (1024, 768, 384), widths))
        self.heads = nn.ModuleList(
            nn.Sequential(leaky(n, 2 * n, 3), nn.Conv2d(2 * n, 255, 1)) for n in widths
        )
        self.turns = nn.ModuleList(leaky(2 * n, n, 1) for n in widths[1:])

    @staticmethod
    def _neck(fan_in, n):
        pairs = [nn.Sequential(leaky(n, 2 * n, 3), leaky(2 * n, n, 1)) for _ in range(2)]
        return nn.Sequential(leaky(fan_in, n, 1), *pairs)

    def forward(self, x):
        routes, predictions = [self.stem(x)], []
        for stage in self.stages:
            routes.append(stage(routes[-1]))
        x = routes.pop()
        for i in range(3):
            if i:
                coarse = nn.functional.interpolate(self.turns[i - 1](x), scale_factor=2)
                x = torch.cat([coarse, routes.pop()], 1)
            x = self.necks[i](x)
            predictions.append(self.heads[i](x).flatten(1))
        return torch.cat(predictions, 1)


def odd_sizes():
    return nn.Sequential(
        *[nn.Conv2d(3, 19, 7, 2, 3), nn.ReLU(), nn.Conv2d(19, 37, (3, 5), padding=1), nn.Tanh()],
        *[nn.MaxPool2d(3, 2), nn.ConvTranspose2d(37, 21, 4, 2, 1), nn.ReLU()],
        *[nn.Conv2d(21, 5, 3, dilation=2), nn.AvgPool2d(2), nn.Flatten(), mlp(270, 101, 7)],
    )


class Embedding(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(common.WORDS, common.EMBEDDED)
        self.head = mlp(common.EMBEDDED, 64, 10)

    def forward(self, x):
        return self.head(self.words(x).mean(1))


class LSTM(nn.Module):
    def __init__(self, features, units, batch):
        super().__init__()
        self.lstm, self.head = nn.LSTM(features, units), nn.Linear(units, 10)

    def forward(self, x):
        return self.head(self.lstm(x)[0].reshape(-1, self.lstm.hidden_size))


class Transformer(nn.Module):
    def __init__(self, width, heads, tokens, hidden):
        super().__init__()
        sizes = width, heads, hidden
        layers = [nn.TransformerEncoderLayer(*sizes, dropout=0, batch_first=True) for _ in range(2)]
        self.body, self.head = nn.Sequential(*layers), nn.Linear(width, 10)

    def forward(self, x):
        return self.head(self.body(x).mean(1))


class Chain(nn.Module):
    def forward(self, x, y):
        return torch.sigmoid(torch.exp(torch.relu(torch.tanh(x * y + 1) * x - y) * -0.5) + x)


MODELS = {
    "tiny_mlp": lambda units: mlp(*units),
    "mlp": lambda units: mlp(*units),
    "lenet": lenet,
    "resnet_train": resnet,
    "lstm": LSTM,
    "transformer": Transformer,
    "resnet_infer": resnet,
    "chain": Chain,
    "mobilenet_train": lambda: mobilenet(10),
    "mobilenet_infer": lambda: mobilenet(1000),
    "yolo_infer": YOLO,
    "lstm_layer": LSTM,
    "embedding": Embedding,
    "odd_sizes": odd_sizes,
}


def add_many(x, y):
    for _ in range(common.OP_REPEATS):
        x = x + y
    return x


def with_shared_weights(net):
    for key, param in net.named_parameters():
        if param.ndim > 1:
            param.data.copy_(torch.from_numpy(common.weight(*param.shape)))
        elif "bias" in key:
            param.data.zero_()
    return net


def make(name):
    return with_shared_weights(common.model(name, MODELS))


def build(name, compiled):
    args = [torch.from_numpy(a) for a in common.inputs(name)]
    if name == "op":
        return lambda: add_many(*args)
    net = make(name)
    if compiled:
        net = torch.compile(net)
    if name in common.FORWARD:
        net.eval()
        torch.set_grad_enabled(False)
        return lambda: net(*args)
    x, y = args
    optimizer = torch.optim.SGD(
        net.parameters(), lr=common.SMALLER_LR.get(name, common.LR), momentum=common.MOMENTUM
    )

    def train(x=x, y=y):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(net(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return train


def main(mode, name, seconds):
    step = build(name, compiled=mode == "compile")
    common.measure(name, step, lambda out: out.detach().numpy(), float(seconds))


if __name__ == "__main__":
    main(*sys.argv[2:])
