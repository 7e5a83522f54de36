"""Run with real MXNet 1.9.1: compute the outputs of each export in a folder, from saved inputs."""

import json
import os
import sys
from pathlib import Path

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


for path in sorted(Path(sys.argv[1]).glob("*-symbol.json")):
    prefix = str(path)[: -len("-symbol.json")]
    if os.fork() == 0:  # MXNet may crash
        try:
            run(prefix)
        except Exception as error:
            Path(f"{prefix}-error.txt").write_text(str(error))
        os._exit(0)
    os.wait()
