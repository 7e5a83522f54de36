"""Run with real MXNet 1.9.1: compute the outputs of each export in a folder, from saved inputs."""

import json
import os
import signal
import sys
from pathlib import Path

os.environ["MXNET_ENGINE_TYPE"] = "NaiveEngine"  # so that an error belongs to its own graph
os.environ["DMLC_LOG_STACK_TRACE_DEPTH"] = "0"
import mxnet as mx
import numpy as np


def run(prefix):
    document = json.loads(Path(f"{prefix}-symbol.json").read_text())
    with mx.np_shape("is_np_shape" in document["attrs"]):
        symbol, args, states = mx.model.load_checkpoint(prefix, 0)
        for name, values in np.load(f"{prefix}-in.npz").items():
            args[name] = mx.nd.array(values, dtype=values.dtype)
        inputs = [mx.sym.var(name) for name in symbol.list_inputs()]
        outputs = mx.nd.CachedOp(symbol)(*[{**args, **states}[each.name] for each in inputs])
        outputs = outputs if isinstance(outputs, list) else [outputs]
        np.savez(f"{prefix}-out.npz", *[each.asnumpy() for each in outputs])


def run_each(prefixes):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    for prefix in prefixes:
        report = Path(f"{prefix}-error.txt")
        report.write_text("MXNet crashed or hung")
        signal.alarm(60)
        try:
            run(prefix)
        except Exception as error:
            report.write_text(str(error))
        else:
            report.unlink()


left = sorted(str(path)[: -len("-symbol.json")] for path in Path(sys.argv[1]).glob("*-symbol.json"))
while left:
    if os.fork() == 0:  # MXNet may crash
        run_each(left[:100])
        os._exit(0)
    os.wait()
    while left and any(Path(left[0] + end).exists() for end in ("-error.txt", "-out.npz")):
        left.pop(0)
