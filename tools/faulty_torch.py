"""The generated networks of `faulty_shapes.py` and `faulty_gradients.py`, written in PyTorch.

For `measure_verdicts.py`. Nothing here knows how the views reason.
"""

from __future__ import annotations

import math
import random
from typing import Any

import faulty_gradients
import faulty_shapes
import numpy as np
import torch
from faulty_gradients import RULES, SIDE
from torch import nn

from tinyhybrid import gluon, nd


class Operator(nn.Module):
    def __init__(self, function: Any, **settings: Any) -> None:
        super().__init__()
        self.function, self.settings = function, settings

    def forward(self, *inputs: Any) -> Any:
        return self.function(*inputs, **self.settings)


class Wired(nn.Module):
    def __init__(self, steps: Any) -> None:
        super().__init__()
        self.wires = [(name, inputs) for name, _, inputs in steps]
        for name, module, _ in steps:
            self.add_module(name, module)

    def forward(self, x: Any) -> Any:
        values = {"x": x}
        for name, inputs in self.wires:
            values[name] = getattr(self, name)(*[values[each] for each in inputs])
        return values[name]


class Shortcut(nn.Module):
    def __init__(self, project: nn.Module | None) -> None:
        super().__init__()
        self.project = project

    def forward(self, branch: Any, x: Any) -> Any:
        return branch + (x if self.project is None else self.project(x))


class Outputs(nn.Module):
    """A recurrent layer without its last state."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Any) -> Any:
        return self.layer(x)[0]


# Shapes


def product(a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False) -> Any:
    return (a.transpose(-1, -2) if transpose_a else a) @ (b.transpose(-1, -2) if transpose_b else b)


OPERATORS = {
    nd.relu: torch.relu,
    nd.multiply: torch.mul,
    nd.broadcast_sub: torch.sub,
    nd.dot: product,
    nd.batch_dot: product,
    nd.softmax: lambda x: x.softmax(-1),
    nd.concat: lambda *parts, dim: torch.cat(parts, dim),
    nd.mean: lambda x, axis, keepdims=False: x.mean(axis, keepdims),
    nd.transpose: lambda x, axes: x.permute(axes),
    nd.reshape: lambda x, shape: x.reshape([n or x.shape[i] for i, n in enumerate(shape)]),
    nd.slice_axis: lambda x, axis, begin, end: x[(*[slice(None)] * axis, slice(begin, end))],
    nd.UpSampling: lambda x, scale, **_: nn.functional.interpolate(x, scale_factor=scale),
}
WINDOW = {"kernel_size": "kernel_size", "pool_size": "kernel_size", "strides": "stride"}
WINDOW |= {"padding": "padding", "dilation": "dilation"}


def translated(make: Any, settings: dict[str, Any], shapes: list[tuple[int, ...]]) -> nn.Module:
    """Each input size is typed: as it was planned, unless a slip has changed it."""
    name, shape, layers = make.__name__, shapes[-1], gluon.nn
    window = {WINDOW[key]: value for key, value in settings.items() if key in WINDOW}
    channels = settings.get("in_channels", shape[-1 if make is layers.LayerNorm else 1])
    if make is layers.Dense:
        features = math.prod(shape[1:]) if settings["flatten"] else shape[-1]
        flattens = settings["flatten"] and len(shape) > 2 and not settings.get("forgets")
        activations = {"relu": [nn.ReLU()], "tanh": [nn.Tanh()], None: []}[settings["activation"]]
        linear = nn.Linear(settings.get("in_units", features), settings["units"])
        return nn.Sequential(*[nn.Flatten()] * flattens, linear, *activations)
    if name.startswith("Conv"):
        kind = f"Conv{'Transpose' * ('Transpose' in name)}{len(shape) - 2}d"
        return getattr(nn, kind)(channels, settings["channels"], **window)
    if name.startswith(("MaxPool", "BatchNorm")):
        kind = f"{name.rstrip('12D')}{len(shape) - 2}d"
        return getattr(nn, kind)(**window or {"num_features": channels})
    if name in ("LayerNorm", "Flatten"):
        return nn.LayerNorm(channels) if name == "LayerNorm" else nn.Flatten()
    if name in ("GRU", "LSTM"):
        sizes = settings.get("input_size", shape[-1]), settings["hidden_size"]
        return Outputs(getattr(nn, name)(*sizes, batch_first=True))
    if make is faulty_shapes.Shortcut:
        if not settings.get("project"):
            return Shortcut(None)
        convolution = getattr(nn, f"Conv{settings['dims']}d")
        return Shortcut(convolution(shape[1], settings["channels"], 1, settings["strides"]))
    function = make(**settings).function
    return Operator(
        OPERATORS.get(function, lambda a, b, turned: a @ (b.T if turned else b)), **settings
    )


def built_for_shapes(plan: Any, place: str | None = None, wrong: Any = None) -> tuple[Any, ...]:
    steps = []
    for name, make, settings, inputs in plan.steps:
        given = {**settings, **(wrong if name == place else {})}
        steps.append((name, translated(make, given, [plan.shapes[x] for x in inputs]), inputs))
    shapes = {"x": plan.shapes["x"], "label": plan.shapes["x"][:1]}
    shapes |= wrong if place in shapes else {}
    return Wired(steps), torch.ones(shapes["x"]), torch.ones(shapes["label"], dtype=torch.long)


def slips_of(plan: Any) -> list[Any]:
    """A norm has no axis here, and a linear layer never flattens, so that can be forgotten."""
    makers = {name: make for name, make, _, _ in plan.steps}
    slips = [
        (kind, place, wrong)
        for kind, place, wrong in plan.slips
        if "flatten" not in wrong
        if not ("axis" in wrong and makers[place] in (gluon.nn.BatchNorm, gluon.nn.LayerNorm))
    ]
    dense = [name for name, make in makers.items() if make is gluon.nn.Dense]
    return slips + [("missing term", name, {"forgets": True}) for name in dense]


def raises(net: Any, x: Any, y: Any) -> bool:
    try:
        nn.functional.cross_entropy(net(x), y)
    except (RuntimeError, ValueError, IndexError):
        return True
    return False


def shapes_case(seed: int) -> tuple[Any, ...]:
    return faulty_shapes.case(seed, slips_of, built_for_shapes, raises)


# Gradients

STYLES = ("keeps its dtype", "returns float32", "makes a float32 tensor", "draws from torch")


class InNumpy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rule: Any, style: str, *inputs: Any) -> Any:
        if style == "makes a float32 tensor":
            inputs = tuple(each @ torch.eye(SIDE) for each in inputs)
        ctx.dtype = torch.float32 if style == "returns float32" else inputs[0].dtype
        y, ctx.pull = rule(*[each.detach().numpy() for each in inputs])
        result = torch.tensor(np.array(y), dtype=ctx.dtype)
        ctx.noise = 1 + torch.rand_like(result) * (style == "draws from torch")
        return result * ctx.noise

    @staticmethod
    def backward(ctx: Any, dy: Any) -> Any:
        grads = ctx.pull((dy * ctx.noise).numpy())
        return None, None, *[torch.tensor(np.array(each), dtype=ctx.dtype) for each in grads]


class Handwritten(nn.Module):
    def __init__(self, rule: Any, style: str, **slip: Any) -> None:
        super().__init__()
        self.rule, self.style = faulty_gradients.slipped(rule, **slip), style
        learns = rule in faulty_gradients.LEARNING
        self.weight = nn.Parameter(torch.empty(SIDE, SIDE)) if learns else None

    def forward(self, x: Any) -> Any:
        return InNumpy.apply(self.rule, self.style, x, *[self.weight] * (self.weight is not None))


class Looped(nn.Module):
    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, x: Any) -> Any:
        state = x
        for part in (x, -x, x / 2, x):
            state = self.body(torch.tanh(state + part))
        return state


BUILT_IN = [
    lambda: nn.Linear(SIDE, SIDE),
    lambda: nn.Sequential(nn.Linear(SIDE, SIDE), nn.ReLU(inplace=True)),
    lambda: nn.Sequential(nn.Conv1d(SIDE, SIDE, 3, padding=1), nn.Tanh()),
    lambda: nn.ConvTranspose1d(SIDE, SIDE, 3, padding=1),
    lambda: nn.MaxPool1d(3, 1, 1),
    lambda: nn.AvgPool1d(3, 1, 1),
    nn.ReLU,
    lambda: nn.Dropout(0.3),
    lambda: Outputs(nn.GRU(SIDE, SIDE, batch_first=True)),
    lambda: Operator(lambda x: (x @ x.mT).softmax(-1) @ x),
    lambda: nn.BatchNorm1d(SIDE),
    lambda: nn.LayerNorm(SIDE),
    nn.GELU,
]


def built_for_gradients(seed: int, place: str | None = None, **slip: Any) -> tuple[Any, ...]:
    rng, rules, names = random.Random(seed), {}, ["x"]
    steps: list[tuple[str, Any, Any]] = []
    count = rng.randint(3, 9)
    own = rng.sample(range(count), rng.randint(1, 3))

    def add(module: Any, *inputs: Any) -> None:
        names.append(f"n{len(steps)}")
        steps.append((names[-1], module, inputs))

    torch.manual_seed(seed)
    for position in range(count):
        if position in own:
            name = f"n{len(steps)}"
            rules[name] = rng.choice(list(RULES))
            module = Handwritten(rules[name], rng.choice(STYLES), **slip if name == place else {})
            add(Looped(module) if rng.random() < 0.08 else module, names[-1])
        else:
            add(rng.choice(BUILT_IN)(), names[-1])
        if rng.random() < 0.25:
            join = rng.choice([torch.add, torch.mul, faulty_gradients.added_in_place])
            add(Operator(join), names[-1], rng.choice(names))
        if rng.random() < 0.02:
            add(Operator(faulty_gradients.scaled_by_its_item), names[-1])
    add(nn.Sequential(nn.Flatten(), nn.Linear(SIDE * SIDE, 3)), names[-1])
    labels = torch.arange(batch := rng.randint(2, 5)) % 3
    options = rng.choice(
        [
            {},
            {"y": labels, "loss": nn.CrossEntropyLoss()},
            {"y": labels, "loss": lambda scores, y: nn.functional.cross_entropy(scores, y) * 2},
            {"y": torch.eye(3)[labels], "loss": nn.MSELoss()},
        ]
    )
    if not options and rng.random() < 0.5:
        add(Operator(faulty_gradients.Result), names[-1])
    net, gain = Wired(steps), math.sqrt(rng.choice([1, 3, 6]) / 3)
    for weight in (each for each in net.parameters() if each.ndim > 1):
        nn.init.xavier_uniform_(weight, gain)
    return net, torch.randn(batch, SIDE, SIDE) * rng.choice([0.1, 1, 1, 5]), options, rules


def real_gradients(seed: int, place: str | None = None, **slip: Any) -> list[Any]:
    net, x, options, _ = built_for_gradients(seed, place, **slip)
    faulty_gradients.reseed()
    result = net(x.requires_grad_())
    result = getattr(result, "scores", result)
    result = options["loss"](result, options["y"]) if options else result * torch.tensor([1, -2, 3])
    return [each.numpy() for each in torch.autograd.grad(result.sum(), [x, *net.parameters()])]


def gradients_case(seed: int) -> tuple[Any, ...]:
    return faulty_gradients.case(seed, built_for_gradients, real_gradients)
