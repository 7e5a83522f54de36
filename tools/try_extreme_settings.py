"""Give each integer setting of each operator absurd values, and list what crashes. Needs Linux.

    python tools/try_extreme_settings.py [OPERATOR ...]

An operator may give a result or raise. Each runs in a child process with little memory.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import resource
import signal
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tinyhybrid as mx
from tinyhybrid._mxnet.operators import OPERATORS

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
import samples

EXTREMES = (0, -1, 2**31, 2**32 + 1, 2**62, 2**63 - 1, -(2**63), 2**64 + 1)


def variations(op: Any, attrs: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for name in op.attr_names:
        if "integer" in op.converters[name][1]:
            usual = attrs.get(name, op.defaults.get(name))
            for number in EXTREMES:
                yield {**attrs, name: number}
                if isinstance(usual, (tuple, list)) and len(usual) != 1:
                    yield {**attrs, name: (number,) * (len(usual) or 2)}


def run(op: Any, sample: Any, attrs: dict[str, Any]) -> None:
    inputs = [mx.np.array(array, dtype=array.dtype) for array in sample.arrays]
    for array in inputs:
        array.attach_grad()
    with mx.autograd.record():
        outputs = mx.np.ndarray._call(op, inputs, op.convert(attrs))
    mx.autograd.backward(outputs)


def crashes(op: Any, sample: Any) -> Iterator[str]:
    cases, progress = list(variations(op, sample.attrs)), memoryview(mmap.mmap(-1, 4)).cast("i")
    while progress[0] < len(cases):
        if os.fork() == 0:
            resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            for attrs in cases[progress[0] :]:
                signal.setitimer(signal.ITIMER_PROF, 0.5)
                with contextlib.suppress(Exception):
                    run(op, sample, attrs)
                progress[0] += 1
            os._exit(0)
        if status := os.waitstatus_to_exitcode(os.wait()[1]):
            what = "slow" if status == -signal.SIGPROF else f"CRASH {status}"
            yield f"{what}: {op.name} {cases[progress[0]]}"
            progress[0] = len(cases) if what == "slow" else progress[0] + 1


def main() -> None:
    warnings.simplefilter("ignore")
    for (module, name), table in samples.collect().items():
        if not module.startswith("primitives") and name in (sys.argv[1:] or OPERATORS):
            for sample in table if sys.argv[1:] else table[:1]:
                for line in crashes(OPERATORS[name], sample):
                    print(line, flush=True)


if __name__ == "__main__":
    main()
