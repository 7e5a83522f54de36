"""Generated networks whose shapes fit, and each with one slip. For `measure_verdicts.py`.

Every layer and every operator is a child block with a name of its own, so a node's block says
whether it is the place of the slip. Nothing here knows how `w.shapes` reasons.
"""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import tinyhybrid as mx
from tinyhybrid import gluon, nd
from tinyhybrid.gluon import nn

Slip = tuple[str, Any]  # its kind, and the wrong settings
KINDS = ("size", "stride", "padding", "axis", "sign", "factor", "transpose", "missing term")


class Operator(gluon.HybridBlock):
    def __init__(self, function: Any, **settings: Any) -> None:
        super().__init__()
        self.function, self.settings = function, settings

    def forward(self, *inputs: Any) -> Any:
        return self.function(*inputs, **self.settings)


class Shortcut(gluon.HybridBlock):
    """`branch + x`, through a projection if there is one."""

    def __init__(
        self, dims: int = 2, project: bool = False, channels: int = 0, strides: int = 1
    ) -> None:
        super().__init__()
        self.project = CONV[dims](channels, 1, strides) if project else None

    def forward(self, branch: Any, x: Any) -> Any:
        return branch + (x if self.project is None else self.project(x))


class Wired(gluon.HybridBlock):
    """Calls each named block on the named results of earlier ones."""

    def __init__(self, steps: Any) -> None:
        super().__init__()
        self.wires = [(name, inputs) for name, _, inputs in steps]
        for name, block, _ in steps:
            setattr(self, name, block)

    def forward(self, x: Any) -> Any:
        values = {"x": x}
        for name, inputs in self.wires:
            values[name] = getattr(self, name)(*[values[each] for each in inputs])
        return values[name]


CONV, POOL = {1: nn.Conv1D, 2: nn.Conv2D}, {1: nn.MaxPool1D, 2: nn.MaxPool2D}


@dataclass
class Plan:
    """A network under construction. `slips` has (kind, place, wrong settings)."""

    rng: random.Random
    shapes: dict[str, tuple[int, ...]]
    typed: float  # how often this author types an input size
    steps: list[tuple[Any, ...]] = field(default_factory=list)
    slips: list[tuple[Any, ...]] = field(default_factory=list)

    def add(self, make: Any, inputs: list[str], slips: Sequence[Slip] = (), **settings: Any) -> str:
        name, block = f"n{len(self.steps)}", make(**settings)
        block.initialize()
        self.shapes[name] = block(*[nd.ones(self.shapes[each]) for each in inputs]).shape
        self.steps.append((name, make, settings, inputs))
        self.slips += [(kind, name, wrong) for kind, wrong in slips]
        return name

    def op(
        self, function: Any, inputs: list[str], slips: Sequence[Slip] = (), **settings: Any
    ) -> str:
        return self.add(lambda **given: Operator(function, **given), inputs, slips, **settings)

    def resized(self, key: str, value: int) -> list[Slip]:
        near = max(value + self.rng.choice([-4, -2, -1, 1, 2, 4, 8]), 2)
        scaled = self.rng.choice([value * 2, value * 4, max(value // 2, 2)])
        return [("size", {key: near}), ("factor", {key: scaled})]

    def takes(self, key: str, value: int) -> tuple[dict[str, int], list[Slip]]:
        """A typed input size and its slips, or nothing."""
        typed = self.rng.random() < self.typed
        return ({key: value}, self.resized(key, value)) if typed else ({}, [])

    def width(self) -> int:
        return self.rng.choice([4, 6, 8, 8, 12, 16, 16, 24])

    def dense(self, x: str, units: int | None = None, flatten: bool = True) -> str:
        shape, units = self.shapes[x], units or self.width()
        typed, slips = self.takes("in_units", math.prod(shape[1:]) if flatten else shape[-1])
        slips += self.resized("units", units) + [("missing term", {"flatten": True})] * (
            not flatten
        )
        act = self.rng.choice([None, "relu", "tanh"])
        return self.add(nn.Dense, [x], slips, units=units, flatten=flatten, activation=act, **typed)

    def conv(
        self,
        x: str,
        channels: int | None = None,
        strides: int = 1,
        kernel: int | None = None,
        same: bool = True,
    ) -> str:
        shape, channels = self.shapes[x], channels or self.width()
        kernel = kernel or self.rng.choice([3, 3, 3, 1, 5])
        dilation = 2 if same and kernel == 3 and self.rng.random() < 0.08 else 1
        padding = dilation * (kernel // 2) if same or min(shape[2:]) < kernel + 2 else 0
        typed, slips = self.takes("in_channels", shape[1])
        slips += self.resized("channels", channels)
        slips += [("size", {"kernel_size": self.rng.choice([1, 2, 3, 4, 5, 7])})]
        slips += [("stride", {"strides": self.rng.choice([1, 2, 2, 3])})]
        slips += [("padding", {"padding": self.rng.choice([0, 0, 1, 2])})]
        window = {"kernel_size": kernel, "strides": strides, "padding": padding}
        make = CONV[len(shape) - 2]
        x = self.add(make, [x], slips, channels=channels, dilation=dilation, **window, **typed)
        if self.rng.random() < 0.4:
            typed, slips = self.takes("in_channels", channels)
            slips += [("axis", {"axis": 2}), ("sign", {"axis": -1})]
            x = self.add(nn.BatchNorm, [x], slips, **typed)
        return self.op(nd.relu, [x]) if self.rng.random() < 0.5 else x

    def pool(self, x: str, plain: bool = False) -> str:
        slips = [("size", {"pool_size": self.rng.choice([3, 4])}), ("padding", {"padding": 1})]
        slips += [("stride", {"strides": self.rng.choice([1, 3])})]
        window = {"pool_size": 2}
        if not plain and self.rng.random() < 0.3:
            window = {"pool_size": 3, "strides": 2, "padding": 1}
            slips.append(("padding", {"padding": 0}))
        return self.add(POOL[len(self.shapes[x]) - 2], [x], slips, **window)

    def concat(self, parts: list[str], dim: int = 1) -> str:
        slips = [("axis", {"dim": self.rng.choice([0, 1, 2])}), ("sign", {"dim": -dim})]
        return self.op(nd.concat, parts, slips, dim=dim)

    def centred(self, x: str, axis: int) -> str:
        slips = [("axis", {"axis": self.rng.randrange(len(self.shapes[x]))})]
        slips += [("missing term", {"keepdims": False})]
        mean = self.op(nd.mean, [x], slips, axis=axis, keepdims=True)
        return self.op(nd.broadcast_sub, [x, mean])

    def reshape(self, x: str, shape: tuple[int, ...]) -> str:
        axis = self.rng.choice([i for i, size in enumerate(shape) if size > 0])
        slips = [
            (kind, {"shape": (*shape[:axis], wrong["size"], *shape[axis + 1 :])})
            for kind, wrong in self.resized("size", shape[axis])
        ]
        return self.op(nd.reshape, [x], slips, shape=shape)

    def transpose(self, x: str, axes: tuple[int, ...]) -> str:
        wrong = tuple(self.rng.sample(axes, len(axes)))
        slips = [("transpose", {"axes": wrong}), ("axis", {"axes": (0, *sorted(axes)[:0:-1])})]
        return self.op(nd.transpose, [x], slips, axes=axes)


def vector_stage(plan: Plan, x: str) -> str:
    choice, width = plan.rng.randrange(7), plan.shapes[x][1]
    if choice == 0:
        return plan.add(Shortcut, [plan.dense(plan.dense(x), width), x])
    if choice == 1:
        gate = plan.dense(x)
        return plan.op(nd.multiply, [gate, plan.dense(x, plan.shapes[gate][1])])
    if choice == 2:
        return plan.concat([plan.dense(x), plan.dense(x)])
    if choice == 3:
        return plan.centred(plan.dense(x), 1)
    if choice == 4:
        x, slips = plan.dense(x, 2 * width), [("sign", {"end": 1 - width})]
        first = plan.op(
            nd.slice_axis, [x], slips + plan.resized("end", width), axis=1, begin=0, end=width
        )
        second = plan.op(nd.slice_axis, [x], [("axis", {"axis": 0})], axis=1, begin=width, end=None)
        return plan.op(nd.multiply, [first, second])
    if choice == 5:
        keys, slips = plan.dense(x, width), [("missing term", {"turned": False})]
        scores = plan.op(
            lambda a, b, turned: nd.dot(a, b.T if turned else b), [x, keys], slips, turned=True
        )
        return plan.op(nd.dot, [scores, x], [("transpose", {"transpose_b": True})])
    return plan.dense(x)


def image_stage(plan: Plan, x: str) -> str:
    rng, (_, channels, *sizes) = plan.rng, plan.shapes[x]
    choice, large = rng.randrange(7), min(sizes) >= 8
    if choice == 0:
        return plan.add(
            Shortcut, [plan.conv(plan.conv(x, rng.choice([channels, None])), channels), x]
        )
    if choice == 1:
        width, strides = rng.choice([channels, 2 * channels, 2 * channels]), 1 + large
        branch = plan.conv(plan.conv(x, width, strides), width)
        slips = [("missing term", {"project": False}), ("stride", {"strides": 3 - strides})]
        slips += plan.resized("channels", width)
        settings = {"dims": len(sizes), "channels": width, "strides": strides}
        return plan.add(Shortcut, [branch, x], slips, project=True, **settings)
    if choice == 2:
        return plan.concat([plan.conv(x) for _ in range(rng.choice([2, 3]))])
    if choice == 3 and large and len(sizes) == 2 and not any(size % 2 for size in sizes):
        middle = plan.conv(plan.pool(x, plain=True))
        if rng.random() < 0.3:
            slips = [("factor", {"scale": rng.choice([3, 4])})]
            up = plan.op(nd.UpSampling, [middle], slips, scale=2, sample_type="nearest")
        else:
            kernel = rng.choice([2, 4])
            slips = [("size", {"kernel_size": 3}), ("stride", {"strides": 1})]
            slips += [("padding", {"padding": 2 - kernel // 2})]
            window = {"kernel_size": kernel, "strides": 2, "padding": kernel // 2 - 1}
            up = plan.add(nn.Conv2DTranspose, [middle], slips, channels=plan.width(), **window)
        return plan.concat([up, x])
    if choice == 4 and large:
        return plan.conv(x, strides=2)
    x = plan.conv(x, same=rng.random() < 0.5)
    return plan.pool(x) if min(plan.shapes[x][2:]) >= 6 else x


def sequence_stage(plan: Plan, x: str) -> str:
    rng, (batch, steps, width) = plan.rng, plan.shapes[x]
    choice = rng.randrange(6)
    if choice == 0:
        return plan.add(Shortcut, [plan.dense(plan.dense(x, flatten=False), width, False), x])
    if choice == 1:
        typed, slips = plan.takes("in_channels", width)
        slips += [("axis", {"axis": 0}), ("sign", {"axis": 1})]
        return plan.add(nn.LayerNorm, [plan.centred(x, 2)], slips, **typed)
    if choice == 2:
        return plan.transpose(plan.conv(plan.transpose(x, (0, 2, 1))), (0, 2, 1))
    if choice == 3:
        (typed, slips), hidden = plan.takes("input_size", width), plan.width()
        make, slips = (
            rng.choice([gluon.rnn.GRU, gluon.rnn.LSTM]),
            slips + plan.resized("hidden_size", hidden),
        )
        return plan.add(make, [x], slips, hidden_size=hidden, layout="NTC", **typed)
    heads, inner = rng.choice([1, 2]), rng.choice([8, 12, 16])
    parts = [plan.dense(x, inner, flatten=False) for _ in range(3)]
    if heads > 1:
        split = rng.choice([(0, 0, heads, -1), (batch, steps, heads, inner // heads)])
        parts = [plan.transpose(plan.reshape(each, split), (0, 2, 1, 3)) for each in parts]
    slips = [("missing term", {"transpose_b": False}), ("transpose", {"transpose_a": True})]
    scores = plan.op(nd.softmax, [plan.op(nd.batch_dot, parts[:2], slips, transpose_b=True)])
    mixed = plan.op(nd.batch_dot, [scores, parts[2]], [("transpose", {"transpose_b": True})])
    if heads > 1:
        mixed = plan.reshape(plan.transpose(mixed, (0, 2, 1, 3)), (batch, -1, inner))
    return plan.add(Shortcut, [plan.dense(mixed, width, flatten=False), x])


def head(plan: Plan, x: str) -> str:
    rng, shape = plan.rng, plan.shapes[x]
    choice = rng.randrange(4) if len(shape) > 2 else 0
    if choice == 1:
        x = plan.add(nn.Flatten, [x])
    elif choice == 2:
        x = plan.reshape(x, (rng.choice([0, -1, shape[0]]), math.prod(shape[1:])))
    elif choice == 3:
        axes = tuple(range(2, len(shape)))
        slips = [("axis", {"axis": tuple(each - rng.choice([1, 2]) for each in axes)})]
        x = plan.op(nd.mean, [x], slips, axis=axes)
    return plan.dense(plan.dense(x) if rng.random() < 0.4 else x, 10)


def planned(rng: random.Random) -> Plan:
    batch, side = rng.choice([2, 3, 5, 7]), rng.choice([12, 14, 16, 20, 28])
    stage, shape = rng.choice(
        [
            (vector_stage, (batch, rng.choice([6, 9, 20]))),
            (image_stage, (batch, rng.choice([1, 3]), side, side)),
            (image_stage, (batch, rng.choice([1, 3]), side, rng.choice([side, 16]))),
            (image_stage, (batch, 4, 2 * side)),
            (sequence_stage, (batch, rng.choice([6, 9, 11]), rng.choice([8, 16]))),
        ]
    )
    plan, x = Plan(rng, {"x": shape}, rng.choice([0, 0.3, 0.3, 1])), "x"
    plan.slips.append(("missing term", "x", {"x": shape[1:], "label": (1,)}))
    plan.slips.append(("transpose", "x", {"x": (shape[0], *shape[2:], shape[1])}))
    plan.slips.append(("size", "label", {"label": (batch + 1,)}))
    for _ in range(rng.randint(1, 5)):
        x = stage(plan, x)
    head(plan, x)
    return plan


def built(plan: Plan, place: str | None = None, wrong: Any = None) -> tuple[Any, ...]:
    """The network, and its input and label."""
    changes = {place: wrong}
    net = Wired(
        [
            (name, make(**{**settings, **changes.get(name, {})}), inputs)
            for name, make, settings, inputs in plan.steps
        ]
    )
    net.initialize()
    shapes = {"x": plan.shapes["x"], "label": plan.shapes["x"][:1]}
    shapes |= wrong if place in shapes else {}
    return net, *map(nd.ones, shapes.values())


def raises(net: Any, x: Any, y: Any) -> bool:
    try:
        gluon.loss.SoftmaxCrossEntropyLoss()(net(x), y)
    except mx.MXNetError:
        return True
    return False


def case(
    seed: int, slips_of: Any = lambda plan: plan.slips, built: Any = built, raises: Any = raises
) -> tuple[Any, ...]:
    """(unharmed, harmed, the kind of slip, its place). Each network comes with its input and label.

    A slip after which the network still runs makes another network, and no error. It is drawn
    again, and then the network is, until a real call raises.
    """
    rng, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    while True:
        plan = planned(rng)
        slips = [slip for slip in slips_of(plan) if slip[0] == kind]
        for _, place, wrong in rng.sample(slips, min(len(slips), 4)):
            if raises(*built(plan, place, wrong)):
                return built(plan), built(plan, place, wrong), kind, place
