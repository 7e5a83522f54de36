"""What each operator gives for its samples, boiled down to a shape, a dtype and one number.

To record MXNet 1.9.1's answers again, run this from `tests/` with a Python that has it:

    MXNET_ENGINE_TYPE=NaiveEngine python -m ndarray.fingerprints
"""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from samples import legacy, values

RECORD = Path(__file__).with_name("mxnet_fingerprints.json")
#: MXNet's gradients for these are zero or ignore a step. Ours are held to finite differences.
TRUE_GRADIENT = {"_contrib_box_iou", "_contrib_box_decode", "_contrib_box_nms/2"}


def function_for(nd, name):
    for prefix, module in ("_contrib_", nd.contrib), ("_linalg_", nd.linalg):
        if name.startswith(prefix):
            return getattr(module, name.removeprefix(prefix))
    return getattr(nd._internal if name.startswith("_") else nd, name)


def fingerprint(array):
    """The number is a sum with a different weight for each element, and the last its scale."""
    array = array.asnumpy()
    terms = np.nan_to_num(array.astype(float), nan=7, posinf=8, neginf=9)
    terms = terms * values(*array.shape, low=1, high=3)
    sums = [float(f"{each.sum():.8g}") for each in (terms, np.abs(terms))]
    return [list(array.shape), array.dtype.name, *sums]


def measure(mx, case):
    """For a case such as "sum/0/gradients": a fingerprint of each output, or each gradient."""
    name, number, part = case.split("/")
    sample = legacy.SAMPLES[name][int(number)]
    inputs = [mx.nd.array(array, dtype=array.dtype) for array in sample.arrays]
    varied = [x for x, vary in zip(inputs, sample.varied, strict=True) if vary]
    for x in inputs:
        x.attach_grad()
    with mx.autograd.record() if part == "gradients" else mx.autograd.pause():
        outputs = function_for(mx.nd, name)(*inputs, **sample.attrs)
    outputs = outputs if isinstance(outputs, list) else [outputs]
    if part == "outputs":
        return [fingerprint(y) for y in outputs + (inputs if name.endswith("_update") else [])]
    heads = [mx.nd.array(values(*y.shape, salt=i), dtype=y.dtype) for i, y in enumerate(outputs)]
    mx.autograd.backward(outputs, heads)
    return [fingerprint(x.grad) for x in varied]


def _on_mxnet(case):
    return measure(__import__("mxnet"), case)


def record():
    """Each case gets a process of its own, since some of them crash MXNet."""
    __import__("mxnet")
    lines = []
    for name, table in legacy.SAMPLES.items():
        for case in (f"{name}/{number}" for number in range(len(table))):
            trusted = TRUE_GRADIENT.isdisjoint([name, case])
            for key in [f"{case}/outputs", f"{case}/gradients"][: 1 + trusted]:
                with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                    job = pool.submit(_on_mxnet, key)
                if job.exception():
                    print("MXNet cannot run", key)
                elif key.endswith("outputs") or any(each[-1] for each in job.result()):
                    lines.append(f'"{key}": {json.dumps(job.result())}')
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record()
