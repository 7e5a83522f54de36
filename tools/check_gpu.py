"""Everything to run on a real card: the tests, compute-sanitizer, and the benchmark.

    python tools/check_gpu.py [--out FOLDER] [--torch-python PYTHON] [--only STEP ...]
                              [--limit SECONDS]

It installs nothing and needs no network. For a computer that lacks the Python packages, first run
this on one with a network and the same system and Python, and then copy the whole repository:

    python tools/check_gpu.py --pack

A step that cannot run counts as a failure. Logs and figures go to the folder.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKED = ROOT / "build" / "gpu-packages"
#: All that these steps import, but for PyTorch. The native CPU kernels are not needed.
PACKAGES = """numpy pytest pytest-xdist platformdirs cloudpickle pillow tqdm anywidget graphviz
    pygraphviz nvidia-cuda-nvrtc-cu12 nvidia-cuda-runtime-cu12 nvidia-cudnn-cu12"""
HELLO = """
import tinyhybrid as mx
from tinyhybrid._cpu import machine
print("CPU kernels:", machine.LEVELS[machine.level] if machine.native else "NumPy")
card = mx.gpu(0)._device.backend
print(card.name, "driver", card.driver.version, "free and total", mx.context.gpu_memory_info(0))
print("cuBLAS:", bool(card.libraries.cublas), "cuDNN:", bool(card.libraries.cudnn))
assert (mx.nd.ones(1000, ctx=mx.gpu(0)) * 2).sum().asscalar() == 2000
"""


def steps(options: argparse.Namespace) -> dict[str, list[str]]:
    python, toolkit = sys.executable, os.environ.get("CUDA_HOME", "/usr/local/cuda")
    pytest = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short"]
    if importlib.util.find_spec("xdist") or PACKED.exists():
        pytest += ["-n", str(min(os.cpu_count() or 1, 4))]  # with 14, the sanitizer never finished
    sanitizer = shutil.which("compute-sanitizer") or f"{toolkit}/bin/compute-sanitizer"
    # We ask the driver for things that it may refuse, and check every status ourselves.
    checking = [sanitizer, "--error-exitcode", "1", "--report-api-errors", "no", "--tool"]
    kernels = [
        *pytest,
        *[f"tests/cuda/test_{name}.py" for name in ("kernels", "merge", "training")],
        # These two count calls of the driver. Under the sanitizer every step allocates afresh.
        *["-k", "not test_a_settled_step and not test_a_graph_serves"],
    ]
    benchmark = [python, "benchmarks/gpu.py", "--torch-python", options.torch_python]
    return {
        "hello": [python, "-c", HELLO],
        "tests": [*pytest, "tests/cuda"],
        **{tool: [*checking, tool, *kernels] for tool in ("memcheck", "racecheck", "synccheck")},
        "benchmark": [*benchmark, "--json", str(options.out / "benchmark.json")],
    }


def run(command: list[str], log: Path, limit: float) -> str:
    folders = [str(ROOT), *[str(PACKED)] * PACKED.exists(), os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, folders)),
        "TINYHYBRID_CUDA": "",
        "TINYHYBRID_TEST_CARD": "1",
    }
    try:
        with log.open("w") as file:
            process = subprocess.Popen(
                command, cwd=ROOT, env=environment, stdout=file, stderr=file, start_new_session=True
            )
    except OSError as error:
        return f"DID NOT RUN: {error}"
    try:
        verdict = "FAILED" if process.wait(limit) else "passed"
    except subprocess.TimeoutExpired:
        verdict = f"STOPPED after {limit:g} s"
    finally:
        if process.returncode is None:  # and its workers, where the system has a way
            os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
    print(*log.read_text(errors="replace").splitlines()[-10:], sep="\n")
    return verdict


def main() -> int:
    parser = argparse.ArgumentParser(description="Check tinyhybrid on a real NVIDIA card.")
    parser.add_argument("--out", type=lambda text: Path(text).resolve(), default="build/gpu-check")
    parser.add_argument("--torch-python", default=sys.executable, help="a Python with PyTorch")
    parser.add_argument("--only", nargs="+", default=[], metavar="STEP")
    parser.add_argument("--limit", type=float, default=1800, help="seconds for each step")
    parser.add_argument("--pack", action="store_true", help=f"fetch packages into {PACKED}")
    options = parser.parse_args()
    if options.pack:
        install = [sys.executable, "-m", "pip", "install", "--upgrade", "--target", str(PACKED)]
        return subprocess.call([*install, *PACKAGES.split()])
    commands = steps(options)
    if not set(options.only) <= set(commands):
        parser.error(f"the steps are {', '.join(commands)}")
    options.out.mkdir(parents=True, exist_ok=True)
    verdicts = dict.fromkeys(options.only or commands, "DID NOT RUN")
    for name in verdicts:
        print(f"== {name}, at {time.strftime('%X')}", flush=True)
        verdicts[name] = run(commands[name], options.out / f"{name}.log", options.limit)
        if name == "hello" and verdicts[name] != "passed":
            break
    summary = "".join(f"{name:11}{verdict}\n" for name, verdict in verdicts.items())
    (options.out / "summary.txt").write_text(summary)
    print(f"\n{summary}The logs are in {options.out}")
    return set(verdicts.values()) != {"passed"}


if __name__ == "__main__":
    sys.exit(main())
