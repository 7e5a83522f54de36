"""Running one program in five ways, which must all agree with the first."""

import contextlib
import functools
import re
import warnings
from collections import Counter

import numpy
from random_programs import Net, array, is_float

import tinyhybrid as mx
from tinyhybrid._core.compiler.pipeline import passes_off
from tinyhybrid._core.errors import AutogradError, Error
from tinyhybrid._cpu.registry import kernels_off

#: How many comparisons of each kind were made, and how many could not be.
tally = Counter()


def head_gradient(output, position):
    return _noise(position, output.shape).astype(output.dtype)


@functools.lru_cache(256)
def _noise(seed, shape):
    return numpy.random.default_rng(seed).uniform(-1, 1, shape)


def observe(net, weights, program, round_number, record):
    """Everything that a caller can see: outputs, and gradients or what became of the inputs."""
    values = program.values(round_number)
    inputs = [array(program.api, each) for each in values[:-3]]
    for weight, value in zip(weights, values[-3:], strict=True):
        if weight is not None:
            weight.set_data(array(program.api, value))
            weight.zero_grad()
    floats = {f"x{i}": x for i, x in enumerate(inputs) if numpy.dtype(x.dtype).kind == "f"}
    for x in floats.values() if record else ():
        x.attach_grad()
    with mx.autograd.record() if record else contextlib.nullcontext():
        outputs = net(*inputs)
    seen = {f"output {i}": out.asnumpy() for i, out in enumerate(outputs)}
    if not record:
        return seen | {f"x{i} afterwards": x.asnumpy() for i, x in enumerate(inputs)}
    heads = {i: y for i, y in enumerate(outputs) if y._tensor.on_tape and is_float(y)}
    if heads:
        seeds = [array(program.api, head_gradient(y, i)) for i, y in heads.items()]
        mx.autograd.backward(list(heads.values()), seeds)
    seen |= {f"gradient of {name}": x.grad.asnumpy() for name, x in floats.items()}
    for number, weight in enumerate(weights):
        grad = numpy.zeros_like(values[number - 3]) if weight is None else weight.grad().asnumpy()
        seen[f"gradient of weight {number}"] = grad
    if program.seed % 5 == 0 and round_number == 1:
        check_step(weights, program)
    return seen


def check_step(weights, program):
    """The trainer sees the gradients that `backward` has just left."""
    pairs = [(w, w.data().asnumpy()) for w in weights if w is not None]
    expected = {i: x - w.grad().asnumpy() / 8 for i, (w, x) in enumerate(pairs)}
    if pairs:
        trainer = mx.gluon.Trainer([w for w, _ in pairs], "sgd", {"learning_rate": 0.25})
        trainer.step(2, ignore_stale_grad=True)
        got = {i: w.data().asnumpy() for i, (w, _) in enumerate(pairs)}
        assert_agree(program, "after a step", got, expected)
        tally["steps of a trainer"] += 1


def assert_agree(program, way, got, expected, dtypes=True):
    """Rounding errors are measured against the largest element, since sums cancel."""
    text = repr(program)
    tolerance = 3e-2 if "float16" in text else 1e-3
    assert got.keys() == expected.keys()
    for name, value in expected.items():
        label = f"{way}: {name} of {text}"
        assert got[name].shape == value.shape, f"{got[name].shape}, not {value.shape}; {label}"
        assert got[name].dtype == value.dtype or not dtypes, f"{got[name].dtype}; {label}"
        if (got[name] == value).all():  # the usual case, and much the quickest
            continue
        scale = max(1, numpy.abs(value[numpy.isfinite(value)].astype(float)).max(initial=0))
        pair = got[name].astype(float), value.astype(float)
        numpy.testing.assert_allclose(*pair, rtol=0, atol=tolerance * scale, err_msg=label)


def eager_results(program):
    """By (round, record). Other data may not fit, and a recorded array may not be overwritten."""
    net, results = Net(program), {}
    for case in [(0, False), (0, True), (1, True), (1, False), (2, False)]:
        try:
            results[case] = observe(net, net.weights(), program, *case)
        except AutogradError:
            assert program.writes, program
        except Error:
            assert case[0] != 0, program
    return results


def reloaded(program, folder):
    net = Net(program)
    observe(net, net.weights(), program, 0, False)
    graph, weights = net.export(folder / "net", portable=False)
    count = len(program.inputs)
    names = [f"data{number}" for number in range(count)] if count > 1 else ["data"]
    loaded = mx.gluon.SymbolBlock.imports(graph, names, weights)
    found = {p.data().asnumpy().tobytes(): p for p in loaded.collect_params().values()}

    def call(*inputs):
        outputs = loaded(*inputs)
        return outputs if len(program.outputs) > 1 else [outputs]

    return call, [found.get(weight.data().asnumpy().tobytes()) for weight in net.weights()]


def hybridized(program, folder):
    net = Net(program)
    net.hybridize()
    return net, net.weights()


def eager(program, folder):
    net = Net(program)
    return net, net.weights()


WAYS = {
    "hybridized": (hybridized, contextlib.nullcontext),
    "no passes": (hybridized, lambda: passes_off("all")),
    "references": (eager, kernels_off),
    "exported": (reloaded, contextlib.nullcontext),
}


def check(program, folder):
    """Only a program that writes in place may refuse to be compiled or exported."""
    expected = eager_results(program)
    for way, (build, setting) in WAYS.items():
        with setting(), warnings.catch_warnings(record=True) as caught:
            action = "always" if program.writes else "error"
            warnings.filterwarnings(action, ".*cannot be compiled")
            try:
                net, weights = build(program, folder)
            except Error as error:
                if not (program.writes and re.search("as a graph|cannot overwrite", str(error))):
                    raise AssertionError(f"{way}: {program}") from error
                tally[f"{way}: refused, for a write"] += 1
                continue
            for case, results in expected.items():
                try:
                    got = observe(net, weights, program, *case)
                except Exception as error:
                    raise AssertionError(f"{way} {case}: {program}") from error
                assert_agree(program, f"{way} {case}", got, results)
                version = way == "hybridized" and net._jit.latest
                assert not version or version.run or program.writes, (version.reason, program)
                tally[f"{way}: {'gradients' if case[1] else 'outputs'}"] += 1
            if any("cannot be compiled" in str(each.message) for each in caught):
                tally[f"{way}: ran eagerly in part, for a write"] += 1
