"""Random programs, as Python source that can be pasted into a test.

Templates and operands are picked blindly. A line is kept if eager code accepts it and its
result is small and finite. In a template, a, b and c are earlier values, i and j are axes,
n is a small integer and t is a dtype.
"""

import functools
import random
from typing import NamedTuple

import numpy
from hypothesis import strategies as st

import tinyhybrid as mx
from tinyhybrid._core.errors import Error
from tinyhybrid._core.state import state

ARITHMETIC = """
{a} + {b}; {a} - {b}; {a} * {b}; {a} / (1 + {b} * {b}); {a} * {n}; {a} + 0.25; 1.5 - {a}; -{a}
{a} * 1; {a} + 0; {a} * 0; {a} / 1; {a} ** 2; {a} ** 1; {a} > 0.3137; {a} * ({b} < 0.3137); {a}
{a}.astype('{t}'); {a}.astype('{t}') * {b}; {a}.copy(); {a}.detach(); {a} * {b} + {c}
F.tanh({a}); F.exp(F.sin({a})); F.sqrt({a} * {a} + 1); F.log(F.abs({a}) + 1); F.abs({a})
F.maximum({a}, {b} + 0.0137); F.minimum({a}, 0.3137); F.clip({a}, -0.5137, 0.7137)
F.where({a} > 0.3137, {b}, {c}); F.zeros_like({a}); F.ones_like({a}) * 2 + {b}
"""
SHAPES = """
{a}.reshape(-1); {a}.reshape(1, -1); {a}.reshape(-1, 2); {a}.T; F.swapaxes({a}, {i}, {j})
F.expand_dims({a}, {i}); {a}[0]; {a}[-1]; {a}[1:]; {a}[:{n}]; {a}[::-1]; {a}[:, ::2]; {a}[..., {n}:]
{a}[None]; {a}[[0, 0, -1]]; F.tile({a}, (2, 1)); F.repeat({a}, 2, axis={i}); F.flip({a}, {i})
{a}.sum(); {a}.sum(axis={i}); {a}.mean(axis={i}, keepdims=True); {a}.max(axis={i})
{a}.prod(axis={i}); F.sort({a}, axis={i}); F.dot({a}, {b}); F.dot({a}, {a}.T); F.dot({a}.T, {b})
"""
CONTROL = """
cond({a}.sum() > 0.3137, lambda: {b} * 2, lambda: F.tanh({b}) * {c}.sum())
cond({a}.sum() > 0.3137, lambda: {b}, lambda: {c})
cond({a}.sum() > 0.3137, lambda: {b}, lambda: F.zeros_like({b}))
cond({a}.sum() > 1e9, lambda: F.sqrt({b} - 1e6), lambda: {b} * {b})
foreach(lambda x, s: (x * s, F.tanh(s + x.sum())), {a}, {b})[0]
foreach(lambda x, s: (x, F.tanh(s * {c}.sum() + x.sum())), {a}, {b})[1]
foreach(lambda x, s: (s, s), {a}, {b})[0]; foreach(lambda x, s: ({c}, x), {a}, {a}[0])[{z}]
foreach(lambda x, s: (s[0], [s[1], s[0] + x.sum()]), {a}, [{b}, {b} * 2])[0]
foreach(lambda x, s: (F.dot(x, {b}), s + F.dot(x, {b}).sum()), {a}[:, None], {c})[{z}]
foreach(lambda x, s: (cond(x.sum() > 0.3137, lambda: s * 2, lambda: s), F.sin(s)), {a}, {b})[0]
foreach(lambda x, s: foreach(lambda y, r: (y * r, F.sin(r)), {c}, s + x.sum()), {a}, {b})[{z}]
while_loop(lambda s: s.sum() < 2.3137, lambda s: (s * {b}.sum(), s + 0.5), {a}, {n})[{z}]
while_loop(lambda s: s.sum() < 2.3137, lambda s: (s, F.abs(s * {b}) + 0.5), {a}, 3)[{z}]
"""
WRITES = """
{a}[0] = {n}; {a}[:] = {b}; {a}[1:] = {a}[:-1]; {a}[..., :1] = {b}.sum(); {a} += {b}; {a} *= 2
{a}[[0, -1]] = 0.5; {a}.reshape(-1)[:1] = 2
"""
NUMPY = """
F.concatenate([{a}, {b}], axis={i}); F.stack([{a}, {b}], axis={i}); F.split({a}, 2, axis={i})[{z}]
F.squeeze({a}); F.broadcast_to({a}, (2, 3, 3)); F.cumsum({a}, axis={i}); {a} @ {b}; F.ravel({a})
F.roll({a}, {n}, axis={i}); F.tril({a}); F.var({a}, axis={i}); F.outer({a}, {b})
F.einsum('...i,...i->...', {a}, {b}); N.softmax({a}, axis={i}); N.log_softmax({a}, axis={i})
N.relu({a} - 0.0137); N.sigmoid({a}); dense({a}); dense(dense({a})); {a}[{a} > 0.3137]
{a}[{b} > 0.3137]; {a}[{a} > 0.3137].sum() * {b}; F.where({a} > 0.3137, 1.0, {b})
"""
LEGACY = """
F.concat({a}, {b}, dim={i}); F.stack({a}, {b}, axis={i}); F.split({a}, 2, axis={i})[{z}]
F.squeeze({a}); F.flatten({a}); F.broadcast_like({a}, {b}); F.reshape_like({a}, {b})
F.slice_axis({a}, {i}, 0, 1); F.identity({a}); F.add_n({a}, {b}, {a}); F.stop_gradient({a})
F.softmax({a}, axis={i}); F.log_softmax({a}, axis={i}); F.relu({a} - 0.0137); F.sigmoid({a})
F.batch_dot({a}, {b}, transpose_b=True); F.norm({a}, axis={i}); dense({a}); dense(dense({a}))
F.contrib.boolean_mask({a}, {b} > 0.3137); F.take({a}, {b} > 0.3137); F.cast({a}, '{t}')
"""


def templates(*groups):
    return [each.strip() for each in ";".join(groups).replace("\n", ";").split(";") if each]


SHARED = (ARITHMETIC, SHAPES, CONTROL, WRITES, WRITES)
TEMPLATES = {"np": templates(*SHARED, NUMPY), "nd": templates(*SHARED, LEGACY)}
WRITING = set(templates(WRITES))
DTYPES = ["float32"] * 8 + ["float64", "float64", "float16", "int32", "int64", "bool"]
WIDE = ["float32", "float64"]
SIZES = [3, 3, 3, 3, 2, 2, 1, 1, 0, 4, 18]


class Program(NamedTuple):
    """`lines` compute `outputs` from the inputs x0, x1, ..., a parameter w and a layer `dense`."""

    api: str
    inputs: list  # (shape, dtype)
    lines: list
    outputs: list
    seed: int = 0

    @property
    def writes(self):
        return any(map(is_write, self.lines))

    def values(self, round_number):
        """The inputs, w, and the weight and bias of `dense`. Round 2 has another batch size."""
        return [x.copy() for x in _values(tuple(self.inputs), self.seed, round_number)]

    def run(self, names, inputs, code=None):
        scope = {**names, **{f"x{number}": x for number, x in enumerate(inputs)}}
        exec(code or "\n".join(self.lines), scope)
        return [scope[name] for name in self.outputs]


@functools.lru_cache(8)
def _values(inputs, seed, round_number):
    generator = numpy.random.default_rng([seed, round_number])
    batch = inputs[0][0][:1] if round_number == 2 else None
    specs = [((5, *s[1:]) if s and s[:1] == batch else s, t) for s, t in inputs]
    specs += [((3,), "float32"), ((3, 3), "float32"), ((3,), "float32")]
    drawn = [(generator.uniform(-2, 2, shape), dtype) for shape, dtype in specs]
    return [numpy.array(x > 0 if dtype == "bool" else x, dtype) for x, dtype in drawn]


@functools.lru_cache(8)
def _compiled(source):
    return compile(source, "<program>", "exec")


def is_write(line):
    return not line.partition(" = ")[0].isidentifier()


def is_float(x):
    return numpy.dtype(x.dtype).kind == "f"


def array(api, values):
    return getattr(mx, api).array(values, dtype=values.dtype)


# A graph holds every body, so even one that eager code would skip has to be well formed.


def cond(predicate, then, otherwise):
    if state.trace is None:
        then(), otherwise()
    return mx.nd.contrib.cond(predicate, then, otherwise)


def foreach(body, data, states):
    if state.trace is None and data.shape[:1] == (0,):
        kind = mx.nd if type(data) is mx.nd.NDArray else mx.np
        mx.nd.contrib.foreach(body, kind.zeros((1, *data.shape[1:]), dtype=data.dtype), states)
    return mx.nd.contrib.foreach(body, data, states)


def while_loop(test, body, states, limit):
    if state.trace is None:
        mx.nd.contrib.while_loop(lambda _: True, body, states, 1)
    return mx.nd.contrib.while_loop(test, body, states, limit)


class Net(mx.gluon.HybridBlock):
    def __init__(self, program):
        super().__init__()
        self.program, self.F = program._replace(lines=[]), getattr(mx, program.api)
        self.code = _compiled("\n".join(program.lines))
        self.w = mx.gluon.Parameter("w", shape=(3,))
        self.dense = mx.gluon.nn.Dense(3, flatten=False, in_units=3)
        self.initialize("zeros")

    def weights(self):
        return [self.w, self.dense.weight, self.dense.bias]

    def names(self):
        return {
            "F": self.F,
            "N": mx.npx,
            "dense": self.dense,
            "cond": cond,
            "foreach": foreach,
            "while_loop": while_loop,
        }

    def forward(self, *inputs):
        return self.program.run({**self.names(), "w": self.w.data()}, inputs, self.code)


def grow(api, inputs, steps, seed, only_floats=False):
    """Try each step, with a few choices of operands, and keep those that work."""
    program = Program(api, inputs, [], [], seed)
    net, values = Net(program), [array(api, each) for each in program.values(0)]
    for weight, value in zip(net.weights(), values[-3:], strict=True):
        weight.set_data(value)
    names = ["w", *[f"x{number}" for number in range(len(inputs))]]
    scope = {**net.names(), **dict(zip(names, [values[-3], *values], strict=False))}
    dtypes = WIDE if only_floats else DTYPES[7:]
    choose = random.Random(f"{seed} {inputs} {steps}").choice  # so that no two programs are alike
    for _ in steps:
        template = choose(TEMPLATES[api])
        writes = template in WRITING
        if writes and (only_floats or seed % 2):  # a write often keeps the compiler out
            continue
        for _ in range(4):
            fields = {key: choose(names + names[-2:] * 2) for key in "abc"}
            fields.update(i=choose([0, -1, 1]), j=choose([0, -1]), n=choose([0, 1, 2, 3]))
            fields.update(t=choose(dtypes), z=choose([0, 1]))
            if "{t}" in template and "float" not in fields["t"] and is_float(scope[fields["a"]]):
                fields["a"] = f"({fields['a']} + 0.0137)"  # or one rounding turns a 1 into a 0
            line = template.format(**fields)
            target = fields["a"] if writes else f"v{len(names)}"
            line = line if writes else f"{target} = {line}"
            try:
                exec(line, scope)
            except Error:
                continue
            except Exception as error:
                raise AssertionError(f"a foreign error from {line} after {program}") from error
            result = scope[target]
            if writes or (_is_tame(result) and (result.dtype in WIDE or not only_floats)):
                program.lines.append(line)
                names += [] if writes else [target]
                break
    program.outputs.extend([names[-1], *[choose(names) for _ in range(choose([0, 1, 2, 3]))]])
    return program


def _is_tame(result):
    return hasattr(result, "size") and result.size < 3000 and (abs(result.asnumpy()) < 200).all()


@st.composite
def programs(draw, only_floats=False):
    """`only_floats` gives `mx.np` programs with no writes, that PyTorch can follow in float64."""
    api = "np" if only_floats else draw(st.sampled_from(["np", "nd"]))
    dtypes = st.sampled_from(WIDE if only_floats else DTYPES)
    shapes = st.lists(st.sampled_from(SIZES), min_size=api == "nd", max_size=3).map(tuple)
    inputs = draw(st.lists(st.tuples(shapes, dtypes), min_size=1, max_size=3))
    steps = draw(st.lists(st.integers(0, 1 << 16), min_size=draw(st.integers(1, 10)), max_size=14))
    return grow(api, inputs, steps, draw(st.integers(0, 1 << 32)), only_floats)


def numbered(number, only_floats=False):
    """As `programs`, for long runs: a number gives a program, with no cost of bookkeeping."""
    draw = random.Random(number)
    api = "np" if only_floats else draw.choice(["np", "nd"])
    ranks = [draw.randint(api == "nd", 3) for _ in range(draw.randint(1, 3))]
    dtypes = WIDE if only_floats else DTYPES
    inputs = [(tuple(draw.choices(SIZES, k=rank)), draw.choice(dtypes)) for rank in ranks]
    return grow(api, inputs, range(draw.randint(1, 12)), number, only_floats)
