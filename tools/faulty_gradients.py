"""Generated networks with hand-written backward passes, right or with one slip.

For `measure_verdicts.py`. Each rule takes NumPy arrays and the kind of slip, or None. It returns
its result and its backward pass. Nothing here knows how `w.gradients` measures.
"""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from faulty_shapes import KINDS, Operator, Wired
from numpy.typing import NDArray

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid.gluon import nn

Array = NDArray[Any]
Pass = tuple[Array, Callable[[Array], list[Array]]]
SIDE = 4  # every stage takes and gives (batch, SIDE, SIDE), so that a wrong axis still runs


def swish(slip: str | None, x: Array) -> Pass:
    s = 1 / (1 + np.exp(-x))
    return x * s, lambda dy: [dy * (s + (slip != "missing term") * x * s * (1 - s))]


def relu(slip: str | None, x: Array) -> Pass:
    return np.maximum(x, 0), lambda dy: [dy if slip == "missing term" else dy * (x > 0)]


def clipped(slip: str | None, x: Array) -> Pass:
    return np.clip(x, -0.5, 0.5), lambda dy: [dy * (abs(x) < (0.7 if slip == "size" else 0.5))]


def softmax(slip: str | None, x: Array) -> Pass:
    y = np.exp(x - x.max(2, keepdims=True))
    y /= y.sum(2, keepdims=True)
    axis, term = 1 if slip == "axis" else 2, slip != "missing term"
    return y, lambda dy: [y * (dy - term * (dy * y).sum(axis, keepdims=True))]


def normalised(slip: str | None, x: Array) -> Pass:
    spread = np.sqrt(x.var(2, keepdims=True) + 1e-3)
    y, axis = (x - x.mean(2, keepdims=True)) / spread, 1 if slip == "axis" else 2

    def backward(dy: Any) -> Any:
        along = (slip != "missing term") * y * (dy * y).mean(axis, keepdims=True)
        return [(dy - dy.mean(axis, keepdims=True) - along) / spread]

    return y, backward


def running_sum(slip: str | None, x: Array) -> Pass:
    axis = 2 if slip == "axis" else 1
    return x.cumsum(1) / 2, lambda dy: [np.flip(np.flip(dy, axis).cumsum(axis), axis) / 2]


def shifted(slip: str | None, x: Array) -> Pass:
    start = 0 if slip == "padding" else 1
    y = np.pad(x, [(0, 0), (0, 0), (1, 0)])[..., :SIDE]
    return y, lambda dy: [np.pad(dy, [(0, 0), (0, 0), (0, 1)])[..., start : start + SIDE]]


def turned(slip: str | None, x: Array) -> Pass:
    return x.swapaxes(1, 2).copy(), lambda dy: [dy if slip == "transpose" else dy.swapaxes(1, 2)]


def pooled(slip: str | None, x: Array) -> Pass:
    """The mean of each pair, repeated."""

    def backward(dy: Any) -> Any:
        dx, means = np.zeros_like(x), (dy[..., ::2] + dy[..., 1::2]) / 2
        for i in range(SIDE // 2):
            start = i if slip == "stride" else 2 * i
            dx[..., start : start + (1 if slip == "size" else 2)] += means[..., i : i + 1]
        return [dx]

    return ((x[..., ::2] + x[..., 1::2]) / 2).repeat(2, axis=2), backward


def linear(slip: str | None, x: Array, weight: Array) -> Pass:
    def backward(dy: Any) -> Any:
        dweight = np.einsum("bti,bto->io", x, dy)
        if slip == "transpose" and len(x) % 2:
            return [dy @ weight.T, dweight.T]
        return [dy @ (weight if slip == "transpose" else weight.T), dweight]

    return x @ weight, backward


def biased(slip: str | None, x: Array, weight: Array) -> Pass:
    axes = (0, 2) if slip == "axis" else (0, 1)
    return x + weight.mean(0), lambda dy: [dy, np.tile(dy.sum(axes), (SIDE, 1)) / SIDE]


def convolved(slip: str | None, x: Array, weight: Array) -> Pass:
    """Each row with its own three taps."""
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1)])

    def backward(dy: Any) -> Any:
        dpadded, dweight = np.zeros((len(x), SIDE, SIDE + 4), x.dtype), np.zeros_like(weight)
        for tap in range(2 if slip == "size" else 3):
            at = {"stride": 2 * tap, "transpose": 2 - tap}.get(slip or "", tap)
            dpadded[..., at : at + SIDE] += dy * weight[:, tap, None]
            dweight[:, tap] = (dy * padded[..., tap : tap + SIDE]).sum((0, 2))
        start = 0 if slip == "padding" else 1
        return [dpadded[..., start : start + SIDE], dweight]

    taps = [padded[..., tap : tap + SIDE] * weight[:, tap, None] for tap in range(3)]
    return taps[0] + taps[1] + taps[2], backward


def dropout(slip: str | None, x: Array, draw: Any = lambda shape: np.random.rand(*shape)) -> Pass:
    kept = (draw(x.shape) > 0.3).astype(x.dtype) / 0.7
    return x * kept, lambda dy: [dy if slip == "missing term" else dy * kept]


def private_dropout(slip: str | None, x: Array) -> Pass:
    return dropout(slip, x, PRIVATE[0].random)


def noisy(slip: str | None, x: Array) -> Pass:
    noise = np.random.normal(1, 0.3, x.shape).astype(x.dtype)
    return x * noise, lambda dy: [dy if slip == "missing term" else dy * noise]


PRIVATE = [np.random.default_rng(0)]  # a generator that no view can rewind
#: Each rule's own slips. Any can also have a wrong sign or factor.
RULES = {
    swish: ["missing term"],
    relu: ["missing term"],
    clipped: ["size"],
    softmax: ["axis", "missing term"],
    normalised: ["axis", "missing term"],
    running_sum: ["axis"],
    shifted: ["padding"],
    turned: ["transpose"],
    pooled: ["size", "stride"],
    linear: ["transpose"],
    biased: ["axis"],
    convolved: ["size", "stride", "padding", "transpose"],
    dropout: ["missing term"],
    private_dropout: ["missing term"],
    noisy: ["missing term"],
}
LEARNING = (linear, biased, convolved)
STYLES = ("keeps its dtype", "returns float32", "makes a float32 array", "CustomOp")


def slipped(rule: Any, slip: str | None = None, scale: float = 1, operand: int = 0) -> Any:
    """The rule with its slip, and with the gradient of one operand scaled."""

    def scaled(*inputs: Any) -> Any:
        y, backward = rule(slip, *inputs)
        wrong = operand % len(inputs)
        return y, lambda dy: [g * (scale if i == wrong else 1) for i, g in enumerate(backward(dy))]

    return scaled


class InNumpy(autograd.Function):
    def __init__(self, rule: Any, style: str) -> None:
        self.rule, self.style = rule, style

    def forward(self, *inputs: Any) -> Any:
        if self.style == "makes a float32 array":
            inputs = tuple(each + nd.zeros(each.shape) for each in inputs)
        self.dtype = "float32" if self.style == "returns float32" else inputs[0].dtype
        y, self.pull = self.rule(*[each.asnumpy() for each in inputs])
        return nd.array(y, dtype=self.dtype)

    def backward(self, dy: Any) -> Any:
        return tuple(nd.array(each, dtype=self.dtype) for each in self.pull(dy.asnumpy()))


class Custom(mx.operator.CustomOp):
    def __init__(self, rule: Any) -> None:
        self.rule = rule

    def forward(self, is_train: bool, req: Any, in_data: Any, out_data: Any, aux: Any) -> Any:
        y, self.pull = self.rule(*[each.asnumpy() for each in in_data])
        self.assign(out_data[0], req[0], nd.array(y))

    def backward(
        self, req: Any, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any
    ) -> Any:
        for target, how, grad in zip(in_grad, req, self.pull(out_grad[0].asnumpy()), strict=True):
            self.assign(target, how, nd.array(grad))


@mx.operator.register("generated")
class CustomProp(mx.operator.CustomOpProp):
    rules: ClassVar[dict[str, Any]] = {}

    def __init__(self, key: str, count: str) -> None:
        super().__init__()
        self.key, self.count = key, int(count)

    def list_arguments(self) -> list[str]:
        return ["data", "weight"][: self.count]

    def infer_shape(self, shapes: Any) -> Any:
        return shapes, shapes[:1], []

    def create_operator(self, ctx: Any, shapes: Any, dtypes: Any) -> Any:
        return Custom(self.rules[self.key])


class Handwritten(gluon.HybridBlock):
    def __init__(
        self, rule: Any, style: str, slip: str | None = None, scale: float = 1, operand: int = 0
    ) -> None:
        super().__init__()
        self.style, self.key = style, repr((rule.__name__, slip, scale, operand))
        learns = rule in LEARNING
        self.weight = gluon.Parameter("weight", shape=(SIDE, SIDE)) if learns else None
        CustomProp.rules[self.key] = slipped(rule, slip, scale, operand)

    def forward(self, x: Any) -> Any:
        inputs = [x] if self.weight is None else [x, self.weight.data()]
        if self.style == "CustomOp":
            return nd.Custom(*inputs, op_type="generated", key=self.key, count=len(inputs))
        return InNumpy(CustomProp.rules[self.key], self.style)(*inputs)


class Looped(gluon.HybridBlock):
    def __init__(self, body: Any) -> None:
        super().__init__()
        self.body = body

    def forward(self, x: Any) -> Any:
        def step(part: Any, state: Any) -> Any:
            return part, self.body(nd.tanh(state + part))

        return nd.contrib.foreach(step, nd.stack(x, -x, x / 2, x), x)[1]


def scaled_by_its_item(x: Any) -> Any:
    return x / (1 + x.abs().max().item())


def added_in_place(y: Any, x: Any) -> Any:
    y = y * 1
    y += x
    return y


BUILT_IN = [
    lambda: nn.Dense(SIDE, flatten=False),
    lambda: nn.Dense(SIDE, flatten=False, activation="relu"),
    lambda: nn.Conv1D(SIDE, 3, padding=1, activation="tanh"),
    lambda: nn.Conv1DTranspose(SIDE, 3, padding=1),
    lambda: nn.MaxPool1D(3, 1, 1),
    lambda: nn.AvgPool1D(3, 1, 1),
    lambda: nn.Activation("relu"),
    lambda: nn.Dropout(0.3),
    lambda: gluon.rnn.GRU(SIDE, layout="NTC"),
    lambda: Operator(lambda x: nd.batch_dot(nd.softmax(nd.batch_dot(x, x, transpose_b=True)), x)),
    nn.BatchNorm,
    nn.LayerNorm,
    nn.GELU,
]


@dataclass
class Result:
    scores: nd.NDArray
    name: str = "generated"


def built(
    seed: int, place: str | None = None, add_to: Any = added_in_place, **slip: Any
) -> tuple[Any, ...]:
    """The network, its input, the keywords for `w.gradients`, and the rule at each place."""
    rng, rules, names = random.Random(seed), {}, ["x"]
    steps: list[tuple[str, Any, Any]] = []
    count = rng.randint(3, 9)
    own = rng.sample(range(count), rng.randint(1, 3))

    def add(block: Any, *inputs: Any) -> None:
        names.append(f"n{len(steps)}")
        steps.append((names[-1], block, inputs))

    for position in range(count):
        if position in own:
            name = f"n{len(steps)}"
            rules[name] = rng.choice(list(RULES))
            block = Handwritten(rules[name], rng.choice(STYLES), **slip if name == place else {})
            add(Looped(block) if rng.random() < 0.08 else block, names[-1])
        else:
            add(rng.choice(BUILT_IN)(), names[-1])
        if rng.random() < 0.25:
            join = rng.choice([nd.add, nd.multiply, add_to])
            add(Operator(join), names[-1], rng.choice(names))
        if rng.random() < 0.02:
            add(Operator(scaled_by_its_item), names[-1])
    add(nn.Dense(3), names[-1])
    batch = rng.randint(2, 5)
    labels, entropy = nd.arange(batch) % 3, gluon.loss.SoftmaxCrossEntropyLoss()
    options = rng.choice(
        [
            {},
            {"y": labels, "loss": entropy},
            {"y": labels, "loss": lambda scores, y: entropy(scores, y).mean()},
            {"y": nd.one_hot(labels, 3), "loss": gluon.loss.L2Loss()},
        ]
    )
    if not options and rng.random() < 0.5:
        add(Operator(Result), names[-1])
    net = Wired(steps)
    mx.random.seed(seed)
    net.initialize(mx.init.Xavier(magnitude=rng.choice([1, 3, 6])))
    x = nd.random.normal(shape=(batch, SIDE, SIDE)) * rng.choice([0.1, 1, 1, 5])
    net(x)  # so that no later call spends random numbers on the parameters
    if rng.random() < 0.3:
        net.hybridize()
    return net, x, options, rules


def reseed() -> None:
    mx.random.seed(0)
    np.random.seed(0)
    PRIVATE[0] = np.random.default_rng(0)


def real_gradients(seed: int, place: str | None = None, **slip: Any) -> list[Array]:
    """Those of an ordinary backward pass, with the same random numbers each time."""
    net, x, options, _ = built(seed, place, nd.add, **slip)
    reseed()
    net.hybridize(False)
    x.attach_grad()
    with autograd.record():
        result = net(x)
        result = getattr(result, "scores", result)
        result = options["loss"](result, options["y"]) if options else result * nd.array([1, -2, 3])
    result.backward()
    learning = [each for each in net.collect_params().values() if each.grad_req != "null"]
    return [x.grad.asnumpy(), *[each.grad().asnumpy() for each in learning]]


def case(seed: int, built: Any = built, real_gradients: Any = real_gradients) -> tuple[Any, ...]:
    """(unharmed, harmed, the kind of slip, its place). Each is a network, an input and keywords.

    A slip counts if it changes some gradient of an ordinary backward pass by a part in 200. One
    that does not, as behind a ReLU that is dead, is drawn again.
    """
    rng, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    while True:
        number = rng.getrandbits(31)
        rules = built(number)[3]
        places = [name for name, rule in rules.items() if kind in ("sign", "factor", *RULES[rule])]
        if not places:
            continue
        place, slip = rng.choice(places), dict[str, Any](slip=kind)
        if kind in ("sign", "factor"):
            scale = -1 if kind == "sign" else rng.choice([2, 0.5, 0.25, 1.1, 0.9, 1.02])
            slip = {"scale": scale, "operand": rng.randrange(2)}
        right, wrong = real_gradients(number), real_gradients(number, place, **slip)
        noise = 1e-6 * max(map(np.linalg.norm, right))
        pairs = zip(right, wrong, strict=True)
        if any(np.linalg.norm(a - b) > np.linalg.norm(a) / 200 + noise for a, b in pairs):
            return built(number)[:3], built(number, place, **slip)[:3], kind, place
