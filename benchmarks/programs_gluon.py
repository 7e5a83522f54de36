"""Ordinary programs in Gluon. Usage: programs_gluon.py tinyhybrid hybrid|eager PROGRAM"""

import random
import sys

import bench_gluon
import common
import programs
from bench_gluon import gluon, mx, nn

DataLoader, transforms = gluon.data.DataLoader, gluon.data.vision.transforms


def tour(hybrid):
    train_set, test_set = (
        mx.datasets.fashion_mnist(train).transform_first(transforms.ToTensor())
        for train in (True, False)
    )
    net, loss_fn = common.model("lenet", bench_gluon.MODELS), gluon.loss.SoftmaxCrossEntropyLoss()
    net.initialize(bench_gluon.SharedWeights())
    net.hybridize(hybrid)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": programs.TOUR_LR})

    def accuracy():
        metric = mx.metric.Accuracy()
        for images, labels in DataLoader(test_set, programs.TOUR_TEST_BATCH):
            metric.update(labels, net(images))
        return metric.get()[1]

    def train():
        losses, accuracies = [], [accuracy()]
        for epoch in range(programs.TOUR_EPOCHS):
            order = programs.shuffled(len(train_set), epoch)
            for images, labels in DataLoader(train_set, programs.TOUR_BATCH, sampler=order):
                with mx.autograd.record():
                    loss = loss_fn(net(images), labels)
                loss.backward()
                trainer.step(len(images))
                losses.append(float(loss.mean()))
            accuracies.append(accuracy())
        return losses

    programs.measure(train)


def epoch(hybrid, augmented):
    random.seed(0)
    steps = [transforms.RandomCrop(28, pad=programs.PADDING), transforms.RandomFlipLeftRight()]
    transform = transforms.Compose([*steps * augmented, transforms.ToTensor()])
    images = gluon.data.vision.FashionMNIST(root=str(programs.FASHION_MNIST))
    order = programs.shuffled(len(images))
    batches = DataLoader(images.transform_first(transform), programs.EPOCH_BATCH, sampler=order)
    step = bench_gluon.build("lenet", hybrid)
    programs.measure(lambda: [float(step(x, y).mean()) for x, y in batches], not augmented)


def adam_changing(hybrid):
    *arrays, plan = programs.changing_layers()
    x, y = map(mx.nd.array, arrays)
    net, width = nn.Sequential(), programs.WIDTH
    net.add(*[nn.Dense(width, "tanh", in_units=width) for _ in range(programs.LAYERS)])
    net.initialize(bench_gluon.SharedWeights())
    layers = list(net)
    for layer in layers:
        layer.hybridize(hybrid)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": programs.ADAM_LR})

    def step(chosen):
        with mx.autograd.record():
            h = x
            for index in chosen:
                h = h + layers[index](h)
            loss = ((h - y) ** 2).mean()
        loss.backward()
        trainer.step(1, ignore_stale_grad=True)
        return float(loss)

    programs.measure(lambda: list(map(step, plan)))


PROGRAMS = {
    "tour": tour,
    "lenet_epoch": lambda hybrid: epoch(hybrid, augmented=False),
    "lenet_augmented": lambda hybrid: epoch(hybrid, augmented=True),
    "adam_changing": adam_changing,
}

if __name__ == "__main__":
    PROGRAMS[sys.argv[3]](sys.argv[2] == "hybrid")
