"""Random blocks that read and write Python's state, which also changes between their calls.

A program is a notebook: a cell that defines a block, and then calls and changes by turns. It is
run twice, once hybridized. After every call, the results and all the state must agree.
"""

import collections
import functools
import random
import types
import warnings
from typing import NamedTuple

import numpy

import tinyhybrid as mx

#: How many calls were compared, by the way that they ran.
tally = collections.Counter()

SETUP = """
import collections, functools, random, types, numpy
from tinyhybrid import autograd, gluon
scale, count, log, table = 1.5, 0, [], {"a": 2.0, "b": [0.5, 3.0]}
settings = types.ModuleType("settings")
settings.gain, weights, shift = 0.75, numpy.array([1.0, 2.0]), F.ones((2,))
generator, seen, ticks = numpy.random.default_rng(0), set(), iter(range(99))
def helper(x, by=2.0): return x * by
def closure():
    beta, calls = 0.5, 0
    def get(): return beta
    def put(value):
        nonlocal beta
        beta = value
    def bump():
        nonlocal calls
        calls += 1
        return calls
    return get, put, bump
get_beta, put_beta, bump = closure()
class Slotted:
    __slots__ = ("rate", "kept")
class Config:
    depth = 1
    @property
    def doubled(self): return 2 * self.size
class Output:
    def __init__(self, value, extra): self.value, self.extra = value, extra
class Child(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.w, self.gain = gluon.Parameter("w", shape=(2,), init="ones"), 1.25
    def forward(self, x): return x * self.w.data() * self.gain
    def encode(self, x): return x + self.gain
class Net(gluon.HybridBlock):
    factor = 3.0
    def __init__(self):
        super().__init__()
        self.child, self.layers = Child(), gluon.nn.HybridSequential()
        self.layers.add(gluon.nn.Activation("tanh"))
        self.number, self.flag, self.steps, self.cache, self.last = 2, True, 0, None, None
        self.config, self.slots, self.state = Config(), Slotted(), F.zeros((2,))
        self.config.size, self.slots.rate, self.slots.kept = 1, 0.25, None
        self.items, self.pair, self.memo = [1.0, 2.0], [None, None], {}
        self.queue, self.act = collections.deque([1.0], 2), functools.partial(helper, by=0.5)
        self.total, self.scale0, self.scale1 = F.zeros((2,)), 2.0, 4.0
    def method(self, x): return x + 1
net, batch, cache, keywords, hooked, latest = Net(), Config(), {}, {}, [], None
batch.mask, batch.size, rows = F.ones((2,)), 1, 2
net.initialize()
"""
FORWARD = """
def forward(self, x, batch, cache, level=1.0):
    global count, latest
    y = self.child(x)
{lines}
    return {result}
Net.forward = forward
"""
#: For each line of `forward`, the changes between calls that bear on it.
READS = {
    "y = y * scale": ["scale = {v}", "scale = 1", "scale = F.ones((2,)) * {v}"],
    "y = y + table['a']": ["table['a'] = {v}", "table = {{**table, 'a': {v}}}"],
    "y = y * sum(table['b'])": ["table['b'][0] = {v}", "table['b'].append({v})"],
    "y = y + table.get('c', 0)": ["table['c'] = {v}", "table.pop('c', 0)"],
    "y = y * settings.gain": ["settings.gain = {v}"],
    "y = y * F.array(weights, dtype='float32')": ["weights[0] = {v}", "weights = weights * 2"],
    "y = y + shift": [
        "if hasattr(shift, 'shape'): shift[:] = {v}",
        "shift = shift * {v}",
        "shift = net.state",
        "shift = {v}",
    ],
    "y = helper(y)": ["def helper(x, by=2.0): return x - by", "helper.__defaults__ = ({v},)"],
    "y = y * get_beta()": ["put_beta({v})", "get_beta, put_beta, bump = closure()"],
    "y = y * abs(-2.0)": ["abs = lambda v: {v}"],
    "y = y * self.number": ["net.number = {v}", "vars(net)['number'] = {v}"],
    "y = y + x if self.flag else y": ["net.flag = not net.flag"],
    "y = y * self.factor": ["net.factor = {v}", "Net.factor = {v}", "vars(net).pop('factor', 0)"],
    "y = y + getattr(self, 'extra', 0)": ["net.extra = {v}", "Net.extra = {v}"],
    "y = y * getattr(self, f'scale{int(self.flag)}')": ["net.scale1 = {v}", "net.flag = False"],
    "y = y * self.config.doubled": ["net.config.size = {v}", "Config.doubled = {v}"],
    "for _ in range(self.config.depth): y = y * 0.5": ["Config.depth = 2", "net.config.depth = 3"],
    "y = y + self.slots.rate": ["net.slots.rate = {v}"],
    "for item in self.items: y = y + item": ["net.items.append({v})", "net.items.reverse()"],
    "y = y * self.queue[-1]": ["net.queue.append({v})"],
    "y = self.act(y)": [
        "getattr(net.act, 'keywords', dict())['by'] = {v}",
        "net.act = lambda y: y * {v}",
    ],
    "y = self.method(y)": ["Net.method = lambda self, x: x * {v}", "net.method = lambda x: -x"],
    "y = self.child.encode(y)": ["net.child.gain = {v}", "Child.encode = lambda self, x: x * {v}"],
    "y = self.layers(y)": ["net.layers.add(gluon.nn.Activation('sigmoid'))"],
    "for layer in self.layers: y = y + layer(y)": [
        "net.layers.add(gluon.nn.LeakyReLU(({v}) ** 2))"
    ],
    "y = y * batch.mask": ["batch.mask = F.ones((2,)) * {v}", "batch.mask = shift"],
    "y = y + batch.size": ["batch.size = {v}", "batch = copy.copy(batch); batch.size = {v}"],
    "y = y / level": ["keywords['level'] = {v}", "keywords.clear()"],
    "y = y * 2 if shift is self.state else y": ["shift = net.state", "shift = copy.copy(shift)"],
    "y = y * float(self.child.w.data()[0])": ["net.child.w.set_data(F.ones((2,)) * {v})"],
    "y = y / len(x)": ["rows = 3", "rows = 2"],
    "y = y * (3 in seen)": ["seen.add(3)", "seen.clear()"],
    "y = y * 2 if autograd.is_training() else y": ["pass"],
}
WRITES = {
    "self.last = y": ["net.last = None"],
    "self.last = x": ["net.last = F.ones((2, 2))"],
    "latest = y * 2": ["latest = None"],
    "self.pair[1] = y": ["net.pair = [None, None]"],
    "self.pair = [y, {'sum': y.sum()}]": ["net.pair = None"],
    "self.slots.kept = y + 1": ["net.slots.kept = None"],
    "self.memo['y'] = y": ["net.memo.clear()"],
    "self.state = (self.state + y[0]).detach(); y = y + self.state": ["net.state = F.zeros((2,))"],
    "self.total += 1; y = y + self.total * 1": ["net.total[:] = {v}", "net.total = F.ones((2,))"],
    "self.steps += 1; y = y * min(self.steps, 3)": ["net.steps = 0"],
    "self.flag = True": ["net.flag = False"],
    "count += 1": ["count = 0"],
    "y = y + bump()": ["pass"],
    "log.append(y)": ["log.clear()"],
    "log.clear(); log.append(y)": ["log.append(1)"],
    "seen.add(len(x))": ["seen.clear()"],
    "self.queue.append(2.0)": ["net.queue.append({v})"],
    "weights[1] += 1": ["weights[1] = 0"],
    "if self.cache is None: self.cache = F.ones((2,)) * scale\n@y = y + self.cache": [
        "net.cache = None",
        "scale = {v}",
    ],
    "cache['k'] = cache['k'] + y[0].detach() if cache else y[0].detach()": ["cache.clear()"],
    "y = y + random.random()": ["random.seed(1)"],
    "y = y + float(numpy.random.rand())": ["pass"],
    "y = y + float(generator.random())": ["pass"],
    "y = y + next(ticks)": ["pass"],
    "y = y + F.random.uniform(0, 1, (2,))": ["pass"],
    "self.steps += 1\n@if y.sum() > 0: y = -y": ["pass"],
    "try: y = y * float(y.sum())\n@except Exception: pass": ["pass"],
}
ANY_TIME = [
    "net.child.gain = {v}",
    "net.child.w.set_data(F.ones((2,)) * {v})",
    "net.initialize(force_reinit=True)",
    "hook = net.child.register_forward_hook(lambda block, inputs, y: hooked.append(y))",
    "hook = net.child.register_forward_hook(lambda block, inputs, y: table.update(seen=y))",
    "hook = net.child.register_forward_pre_hook(lambda block, inputs: seen.add(7))",
    "'hook' in globals() and hook.detach()",
    "net.unrelated = {v}",
]
RESULTS = ["y", "y", "y, y * 2", "{'y': y, 'n': 3}", "Output(y, [x])", "y, cache"]
STATE = """count latest log hooked cache seen weights table net.last net.pair net.slots.kept
    net.memo net.state net.total net.steps net.flag net.queue net.cache""".split()  # noqa: SIM905


class Program(NamedTuple):
    api: str
    lines: list  # of `forward`
    result: str
    script: list  # "predict", "train", or a change


def numbered(number):
    draw = random.Random(number)
    lines = {
        **dict(draw.sample(sorted(READS.items()), draw.randint(1, 3))),
        **dict(draw.sample(sorted(WRITES.items()), draw.choice([0, 0, 1, 1, 2]))),
    }
    changes = [change for each in lines.values() for change in each]
    mode, script = draw.choice(["predict", "predict", "predict", "train"]), []
    for _ in range(draw.randint(1, 3)):
        script += [mode] * draw.randint(1, 3)
        change = draw.choice(changes if draw.random() < 0.8 else ANY_TIME)
        script.append(change.format(v=draw.choice([0.5, 2.5, -1.0, 4])))
    order = draw.sample(list(lines), len(lines))
    return Program(draw.choice(["nd", "np"]), order, draw.choice(RESULTS), script + [mode] * 2)


@functools.lru_cache(512)
def _compiled(source):
    return compile(source, "<cell>", "exec")


def run(program, hybrid):
    """All that can be seen after each call."""
    body = "\n".join(" " * 4 + line.replace("@", " " * 4) for line in program.lines)
    F = getattr(mx, program.api)
    cell = {"__name__": "notebook", "F": F, "copy": __import__("copy")}
    exec(_compiled(SETUP), cell)
    exec(_compiled(FORWARD.replace("{lines}", body).replace("{result}", program.result)), cell)
    net, seen = cell["net"], []
    net.hybridize(hybrid)
    mx.random.seed(0), random.seed(0), numpy.random.seed(0)
    for turn, step in enumerate(program.script):
        if step not in ("predict", "train"):
            exec(_compiled(step), cell)
            continue
        x = F.array(
            numpy.sin(numpy.arange(cell["rows"] * 2.0) + turn).reshape(-1, 2),
            "float32" if program.api == "np" else None,
        )
        try:
            with mx.autograd.record() if step == "train" else mx.autograd.pause():
                result = net(x, cell["batch"], cell["cache"], **cell["keywords"])
            if step == "train":
                (y, *_) = arrays_in(result)
                y.backward()
        except (mx.MXNetError, TypeError, AttributeError) as error:
            result = type(error).__name__
        state = [eval(_compiled_expression(name), cell) for name in STATE]
        seen.append(plain([result, net.child.w.grad(), state]))
        if hybrid:
            version = net._jit.latest
            tally["replayed" if version and version.run else "run eagerly"] += 1
    return [*seen, [random.random(), numpy.random.rand(), cell["generator"].random()]]


@functools.cache
def _compiled_expression(name):
    return compile(name, "<cell>", "eval")


def arrays_in(value):
    if hasattr(value, "asnumpy"):
        return [value]
    items = (
        value.values()
        if isinstance(value, dict)
        else vars(value).values()
        if hasattr(value, "extra")
        else value
    )
    return [array for item in items if not isinstance(item, int) for array in arrays_in(item)]


def plain(value):
    """Nested lists, which end in text and in arrays of NumPy's."""
    if hasattr(value, "asnumpy"):
        return [type(value).__name__, value.asnumpy()]
    if isinstance(value, dict):
        return [[key, plain(item)] for key, item in value.items()]
    if isinstance(value, (list, tuple, collections.deque)):
        return [type(value).__name__, *map(plain, value)]
    if hasattr(value, "extra") and not isinstance(value, types.ModuleType):
        return plain(vars(value))
    return value.copy() if isinstance(value, numpy.ndarray) else repr(value)


def agree(got, expected):
    if isinstance(expected, list):
        return type(got) is list and len(got) == len(expected) and all(map(agree, got, expected))
    if isinstance(expected, numpy.ndarray):
        if type(got) is not numpy.ndarray or got.shape != expected.shape:
            return False
        return (got == expected).all() or numpy.allclose(got, expected, 1e-3, 1e-4, equal_nan=True)
    return type(got) is type(expected) and got == expected


def check(program):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*cannot be compiled")
        expected, got = run(program, False), run(program, True)
    for number, pair in enumerate(zip(got, expected, strict=True)):
        assert agree(*pair), f"call {number} gave {pair[0]}, not {pair[1]}, in {program}"
