"""Exporting many small networks, running them in real MXNet 1.9.1, and comparing the outputs."""

import os
import re
import subprocess
import warnings
from pathlib import Path

import numpy as np
import numpy_cases
import random_programs
import samples

import tinyhybrid as mx
from tinyhybrid._core.tree import flatten
from tinyhybrid._mxnet.operators import OPERATORS


def _as(dtype, scale=1):
    return lambda x: (x * scale).astype(dtype)


#: What to make of a case's float32 inputs.
VARIANTS = {
    "float32": lambda x: x,
    "ties": lambda x: np.asarray(np.round(x * 2) / 2 + 0),
    "float64": _as("float64"),
    "float16": _as("float16"),
    "int32": _as("int32", 3),
    "int64": _as("int64", 3),
    "uint8": lambda x: (abs(x) * 3).astype("uint8"),
    "bool": lambda x: x > 0.5,
}


#: Beyond the operators' samples: mixed dtypes, Python's operators, indexing and control flow.
#: The arrays are those of `numpy_cases`, and legacy ones if the expression mentions `nd`.
EXPRESSIONS = numpy_cases._split("""
    x * i; i - x; x / j; i / j; i ** 0.5; 0.5 ** i; i > 0.5; i == 1.5; i < x; m * 2; m * 0.5; m + m
    1 - m; m * m; m.T; m[0]; m[:, None]; m.reshape(-1); m.sum(0); m.mean(0); m.astype('int8') * 300
    np.maximum(i, 0.5); np.minimum(i, x); np.where(m, i, x); np.where(m, i, 0.5); np.where(m, m, m)
    np.exp(i); np.sqrt(j); np.clip(i, 0.5, 1.5); np.stack([x, i]); np.vstack([m, x]); np.tile(m, 2)
    x + y.astype('float64'); x.astype('float16') * y; x @ y.T.astype('float64'); i % -2; -j % 3
    x % -0.7; i.astype('int32') + i; i.astype('uint8').sum(); i.astype('int32').cumsum(); i.var(0)
    np.rint(x * 0 + 2.5); np.round(x * 0 - 0.5); np.fix(x); x.argmax(1) + 1; x.argmax(1) / 2
    x.astype('int32'); x.astype('bool'); x * 1e-50; j * 16777217; j + 2 ** 40; z * x; z + 1; z[None]
    x[-1]; x[1, -1]; x[:, -2:]; x[::-1, ::-2]; x[5:]; x[:, 1:99]; x[-99:2]; x[2:1]; x[:0]; v[1]
    x[i]; x[:, -j % 4]; x[i, i]; x[i - 3, i - 3]; x[m[:, 0]]; v[v > 99]; v[v > 0].sum(); z[...]
    v[v > -9] * 2; t[..., None, 0]; np.take(x, i); np.take(v, i - 3); np.take(x, -1, 1); x[()]
    np.pad(t, ((0, 0), (1, 0), (2, 3))); np.pad(v, 0); np.average(x, 1, v)
    np.unique(i, False, True); np.column_stack([x.T, v + 1]); np.append(x, y) * x.sum(0)[0]
    np.linalg.solve(s, s); np.linalg.norm(x, 1); np.linalg.norm(x, 1, 0); np.split(x, [1, 3], -1)
    np.roll(x, -1, 0); np.flip(x); np.squeeze(z); np.concatenate([empty, x.T]); np.cumsum(z)
    npx.relu(i); npx.softmax(x, temperature=2); npx.one_hot(i, 3); npx.pick(x, i[:, 0]); npx.topk(x)
    npx.pick(v, i[0, 0]); npx.batch_dot(s, s); npx.sequence_mask(x, i[0], True); npx.arange_like(x)
    npx.embedding(i, x, 3, 4); npx.activation(x, 'mish'); npx.leaky_relu(x, act_type='gelu')
    npx.reshape(t, (-2, -5)); npx.batch_flatten(t); npx.smooth_l1(x, 1); npx.shape_array(x)
    npx.sequence_mask(x, i[:, 0], True, -1e6, 1); npx.masked_softmax(x, m); npx.softmax(z[None])
    nd.sum(x) * v; nd.sum(x); nd.max(v, 0); nd.argmax(v, 0); nd.norm(x); nd.dot(v, v); nd.abs(v)[1]
    nd.abs(x)[1, 2]; nd.abs(x) * i; nd.abs(i) * 0.5; nd.abs(i) / 2; nd.abs(i) > 0.5; nd.abs(x) + v
    nd.abs(x) > v; nd.abs(x) ** v; nd.maximum(x, v); nd.abs(x) % v; nd.round(x * 0 + 2.5)
    nd.rint(x * 0 - 2.5); nd.mean(i); nd.take(x, i - 3); nd.take(x, j); nd.pick(x, j[:3])
    nd.one_hot(j, 3); nd.abs(x)[i]; nd.topk(x, k=2, ret_typ='mask'); nd.where(i, x, y)
    nd.squeeze(v[:1]); nd.abs(x).T; nd.abs(i) * 3; nd.abs(i) % 2; nd.abs(j) ** 2; 7 / nd.abs(j)
    [nd.sum(x), nd.norm(x), nd.abs(v)[1], nd.dot(v, v), nd.argmax(v, 0), x.as_np_ndarray().sum()]
    [nd.pick(v, j[:1] * 0), nd.squeeze(v[:1]), z.as_np_ndarray().sum(), *nd.split(v, 4, 0, True)]
    foreach(lambda r, h: (r.sum(), h + r.max()), x, z); foreach(lambda r, h: (r * h, h), v, x)
    foreach(lambda r, h: (r > 0, h + 1), x, j); foreach(lambda r, h: (r, h * z), nd.abs(v), x)
    while_loop(lambda k: k < 2.5, lambda k: (k * x, k + 1), z * 0, 5)
    while_loop(lambda h: h.sum() < 20, lambda h: (h.sum(), h + 1), x, 9)
    while_loop(lambda h: h.sum() < 20, lambda h: (h * 2, h + 1), nd.abs(x), 9)
    while_loop(lambda k, h: k < 3, lambda k, h: ([], [k + 1, h * k]), [j[0] * 0, x], 9)[1]
    cond(x.sum(), lambda: x.sum(), lambda: z); cond(j[0], lambda: x + 1, lambda: y)
    foreach(lambda r, h: (cond(r.sum() > 0, lambda: h * 2, lambda: h), h + r), x, v)
    foreach(lambda r, h: (r, cond(r.sum() > 0, lambda: h * 2, lambda: h)), x, v)
    foreach(lambda r, h: (h, cond(r.sum() > 0, lambda: h * 2, lambda: h) + r), x, v)
    foreach(lambda r, h: (z, r), v, v[0]); nd.flip(x, -1); nd.broadcast_like(v, x); x.cumsum(-1)
    cond(nd.sum(x.astype('float64')) > 0, lambda: x + 1, lambda: y)
""")


class Function(mx.gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        outputs = flatten(self.function(*inputs), mx.nd.NDArray)[0]
        return [*outputs, inputs[0].astype("float64")]  # MXNet refuses a graph that uses no input


def operator_cases():
    """By name: a block, the kind of its arrays, their values, and which of those may vary."""
    for (module, name), table in samples.collect().items():
        if module.startswith(("primitives", "sparse")):
            continue
        op, kind = OPERATORS[name], mx.np if name.startswith("_np") else mx.nd
        for number, sample in enumerate(table):
            arrays, varied = sample.arrays or [np.ones(1, "float32")], sample.varied or [False]
            for label, attrs in _with_other_axes(op, sample, number == 0):

                def call(*inputs, op=op, sample=sample, attrs=attrs):
                    return type(inputs[0])._call(
                        op, inputs[: len(sample.arrays)], op.convert(attrs)
                    )

                flags = [False] * len(arrays) if label else varied
                yield f"{name}/{module}{number}{label}", Function(call), kind, arrays, flags


def _with_other_axes(op, sample, is_first):
    yield "", sample.attrs
    for key in {"axis", "dim", "axis1", "axis2", "dim1", "dim2"} & {*op.attr_names}:
        for axis in (0, -1, -2) if is_first else ():
            yield f" {key}={axis}", {**sample.attrs, key: axis}


def expression_cases(expressions=(*numpy_cases.CASES, *EXPRESSIONS)):
    given = numpy_cases.arrays(0)
    for case in expressions:
        names = numpy_cases.names_in(case) or ["j"]

        def call(*inputs, case=case, names=names):
            arrays = dict(zip(names, inputs, strict=True), nd=mx.nd, npx=mx.npx)
            control = {
                key: getattr(mx.nd.contrib, key) for key in ("foreach", "while_loop", "cond")
            }
            return numpy_cases.evaluate(case, mx.np, arrays | control)

        arrays = [np.asarray(given[name]) for name in names]
        kind = mx.nd if "nd." in case else mx.np
        arrays = [np.atleast_1d(x) for x in arrays] if kind is mx.nd else arrays
        yield case, Function(call), kind, arrays, [x.dtype.kind == "f" for x in arrays]


def program_cases(numbers):
    for program in map(random_programs.numbered, numbers):
        net, values = random_programs.Net(program), program.values(0)
        if not all(x.size for x in values):  # of which `export` warns
            continue
        for weight, value in zip(net.weights(), values[-3:], strict=True):
            weight.set_data(mx.nd.array(value))
        yield str(program), net, getattr(mx, program.api), values[:-3], [False] * len(values[:-3])


def varied_inputs(variant, arrays, varied):
    with np.errstate(invalid="ignore"):
        pairs = zip(arrays, varied, strict=True)
        return [np.asarray(VARIANTS[variant](x)) if vary else x for x, vary in pairs]


def outputs_of(net, kind, arrays):
    outputs = net(*[kind.array(x, dtype=x.dtype) for x in arrays])
    return [y.asnumpy() for y in (outputs if isinstance(outputs, list | tuple) else [outputs])]


def difference(got, expected, is_random, is_coarse):
    """How MXNet's outputs differ from ours, or ""."""
    if len(got) != len(expected):
        return f"{len(got)} outputs, not {len(expected)}"
    for theirs, ours in zip(got, expected, strict=True):
        if (theirs.shape, theirs.dtype) != (ours.shape, ours.dtype):
            return f"{theirs.dtype}{theirs.shape}, not {ours.dtype}{ours.shape}"
        scale = np.abs(ours[np.isfinite(ours)].astype(float)).max(initial=1)
        tolerance = (ours.dtype.kind == "f") * scale * (3e-2 if is_coarse else 1e-3)
        close = np.isclose(theirs, ours, rtol=0, atol=tolerance, equal_nan=True)
        if not (is_random or close.all()):
            return f"{theirs[~close][:3]}, not {ours[~close][:3]}"
    return ""


def compare(cases, variants, folder):
    """By (case, variant): "equal", "refused: ...", or what went wrong."""
    verdicts, waiting = {}, {}
    for name, net, kind, originals, varied in cases:
        for variant in variants if any(varied) else variants[:1]:
            prefix, arrays = folder / str(len(waiting)), varied_inputs(variant, originals, varied)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                try:
                    expected, again = (outputs_of(net, kind, arrays) for _ in range(2))
                except mx.MXNetError:  # it makes no sense for this dtype
                    continue
                except Exception as error:
                    verdicts[name, variant] = f"breaks here: {error!r}"
                    continue
                try:
                    net.export(prefix)
                except mx.MXNetError as error:
                    verdicts[name, variant] = f"refused: {error.message}"
                    continue
                except Exception as error:
                    verdicts[name, variant] = f"breaks in export: {error!r}"
                    continue
            names = [f"data{k}" for k in range(len(arrays))] if len(arrays) > 1 else ["data"]
            np.savez(f"{prefix}-in.npz", **dict(zip(names, arrays, strict=True)))
            is_random = bool(difference(again, expected, False, False))
            is_random |= bool(re.search("random|sample|shuffle|choice", name))
            waiting[name, variant] = prefix, expected, is_random, "float16" in name + variant
    script = Path(__file__).with_name("symbol") / "run_in_mxnet.py"
    subprocess.run([os.environ["MXNET_PYTHON"], "-I", script, folder], check=True)
    for key, (prefix, *expectation) in waiting.items():
        if (error := Path(f"{prefix}-error.txt")).exists():
            verdicts[key] = "fails in MXNet: " + " ".join(error.read_text().split())[-200:]
        else:
            with np.load(f"{prefix}-out.npz") as outputs:
                found = difference(list(outputs.values()), *expectation)
            verdicts[key] = f"differs: {found}" if found else "equal"
    return verdicts
