"""Retake the pictures of docs/views-training.md. It is used as `draw_views.py` is."""

from __future__ import annotations

import sys
from pathlib import Path

import draw_views

SETUP = """
import numpy as np

a, b = nd.array([2]), nd.array([3])
a.attach_grad(), b.attach_grad()
with mx.autograd.record():
    c = a * b
    d = c + a
    L = d**2

turns, labels = np.tile(np.linspace(0.5, 5, 100), 2), np.repeat([0, 1], 100)
spirals = np.stack([np.cos(turns + np.pi * labels), np.sin(turns + np.pi * labels)], 1)
X, Y = nd.array(spirals * turns[:, None] / 2) + 0.12 * data(200, 2), nd.array(labels)
mlp = ready(Net(hidden1=nn.Dense(24, "tanh"), hidden2=nn.Dense(24, "tanh"), out=nn.Dense(2)))
loss = gluon.loss.SoftmaxCELoss()
trainer = gluon.Trainer(mlp.collect_params(), "adam", {"learning_rate": 0.001})


def step():
    with mx.autograd.record():
        losses = loss(mlp(X), Y)
    losses.backward()
    trainer.step(len(X))
    if len(m.history["step"]) == 199:
        m.set_lr(0.02)
    if len(m.history["step"]) == 499:
        m.pause()
    return losses
"""
TRAIN = "m = w.train(step, mlp, trainer, 600, boundary=(X, Y), paused=True)\nm.resume()\nm.wait()"
NEXT = "button:has-text('Next')"
SCENES = {
    "tensor": ("w.tensor(ready(sequence(nn.Conv2D(10, 3)))(x))", [], "Light"),
    "tensor-pair": ("w.tensor(data(5, 4), nd.sqrt(data(5, 4)) ** 2)", [], None),
    "backward": ("w.backward(L)", [NEXT, NEXT], "Light"),
    "quiz": ("w.backward(L, quiz=True)", ["button:text-is('Show')", NEXT], None),
    "backward-net": ("w.backward(mlp, X[:4], Y[:4], loss=loss)", [NEXT, NEXT], None),
    "train": (TRAIN, [], "Dark"),
    "memory": ("w.memory(ready(SmallResNet()), (32, 1, 28, 28))", [], "Light"),
    "profile": ("w.profile(mlp, X, Y, loss=loss, training=True)", [], "Dark"),
    "yolo-memory": ("w.memory(yolo, (1, 3, 416, 416))", [], None),
    "yolo-profile": ("w.profile(yolo, photo)", [], None),
}

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else None
    draw_views.main(folder, draw_views.SETUP + SETUP, SCENES)
