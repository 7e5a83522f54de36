"""Forward-only workloads in the inference runtimes, in float32.

Usage: bench_onnx.py onnxruntime|openvino runtime WORKLOAD SECONDS

PyTorch exports the model in a process of its own, so that it adds nothing to the peak memory.
The file is kept for other cells in the folder $EXPORTED_MODELS, if that is set.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import common

THREADS = int(os.environ.get("OMP_NUM_THREADS", os.cpu_count()))
# By default both runtimes report their use over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None


def export(name, path):
    import bench_torch
    import torch

    args = tuple(torch.from_numpy(a) for a in common.inputs(name))
    torch.onnx.export(bench_torch.make(name).eval(), args, path, dynamo=False)


def onnxruntime(path, args):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {each.name: a for each, a in zip(session.get_inputs(), args, strict=True)}
    return lambda: session.run(None, feed)[0]


def openvino(path, args):
    import openvino

    # Left alone, it computes in bfloat16 on processors that can.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda: request.infer(args, share_inputs=True, share_outputs=True)[0]


def main(package, mode, name, seconds):
    with tempfile.TemporaryDirectory() as own:
        path = Path(os.environ.get("EXPORTED_MODELS", own), f"{name}.onnx")
        exporter = [sys.executable, __file__, "export", name, path]
        if not path.exists() and subprocess.call(exporter):
            sys.exit(1)  # with the exporter's message as the last line
        load = {"onnxruntime": onnxruntime, "openvino": openvino}[package]
        common.measure(name, load(str(path), common.inputs(name)), lambda out: out, float(seconds))


if __name__ == "__main__":
    export(*sys.argv[2:]) if sys.argv[1] == "export" else main(*sys.argv[1:])
