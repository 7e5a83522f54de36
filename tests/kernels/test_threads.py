"""The thread pool. Its size is settled at import, so each test has a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import tinyhybrid

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")

SET_UP = """
import hashlib, os, threading, time
import numpy as np
import tinyhybrid._cpu
from tinyhybrid._core import ops
from tinyhybrid._core.tensor import from_numpy

rng = np.random.default_rng(0)
x = from_numpy(rng.standard_normal((40, 24, 600), "float32"))
gamma, rows = from_numpy(rng.standard_normal(24, "float32")), from_numpy(rng.integers(0, 5, 40))

def digest():
    results = [ops.tanh(x) * x, ops.transpose(x, axes=(2, 0, 1)), ops.scatter_add(x, rows, size=5)]
    results += [ops.sum_(x, axes=axes) for axes in [(0,), (0, 2), (0, 1, 2)]]
    results += [ops.softmax(x, axis=axis) for axis in (1, 2)]
    for across in True, False:
        attrs = dict(axis=1, across=across, eps=1e-5)
        y, mean, var = ops.normalize(x, gamma, gamma, **attrs)
        results += [y, *ops.normalize_grad(y, x, gamma, mean, var, **attrs)]
    return hashlib.sha256(b"".join(result.numpy().tobytes() for result in results)).hexdigest()

def count_threads():
    return len(os.listdir("/proc/self/task"))
"""


def run(code, threads):
    return subprocess.run(
        [sys.executable, "-c", SET_UP + textwrap.dedent(code)],
        env={**os.environ, "TINYHYBRID_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"},
        cwd=Path(tinyhybrid.__file__).parents[1],
        capture_output=True,
        text=True,
        timeout=300,
    )


def printed(code, threads):
    finished = run(code, threads)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.split()


def test_results_have_the_same_bits_on_any_number_of_threads():
    (one,), (two,), (five,) = (printed("print(digest())", threads) for threads in (1, 2, 5))
    assert one == two == five


@linux_only
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.native
def test_the_variable_sets_the_size_and_small_work_starts_no_thread(threads):
    code = """
        before = count_threads()
        ops.softmax(gamma + 1, axis=0)
        print(count_threads() - before)
        digest()
        print(count_threads() - before)
    """
    assert printed(code, threads) == ["0", str(threads - 1)]


@pytest.mark.parametrize("text", ["0", "many"])
def test_a_senseless_size_is_refused(text):
    assert f"TINYHYBRID_NUM_THREADS must be from 1 to 1024, not '{text}'" in run("", text).stderr


@linux_only
@pytest.mark.native
def test_a_forked_child_starts_a_pool_of_its_own():
    code = """
        expected = digest()
        for pause in 0, 0, 0.05:  # while the workers spin, and when they sleep
            assert digest() == expected
            time.sleep(pause)
            if not (child := os.fork()):
                os._exit(0 if digest() == expected and count_threads() == 3 else 1)
            print(os.waitpid(child, 0)[1])
    """
    assert printed(code, 3) == ["0", "0", "0"]


def test_several_python_threads_may_compute_at_once():
    code = """
        from concurrent.futures import ThreadPoolExecutor
        print(digest(), *ThreadPoolExecutor(4).map(lambda _: digest(), range(12)))
    """
    alone, *together = printed(code, 3)
    assert together == [alone] * 12


@linux_only
@pytest.mark.native
def test_idle_workers_sleep_and_are_never_woken():
    code = """
        def workers():
            others = sorted(set(os.listdir("/proc/self/task")) - {str(os.getpid())})
            lines = [line for each in others for line in open(f"/proc/self/task/{each}/status")]
            return [line for line in lines if line.startswith("State") or "switches" in line]

        digest()
        for _ in range(100):  # until a tenth of a second passes in which no worker ran
            before = workers()
            time.sleep(0.1)
            if workers() == before and "running" not in "".join(before):
                break
        else:
            raise SystemExit("the workers never came to rest")
        print("".join(before).count("sleeping"))
    """
    assert printed(code, 3) == ["2"]
