"""Running what we export in ONNX Runtime. Run as a program, it tries every operator's samples."""

import collections
import os
import sys
import tempfile
import warnings
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read on import

import numpy as np
import onnx
import onnxruntime
import samples

import tinyhybrid as mx
from tinyhybrid._core.apply import apply_all
from tinyhybrid._core.errors import Error, UnsupportedError
from tinyhybrid._core.tensor import PRIMITIVES
from tinyhybrid._core.tree import flatten
from tinyhybrid._mxnet.operators import OPERATORS


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run(session, *arrays):
    return session.run(None, {x.name: a for x, a in zip(session.get_inputs(), arrays, strict=True)})


def ours(*arrays):
    return [mx.np.array(each, dtype=each.dtype) for each in arrays]


def numbers(nest):
    return [each.asnumpy() for each in flatten(nest, mx.nd.NDArray)[0]]


def assert_same(got, expected, tolerance=1e-4):
    for a, b in zip(got, expected, strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        largest = np.abs(b[np.isfinite(b)].astype("float64")).max(initial=1e-30)
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * largest * (b.dtype.kind == "f"))


class Applies(mx.gluon.HybridBlock):
    def __init__(self, op, attrs):
        super().__init__()
        self.op, self.attrs = op, op.convert(attrs) if op in OPERATORS.values() else attrs

    def forward(self, *arrays):
        results = apply_all(self.op, tuple(x._tensor for x in arrays), self.attrs)
        return list(map(type(arrays[0])._wrap, results))


def check_sample(op, sample, path):
    """Compare at the sample's sizes, and with each free size at 1 and at 6."""
    net = Applies(op, sample.attrs)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "axis 0 of")
        mx.onnx.export(net, ours(*sample.arrays), path)
    session = session_of(path)
    shapes = [each.shape for each in session.get_inputs()]
    free = sorted({size for shape in shapes for size in shape if isinstance(size, str)})
    free = [] if op.name == "normalize_grad" else free  # its statistics must be those of its input
    for name, new in [(None, 0), *[(name, new) for name in free for new in (1, 6)]]:
        arrays = [
            np.resize(
                x, [new if size == name else old for size, old in zip(s, x.shape, strict=True)]
            )
            for x, s in zip(sample.arrays, shapes, strict=True)
        ]
        try:
            expected = numbers(net(*ours(*arrays)))
        except Error:
            assert name is not None
            continue
        assert_same(run(session, *arrays), expected, 2e-3 if arrays[0].dtype == "float16" else 1e-4)
    return bool(free)


def every_sample():
    for (module, name), table in samples.collect().items():
        op = (PRIMITIVES if module.startswith("primitives") else OPERATORS)[name]
        yield from ((module, name, op, sample) for sample in table if sample.arrays)


if __name__ == "__main__":
    outcomes = collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for _, name, op, sample in every_sample():
            if name in sys.argv[1:] or not sys.argv[1:]:
                try:
                    is_free = check_sample(op, sample, Path(folder, "sample.onnx"))
                    outcomes["right" if is_free else "right, with fixed sizes"].append(name)
                except UnsupportedError:
                    outcomes["refused"].append(name)
                except Exception as error:
                    outcomes["failed"].append(name)
                    print(name, type(error).__name__, " ".join(str(error).split())[:250])
    for outcome, names in outcomes.items():
        print(len(names), outcome, *dict.fromkeys(names) if outcome != "right" else ())
