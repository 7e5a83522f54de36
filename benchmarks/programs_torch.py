"""Ordinary programs in PyTorch. Usage: programs_torch.py torch eager PROGRAM"""

import sys

import bench_torch
import programs
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Images(Dataset):
    """The work of torchvision's `ToTensor`, `RandomCrop` and `RandomHorizontalFlip`.

    It is done image by image, as there, but on tensors and without the detour through Pillow.
    """

    def __init__(self, images, labels, augmented=False):
        self.images, self.labels, self.augmented = images, labels, augmented

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        image = torch.from_numpy(self.images[index]).permute(2, 0, 1)
        if self.augmented:
            top, left = torch.randint(2 * programs.PADDING + 1, (2,)).tolist()
            image = nn.functional.pad(image, [programs.PADDING] * 4)
            image = image[:, top : top + 28, left : left + 28]
            if torch.rand(1).item() < 0.5:
                image = image.flip(-1)
        return image.contiguous().float().div(255), int(self.labels[index])


def tour():
    train_set, test_set = (Images(*programs.tour_data(part)) for part in ("train", "test"))
    net = bench_torch.make("lenet")
    optimizer = torch.optim.Adam(net.parameters(), programs.TOUR_LR)

    @torch.no_grad()
    def accuracy():
        batches = DataLoader(test_set, programs.TOUR_TEST_BATCH)
        return sum((net(x).argmax(1) == y).sum().item() for x, y in batches) / len(test_set)

    def train():
        losses, accuracies = [], [accuracy()]
        for epoch in range(programs.TOUR_EPOCHS):
            order = programs.shuffled(len(train_set), epoch)
            for images, labels in DataLoader(train_set, programs.TOUR_BATCH, sampler=order):
                optimizer.zero_grad()
                loss = nn.functional.cross_entropy(net(images), labels)
                loss.backward()
                optimizer.step()
                losses.append(loss.item())
            accuracies.append(accuracy())
        return losses

    programs.measure(train)


def epoch(augmented):
    torch.manual_seed(0)
    images = Images(*programs.fashion_mnist(), augmented)
    batches = DataLoader(images, programs.EPOCH_BATCH, sampler=programs.shuffled(len(images)))
    step = bench_torch.build("lenet", compiled=False)
    programs.measure(lambda: [step(x, y).item() for x, y in batches], not augmented)


def adam_changing():
    *arrays, plan = programs.changing_layers()
    x, y = map(torch.from_numpy, arrays)
    layers = [nn.Linear(programs.WIDTH, programs.WIDTH) for _ in range(programs.LAYERS)]
    net = bench_torch.with_shared_weights(nn.ModuleList(layers))
    optimizer = torch.optim.Adam(net.parameters(), programs.ADAM_LR)

    def step(chosen):
        optimizer.zero_grad()  # to None, so Adam passes over the layers that are left out
        h = x
        for index in chosen:
            h = h + layers[index](h).tanh()
        loss = nn.functional.mse_loss(h, y)
        loss.backward()
        optimizer.step()
        return loss.item()

    programs.measure(lambda: list(map(step, plan)))


PROGRAMS = {
    "tour": tour,
    "lenet_epoch": lambda: epoch(augmented=False),
    "lenet_augmented": lambda: epoch(augmented=True),
    "adam_changing": adam_changing,
}

if __name__ == "__main__":
    PROGRAMS[sys.argv[3]]()
